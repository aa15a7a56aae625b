"""The schema of xssguard.toml."""

import dataclasses
from collections.abc import Mapping
from datetime import date
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    model_validator,
)

from xssguard.limits import Limits
from xssguard.policy.field_types import Exemption, FieldType, FieldTypes, Selector
from xssguard.policy.paths import PathPattern
from xssguard.policy.router import Route, Router
from xssguard.policy.routes import Mode, RoutePolicy
from xssguard.policy.runtime_settings import AlertSettings, ServerSettings
from xssguard.verdict import Action, Context, Place

CONFIG_VERSION = 1

_PLACES = [place.value for place in Place if place is not Place.SENDER]
_NAMED_PLACES = (Place.QUERY, Place.FORM, Place.COOKIE, Place.HEADER)


def _check_path(pattern: str) -> str:
    PathPattern(pattern)
    return pattern


def _check_selector(selector: str) -> str:
    if selector.partition(":")[0] not in _PLACES:
        raise ValueError(
            'name a field as findings do, such as "form:comment" or "json:post.body". '
            f"The places are {', '.join(_PLACES)}"
        )
    if selector in _NAMED_PLACES:
        raise ValueError(f'add the name, as in "{selector}:comment"')
    return selector


def _check_narrow(selector: str) -> str:
    place, colon, name = selector.partition(":")
    if colon and not name.strip("*"):
        raise ValueError(f'an exception is for one field: name it, as in "{place}:comment"')
    return selector


def _parse_range(value: object) -> IPv4Network | IPv6Network:
    network = ip_network(str(value))
    if network.prefixlen == 0:
        raise ValueError("trusting everybody lets any sender forge its address: list your proxies")
    return network


_Pattern = Annotated[str, AfterValidator(_check_path)]
_Selector = Annotated[str, AfterValidator(_check_selector)]
_Method = Annotated[str, StringConstraints(pattern=r"^[A-Za-z-]+$", to_upper=True)]
_Count = Annotated[int, Field(gt=0, strict=True)]
_Refusal = Literal["block", "alert"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class LimitSettings(_Section):
    text_bytes: _Count | None = None
    fields: _Count | None = None
    depth: _Count | None = None
    work: _Count | None = None

    def over(self, limits: Limits) -> Limits:
        return dataclasses.replace(limits, **self.model_dump(exclude_none=True))


class RouteSettings(_Section):
    """What is left out comes from the top of the file."""

    path: _Pattern
    methods: tuple[_Method, ...] = ()
    mode: Mode | None = None
    on_gap: _Refusal | None = None
    on_listed_sender: _Refusal | None = None
    limits: LimitSettings = LimitSettings()
    fields: Mapping[_Selector, FieldType] = {}

    @property
    def all_methods(self) -> frozenset[str]:
        # Frameworks answer HEAD with the GET handler.
        return frozenset(self.methods) | ({"HEAD"} if "GET" in self.methods else set())


class ExceptionSettings(_Section):
    route: _Pattern
    field: Annotated[_Selector, AfterValidator(_check_narrow)]
    context: Context | None = None
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    expires: date


class ModelSettings(_Section):
    path: Path | None = None
    trusted_keys: tuple[Path, ...] = ()


class RuleSettings(_Section):
    starter: bool = False
    files: tuple[Path, ...] = ()


class IntelligenceSettings(_Section):
    files: tuple[Path, ...] = ()


class Config(_Section):
    version: Literal[1] = 1
    mode: Mode = Mode.BLOCK
    on_gap: _Refusal = "block"
    on_listed_sender: _Refusal = "block"
    trusted_proxies: tuple[
        Annotated[IPv4Network | IPv6Network, PlainValidator(_parse_range)], ...
    ] = ()
    limits: LimitSettings = LimitSettings()
    fields: Mapping[_Selector, FieldType] = {}
    routes: tuple[RouteSettings, ...] = ()
    exceptions: tuple[ExceptionSettings, ...] = ()
    model: ModelSettings = ModelSettings()
    rules: RuleSettings = RuleSettings()
    intelligence: IntelligenceSettings = IntelligenceSettings()
    alerts: AlertSettings = AlertSettings()
    server: ServerSettings = ServerSettings()

    @model_validator(mode="after")
    def _check_routes_differ(self) -> Self:
        seen: dict[object, int] = {}
        for number, route in enumerate(self.routes, 1):
            for method in route.methods or [None]:
                first = seen.setdefault((PathPattern(route.path).shape, method), number)
                if first != number:
                    raise ValueError(
                        f"routes[{first}] and routes[{number}] both match {route.path}: "
                        "join them, or give them different methods"
                    )
        return self

    def router(self) -> Router:
        routes = [
            Route(PathPattern(route.path), route.all_methods, self._policy(route))
            for route in self.routes
        ]
        exemptions = [
            Exemption(PathPattern(entry.route), Selector(entry.field), entry.context, entry.expires)
            for entry in self.exceptions
        ]
        default = dataclasses.replace(self._policy(RouteSettings(path="/*")), name="default")
        return Router(default, routes, exemptions)

    def _policy(self, route: RouteSettings) -> RoutePolicy:
        mode = route.mode or self.mode
        types = (*_by_specificity(route.fields), *_by_specificity(self.fields))

        def refusal(choice: _Refusal) -> Action:
            return Action.ALERT if mode is Mode.MONITOR else Action(choice)

        return RoutePolicy(
            name=route.path,
            mode=mode,
            limits=route.limits.over(self.limits.over(Limits())),
            on_gap=refusal(route.on_gap or self.on_gap),
            on_listed_sender=refusal(route.on_listed_sender or self.on_listed_sender),
            field_types=(FieldTypes(types),) if types else (),
        )


def _by_specificity(types: Mapping[str, FieldType]) -> list[tuple[Selector, FieldType]]:
    pairs = [(Selector(pattern), field_type) for pattern, field_type in types.items()]
    return sorted(pairs, key=lambda pair: pair[0].specificity, reverse=True)
