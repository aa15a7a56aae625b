"""Run the experiments, and give their tables as Markdown."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xssguard.federation.errors import FederationError
from xssguard.federation.experiments.comparison import comparison, compression, layers
from xssguard.federation.experiments.membership import membership
from xssguard.federation.experiments.poisoning import poisoning
from xssguard.federation.experiments.trials import Trials

EXPERIMENTS = {
    run.__name__: run for run in (comparison, compression, membership, poisoning, layers)
}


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
