"""Run the experiments, and give their tables as Markdown."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xssguard.experiments.federation.comparison import comparison, compression, layers
from xssguard.experiments.federation.membership import membership
from xssguard.experiments.federation.new_families import families, scale, together, unchanged
from xssguard.experiments.federation.poisoning import poisoning
from xssguard.experiments.federation.trials import Trials
from xssguard.federation.errors import FederationError

_OF_LESSONS = (families, scale, together, unchanged)
_OF_THE_HYBRID = (comparison, compression, membership, poisoning, layers)
EXPERIMENTS = {run.__name__: run for run in (*_OF_LESSONS, *_OF_THE_HYBRID)}


def run_experiments(
    corpus: Path, out: Path, only: Sequence[str], seeds: int, say: Callable[[str], None]
) -> Iterator[str]:
    if unknown := set(only) - EXPERIMENTS.keys():
        raise FederationError(
            f"No experiment is named {min(unknown)}. Use: {', '.join(EXPERIMENTS)}."
        )
    trials = Trials(corpus, out, say)
    for name in only or EXPERIMENTS:
        yield from EXPERIMENTS[name](trials, range(seeds))
