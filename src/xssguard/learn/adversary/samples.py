"""Generated training rows. They need no browser, and never use a held-out family."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from xssguard.learn.adversary import grammar, lookalikes
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.pieces import Sample
from xssguard.learn.adversary.transformations import (
    HELD_OUT_FAMILIES,
    TRAINING_FAMILIES,
    Step,
    random_steps,
    transform,
    transform_text,
)
from xssguard.records.rows import Row

__all__ = [
    "HELD_OUT_FAMILIES",
    "attack_row",
    "attack_rows",
    "attack_samples",
    "lookalike_rows",
    "transform_benign",
]


def _some_steps(c: Choices, families: Sequence[str]) -> tuple[Step, ...]:
    return random_steps(c, families, c.choice((0, 0, 1, 1, 2, 3)))


def attack_samples(
    count: int, seed: int, families: Sequence[str] = TRAINING_FAMILIES, honest: Sequence[str] = ()
) -> Iterator[Sample]:
    for index in range(count):
        c = Choices(f"attack {seed} {index}")
        yield transform(grammar.attack(c), _some_steps(c, families), honest)


def attack_row(sample: Sample) -> Row:
    return Row(
        label=1,
        text=sample.text,
        source="generated-attack",
        group=sample.family,
        context=sample.context,
    )


def attack_rows(count: int, seed: int, honest: Sequence[str] = ()) -> Iterator[Row]:
    """`honest` is real benign text to pad with. Give `lookalike_rows` the same."""
    return map(attack_row, attack_samples(count, seed, honest=honest))


def lookalike_rows(count: int, seed: int, honest: Sequence[str] = ()) -> Iterator[Row]:
    """Each row has the context of the attack at its index, and every fourth is its twin."""
    for index in range(count):
        attack = grammar.attack(Choices(f"attack {seed} {index}"))
        c = Choices(f"lookalike {seed} {index}")
        family, text = (
            lookalikes.lookalike(c) if index % 4 else ("twin", lookalikes.twin(attack, c))
        )
        yield Row(
            label=0,
            text=transform_text(text, _some_steps(c, TRAINING_FAMILIES), honest),
            source="generated-lookalike",
            group=family,
            context=attack.context,
        )


def transform_benign(rows: Iterable[Row], seed: int) -> Iterator[Row]:
    """One odd-looking copy of each benign value. It keeps its source and group, for splitting."""
    c = Choices(f"benign {seed}")
    for row in rows:
        if row.label == 0 and row.raw is None and row.kind != "query":
            steps = random_steps(c, TRAINING_FAMILIES, c.choice((1, 1, 2)))
            yield replace(row, text=transform_text(row.text, steps))
