"""Search one page for a request's texts, and give each echo its context and state.

Each echo is swapped for a marker, and the parser says where the markers land. An echo is live if
the page would do something with it that it would not do with the marker.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from xssguard.echo import Echo, EchoContext, Echoes, EchoState
from xssguard.echoes import document
from xssguard.echoes.code import acts
from xssguard.echoes.locating import MOST_ECHOES, Occurrence, fold, occurrences
from xssguard.echoes.memory import Sought
from xssguard.echoes.places import Wall, judge_walls, script_walls, walls_of
from xssguard.echoes.script_policy import ScriptPolicy
from xssguard.inputs.response import Page, PageKind, Response
from xssguard.limits import Budget, OutOfWorkError
from xssguard.text.names import PROBE
from xssguard.text.nesting import MAX_DEPTH, nests_too_deep

_MARKER = "xssguardecho"
_NUMBERED_MARKER = re.compile(rf"{_MARKER}(\d+)x")
_MOST_TRIED_LIVE = 12
_WORK = 300_000_000
_COULD_RUN = re.compile(r"[(`=<:]|//|\b(?:let|var|throw)\s")
# Pages are full of text like this, so a search for it also finds the page's own.
_LIKE_A_PAGE = re.compile(r"""[=(\[]\s?["']|["'][)\]:;]|["']\s?/?>|\w\(\)|="?[\w/-]++"?\s\w++=""")
_PROBES = re.compile(rf"{PROBE}\s*+[(`]")


class _Hit(NamedTuple):
    sought: Sought
    occurrence: Occurrence


def search(
    response: Response, sought: Sequence[Sought], baseline: Response | None = None
) -> Echoes:
    """`baseline` is the same page as it was for a request without these texts."""
    echoes = Echoes()
    if not sought or response.kind is None:
        return echoes
    page, echoes.unread = response.page()
    hits = _locate(page, sought, baseline)
    if len(hits) > MOST_ECHOES:
        echoes.unread = f"only {MOST_ECHOES} of its echoes were judged"
        hits.sort(key=lambda hit: (not hit.sought.is_attack, not hit.occurrence.is_verbatim))
        del hits[MOST_ECHOES:]
    if hits and response.kind is PageKind.MARKUP and nests_too_deep(page):
        echoes.unread = f"it nests elements over {MAX_DEPTH:,} deep"
    elif hits:
        try:
            _Search(response, page, sorted(hits, key=lambda hit: hit.occurrence), echoes).run()
        except OutOfWorkError:
            echoes.unread = "its scripts take too long to read"
    return echoes


def _locate(page: str, sought: Iterable[Sought], baseline: Response | None) -> list[_Hit]:
    """Where two overlap, the longer text has the place."""
    folded, taken, hits = fold(page), bytearray(len(page)), []
    own = cache(baseline.page) if baseline else None
    for each in sorted(sought, key=lambda each: (each.source is not None, -len(each.needle))):
        found = [o for o in occurrences(each.needle, page, folded) if not any(taken[o[0] : o[1]])]
        for occurrence in _without_the_pages_own(found, each, own):
            taken[occurrence.start : occurrence.end] = b"\1" * (occurrence.end - occurrence.start)
            hits.append(_Hit(each, occurrence))
    return hits


def _without_the_pages_own(
    found: list[Occurrence], sought: Sought, own: Callable[[], Page] | None
) -> list[Occurrence]:
    """A match with markup that the page has anyway is no echo."""
    changed = [occurrence for occurrence in found if not occurrence.is_verbatim]
    if len(changed) == len(found):
        return found
    if own:
        return found if len(found) - len(changed) > own().text.count(sought.needle) else changed
    if _PROBES.search(sought.needle) or not _LIKE_A_PAGE.search(sought.needle):
        return found
    # With no page to compare, an escaped echo beside it shows what the page does with the field.
    return found if sought.is_attack and not changed else changed


class _Search:
    def __init__(self, response: Response, page: str, hits: list[_Hit], echoes: Echoes) -> None:
        self._page, self._hits, self._echoes = page, hits, echoes
        self._is_script = response.kind is PageKind.SCRIPT
        self._policy = ScriptPolicy(response)
        self._budget = Budget(_WORK)
        self._marked = self._with_markers()
        self._own_scripts: document.Scripts | None = None
        self._tried_live = 0

    def run(self) -> None:
        worst: dict[tuple[object, ...], Echo] = {}
        states = [*EchoState]
        for number, walls in enumerate(self._walls()):
            if echo := self._judge(number, walls):
                key = (echo.field, echo.context, echo.source)
                if key not in worst or states.index(echo.state) > states.index(worst[key].state):
                    worst[key] = echo
                    self._echoes[:] = worst.values()

    def _with_markers(self, kept: int | None = None) -> str:
        pieces, position = list[str](), 0
        for number, (_, (start, end, _)) in enumerate(self._hits):
            if number != kept:
                pieces += self._page[position:start], _marker(number)
                position = end
        return "".join([*pieces, self._page[position:]])

    def _walls(self) -> list[list[Wall]]:
        markers = map(_marker, range(len(self._hits)))
        if self._is_script:
            return [script_walls(self._marked, marker) for marker in markers]
        spots = {
            found[0]: spot
            for spot in document.spots(self._marked, _MARKER)
            for found in _NUMBERED_MARKER.finditer(spot.text)
        }
        return [walls_of(spots.get(m), m, self._marked.partition(m)[0]) for m in markers]

    def _judge(self, number: int, walls: list[Wall]) -> Echo | None:
        sought, occurrence = self._hits[number]
        judged = judge_walls(walls, sought.needle, occurrence, is_attack=sought.is_attack)
        is_safe = judged is not None and judged[1] is EchoState.ESCAPED and walls[-1].ends
        if not is_safe and self._is_live(number):
            context = judged[0] if judged else walls[-1].context if walls else EchoContext.SCRIPT
            judged = context, EchoState.LIVE
        if judged is None or (sought.source is not None and judged[1] is not EchoState.LIVE):
            return None
        return Echo(
            place=sought.place,
            name=sought.name,
            context=judged[0],
            state=judged[1],
            line=self._page.count("\n", 0, occurrence.start) + 1,
            stored=sought.source is not None,
            source=sought.source,
        )

    def _is_live(self, number: int) -> bool:
        sought = self._hits[number].sought
        if not sought.is_attack and not _COULD_RUN.search(sought.needle):
            return False
        if (tried := self._tried_live) == _MOST_TRIED_LIVE:
            self._echoes.unread = f"only {tried} of its echoes were tried for script"
            return False
        self._tried_live += 1
        own = self._own_scripts = self._own_scripts or self._scripts(self._marked)
        echoed = self._scripts(self._with_markers(kept=number))
        if any(map(self._policy.allows_source, echoed.sources - own.sources)):
            return True
        kinds = (echoed.trusted, own.trusted), (echoed.inline, own.inline)
        for new, old in kinds if self._policy.allows_inline else kinds[:1]:
            if self._acts(new - old) - self._acts(old - new):
                return True
        return False

    def _scripts(self, page: str) -> document.Scripts:
        if self._is_script:
            return document.Scripts(Counter(), Counter([page]), Counter())
        return document.scripts(page)

    def _acts(self, scripts: Counter[str]) -> Counter[str]:
        return sum((acts(code, self._budget) for code in scripts.elements()), Counter())


def _marker(number: int) -> str:
    return f"{_MARKER}{number}x"
