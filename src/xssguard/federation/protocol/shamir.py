"""Shamir's secret sharing over a prime field.

The factors that recover a secret depend only on who holds the shares, so they are worked out once
for all of a sum's secrets. That is what lets hundreds of sites share one sum.
"""

import math
import secrets
from collections.abc import Sequence

SECRET_BYTES, SHARE_BYTES = 32, 33
# The first prime above 2**256.
_PRIME = 2**256 + 297


def split(secret: bytes, needed: int, holders: int) -> list[bytes]:
    """The shares of the holders at places 1, 2 and so on."""
    coefficients = [*(secrets.randbelow(_PRIME) for _ in range(needed - 1)), int.from_bytes(secret)]

    def value_at(place: int) -> int:
        value = 0
        for coefficient in coefficients:
            value = (value * place + coefficient) % _PRIME
        return value

    return [value_at(place).to_bytes(SHARE_BYTES) for place in range(1, holders + 1)]


def recovery_factors(places: Sequence[int]) -> list[int]:
    """Lagrange's basis polynomials, at 0."""
    product = math.prod(places)
    divisors = (own * math.prod(other - own for other in places if other != own) for own in places)
    return [product * pow(divisor, -1, _PRIME) % _PRIME for divisor in divisors]


def combine(shares: Sequence[bytes], factors: Sequence[int]) -> bytes:
    """False shares give a false secret, so the caller must check it."""
    total = sum(int.from_bytes(s) * factor for s, factor in zip(shares, factors, strict=True))
    return (total % _PRIME).to_bytes(SHARE_BYTES)[-SECRET_BYTES:]
