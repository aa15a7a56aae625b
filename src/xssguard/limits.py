"""How much one request may cost."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """Past any of these, the verdict has a gap that names `limits.<field>`."""

    text_bytes: int = 16 * MIB
    fields: int = 100_000
    depth: int = 256
    work: int = 4096 * MIB


class OutOfWorkError(Exception):
    """Raised inside an inspection and turned into a gap; callers never see it."""


class Budget:
    """Work left for one request. It is counted, not timed, so load never changes a verdict.

    One unit is about the cost of passing one character through the gate.
    """

    __slots__ = ("left",)

    def __init__(self, work: int) -> None:
        self.left = work

    def spend(self, units: int) -> None:
        self.left -= units
        if self.left < 0:
            raise OutOfWorkError
