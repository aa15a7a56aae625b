"""Join routes that differ only in the name of a page, a project or a user."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import dropwhile
from typing import NamedTuple

from xssguard.tuning.selectors import Open, Segments, is_literal
from xssguard.tuning.support import Claim

Routes = dict[Segments, list[Claim]]
# The start of a path that ends in a name, and the same with its names left open.
Names = dict[Segments, Segments]

# Routes are mostly plain words, so it takes four of those to show a name, or two like `My_Page`.
_ENOUGH, _NAME_WEIGHT, _WORD_WEIGHT = 4, 2, 1
_ROUTE_WORD = re.compile(r"-|_?[a-z]++\d?|[\w-]++\.(?:php|aspx?|jsp|cgi|do)")


class Group(NamedTuple):
    """Routes that lead to one handler, and so get one type."""

    routes: list[Segments]
    claims: list[Claim]


class Folding(NamedTuple):
    """One field's claims. `witnesses` are routes that took the field with nothing to flag."""

    found: Routes
    is_supported: Callable[[list[Claim]], bool]
    witnesses: set[Segments]

    def names(self) -> Names:
        """What this field shows to be names. They are names for every other field too."""
        return {
            claim.route[: at + 1]: wider[: at + 1]
            for wider, claims in self._fold({}).items()
            for claim in {claim.route: claim for claim in claims}.values()
            if self.is_supported(self.found[claim.route])
            for at, (segment, own) in enumerate(zip(wider, claim.route, strict=False))
            if segment is Open.SEGMENT and is_literal(own)
        }

    def groups(self, names: Names) -> list[Group]:
        routes = self._fold(names)
        groups = [*self._take_trees(routes)]
        groups += (Group([segments], claims) for segments, claims in routes.items())
        wide = [g for g in groups if {*g.routes[0]} & {*Open} and self.is_supported(g.claims)]
        for group in groups:
            others = (other for other in wide if other is not group and other.claims)
            if wider := next((other for other in others if _covers_all(other, group)), None):
                wider.claims.extend(group.claims)
                group.claims.clear()
        return [group for group in groups if group.claims]

    def _fold(self, names: Names) -> Routes:
        routes: Routes = defaultdict(list)
        for segments, claims in self.found.items():
            starts = (segments[:end] for end in range(len(segments), 0, -1))
            opened = next((names[start] for start in starts if start in names), ())
            routes[*opened, *segments[len(opened) :]] += claims
        for widen in _widenings(max(map(len, routes))):
            witnessed = _by_wider(self.witnesses, widen)
            for wider, members in _by_wider(routes, widen).items():
                if self._shows_name(wider, members, witnessed[wider], routes):
                    joined = [claim for member in members for claim in routes.pop(member)]
                    routes[wider] += joined
        writable: Routes = defaultdict(list)
        for segments, claims in routes.items():
            kept = (s if s is Open.REST or is_literal(s) else Open.SEGMENT for s in segments)
            writable[tuple(kept)] += claims
        return writable

    def _shows_name(
        self, wider: Segments, members: list[Segments], witnesses: list[Segments], routes: Routes
    ) -> bool:
        # A route that many use must not lend its support to a neighbour that few do.
        strong = [member for member in members if self.is_supported(routes[member])]
        weak = {*members}.difference(strong)
        if strong and _weigh(wider, {*strong, *witnesses}) >= _ENOUGH:
            return True
        # Each has one vote, so the names themselves must come from many senders.
        pooled = [routes[member][0] for member in weak]
        return bool(weak) and _weigh(wider, weak) >= _ENOUGH and self.is_supported(pooled)

    def _take_trees(self, routes: Routes) -> Iterator[Group]:
        """`/{id}/save` beside `/{id}/{id}/save` is pages in folders, and those get deeper."""
        trees: dict[tuple[Segments, Segments], list[Segments]] = defaultdict(list)
        for segments, claims in routes.items():
            if Open.SEGMENT in segments and any(map(is_literal, segments)):
                start = segments.index(Open.SEGMENT)
                after = tuple(dropwhile(lambda s: s is Open.SEGMENT, segments[start:]))
                if self.is_supported(claims):
                    trees[segments[:start], after].append(segments)
        for (before, after), members in trees.items():
            if len(members) > 1:
                depths = [len(member) - len(before) - len(after) for member in members]
                wanted = range(min(depths), max(depths) + 2)
                tree = [(*before, *[Open.SEGMENT] * depth, *after) for depth in wanted]
                yield Group(tree, [claim for member in members for claim in routes.pop(member)])


def _covers_all(wide: Group, narrow: Group) -> bool:
    return all(any(covers(outer, inner) for outer in wide.routes) for inner in narrow.routes)


def covers(wide: Segments, narrow: Segments) -> bool:
    return overlap(wide, narrow) == narrow


def overlap(one: Segments, other: Segments) -> Segments | None:
    """The route of the paths that both match."""
    shared: list[str | Open] = []
    for at in range(max(len(one), len(other))):
        for open_ended, rest in ((one, other), (other, one)):
            if open_ended[at : at + 1] == (Open.REST,):
                return (*shared, *rest[at:])
        if at in (len(one), len(other)):
            return None
        if one[at] != other[at] and Open.SEGMENT not in (one[at], other[at]):
            return None
        shared.append(other[at] if one[at] is Open.SEGMENT else one[at])
    return tuple(shared)


_Widen = Callable[[Segments], Segments | None]


def _widenings(longest: int) -> Iterator[_Widen]:
    """The slightest first: one segment, two in a row as in `/owner/project`, then a whole tail."""

    def opening(at: int, count: int) -> _Widen:
        def widen(segments: Segments) -> Segments | None:
            if len(segments) < at + count or Open.REST in segments:
                return None
            wider = (*segments[:at], *[Open.SEGMENT] * count, *segments[at + count :])
            return wider if count == 1 or any(map(is_literal, wider)) else None

        return widen

    def cutting(at: int) -> _Widen:
        def widen(segments: Segments) -> Segments | None:
            is_tail = len(segments) > at and any(map(is_literal, segments[:at]))
            return (*segments[:at], Open.REST) if is_tail else None

        return widen

    yield from (opening(at, count) for count in (1, 2) for at in reversed(range(longest)))
    yield from map(cutting, reversed(range(1, longest)))


def _by_wider(routes: Iterable[Segments], widen: _Widen) -> dict[Segments, list[Segments]]:
    groups = defaultdict(list)
    for segments in routes:
        if (wider := widen(segments)) is not None:
            groups[wider].append(segments)
    return groups


def _weigh(wider: Segments, members: set[Segments]) -> int:
    """How strongly the members suggest that what differs between them is a name."""
    if Open.REST in wider:
        # Pages in folders end in a name at any depth. Different handlers end in a word or an id.
        at = len(wider) - 1
        # An encoded slash is one page that is read at two depths.
        pages = [m for m in members if "%2f" not in str(m[-1]).lower()]
        named = [m for m in pages if _is_name(m[-1]) or m[at:] == (Open.SEGMENT,)]
        is_tree = len({*map(len, named)}) > 1 and any(_is_name(m[-1]) for m in named)
        return _NAME_WEIGHT * len(named) if is_tree else 0
    columns = [{*column} for column in zip(*members, strict=True)]
    weights = [
        sum(_NAME_WEIGHT if _is_name(s) or s is Open.SEGMENT else _WORD_WEIGHT for s in column)
        for column in columns
        if len(column) > 1
    ]
    opened = sum(
        w is Open.SEGMENT and column != {w} for w, column in zip(wider, columns, strict=True)
    )
    return min(weights) if weights and len(weights) == opened else 0


def _is_name(segment: str | Open) -> bool:
    return isinstance(segment, str) and not _ROUTE_WORD.fullmatch(segment)
