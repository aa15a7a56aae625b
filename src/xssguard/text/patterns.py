"""RE2 helpers. RE2 takes linear time on any input and is safe to share between threads."""

from collections.abc import Iterable
from typing import Any

import re2


def options(*, latin1: bool) -> Any:
    chosen = re2.Options()
    chosen.encoding = re2.Options.Encoding.LATIN1 if latin1 else re2.Options.Encoding.UTF8
    chosen.max_mem = 32 * 1024 * 1024
    chosen.never_capture = True
    chosen.log_errors = False
    return chosen


class PatternSet:
    """Tells in one pass which of several patterns occur."""

    def __init__(self, patterns: Iterable[str], *, latin1: bool) -> None:
        self._set = re2.Set.SearchSet(options(latin1=latin1))
        for pattern in patterns:
            self._set.Add(pattern.encode())
        self._set.Compile()

    def matches(self, data: bytes) -> list[int]:
        return sorted(self._set.Match(data) or ())
