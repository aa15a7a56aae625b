"""A site. Every byte that leaves it is a return value of `Site.handle`."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from xssguard.federation.coordinator.exchange import model_hashes
from xssguard.federation.errors import RefusalError
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import randomness, weights
from xssguard.federation.protocol.compression import Codec, Vector, site_weights
from xssguard.federation.protocol.masks import Ring, ring_type
from xssguard.federation.protocol.secure_sum import Identity, SecureSum
from xssguard.federation.protocol.settings import Plan, SiteSettings
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.local_training import train_openly
from xssguard.federation.site.private_training import train_privately
from xssguard.federation.site.values import HELD_OUT_SHARE, SiteData
from xssguard.learn.models.hybrid import Hybrid
from xssguard.learn.training.calibration import score_rows

log = logging.getLogger("xssguard.federation")
FAILED = "it failed; the site's own log says why"
# A site objects when its expected errors grow by this share of its held-out values, plus one.
_TOLERATED_HARM = 0.02


@dataclass
class Site:
    """`review` gets each offered bundle. `rng` serves only what no promise of privacy rests on."""

    settings: SiteSettings
    identity: Identity
    data: SiteData
    ledger: Ledger
    review: Callable[[Mapping[str, bytes]], object] = lambda files: None
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    _terms: m.Terms | None = None
    _sum: SecureSum | None = None
    _unsent: dict[tuple[str, Plan], Vector] = field(default_factory=dict)

    def handle(self, data: bytes) -> bytes:
        try:
            return m.pack(self._answer(_read(data)))
        except RefusalError as refusal:
            log.warning("Refused a request: %s.", refusal)
            reason = str(refusal)
        except Exception:
            # An error's text may quote the site's data, so it stays here.
            log.exception("A request failed.")
            reason = FAILED
        self._terms = self._sum = None
        return m.pack(m.Refused(reason=reason))

    def _answer(self, request: m.Request) -> m.Reply:
        match request:
            case m.RollCall():
                return self._report_in(request)
            case m.Open():
                return self._open(request.terms)
            case m.Share() if self._sum:
                return self._sum.share(request.adverts)
            case m.Contribute() if self._terms:
                return self._contribute(self._terms, request)
            case m.Confirm() if self._sum:
                return self._sum.confirm(request.survivors)
            case m.Unmask() if self._sum:
                return self._sum.reveal(request)
            case m.Offer():
                try:
                    self.review(request.files)
                except Exception:
                    log.exception("The candidate was not installed.")
                return m.Received()
        raise RefusalError("the request is out of order")

    def _report_in(self, call: m.RollCall) -> m.Present:
        self.settings.privacy.check(call.plan)
        if call.plan.differential_privacy:
            self.ledger.allowance("update", call.run, call.plan)
        return m.Present(
            declared_values=self.settings.declared_values,
            epsilon=self.ledger.epsilon(),
            delta=self.settings.privacy.delta,
        )

    def _open(self, terms: m.Terms) -> m.Advert | m.Received:
        self.settings.privacy.check(terms.plan)
        # Weighting the others down to nothing would leave one site's update bare in the sum.
        if terms.roster.get(self.settings.name) != self.settings.declared_values:
            raise RefusalError("the roster does not give this site its declared size")
        self._terms = terms
        self._sum = SecureSum(self.identity, terms) if terms.plan.secure_sum else None
        return self._sum.advert if self._sum else m.Received()

    def _contribute(self, terms: m.Terms, request: m.Contribute) -> m.Upload:
        self._terms = None
        if model_hashes(request.models) != terms.models:
            raise RefusalError("the model is not the one that its peers signed for")
        if self._sum:
            self._sum.receive(request.sealed)
        models = [weights.from_bytes(model) for model in request.models]
        if terms.purpose == "update":
            vector = self.update(terms, models[0])
        else:
            vector = self.vote(terms, models[0], models[-1])
        if self._sum:
            vector = self._sum.mask(vector)
        return m.Upload(vector=vector.tobytes(), epsilon=self.ledger.epsilon())

    def update(self, terms: m.Terms, model: Hybrid) -> Ring:
        plan, declared = terms.plan, self.settings.declared_values
        rate = plan.sampling_rate(declared)
        noise = self.ledger.debit(terms, rate, plan.local_steps)
        before = weights.flatten(model, plan)
        if plan.differential_privacy:
            train_privately(model, self.data.training, plan, declared, noise)
        else:
            train_openly(model, self.data.training, plan, rate, self.rng)
        update = weights.flatten(model, plan) - before
        if plan.update_noise:
            update += plan.update_noise * randomness.normal(len(update))
        update *= site_weights(terms)[self.settings.name]
        # Kept by plan, so that what was learned without noise never joins a private update.
        update += self._unsent.get((terms.run, plan), 0.0)
        integers, unsent = Codec(terms, len(update)).encode(update, self.rng)
        self._unsent = {(terms.run, plan): unsent}
        return integers

    def vote(self, terms: m.Terms, old: Hybrid, proposed: Hybrid) -> Ring:
        """1 if the proposal harms this site's held-out values. Each moves the harm by 1 at most."""
        noise = self.ledger.debit(terms, sampling_rate=1.0, steps=1)
        rows = self.data.held_out
        rise = np.nan_to_num(score_rows(proposed, rows) - score_rows(old, rows))
        harm = rise @ np.array([-1.0 if row.label else 1.0 for row in rows])
        harm += noise * randomness.normal(1)[0]
        tolerated = 1 + _TOLERATED_HARM * HELD_OUT_SHARE * self.settings.declared_values
        return np.array([harm > tolerated + noise], ring_type(terms))


def _read(data: bytes) -> m.Request:
    try:
        return m.unpack_request(data)
    except ValueError:
        raise RefusalError("the request is malformed, or from another release") from None
