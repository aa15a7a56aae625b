"""Everything that passes between the coordinator and a site, and its form on the wire."""

import hashlib
from collections.abc import Sequence
from typing import Annotated, Literal

import msgpack
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import Field, TypeAdapter

from xssguard.federation.protocol.settings import (
    LEAST_NOISE,
    MOST_NOISE,
    MOST_SITES,
    Name,
    Plan,
    Size,
    Strict,
)
from xssguard.federation.protocol.shamir import SHARE_BYTES

PROTOCOL_VERSION = 2
Key = Annotated[bytes, Field(min_length=32, max_length=32)]
Signature = Annotated[bytes, Field(min_length=64, max_length=64)]
Pin = Annotated[bytes, Field(min_length=8, max_length=8)]
Noise = Annotated[float, Field(ge=0, le=MOST_NOISE)]
LessonsJson = Annotated[bytes, Field(max_length=1 << 24)]
Purpose = Literal["update", "vote"]


class OtherReleaseError(ValueError):
    """A message of another version of the protocol."""

    def __init__(self, version: int) -> None:
        super().__init__(f"protocol version {version}")
        self.version, self.is_older = version, version < PROTOCOL_VERSION


class Terms(Strict):
    """What all sites of one sum must have seen alike.

    The plan, round and seed fix the coordinates. The roster holds the declared sizes. For
    lessons, `models` holds the question, and `noise` is what the `trusted` sites must reach.
    """

    run: Name
    round: int = Field(ge=1)
    purpose: Purpose
    plan: Plan
    seed: int = Field(ge=0, lt=2**31)
    models: tuple[Key, ...] = Field(min_length=1, max_length=2)
    roster: dict[Name, Size] = Field(max_length=MOST_SITES)
    noise: Noise = Field(default=LEAST_NOISE, ge=LEAST_NOISE)
    colluders: int = Field(default=1, ge=1, le=MOST_SITES)

    @property
    def most_colluding(self) -> int:
        return max(self.colluders, len(self.roster) // 3)

    @property
    def quorum(self) -> int:
        """Where noise is shared, two quorums must have an honest site in common.

        Otherwise two lists of survivors could be confirmed, and each upload unmasked.
        """
        size = len(self.roster)
        shares_noise = self.plan.method == "lessons" and self.trusted(size) > 1
        overlapping = (size + self.most_colluding) // 2 + 1 if shares_noise else 0
        return max(self.plan.fewest_sites, 2 * size // 3 + 1, overlapping)

    @property
    def nearly_all(self) -> int:
        """With so many survivors, the sites take back the noise that stood in for dropouts."""
        return max(self.quorum, len(self.roster) - len(self.roster) // 20)

    def trusted(self, survivors: int) -> int:
        """The sites whose noise stays hidden when the most collude."""
        return max(1, survivors - self.most_colluding)

    def digest(self) -> bytes:
        return digest_of(PROTOCOL_VERSION, self.model_dump())


class Present(Strict):
    """`noise_needed` is None if the site can use no private value. `pins` are its peers' keys."""

    kind: Literal["present"] = "present"
    declared_values: Size
    epsilon: float | None
    delta: float
    noise_needed: Noise | None
    key: Pin
    pins: tuple[Pin, ...] = Field(max_length=2 * MOST_SITES)


class Advert(Strict):
    """A site's keys for one sum, signed together with the terms."""

    kind: Literal["advert"] = "advert"
    channel_key: Key
    mask_key: Key
    seed_hash: Key
    signature: Signature


class SealedShares(Strict):
    kind: Literal["sealed-shares"] = "sealed-shares"
    to: dict[Name, bytes]


class Upload(Strict):
    kind: Literal["upload"] = "upload"
    vector: bytes
    epsilon: float | None
    noise: Noise = 0.0


class Confirmation(Strict):
    kind: Literal["confirmation"] = "confirmation"
    signature: Signature


class SpareNoise(Strict):
    """Noise that an upload starts with, beyond what is needed if nearly all sites survive."""

    vector: bytes
    deviation: Noise


class Revealed(Strict):
    kind: Literal["revealed"] = "revealed"
    shares: dict[Name, Annotated[bytes, Field(min_length=SHARE_BYTES, max_length=SHARE_BYTES)]]
    spare: SpareNoise | None = None


class Received(Strict):
    kind: Literal["received"] = "received"


class Refused(Strict):
    """The same in every version, so that any two releases can say that they differ."""

    kind: Literal["refused"] = "refused"
    reason: str = Field(max_length=300)


class RollCall(Strict):
    kind: Literal["roll-call"] = "roll-call"
    run: Name
    plan: Plan
    purpose: Purpose = "update"


class Open(Strict):
    kind: Literal["open"] = "open"
    terms: Terms


class Share(Strict):
    kind: Literal["share"] = "share"
    adverts: dict[Name, Advert]


class Contribute(Strict):
    """`models` holds a question, or the hybrid's weights: for a vote, the old and the proposed."""

    kind: Literal["contribute"] = "contribute"
    models: tuple[bytes, ...]
    sealed: dict[Name, bytes]


class Confirm(Strict):
    kind: Literal["confirm"] = "confirm"
    survivors: tuple[Name, ...]


class Unmask(Strict):
    kind: Literal["unmask"] = "unmask"
    confirmations: dict[Name, Signature]
    seeds_of: tuple[Name, ...]
    keys_of: tuple[Name, ...]


class Offer(Strict):
    """Numbers only: `lessons` as JSON and, after a run of the hybrid, the student's weights."""

    kind: Literal["offer"] = "offer"
    run: Name
    lessons: LessonsJson
    student: bytes | None = Field(default=None, max_length=1 << 22)
    threshold: float = Field(gt=0, lt=1)
    signature: Signature = bytes(64)

    def statement(self) -> bytes:
        return digest_of(self.model_dump(exclude={"signature"}))


Request = RollCall | Open | Share | Contribute | Confirm | Unmask | Offer
Reply = Present | Advert | SealedShares | Upload | Confirmation | Revealed | Received | Refused
_REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
_REPLIES: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])


def pack(message: Request | Reply, version: int = PROTOCOL_VERSION) -> bytes:
    data: bytes = msgpack.packb([version, message.model_dump()])
    return data


def unpack_request(data: bytes) -> Request:
    """Raises ValueError for anything but a whole, valid request."""
    return _REQUESTS.validate_python(_unpack(data))


def unpack_reply(data: bytes) -> Reply:
    return _REPLIES.validate_python(_unpack(data))


def digest_of(*parts: object) -> bytes:
    """The packing is self-delimiting, so different parts never give the same bytes."""
    return hashlib.sha256(msgpack.packb(parts)).digest()


def model_hashes(models: Sequence[bytes]) -> tuple[bytes, ...]:
    return tuple(hashlib.sha256(model).digest() for model in models)


def pin_of(name: str, key: Ed25519PublicKey) -> bytes:
    """Enough to plan a group by. A sum itself checks whole keys."""
    return digest_of("xssguard pin", name, key.public_bytes_raw())[:8]


def _unpack(data: bytes) -> object:
    match msgpack.unpackb(data):
        case [version, body] if version == PROTOCOL_VERSION:
            return body
        case [int(version), _]:
            raise OtherReleaseError(version)
    raise ValueError("no protocol version")
