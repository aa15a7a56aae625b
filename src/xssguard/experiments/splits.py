"""The papers' kind of data: one fixed random split, and balanced samples of its parts."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xssguard.learn.data.splits import folded_form, split_at_random
from xssguard.records.rows import Row

TRAINING_SHARE = 0.7


class Parts(NamedTuple):
    train: list[Row]
    validation: list[Row]
    test: list[Row]


def split(rows: Iterable[Row]) -> Parts:
    """70/15/15 with no repeats. It ignores the seed, so no run tunes on another's test rows."""
    distinct = {row.text: row for row in rows}.values()
    first = split_at_random(distinct, 1 - TRAINING_SHARE)
    second = split_at_random(first.held_out, 0.5, seed=1)
    return Parts(first.train, second.train, second.held_out)


def draw(parts: Parts, rows: int, test_share: float, seed: int) -> Parts:
    shares = (TRAINING_SHARE, 1 - TRAINING_SHARE - test_share, test_share)
    sizes = (round(rows * share) for share in shares)
    return Parts(*(balanced(part, size, seed) for part, size in zip(parts, sizes, strict=True)))


def balanced(rows: Sequence[Row], size: int, seed: int) -> list[Row]:
    """As many of each label. A near-copy is taken only once every form has been."""
    rng = random.Random(seed)
    copies: Counter[str] = Counter()
    ranked = []
    for row in rng.sample(rows, len(rows)):
        copies[form := folded_form(row)] += 1
        ranked.append((copies[form], row))
    ranked.sort(key=lambda pair: pair[0])
    benign, attacks = ([row for _, row in ranked if row.label == label] for label in (0, 1))
    each = min(size // 2, len(benign), len(attacks))
    return rng.sample(benign[:each] + attacks[:each], 2 * each)
