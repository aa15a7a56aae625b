"""A candidate counts only if it is still an attack, and still runs."""

from collections.abc import Sequence
from itertools import compress, count

from xssguard.errors import BrowserError
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.grammar import runnable_attack
from xssguard.learn.adversary.oracle import Oracle
from xssguard.learn.adversary.pieces import Sample

_MOST_TRIES_PER_ATTACK = 20


def still_work(samples: Sequence[Sample], oracle: Oracle) -> list[bool]:
    ran = iter(oracle.confirm(sample for sample in samples if sample.is_attack_if_it_runs))
    return [sample.is_attack_if_it_runs and next(ran) for sample in samples]


def working_attacks(wanted: int, oracle: Oracle, seed: int) -> list[Sample]:
    """Distinct, untransformed attacks that the browser has run. No training row shares a seed."""
    found: dict[str, Sample] = {}
    tries = count()
    for _ in range(_MOST_TRIES_PER_ATTACK):
        batch = [
            runnable_attack(Choices(f"working {seed} {next(tries)}"))
            for _ in range(wanted - len(found))
        ]
        found |= {sample.text: sample for sample in compress(batch, still_work(batch, oracle))}
        if len(found) == wanted:
            return list(found.values())
    raise BrowserError(f"Only {len(found)} of {wanted} attacks ran. Check the browser on PATH.")
