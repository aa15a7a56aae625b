"""A site's answer in a run that trains the whole hybrid."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xssguard.federation.protocol import randomness, weights
from xssguard.federation.protocol.compression import Codec, Vector, site_weights
from xssguard.federation.protocol.masks import Ring, ring_type
from xssguard.federation.protocol.messages import Terms
from xssguard.federation.protocol.settings import Plan
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.local_training import train_openly
from xssguard.federation.site.private_training import train_privately
from xssguard.federation.site.values import HELD_OUT_SHARE, SiteData
from xssguard.learn.models.hybrid import Hybrid
from xssguard.learn.training.calibration import score_rows
from xssguard.learn.training.denormals import flushing_denormals

# A site objects when its expected errors grow by this share of its held-out values, plus one.
_TOLERATED_HARM = 0.02


@dataclass
class HybridSteps:
    """`rng` serves only what no promise of privacy rests on."""

    name: str
    data: SiteData
    ledger: Ledger
    rng: np.random.Generator
    _unsent: dict[tuple[str, Plan], Vector] = field(default_factory=dict)

    # Weights crafted to underflow on certain text would make it slow.
    @flushing_denormals()
    def answer(self, terms: Terms, sent: Sequence[bytes]) -> Ring:
        models = [weights.from_bytes(model) for model in sent]
        if terms.purpose == "update":
            return self.update(terms, models[0])
        return self.vote(terms, models[0], models[-1])

    def update(self, terms: Terms, model: Hybrid) -> Ring:
        plan, declared = terms.plan, terms.roster[self.name]
        rate, training = plan.sampling_rate(declared), self.data.training
        grant = self.ledger.debit(terms, [v.digest for v in training], rate, plan.local_steps)
        paid = [value for value in training if value.digest in grant.digests]
        before = weights.flatten(model, plan)
        if plan.differential_privacy:
            train_privately(model, paid, plan, declared, grant.noise)
        else:
            train_openly(model, training, plan, rate, self.rng)
        update = weights.flatten(model, plan) - before
        if plan.update_noise:
            update += plan.update_noise * randomness.normal(len(update))
        update *= site_weights(terms)[self.name]
        # Kept by plan, so that what was learned without noise never joins a private update.
        update += self._unsent.get((terms.run, plan), 0.0)
        integers, unsent = Codec(terms, len(update)).encode(update, self.rng)
        self._unsent = {(terms.run, plan): unsent}
        return integers

    def vote(self, terms: Terms, old: Hybrid, proposed: Hybrid) -> Ring:
        """1 if the proposal harms this site's held-out values. Each moves the harm by 1 at most."""
        held_out = self.data.held_out
        grant = self.ledger.debit(terms, [row.digest for row in held_out], 1.0, steps=1)
        is_private = terms.plan.differential_privacy
        rows = [row for row in held_out if row.digest in grant.digests or not is_private]
        rise = np.nan_to_num(score_rows(proposed, rows) - score_rows(old, rows))
        harm = rise @ np.array([-1.0 if row.label else 1.0 for row in rows])
        harm += grant.noise * randomness.normal(1)[0]
        tolerated = 1 + _TOLERATED_HARM * HELD_OUT_SHARE * terms.roster[self.name]
        return np.array([harm > tolerated + grant.noise], ring_type(terms))
