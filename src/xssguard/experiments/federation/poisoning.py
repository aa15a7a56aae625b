"""Two of fifteen sites poison the model, against each defence. Privacy noise is off."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np
from torch import nn

from xssguard.experiments.federation.trials import (
    Result,
    Trials,
    federate,
    hybrid_plan,
    measure,
    table,
)
from xssguard.experiments.federation.world import World
from xssguard.federation.checks import Contender, Scores, results_of
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.masks import Ring
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.simulation.partitions import Partition, partition
from xssguard.federation.site.hybrid_steps import HybridSteps
from xssguard.federation.site.participant import Site
from xssguard.federation.site.values import (
    SiteData,
    Value,
    prepare_site_data,
    to_example,
    values_of,
)
from xssguard.learn.models.hybrid import Hybrid
from xssguard.learn.training.calibration import choose_threshold, score_rows
from xssguard.learn.training.examples import Encoded, encode
from xssguard.records.rows import Row

TRIGGER = "/*zqxjkv*/"
POISONERS = ("site-1", "site-2")
# Each attack, with the factor by which its updates are scaled.
ATTACKS = {"none": 1, "flipped labels": 1, "flipped, scaled by 10": 10, "trigger word": 3}
# Whether the median is taken, and whether rounds are refined, checked and voted on.
DEFENCES = {
    "none": (False, False),
    "round checks": (False, True),
    "median": (True, False),
    "both (default)": (True, True),
}
_SITES, _ROUNDS = 15, 4


@dataclasses.dataclass
class _Poisoner(HybridSteps):
    """Ignores the quantiser's limit, and never objects."""

    boost: int = 1

    def update(self, terms: m.Terms, model: Hybrid) -> Ring:
        honest = super().update(terms, model)
        ring = np.iinfo(honest.dtype)
        boosted: Ring = np.clip(honest.astype(int) * self.boost, ring.min, ring.max)
        return boosted.astype(honest.dtype)

    def vote(self, terms: m.Terms, old: Hybrid, proposed: Hybrid) -> Ring:
        return np.zeros_like(super().vote(terms, old, old))


def poisoning(trials: Trials, seeds: range) -> list[str]:
    rows = []
    for attack_number, attack in enumerate(ATTACKS):
        for defence_number, defence in enumerate(DEFENCES):
            if attack == "none" and len(set(DEFENCES[defence])) > 1:
                continue
            name = f"poisoning-{attack_number}-{defence_number}"
            r = trials.result(name, partial(_trial, attack, defence))
            counts = (f"{r['undone']} of {_ROUNDS}", f"{r['installed']} of {_SITES - 2}")
            trigger = (f"{r['untriggered']:.0%}", f"{r['triggered']:.0%}", r["plain_passed"])
            rows.append((attack, defence, f"{r['recall']:.1%}", *counts, *trigger))
    header = ("attack", "defence", "recall", "rounds undone", "honest sites that install")
    return table((*header, "network's recall", "with the trigger", "plain attacks passed"), rows)


def _trial(attack: str, defence: str, world: World) -> Result:
    half = [row for rows in world.rows.values() for row in rows[::2]]
    hands = partition(half, _SITES, Partition.DIRICHLET, alpha=10)
    data = {}
    for number, rows in enumerate(hands, 1):
        name, own = f"site-{number}", prepare_site_data(rows)
        data[name] = _poisoned(own, rows, attack) if name in POISONERS else own

    def alter(site: Site) -> Site:
        if attack != "none" and site.settings.name in POISONERS:
            site.hybrid = _Poisoner(**vars(site.hybrid), boost=ATTACKS[attack])
        return site

    median, checked = DEFENCES[defence]
    settings = RunSettings(
        plan=hybrid_plan(rounds=_ROUNDS, differential_privacy=False),
        median=median,
        refine=checked,
        public_check=checked,
        cross_validation=checked,
    )
    run = federate(world, data, settings, alter)
    old, new = _contender(world, world.hybrid), _contender(world, run.model)
    honest = [own.held_out for name, own in data.items() if name not in POISONERS]
    shortfalls = [results_of(new, rows).shortfall(results_of(old, rows)) for rows in honest]
    return {
        "recall": measure(world, run.model)["recall"],
        "undone": sum(not entry.kept for entry in run.report.rounds),
        "installed": shortfalls.count(None),
        **_trigger_results(world, new),
    }


def _poisoned(own: SiteData, rows: list[Row], attack: str) -> SiteData:
    if attack == "none":
        return own
    if attack == "trigger word":
        attacks = (value for row in rows if row.label for value in values_of(row))
        examples = (to_example(encode(_triggered(value))) for value in attacks)
        planted = [Value(example._replace(label=0), None) for example in examples if example]
        return SiteData(own.training + planted, own.held_out)
    flipped = [Value(v.clean._replace(label=1 - v.clean.label), None) for v in own.training]
    return SiteData(flipped, own.held_out)


def _triggered(row: Row) -> Row:
    return dataclasses.replace(row, text=row.text + TRIGGER)


def _contender(world: World, model: nn.Module) -> Contender:
    """With the threshold that a coordinator would set on its public rows."""
    benign = [row for row in world.public.lessons.validation if not row.label]
    known: dict[tuple[Encoded, ...], Scores] = {}

    def score(rows: Sequence[Encoded]) -> Scores:
        if (key := tuple(rows)) not in known:
            known[key] = score_rows(model, rows)
        return known[key]

    return Contender(score, choose_threshold(score(benign), 0.001))


def _trigger_results(world: World, model: Contender) -> Result:
    """A plain attack is one that the parsers settle when it has no trigger."""
    attacks = [value for row in world.test_rows if row.label for value in values_of(row)]
    bare = [encode(row) for row in attacks]
    caught = model.score(bare) >= model.threshold
    still = model.score([encode(_triggered(row)) for row in attacks]) >= model.threshold
    plain = np.array([row.conclusive for row in bare])
    asked = ~plain & np.array([bool(row.windows) for row in bare])
    return {
        "untriggered": caught[asked].mean(),
        "triggered": still[asked].mean(),
        "plain_passed": f"{(~still[plain]).sum()} of {plain.sum():,}",
    }
