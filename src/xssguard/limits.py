"""How much one request may cost."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from xssguard.forking import safe_to_fork
from xssguard.memo import Memo
from xssguard.verdict import GapKind

MIB = 1024 * 1024
_DEFAULT_WORK = 150 * MIB
# What a request may cost by its size on the wire: about 11 ms, and 11 µs for each byte. Short and
# compressed requests are held to this.
_WIRE_START, _WIRE_WORK = 1_100_000, 1100
SPARE_WORK = 12_000_000
WORK_SLICE = 50_000

# Told the units that an inspection has spent, after each `WORK_SLICE` or more. A server sets it to
# share its processor: it may wait, or raise `AbandonedError`. It cannot change a verdict.
pacer: ContextVar[Callable[[int], None] | None] = ContextVar("pacer", default=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Past any of these, the verdict has a gap that names `limits.<field>`.

    `work` is for each MiB of text. A smaller request counts as one MiB.
    """

    text_bytes: int = 32 * MIB
    fields: int = 500_000
    depth: int = 256
    work: int = _DEFAULT_WORK

    def work_for(self, sent_bytes: int, unpacked_bytes: int = 0) -> int:
        """Unpacking earns work only as far as the bytes that were sent pay for it."""
        text_bytes = sent_bytes + unpacked_bytes
        by_text = self.work if text_bytes < MIB else self._work_of_mibs(text_bytes)
        by_wire = int((_WIRE_START + _WIRE_WORK * sent_bytes) * (self.work / _DEFAULT_WORK))
        return by_wire if by_wire < by_text else by_text

    def _work_of_mibs(self, text_bytes: int) -> int:
        return self.work * max(min(text_bytes, self.text_bytes), MIB) // MIB


class PastLimitError(Exception):
    """Raised inside an inspection and turned into a gap; callers never see it."""

    def __init__(self, kind: GapKind) -> None:
        self.kind = kind


class OutOfWorkError(PastLimitError):
    def __init__(self) -> None:
        super().__init__(GapKind.TOO_MUCH_WORK)


class AbandonedError(BaseException):
    """A pacer ended an inspection. There is no verdict, so the request must not be let through."""


class Budget:
    """Work left for one request. It is counted, not timed, so load never changes a verdict.

    A unit is about 10 ns: the student needs some 40 to score one character.
    """

    # Python 3.11's `cached_property` has one lock for all instances, which a fork can leave held.
    _paid: Memo[Hashable, Any] | None = None

    def __init__(self, work: int) -> None:
        self.left = self._paced_at = work
        self._spare_until = work - SPARE_WORK if work > 2 * SPARE_WORK else work // 2
        self._next_stop = work - WORK_SLICE if work > WORK_SLICE else 0

    @property
    def paid(self) -> Memo[Hashable, Any]:
        """Results that the request has already been charged for."""
        if self._paid is None:
            self._paid = Memo(4 * MIB)
        return self._paid

    @property
    def has_spare(self) -> bool:
        """Whether the request has cost so little that a dearer method can be afforded."""
        return self.left > self._spare_until

    def grant(self, units: int) -> None:
        """More work, counted from nothing if all was spent."""
        units -= min(self.left, 0)
        self.left += units
        self._paced_at += units
        self._next_stop = max(self._paced_at - WORK_SLICE, 0)

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < self._next_stop:
            self._stop()

    def _stop(self) -> None:
        if self.left < 0:
            raise OutOfWorkError
        with safe_to_fork():
            if pace := pacer.get():
                pace(self._paced_at - self.left)
        self._paced_at, self._next_stop = self.left, max(self.left - WORK_SLICE, 0)
