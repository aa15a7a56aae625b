"""How much one request may cost."""

from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from xssguard.memo import Memo

MIB = 1024 * 1024
# A short value is dearer by the byte, so a request under 1 MiB counts as this much larger.
_SMALL_REQUEST_FACTOR = 8
_HEAD_START = 128 * 1024
SPARE_WORK = 12_000_000
WORK_SLICE = 50_000

# Told the units that an inspection has spent, after each `WORK_SLICE` or more. A server sets it to
# share its processor: it may wait, or raise `AbandonedError`. It cannot change a verdict.
pacer: ContextVar[Callable[[int], None] | None] = ContextVar("pacer", default=None)


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Past any of these, the verdict has a gap that names `limits.<field>`.

    `work` is for each MiB of text.
    """

    text_bytes: int = 16 * MIB
    fields: int = 100_000
    depth: int = 256
    work: int = 150 * MIB

    def work_for(self, text_bytes: int) -> int:
        size = min(_HEAD_START + _SMALL_REQUEST_FACTOR * text_bytes, max(text_bytes, MIB))
        return self.work * size // MIB


class OutOfWorkError(Exception):
    """Raised inside an inspection and turned into a gap; callers never see it."""


class AbandonedError(BaseException):
    """A pacer ended an inspection. There is no verdict, so the request must not be let through."""


class Budget:
    """Work left for one request. It is counted, not timed, so load never changes a verdict.

    A unit is about 10 ns: the student needs some 40 to score one character.
    """

    # Python 3.11's `cached_property` has one lock for all instances, which a fork can leave held.
    _paid: Memo[Hashable, Any] | None = None

    def __init__(self, work: int) -> None:
        self.left = work
        # Texts that the request has already paid to have passed by the gate.
        self.inert: set[str] = set()
        self._spare_until = work - SPARE_WORK
        self._paced_at = work
        self._next_stop = max(work - WORK_SLICE, 0)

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

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < self._next_stop:
            self._stop()

    def _stop(self) -> None:
        if self.left < 0:
            raise OutOfWorkError
        if pace := pacer.get():
            pace(self._paced_at - self.left)
        self._paced_at, self._next_stop = self.left, max(self.left - WORK_SLICE, 0)
