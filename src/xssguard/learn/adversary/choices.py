"""The grammar's decisions, named so that they can be recorded, learnt and replayed."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Decision(NamedTuple):
    slot: str
    option: int
    among: int


class Choices(Random):
    """`fixed` settles the first decision of each slot that it names. The rest are random.

    `honest` is real benign text to pad with, in place of made-up sentences.
    """

    def __init__(
        self, seed: int | str, fixed: Mapping[str, int] | None = None, honest: Sequence[str] = ()
    ) -> None:
        super().__init__(seed)
        self.honest = honest
        self._fixed = fixed or {}
        self._made: dict[str, Decision] = {}

    def pick(self, slot: str, options: Sequence[T]) -> T:
        option = self.randrange(len(options))
        if slot not in self._made:
            option = self._fixed.get(slot, option)
            self._made[slot] = Decision(slot, option, len(options))
        return options[option]

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return tuple(self._made.values())
