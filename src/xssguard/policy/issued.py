"""The policy that a console issues to its fleet: signed, numbered, and limited to cures."""

import base64
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from xssguard.errors import InputError
from xssguard.policy.config import ExceptionSettings, RouteSettings, TypeCure

log = logging.getLogger("xssguard")

_PURPOSE = b"xssguard fleet policy\0"

Cure = ExceptionSettings | TypeCure


class IssuedPolicy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    number: Annotated[int, Field(ge=0)] = 0
    cures: tuple[Cure, ...] = ()

    @property
    def exceptions(self) -> tuple[ExceptionSettings, ...]:
        return tuple(cure for cure in self.cures if isinstance(cure, ExceptionSettings))

    @property
    def routes(self) -> tuple[RouteSettings, ...]:
        return TypeCure.as_routes(cure for cure in self.cures if isinstance(cure, TypeCure))

    def within(self, allowed: Collection[str]) -> Self:
        kept = tuple(cure for cure in self.cures if kind_of(cure) in allowed)
        return self.model_copy(update={"cures": kept})

    def signed(self, key: Ed25519PrivateKey) -> str:
        text = self.model_dump_json(exclude_none=True)
        return f"{base64.b64encode(key.sign(_PURPOSE + text.encode())).decode()} {text}"

    @classmethod
    def verified(cls, signed: bytes, public_key: str) -> Self:
        signature, _, text = signed.strip().partition(b" ")
        try:
            key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
            key.verify(base64.b64decode(signature), _PURPOSE + text)
            return cls.model_validate_json(text)
        except ValidationError:
            raise InputError("The console's policy has a newer format. Upgrade xssguard.") from None
        except (InvalidSignature, ValueError):
            raise InputError("The console's policy is not signed with fleet.key.") from None


CURE = TypeAdapter[Cure](Cure)


def kind_of(cure: Cure) -> str:
    return cure.type if isinstance(cure, TypeCure) else "exceptions"


def read_kept(file: Path, public_key: str) -> IssuedPolicy:
    """Without a good file there are no cures, so more is refused and nothing more is allowed."""
    try:
        return IssuedPolicy.verified(file.read_bytes(), public_key)
    except FileNotFoundError:
        return IssuedPolicy()
    except (OSError, InputError) as error:
        log.error("%s is not used. %s", file, error)
        return IssuedPolicy()
