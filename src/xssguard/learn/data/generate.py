"""A labelled set from the project's own generators, which needs no download."""

from random import Random

from xssguard.learn.adversary.samples import attack_rows, lookalike_rows
from xssguard.learn.data.benign import benign_rows
from xssguard.records.rows import Row


def generate_rows(count: int, seed: int = 0) -> list[Row]:
    """Two fifths attacks, one fifth their harmless look-alikes, the rest hard benign text."""
    attacks, lookalikes = 2 * count // 5, count // 5
    rows = [
        *attack_rows(attacks, seed),
        *lookalike_rows(lookalikes, seed),
        *benign_rows(count - attacks - lookalikes, seed),
    ]
    Random(seed).shuffle(rows)
    return rows
