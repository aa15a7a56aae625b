"""Join routes that differ only in the name of a page, a project or a user."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from xssguard.tuning.selectors import Open, Segments, is_literal

Item = TypeVar("Item")

# Routes are mostly plain words, so it takes four of those to show a name, or two like `My_Page`.
_ENOUGH, _NAME_WEIGHT, _WORD_WEIGHT = 4, 2, 1
_ROUTE_WORD = re.compile(r"_?[a-z]++\d?|[\w-]++\.(?:php|aspx?|jsp|cgi|do)")


class Folding(NamedTuple, Generic[Item]):
    """`witnesses` are routes that took the same field with nothing to flag."""

    is_supported: Callable[[list[Item]], bool]
    witnesses: frozenset[Segments] = frozenset()

    def fold(self, found: Mapping[Segments, list[Item]]) -> dict[Segments, list[Item]]:
        routes = {segments: [*items] for segments, items in found.items()}
        witnesses = {*self.witnesses}
        for widen in _widenings(max(map(len, routes))):
            witnessed = _by_wider(witnesses, widen)
            for wider, members in _by_wider([*routes], widen).items():
                if self._shows_name(wider, members, witnessed[wider], routes):
                    joined = [item for member in members for item in routes.pop(member)]
                    routes.setdefault(wider, []).extend(joined)
        for segments in [s for s in routes if not _is_writable(s)]:
            opened = tuple(
                s if isinstance(s, Open) or is_literal(s) else Open.SEGMENT for s in segments
            )
            routes.setdefault(opened, []).extend(routes.pop(segments))
        return self._without_covered(routes)

    def _shows_name(
        self,
        wider: Segments,
        members: list[Segments],
        witnesses: list[Segments],
        routes: Mapping[Segments, list[Item]],
    ) -> bool:
        # A route that many use must not lend its support to a neighbour that few do.
        strong = [member for member in members if self.is_supported(routes[member])]
        weak = {*members}.difference(strong)
        if strong and _weigh(wider, {*strong, *witnesses}) >= _ENOUGH:
            return True
        # Each has one vote, so the names themselves must come from many senders.
        pooled = [routes[member][0] for member in weak]
        return bool(weak) and _weigh(wider, weak) >= _ENOUGH and self.is_supported(pooled)

    def _without_covered(self, routes: dict[Segments, list[Item]]) -> dict[Segments, list[Item]]:
        wide = [s for s in routes if {*s} & {*Open} and self.is_supported(routes[s])]
        for segments in [*routes]:
            others = (w for w in wide if w != segments and w in routes and covers(w, segments))
            if (wider := next(others, None)) is not None:
                routes[wider] += routes.pop(segments)
        return routes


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


def _is_writable(segments: Segments) -> bool:
    return all(isinstance(segment, Open) or is_literal(segment) for segment in segments)
