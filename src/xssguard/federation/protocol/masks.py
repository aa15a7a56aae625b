"""The arithmetic of double masking (Bonawitz et al., 2017), for both ends."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from xssguard.federation.errors import SumFailedError
from xssguard.federation.protocol import shamir
from xssguard.federation.protocol.messages import Advert, Terms, digest_of

# Integers that wrap round, in 8, 16 or 32 bits.
Ring = NDArray[np.signedinteger[Any]]


def ring_type(terms: Terms) -> np.dtype[np.signedinteger[Any]]:
    return np.dtype(f"<i{terms.plan.bits // 8 if terms.plan.method == 'hybrid' else 4}")


def agree(own: X25519PrivateKey, peer: bytes, *context: object) -> bytes:
    secret = own.exchange(X25519PublicKey.from_public_bytes(peer))
    return HKDF(SHA256(), 32, salt=None, info=digest_of(*context)).derive(secret)


def expand(seed: bytes, like: Ring) -> Ring:
    # Each seed is used for one stream only, so the nonce can be fixed.
    stream = Cipher(algorithms.ChaCha20(seed, bytes(16)), None).encryptor()
    return np.frombuffer(stream.update(bytes(like.nbytes)), like.dtype)


def pair_mask(own: str, key: X25519PrivateKey, peer: str, advert: Advert, like: Ring) -> Ring:
    """The two sites of a pair get opposite masks."""
    mask = expand(agree(key, advert.mask_key, "mask", sorted((own, peer))), like)
    return mask if own < peer else -mask


def split_secret(secret: bytes, terms: Terms) -> dict[str, bytes]:
    shares = shamir.split(secret, terms.quorum, len(terms.roster))
    return dict(zip(sorted(terms.roster), shares, strict=True))


def unmask(
    terms: Terms,
    adverts: Mapping[str, Advert],
    uploads: Mapping[str, Ring],
    revealed: Mapping[str, Mapping[str, bytes]],
) -> Ring:
    """The sum of the uploads' contents. `adverts` holds every site that handed out shares."""
    places = {name: place for place, name in enumerate(sorted(terms.roster), 1)}
    holders = sorted(revealed)[: terms.quorum]
    factors = shamir.recovery_factors([places[holder] for holder in holders])
    total: Ring = np.sum(list(uploads.values()), axis=0, dtype=ring_type(terms))
    for name, advert in adverts.items():
        secret = shamir.combine([revealed[holder][name] for holder in holders], factors)
        if name in uploads:
            genuine = hashlib.sha256(secret).digest() == advert.seed_hash
            total -= expand(secret, total)
        else:
            key = X25519PrivateKey.from_private_bytes(secret)
            genuine = key.public_key().public_bytes_raw() == advert.mask_key
            for peer in uploads:
                total += pair_mask(name, key, peer, adverts[peer], total)
        if not genuine:
            raise SumFailedError(f"the shares of {name}'s secret do not fit together")
    return total
