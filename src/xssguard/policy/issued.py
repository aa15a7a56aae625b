"""The policy that a console issues to its fleet: signed, numbered, and limited to cures."""

import base64
import hashlib
import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from xssguard.errors import InputError
from xssguard.policy.config import (
    ExceptionSettings,
    FieldSelector,
    Method,
    RoutePattern,
    RouteSettings,
)
from xssguard.policy.field_types import CureInForce, FieldType, Selector
from xssguard.policy.paths import PathIndex, PathPattern
from xssguard.records.instances import application_of
from xssguard.signatures import Purpose

log = logging.getLogger("xssguard")

MOST_PROPOSALS = 1000


def _check_application(name: str) -> str:
    if name != application_of(name):
        raise ValueError("it is the part of an instance's fleet.name before the first /")
    return name


# A cure with None reaches every application.
Application = Annotated[str, AfterValidator(_check_application)] | None


class ExceptionCure(ExceptionSettings):
    application: Application = None


class TypeCure(BaseModel):
    """A field's type on one route. With no `methods`, it holds for all."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    route: RoutePattern
    methods: tuple[Method, ...] = ()
    field: FieldSelector
    type: Literal["html", "markdown", "watch"]
    reason: str
    application: Application = None


Cure = ExceptionCure | TypeCure


class IssuedPolicy(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1] = 1
    number: Annotated[int, Field(ge=0)] = 0
    cures: tuple[Cure, ...] = ()

    @property
    def exceptions(self) -> tuple[ExceptionCure, ...]:
        return tuple(cure for cure in self.cures if isinstance(cure, ExceptionCure))

    @property
    def routes(self) -> tuple[RouteSettings, ...]:
        return _as_routes([cure for cure in self.cures if isinstance(cure, TypeCure)])

    @property
    def applications(self) -> list[str]:
        return sorted({cure.application for cure in self.cures if cure.application})

    def reaching(self, application: str | None) -> Self:
        """The application's own cures come last, and so win over the same ones for all."""
        kept = (cure for cure in self.cures if cure.application in (None, application))
        in_order = sorted(kept, key=lambda cure: cure.application is not None)
        return self.model_copy(update={"cures": tuple(in_order)})

    def within(self, allowed: Collection[str]) -> Self:
        kept = tuple(cure for cure in self.cures if kind_of(cure) in allowed)
        return self.model_copy(update={"cures": kept})

    def by_path(self) -> PathIndex[CureInForce]:
        index: PathIndex[CureInForce] = PathIndex()
        for cure in self.cures:
            own = CureInForce(id_of(cure), Selector(cure.field))
            if isinstance(cure, TypeCure):
                own = own._replace(type=FieldType(cure.type))
            else:
                own = own._replace(
                    type=None if cure.context else FieldType.IGNORE, context=cure.context
                )
            index.add(PathPattern(cure.route), own)
        return index

    def signed(self, key: Ed25519PrivateKey) -> str:
        text = self.model_dump_json(exclude_none=True)
        signature = Purpose.FLEET_POLICY.sign(key, text.encode())
        return f"{base64.b64encode(signature).decode()} {text}"

    @classmethod
    def verified(cls, signed: bytes, public_key: str) -> Self:
        signature, _, text = signed.strip().partition(b" ")
        try:
            key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
            if Purpose.FLEET_POLICY.is_signed(key, text, base64.b64decode(signature)):
                return cls.model_validate_json(text)
        except ValidationError:
            raise InputError("The console's policy has a newer format. Upgrade xssguard.") from None
        except ValueError:
            pass
        raise InputError("The console's policy is not signed with fleet.key.")


class Proposals(BaseModel):
    """Types that `tune` asks an admin to accept. Each one's `reason` is its evidence."""

    format: Literal[1] = 1
    cures: Annotated[tuple[TypeCure, ...], Field(max_length=MOST_PROPOSALS)]


def kind_of(cure: Cure) -> str:
    return cure.type if isinstance(cure, TypeCure) else "exceptions"


def id_of(cure: Cure) -> str:
    """The same for cures of which a policy holds only one: a new type or date replaces the old."""
    own = sorted(cure.methods) if isinstance(cure, TypeCure) else str(cure.context)
    subject = PathPattern(cure.route).shape, cure.field, own, *filter(None, [cure.application])
    return hashlib.sha256(ascii(subject).encode()).hexdigest()[:16]


def _as_routes(cures: Sequence[TypeCure]) -> tuple[RouteSettings, ...]:
    """Only one route wins a request, so each also has the types of the routes that cover it."""
    index: PathIndex[tuple[PathPattern, TypeCure]] = PathIndex()
    paths: dict[object, tuple[str, PathPattern]] = {}
    for cure in cures:
        index.add(pattern := PathPattern(cure.route), (pattern, cure))
        paths.setdefault(pattern.shape, (cure.route, pattern))
    routes = []
    for path, own in paths.values():
        # The most specific comes last, and so wins.
        covering = sorted(
            (
                pair
                for pair in index.find(path, "")
                if not own.is_prefix or _holds_below(pair[0], own)
            ),
            key=lambda pair: (pair[0].specificity(), bool(pair[1].methods)),
        )
        for method in [*sorted({m for _, cure in covering for m in cure.methods}), None]:
            taken = (cure for _, cure in covering if not cure.methods or method in cure.methods)
            if fields := {cure.field: FieldType(cure.type) for cure in taken}:
                methods = (method,) if method else ()
                routes.append(RouteSettings(path=path, methods=methods, fields=fields))
    return tuple(routes)


def _holds_below(pattern: PathPattern, prefix: PathPattern) -> bool:
    """The look-up takes the `*` of `prefix` for one segment, and so finds too much."""
    return pattern.is_prefix and len(pattern.segments) <= len(prefix.segments)


def read_kept(file: Path, public_key: str) -> IssuedPolicy:
    """Without a good file there are no cures, so more is refused and nothing more is allowed."""
    try:
        return IssuedPolicy.verified(file.read_bytes(), public_key)
    except FileNotFoundError:
        return IssuedPolicy()
    except (OSError, InputError) as error:
        log.error("%s is not used. %s", file, error)
        return IssuedPolicy()
