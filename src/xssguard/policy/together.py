"""The first stage for many requests at once, as a log has them."""

from collections.abc import Iterable, Sequence
from itertools import chain

from xssguard.forking import allow_forks, hold_forks
from xssguard.inputs.collector import FiledHeader
from xssguard.inputs.parts import cut_parts, remember
from xssguard.inputs.request import HeaderLine, Request
from xssguard.limits import Budget, OutOfWorkError
from xssguard.policy.state import State
from xssguard.text.octets import without_surrogates

# The screen remembers what it clears only up to about this much text at once.
_GROUP_BYTES = 6000
_MOST_BYTES_A_CHARACTER = 4


def find_plain(state: State, items: Iterable[Request | str]) -> list[bool]:
    """A group is given half the work of the smallest request, so that it can hide no gap."""
    router, screen = state.router, state.detector.screen
    group = _Group(state)
    for item in items:
        if isinstance(item, str):
            limits, size = router.default.limits, len(item)
            is_whole = size * _MOST_BYTES_A_CHARACTER <= limits.text_bytes
            texts = [without_surrogates(item)]
        else:
            limits = router.shared_limits or router.match(item).limits
            texts, new, is_whole = cut_parts(item, limits, screen)
            size = len(item.target) + len(item.body)
            if new and is_whole:
                group.headers[len(group.texts)] = new
                size += sum(len(header[1][0]) for _, header in new)
        group.texts.append(texts if is_whole else None)
        group.size += size
        if limits is not group.limits and limits.work < group.limits.work:
            group.limits = limits
        if group.size >= _GROUP_BYTES:
            group.settle()
    group.settle()
    return group.settled


class _Group:
    def __init__(self, state: State) -> None:
        self._screen = state.detector.screen
        self.limits = state.router.default.limits
        self.settled: list[bool] = []
        self.texts: list[list[str] | None] = []
        self.headers: dict[int, Sequence[tuple[HeaderLine, FiledHeader]]] = {}
        self.size = 0

    def settle(self) -> None:
        budget = Budget(self.limits.work_for(0) // 2)
        hold_forks()
        try:
            suspects = {*self._screen.suspects(chain(*filter(None, self.texts)), budget)}
            is_plain = [texts is not None and suspects.isdisjoint(texts) for texts in self.texts]
        except OutOfWorkError:
            is_plain = [False] * len(self.texts)
        finally:
            allow_forks()
        for index, new in self.headers.items():
            if is_plain[index]:
                remember(new, self._screen)
        self.settled += is_plain
        self.texts, self.headers, self.size = [], {}, 0
