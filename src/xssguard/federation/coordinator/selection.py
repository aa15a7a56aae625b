"""Who trains in a round (FedXSS-Guard, eq. 7), and in which groups."""

import math
import random
from collections.abc import Collection, Mapping, Sequence

from xssguard.federation.protocol.messages import Present
from xssguard.federation.protocol.settings import RunSettings
from xssguard.records.runs import RoundReport

# Old failures are forgotten, or a site that once dropped out would never be chosen again.
_REMEMBERED_ROUNDS = 5
# The median of five groups withstands two poisoned ones.
_FEWEST_MEDIAN_GROUPS = 5
# Each site of a group takes levels from the ring, and 8 bits leave 9 for each of this many.
_LARGEST_GROUP = 14
_MOST_NAMED = 5


def mutually_pinned(present: Mapping[str, Present]) -> tuple[dict[str, Present], dict[str, str]]:
    """Sites that have all pinned each other, and why each of the others is left out."""
    pins = {name: set(reply.pins) for name, reply in present.items()}

    def are_paired(one: str, other: str) -> bool:
        return one == other or (present[one].key in pins[other] and present[other].key in pins[one])

    strangers = {name: {n for n in present if not are_paired(name, n)} for name in present}
    left_out = {}
    while any(strangers.values()):
        name = max(sorted(strangers), key=lambda name: len(strangers[name]))
        others = sorted(strangers.pop(name))
        named = ", ".join(others[:_MOST_NAMED]) + (" and others" if others[_MOST_NAMED:] else "")
        left_out[name] = f"keys are not pinned both ways with {named}"
        for other in others:
            strangers[other].discard(name)
    return {name: present[name] for name in strangers}, left_out


def reliability(name: str, history: Sequence[RoundReport]) -> float:
    recent = history[-_REMEMBERED_ROUNDS:]
    return 1 - sum(name in past.dropped for past in recent) / _REMEMBERED_ROUNDS


def select_sites(
    present: Collection[str],
    history: Sequence[RoundReport],
    settings: RunSettings,
    cost: int,
    run: str = "",
) -> list[str]:
    """Every site costs the same bytes, so the most reliable ones that fit are eq. 7's optimum."""
    affordable = settings.bandwidth // cost if settings.bandwidth else len(present)
    count = min(settings.sites_per_round or len(present), affordable)

    def rank(name: str) -> tuple[float, float, str]:
        turns: float = sum(name in past.selected for past in history)
        if settings.plan.method == "lessons":
            # Each round follows up the last one's features, so sites take turns by whole runs.
            turns = random.Random(f"{run} {name}").random() - turns
        return -reliability(name, history), turns, name

    return sorted(sorted(present, key=rank)[: max(count, settings.plan.fewest_sites)])


def takes_median(sites: int, settings: RunSettings) -> bool:
    return settings.median and sites >= _FEWEST_MEDIAN_GROUPS * settings.plan.fewest_sites


def form_groups(names: Sequence[str], settings: RunSettings, number: int) -> list[list[str]]:
    count = math.ceil(len(names) / _LARGEST_GROUP)
    if takes_median(len(names), settings):
        count = max(count, _FEWEST_MEDIAN_GROUPS)
    count = max(1, min(count, len(names) // settings.plan.fewest_sites))
    shuffled = random.Random(f"{settings.seed} {number}").sample(names, len(names))
    return [sorted(shuffled[first::count]) for first in range(count)]
