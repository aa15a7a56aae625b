"""Everything that passes between the coordinator and a site, and its form on the wire."""

import hashlib
from typing import Annotated, Literal

import msgpack
from pydantic import Field, TypeAdapter

from xssguard.federation.protocol.settings import MOST_SITES, Name, Plan, Size, Strict

PROTOCOL_VERSION = 1
Key = Annotated[bytes, Field(min_length=32, max_length=32)]
Signature = Annotated[bytes, Field(min_length=64, max_length=64)]


class Terms(Strict):
    """What all sites of one sum must have seen alike.

    The plan, round and seed fix the coordinates. The roster holds the declared sizes.
    """

    run: Name
    round: int = Field(ge=1)
    purpose: Literal["update", "vote"]
    plan: Plan
    seed: int = Field(ge=0, lt=2**31)
    models: tuple[Key, ...] = Field(min_length=1, max_length=2)
    roster: dict[Name, Size] = Field(max_length=MOST_SITES)

    @property
    def quorum(self) -> int:
        return max(self.plan.fewest_sites, 2 * len(self.roster) // 3 + 1)

    def digest(self) -> bytes:
        return digest_of(PROTOCOL_VERSION, self.model_dump())


class Present(Strict):
    kind: Literal["present"] = "present"
    declared_values: Size
    epsilon: float | None
    delta: float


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


class Confirmation(Strict):
    kind: Literal["confirmation"] = "confirmation"
    signature: Signature


class Revealed(Strict):
    kind: Literal["revealed"] = "revealed"
    shares: dict[Name, Key]


class Received(Strict):
    kind: Literal["received"] = "received"


class Refused(Strict):
    kind: Literal["refused"] = "refused"
    reason: str = Field(max_length=300)


class RollCall(Strict):
    kind: Literal["roll-call"] = "roll-call"
    run: Name
    plan: Plan


class Open(Strict):
    kind: Literal["open"] = "open"
    terms: Terms


class Share(Strict):
    kind: Literal["share"] = "share"
    adverts: dict[Name, Advert]


class Contribute(Strict):
    """`models` holds the weights to train from or, for a vote, the old and the proposed ones."""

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
    kind: Literal["offer"] = "offer"
    files: dict[Annotated[str, Field(pattern=r"^[A-Za-z][\w.]{0,40}$")], bytes] = Field(
        max_length=16
    )


Request = RollCall | Open | Share | Contribute | Confirm | Unmask | Offer
Reply = Present | Advert | SealedShares | Upload | Confirmation | Revealed | Received | Refused
_REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
_REPLIES: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])


def pack(message: Request | Reply) -> bytes:
    data: bytes = msgpack.packb([PROTOCOL_VERSION, message.model_dump()])
    return data


def unpack_request(data: bytes) -> Request:
    """Raises ValueError for anything but a whole, valid request."""
    return _REQUESTS.validate_python(_unpack(data))


def unpack_reply(data: bytes) -> Reply:
    return _REPLIES.validate_python(_unpack(data))


def digest_of(*parts: object) -> bytes:
    """The packing is self-delimiting, so different parts never give the same bytes."""
    return hashlib.sha256(msgpack.packb(parts)).digest()


def _unpack(data: bytes) -> object:
    match msgpack.unpackb(data):
        case [version, body] if version == PROTOCOL_VERSION:
            return body
    raise ValueError("another protocol version")
