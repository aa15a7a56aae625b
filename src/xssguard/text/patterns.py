"""RE2 helpers. RE2 takes linear time on any input and is safe to share between threads.

It builds an automaton's states as text reaches them, at a thousand times the cost of using one.
Patterns that remember what they have seen (`a.*b`, `[A-Z].{10}`) multiply each other's states, so
they do not share a set.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

import re2

from xssguard import costs
from xssguard.limits import Budget

_FIRST_REACH = 512


def options(*, latin1: bool) -> Any:
    chosen = re2.Options()
    chosen.encoding = re2.Options.Encoding.LATIN1 if latin1 else re2.Options.Encoding.UTF8
    chosen.max_mem = 16 * 1024 * 1024
    chosen.never_capture = True
    chosen.log_errors = False
    return chosen


class PatternSet:
    """Tells in one pass which conditions hold. A condition is patterns that must all occur."""

    def __init__(self, conditions: Iterable[Iterable[str]], *, latin1: bool) -> None:
        self._set = re2.Set.SearchSet(options(latin1=latin1))
        numbers: dict[str, int] = {}
        self._conditions = [
            {numbers.setdefault(pattern, len(numbers)) for pattern in condition}
            for condition in conditions
        ]
        for pattern in numbers:
            self._set.Add(pattern.encode())
        self._set.Compile()
        # With one pattern in each condition, this is `matches` with less work, and in any order.
        self.any_of: Callable[[bytes], list[int] | None] = self._set.Match
        self._holding = lru_cache(maxsize=4096)(self._find_holding)

    def matches(self, data: bytes) -> tuple[int, ...]:
        found = self._set.Match(data)
        return self._holding(*found) if found else ()

    def _find_holding(self, *found: int) -> tuple[int, ...]:
        return tuple(n for n, needed in enumerate(self._conditions) if needed.issubset(found))


class Finder:
    """Finds where a pattern occurs in bytes. It is compiled when first needed."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._compiled: Any = None

    def first(self, data: bytes, budget: Budget) -> tuple[int, int] | None:
        return self._search(data, 0, len(data), budget)

    def spans(self, data: bytes, budget: Budget) -> Iterator[tuple[int, int]]:
        """Each search looks a short way ahead, and farther only if it finds nothing.

        Otherwise an unfinished match, such as an open comment, would send the search for every
        later match to the end of the text.
        """
        position, reach = 0, _FIRST_REACH
        while position < len(data):
            stop = min(position + reach, len(data))
            if span := self._search(data, position, stop, budget):
                yield span
                position, reach = span[1], _FIRST_REACH
            elif stop == len(data):
                return
            else:
                reach *= 4

    def _search(self, data: bytes, start: int, stop: int, budget: Budget) -> tuple[int, int] | None:
        if self._compiled is None:
            self._compiled = re2.compile(self._pattern.encode(), options(latin1=True))
        match = self._compiled.search(data, start, stop)
        span = match.span() if match else None
        budget.spend(costs.SEARCH + ((span[1] if span else stop) - start) // 4)
        return span
