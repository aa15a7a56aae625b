"""The coordinator's side of the conversation: asking sites, and running one sum."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from xssguard.federation.errors import SumFailedError
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.masks import Ring, ring_type, unmask
from xssguard.federation.protocol.settings import RunSettings
from xssguard.records.runs import SiteReport

# Delivers one request to each named site, and returns the replies that came within the seconds.
Transport = Callable[[Mapping[str, bytes], float], Mapping[str, bytes]]
Expected = TypeVar("Expected", bound=m.Reply)


class Sum(NamedTuple):
    """`noise` is the deviation that the sites say is left in it, all together."""

    total: Ring
    contributors: list[str]
    noise: float


class Exchange:
    """Counts bytes into `sites`, and notes in `dropped` why a site fell out."""

    def __init__(
        self, transport: Transport, settings: RunSettings, sites: dict[str, SiteReport]
    ) -> None:
        self._transport, self._settings, self.sites = transport, settings, sites
        self.dropped: dict[str, str] = {}

    def ask(
        self,
        requests: Mapping[str, m.Request],
        expected: type[Expected],
        slow: bool = False,
        valid: Callable[[str, Expected], bool] = lambda name, reply: True,
    ) -> dict[str, Expected]:
        once = {id(request): request for request in requests.values()}
        as_bytes = {key: m.pack(request) for key, request in once.items()}
        packed = {name: as_bytes[id(request)] for name, request in requests.items()}
        seconds = self._settings.training_seconds if slow else self._settings.reply_seconds
        answers = self._transport(packed, seconds)
        replies: dict[str, Expected] = {}
        for name, request in requests.items():
            if name not in answers:
                self.dropped[name] = f"no reply to {request.kind}"
                continue
            site = self.sites.setdefault(name, SiteReport())
            site.bytes_received += len(packed[name])
            site.bytes_sent += len(answers[name])
            try:
                reply = m.unpack_reply(answers[name])
            except m.OtherReleaseError as other:
                age = "an older" if other.is_older else "a newer"
                self.dropped[name] = f"it runs {age} release of xssguard than the coordinator"
                continue
            except ValueError:
                reply = None
            if isinstance(reply, m.Refused):
                self.dropped[name] = f"refused: {reply.reason}"
            elif isinstance(reply, expected) and valid(name, reply):
                replies[name] = reply
            else:
                self.dropped[name] = f"invalid reply to {request.kind}"
        return replies

    def add_up(self, terms: m.Terms, models: tuple[bytes, ...], length: int) -> Sum:
        """The sum of the roster's vectors, recovering from dropouts at any stage."""
        opening = dict.fromkeys(terms.roster, m.Open(terms=terms))
        if not terms.plan.secure_sum:
            ready = _enough(terms, self.ask(opening, m.Received))
            plain, noises = self._uploads(terms, models, length, {name: {} for name in ready})
            total = np.sum(list(plain.values()), axis=0, dtype=ring_type(terms))
            return Sum(total, list(plain), math.hypot(*noises.values()))

        adverts = _enough(terms, self.ask(opening, m.Advert))
        sealed = self.ask(
            dict.fromkeys(adverts, m.Share(adverts=adverts)),
            m.SealedShares,
            valid=lambda name, reply: reply.to.keys() == adverts.keys() - {name},
        )
        mail = {
            name: {sender: boxes.to[name] for sender, boxes in sealed.items() if sender != name}
            for name in _enough(terms, sealed)
        }
        uploads, noises = self._uploads(terms, models, length, mail)
        survivors = tuple(uploads)
        confirmed = self.ask(dict.fromkeys(uploads, m.Confirm(survivors=survivors)), m.Confirmation)
        request = m.Unmask(
            confirmations={name: c.signature for name, c in _enough(terms, confirmed).items()},
            seeds_of=survivors,
            keys_of=tuple(name for name in sealed if name not in uploads),
        )
        revealed = self.ask(
            dict.fromkeys(confirmed, request),
            m.Revealed,
            valid=lambda name, reply: (
                reply.shares.keys() == sealed.keys()
                and _fits(reply.spare, uploads[name], noises[name])
            ),
        )
        shares = {name: reply.shares for name, reply in _enough(terms, revealed).items()}
        total = unmask(terms, {name: adverts[name] for name in sealed}, uploads, shares)
        variance = sum(noise**2 for noise in noises.values())
        for spare in (reply.spare for reply in revealed.values() if reply.spare):
            drawn = np.frombuffer(spare.vector, total.dtype)
            total[: len(drawn)] -= drawn
            variance -= spare.deviation**2
        return Sum(total, list(survivors), math.sqrt(variance))

    def _uploads(
        self,
        terms: m.Terms,
        models: tuple[bytes, ...],
        length: int,
        mail: Mapping[str, dict[str, bytes]],
    ) -> tuple[dict[str, Ring], dict[str, float]]:
        ring = ring_type(terms)
        uploads = self.ask(
            {name: m.Contribute(models=models, sealed=sealed) for name, sealed in mail.items()},
            m.Upload,
            slow=True,
            valid=lambda _, reply: len(reply.vector) == length * ring.itemsize,
        )
        for name, upload in uploads.items():
            self.sites[name].epsilon = upload.epsilon
        vectors = {n: np.frombuffer(u.vector, ring) for n, u in _enough(terms, uploads).items()}
        return vectors, {name: upload.noise for name, upload in uploads.items()}


def _fits(spare: m.SpareNoise | None, upload: Ring, noise: float) -> bool:
    sizes = range(0, upload.nbytes + 1, upload.itemsize)
    return spare is None or (len(spare.vector) in sizes and spare.deviation < noise)


def _enough(terms: m.Terms, replies: dict[str, Expected]) -> dict[str, Expected]:
    if len(replies) < terms.quorum:
        raise SumFailedError(f"{len(replies)} sites were left of the {terms.quorum} needed")
    return replies
