"""Ways to deal one data set out to simulated sites."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from xssguard.federation.errors import FederationError
from xssguard.records.rows import Row


class Partition(StrEnum):
    SIZE = "size"
    SOURCE = "source"
    DIRICHLET = "dirichlet"


def partition(
    rows: Sequence[Row], sites: int, by: Partition, seed: int = 0, alpha: float = 0.5
) -> list[list[Row]]:
    """Each label is dealt separately, so that sites hold both wherever the data allows."""
    dealt: list[list[Row]] = [[] for _ in range(sites)]
    rng = np.random.default_rng(seed)
    for label in (1, 0):
        own = [row for row in rows if row.label == label]
        if by is Partition.SOURCE:
            _deal_sources(own, dealt)
            continue
        if by is Partition.SIZE:
            order = np.argsort([len(row.raw or row.text) for row in own], kind="stable")
            hands = np.array_split(order, sites)
        else:
            # One row each first: a small concentration would leave some sites with none.
            spare = max(0, len(own) - sites)
            counts = 1 + rng.multinomial(spare, rng.dirichlet([alpha] * sites))
            hands = np.split(rng.permutation(len(own)), counts.cumsum()[:-1])
        for site, hand in zip(dealt, hands, strict=True):
            site += (own[index] for index in hand)
    if not all(dealt):
        what = "sources" if by is Partition.SOURCE else "rows"
        raise FederationError(f"There are too few {what} for {sites} sites. Use fewer sites.")
    return dealt


def _deal_sources(rows: Sequence[Row], dealt: list[list[Row]]) -> None:
    sources = defaultdict(list)
    for row in rows:
        sources[row.source].append(row)
    emptiest_first = sorted(dealt, key=len)
    for index, whole in enumerate(sorted(sources.values(), key=len, reverse=True)):
        emptiest_first[index % len(dealt)].extend(whole)
