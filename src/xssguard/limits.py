"""How much one request may cost."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from xssguard.memo import Memo

MIB = 1024 * 1024
# A short value is dearer by the byte, so a request under 1 MiB counts as this much larger.
_SMALL_REQUEST_FACTOR = 8
_HEAD_START = 128 * 1024
SPARE_WORK = 12_000_000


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
        if self.left < 0:
            raise OutOfWorkError
