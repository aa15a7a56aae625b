"""The first stage for many requests at once, as a log has them."""

from collections.abc import Iterable, Sequence
from itertools import chain

from xssguard.detect.screen import Screen
from xssguard.forking import allow_forks, hold_forks
from xssguard.inputs.collector import FiledHeader
from xssguard.inputs.parts import cut_header, cut_parts, cut_target, remember
from xssguard.inputs.request import Header, HeaderLine, Request
from xssguard.limits import Budget, OutOfWorkError
from xssguard.policy.state import State
from xssguard.text.octets import without_surrogates

# The screen remembers what it clears only up to about this much text at once.
_GROUP_BYTES = 6000
_MOST_BYTES_A_CHARACTER = 4
# A request may be asked about in several parts. Together they get less work than it would.
_PART_OF_WORK = 4

# A request, a value, a target or a header.
Part = Request | str | bytes | Header
_Texts = list[str] | None


def find_plain(state: State, items: Iterable[Part]) -> list[bool]:
    """Whatever is cleared here has neither a finding nor a gap on any route."""
    screen, limits = state.detector.screen, state.router.lowest_limits
    work = limits.work_for(0) // _PART_OF_WORK
    found: list[bool] = []
    group: list[_Texts] = []
    new_headers = {}
    size = 0
    for index, item in enumerate(items):
        if isinstance(item, bytes):
            group.append(cut_target(item, limits, screen))
            size += len(item)
        elif isinstance(item, str):
            fits = len(item) * _MOST_BYTES_A_CHARACTER <= limits.text_bytes
            group.append([without_surrogates(item)] if fits else None)
            size += len(item)
        else:
            texts, new = (
                cut_header(item, limits, screen) if isinstance(item, tuple) else _cut(state, item)
            )
            group.append(texts)
            size += sum(map(len, texts)) if texts else 0
            if new:
                new_headers[index] = new
        if size >= _GROUP_BYTES:
            found += _screen(screen, group, work)
            group, size = [], 0
    found += _screen(screen, group, work)
    for index, new in new_headers.items():
        if found[index]:
            remember(new, screen)
    return found


def _cut(state: State, request: Request) -> tuple[_Texts, Sequence[tuple[HeaderLine, FiledHeader]]]:
    limits = state.router.shared_limits or state.router.match(request).limits
    texts, new, is_whole = cut_parts(request, limits, state.detector.screen)
    return texts if is_whole else None, new


def _screen(screen: Screen, group: list[_Texts], work: int) -> list[bool]:
    hold_forks()
    try:
        suspects = {*screen.suspects(chain(*filter(None, group)), Budget(work))}
    except OutOfWorkError:
        if half := len(group) // 2:
            return _screen(screen, group[:half], work) + _screen(screen, group[half:], work)
        return [False] * len(group)
    finally:
        allow_forks()
    return [texts is not None and (not suspects or suspects.isdisjoint(texts)) for texts in group]
