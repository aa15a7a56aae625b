"""How far a long run has come."""

import sys
import time
from collections.abc import Callable

_TERMINAL_SECONDS = 0.2
_LOG_SECONDS = 10.0
_BAR = 20


class Progress:
    """One line that a terminal redraws. Anything else gets a new line now and then."""

    def __init__(self, describe: Callable[[], str]) -> None:
        self._describe = describe
        self._redraws = sys.stderr.isatty()
        self._interval = _TERMINAL_SECONDS if self._redraws else _LOG_SECONDS
        self._due = time.monotonic() + self._interval
        self._width = 0

    def show(self, share: float | None) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + self._interval
        text = self._describe() + ("" if share is None else f", {share:.0%} read")
        if self._redraws and share is not None:
            text = f"[{'#' * round(share * _BAR):{_BAR}}] {text}"
        self.clear()
        print(text, end="" if self._redraws else "\n", file=sys.stderr, flush=True)
        self._width = len(text) if self._redraws else 0

    def clear(self) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0
