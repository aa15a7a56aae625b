"""A site's side of one secure sum. It trusts its pinned peer keys, and never the coordinator."""

import hashlib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from xssguard.federation.errors import RefusalError
from xssguard.federation.protocol.masks import Ring, agree, expand, pair_mask, split_secret
from xssguard.federation.protocol.messages import (
    Advert,
    Confirmation,
    Revealed,
    SealedShares,
    SpareNoise,
    Terms,
    Unmask,
    digest_of,
)
from xssguard.federation.protocol.shamir import SHARE_BYTES

_STAGES = ("share", "receive", "mask", "confirm", "reveal")
# Each channel key seals one message in one direction.
_NONCE = bytes(12)


@dataclass(frozen=True)
class Identity:
    name: str
    key: Ed25519PrivateKey
    peers: Mapping[str, Ed25519PublicKey]


class SecureSum:
    """Each stage runs once, in order. Any refusal ends the site's part in the sum."""

    def __init__(self, identity: Identity, terms: Terms) -> None:
        self._name, self._key, self._terms = identity.name, identity.key, terms
        self._peers = {**identity.peers, identity.name: identity.key.public_key()}
        self._stage: int | None = 0
        self._terms_digest = terms.digest()
        self._require_quorum(terms.roster, terms.roster)
        if strangers := sorted(terms.roster.keys() - self._peers.keys()):
            raise RefusalError(f"no key is pinned for {strangers[0]}")
        if len({self._peers[name].public_bytes_raw() for name in terms.roster}) < len(terms.roster):
            raise RefusalError("two sites of the group have the same pinned key")
        self._channel_key, self._mask_key = X25519PrivateKey.generate(), X25519PrivateKey.generate()
        self._seed = os.urandom(32)
        keys = {
            "channel_key": self._channel_key.public_key().public_bytes_raw(),
            "mask_key": self._mask_key.public_key().public_bytes_raw(),
            "seed_hash": hashlib.sha256(self._seed).digest(),
        }
        signature = self._key.sign(self._advertised(self._name, *keys.values()))
        self.advert = Advert.model_validate({**keys, "signature": signature})
        self._adverts: dict[str, Advert] = {}
        self._view = b""
        self._held: dict[str, bytes] = {}
        self._survivors: set[str] = set()
        self._spare: SpareNoise | None = None

    def share(self, adverts: Mapping[str, Advert]) -> SealedShares:
        self._enter("share")
        self._require_quorum(adverts, self._terms.roster)
        if adverts[self._name] != self.advert:
            raise RefusalError("this site's own keys were substituted")
        for name, advert in adverts.items():
            signed = self._advertised(name, advert.channel_key, advert.mask_key, advert.seed_hash)
            if not self._is_signed(name, advert.signature, signed):
                raise RefusalError(f"{name} did not sign these keys for this roster and model")
        self._adverts = dict(adverts)
        self._view = digest_of(sorted((name, a.signature) for name, a in adverts.items()))
        seeds = split_secret(self._seed, self._terms)
        keys = split_secret(self._mask_key.private_bytes_raw(), self._terms)
        self._held[self._name] = seeds[self._name] + keys[self._name]
        sealed = {
            peer: self._channel(self._name, peer).encrypt(_NONCE, seeds[peer] + keys[peer], None)
            for peer in adverts
            if peer != self._name
        }
        self._leave("share")
        return SealedShares(to=sealed)

    def receive(self, sealed: Mapping[str, bytes]) -> None:
        self._enter("receive")
        if self._name in sealed:
            raise RefusalError("it was sent shares in its own name")
        self._require_quorum({*sealed, self._name}, self._adverts)
        for peer, box in sealed.items():
            try:
                self._held[peer] = self._channel(peer, self._name).decrypt(_NONCE, box, None)
            except InvalidTag:
                raise RefusalError(f"{peer}'s shares were forged, or it saw other peers") from None
        self._leave("receive")

    def mask(self, vector: Ring, spare: SpareNoise | None = None) -> Ring:
        self._enter("mask")
        self._spare = spare
        masked = vector + expand(self._seed, vector)
        for peer in self._held.keys() - {self._name}:
            masked += pair_mask(self._name, self._mask_key, peer, self._adverts[peer], vector)
        self._leave("mask")
        return masked

    def confirm(self, survivors: Collection[str]) -> Confirmation:
        self._enter("confirm")
        self._survivors = set(survivors)
        self._require_quorum(self._survivors, self._held)
        self._leave("confirm")
        return Confirmation(signature=self._key.sign(self._outcome()))

    def reveal(self, request: Unmask) -> Revealed:
        """A survivor's own mask is lifted, and a dropped site's pair masks: never both."""
        self._enter("reveal")
        seeds_of, keys_of = set(request.seeds_of), set(request.keys_of)
        if seeds_of & keys_of:
            raise RefusalError("it was asked for both secrets of one peer")
        if seeds_of != self._survivors or keys_of != self._held.keys() - self._survivors:
            raise RefusalError("the secrets asked for do not match the confirmed survivors")
        self._require_quorum(request.confirmations, self._survivors)
        outcome = self._outcome()
        for name, signature in request.confirmations.items():
            if not self._is_signed(name, signature, outcome):
                raise RefusalError(f"{name} confirmed other survivors")
        seed, key = slice(SHARE_BYTES), slice(SHARE_BYTES, None)
        return Revealed(
            shares={n: s[seed if n in seeds_of else key] for n, s in self._held.items()},
            spare=self._spare if len(self._survivors) >= self._terms.nearly_all else None,
        )

    def _enter(self, stage: str) -> None:
        expected, self._stage = self._stage, None
        if expected != _STAGES.index(stage):
            raise RefusalError("the request is out of order")

    def _leave(self, stage: str) -> None:
        self._stage = _STAGES.index(stage) + 1

    def _require_quorum(self, names: Collection[str], among: Collection[str]) -> None:
        if self._name not in names or not set(names) <= set(among):
            raise RefusalError("the group leaves this site out, or adds one that was not in it")
        if len(names) < self._terms.quorum:
            raise RefusalError(f"the group has {len(names)} sites and needs {self._terms.quorum}")

    def _advertised(self, name: str, *keys: bytes) -> bytes:
        return digest_of("xssguard advert", self._terms_digest, name, keys)

    def _outcome(self) -> bytes:
        sharers, survivors = sorted(self._held), sorted(self._survivors)
        return digest_of("xssguard survivors", self._view, sharers, survivors)

    def _is_signed(self, name: str, signature: bytes, statement: bytes) -> bool:
        try:
            self._peers[name].verify(signature, statement)
        except InvalidSignature:
            return False
        return True

    def _channel(self, sender: str, receiver: str) -> ChaCha20Poly1305:
        peer = self._adverts[receiver if sender == self._name else sender]
        context = ("shares", self._view, sender, receiver)
        return ChaCha20Poly1305(agree(self._channel_key, peer.channel_key, *context))
