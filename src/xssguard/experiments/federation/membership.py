"""Membership inference: can the trained model tell which values a site held?

The attacker knows each value and its label, and has both models. It calls a value a member when
training moved its logit far towards that label. An AUC of 0.5 is a coin toss.
"""

import random
import string
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import logit
from sklearn.metrics import roc_auc_score
from torch import nn

from xssguard.experiments.federation.trials import Result, Trials, federate, hybrid_plan, table
from xssguard.experiments.federation.world import World
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.site.values import SiteData, Value, to_example
from xssguard.learn.training.calibration import score_rows
from xssguard.learn.training.examples import Encoded, Example, encode
from xssguard.records.rows import Row

_SITES, _CANARIES_A_SITE, _VALUES_A_SITE = 3, 60, 40


def attack_auc(
    start: nn.Module, trained: nn.Module, members: Sequence[Example], others: Sequence[Example]
) -> float:
    """The mean over the two labels, so that a label's share among members gives nothing away."""
    rows = [Encoded(e.label, "", e.windows, conclusive=False) for e in (*members, *others)]
    moved = logit(score_rows(trained, rows)) - logit(score_rows(start, rows))
    is_member = np.arange(len(rows)) < len(members)
    attacks = np.array([row.label for row in rows], bool)
    sides = ((attacks, 1), (~attacks, -1))
    return float(np.mean([roc_auc_score(is_member[s], sign * moved[s]) for s, sign in sides]))


def membership_auc(world: World, trained: nn.Module) -> float:
    """The sites' training values, against test rows that went through the same steps."""
    members = [value.clean for site in world.sites.values() for value in site.training]
    others = [value.clean for value in world.outsiders.training]
    return attack_auc(world.hybrid, trained, members, others)


def membership(trials: Trials, seeds: range) -> list[str]:
    rows = []
    for name, private in (("off", False), ("on", True)):
        result = trials.result(f"canaries-{name}", partial(_canaries, private))
        rows.append((name, f"{result['auc']:.3f}"))
    return table(("differential privacy", "membership AUC on canaries"), rows)


def _canaries(private: bool, world: World) -> Result:
    """A worst case: random strings with random labels, which a model can only memorise."""
    rng = random.Random(0)
    members = [_canary(rng) for _ in range(_SITES * _CANARIES_A_SITE)]
    others = [_canary(rng) for _ in members]
    data = {}
    for index, (name, site) in enumerate(list(world.sites.items())[:_SITES]):
        planted = [Value(canary, None) for canary in members[index::_SITES]]
        real = rng.sample(site.training, min(len(site.training), _VALUES_A_SITE))
        data[name] = SiteData(real + planted, [])
    settings = RunSettings(
        plan=hybrid_plan(differential_privacy=private, local_epochs=3),
        refine=False,
        public_check=False,
        cross_validation=False,
    )
    return {"auc": attack_auc(world.hybrid, federate(world, data, settings).model, members, others)}


def _canary(rng: random.Random) -> Example:
    while True:
        secret = "".join(rng.choices(string.ascii_lowercase + string.digits, k=24))
        row = Row(label=rng.randint(0, 1), text=f"Please confirm ({secret}) the <form>.")
        if example := to_example(encode(row)):
            return example
