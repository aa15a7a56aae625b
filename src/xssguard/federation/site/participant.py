"""A site. Every byte that leaves it is a return value of `Site.handle`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from xssguard.federation.errors import FAILED, RefusalError
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.questions import Question
from xssguard.federation.protocol.secure_sum import Identity, SecureSum
from xssguard.federation.protocol.settings import SiteSettings
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.pacing import taking
from xssguard.federation.site.tallying import Answer, tally
from xssguard.federation.site.values import SiteData

if TYPE_CHECKING:
    from xssguard.federation.site.hybrid_steps import HybridSteps

log = logging.getLogger("xssguard.federation")


@dataclass
class Site:
    """`load` reads the site's data. `keep` only stores an offer: it is tested after the reply."""

    settings: SiteSettings
    identity: Identity
    load: Callable[[], SiteData]
    ledger: Ledger
    keep: Callable[[m.Offer], object] = lambda offer: None
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    _terms: m.Terms | None = None
    _sum: SecureSum | None = None

    @cached_property
    def data(self) -> SiteData:
        return self.load()

    @cached_property
    def hybrid(self) -> "HybridSteps":
        from xssguard.federation.site.hybrid_steps import HybridSteps

        return HybridSteps(self.settings.name, self.data, self.ledger, self.rng)

    def handle(self, data: bytes) -> bytes:
        version = m.PROTOCOL_VERSION
        try:
            return m.pack(self._answer(_read(data)))
        except m.OtherReleaseError as other:
            behind = "the coordinator" if other.is_older else "this site"
            reason = f"{behind} runs an older release of xssguard, and must be upgraded"
            log.warning("Refused a request: %s.", reason)
            version = other.version
        except RefusalError as refusal:
            log.warning("Refused a request: %s.", refusal)
            reason = str(refusal)
        except Exception:
            # An error's text may quote the site's data, so it stays here.
            log.exception("A request failed.")
            reason = FAILED
        self._terms = self._sum = None
        return m.pack(m.Refused(reason=reason), version)

    def _answer(self, request: m.Request) -> m.Reply:
        match request:
            case m.RollCall():
                with taking(self.settings.answer_time() / 4):
                    return self._report_in(request)
            case m.Open():
                return self._open(request.terms)
            case m.Share() if self._sum:
                return self._sum.share(request.adverts)
            case m.Contribute() if self._terms:
                with taking(self.settings.answer_time(self._terms.plan)):
                    return self._contribute(self._terms, request)
            case m.Confirm() if self._sum:
                return self._sum.confirm(request.survivors)
            case m.Unmask() if self._sum:
                return self._sum.reveal(request)
            case m.Offer():
                with taking(self.settings.answer_time() / 4):
                    if not any(charge.run == request.run for charge in self.ledger.charges()):
                        raise RefusalError("it took no part in that run")
                    self.keep(request)
                return m.Received()
        raise RefusalError("the request is out of order")

    def _report_in(self, call: m.RollCall) -> m.Present:
        plan, identity = call.plan, self.identity
        self.settings.privacy.check(plan)
        if plan.method == "hybrid" and plan.differential_privacy:
            self.ledger.allowance(call.purpose, call.run, plan)
        needed = None
        if plan.method == "lessons":
            needed = self.ledger.noise_needed(call.purpose, call.run, plan)
        return m.Present(
            declared_values=self.settings.declared_values,
            epsilon=self.ledger.epsilon(),
            delta=self.settings.privacy.delta,
            noise_needed=needed,
            key=m.pin_of(identity.name, identity.key.public_key()),
            pins=tuple(sorted(m.pin_of(*peer) for peer in identity.peers.items())),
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
        # Read once: whatever happens during the work, an upload that needs a mask gets one.
        secure_sum, self._terms = self._sum, None
        if m.model_hashes(request.models) != terms.models:
            raise RefusalError("the model is not the one that its peers signed for")
        if secure_sum:
            secure_sum.receive(request.sealed)
        if terms.plan.method == "lessons":
            question = Question.unpack(request.models[0])
            known = {*self.identity.peers, self.identity.name}
            answer = tally(terms, question, self.data, self.ledger, len(known))
        else:
            answer = Answer(self.hybrid.answer(terms, request.models))
        vector = secure_sum.mask(answer.vector, answer.spare) if secure_sum else answer.vector
        return m.Upload(vector=vector.tobytes(), epsilon=self.ledger.epsilon(), noise=answer.noise)


def _read(data: bytes) -> m.Request:
    try:
        return m.unpack_request(data)
    except m.OtherReleaseError:
        raise
    except ValueError:
        raise RefusalError("the request is malformed") from None
