"""The schema of xssguard.toml."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StringConstraints,
    model_validator,
)

from xssguard.policy.conditions import Condition
from xssguard.policy.facts import Vouching
from xssguard.policy.field_types import Exemption, FieldType, Selector
from xssguard.policy.paths import PathPattern
from xssguard.policy.profiles import profile_names, read_profile
from xssguard.policy.router import Layer, Route, Router
from xssguard.policy.routes import Choices, Mode
from xssguard.policy.runtime_settings import AlertSettings, FleetSettings, ServerSettings
from xssguard.policy.wildcards import Wildcard
from xssguard.verdict import Context, Place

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


def _check_prefix(prefix: str) -> str:
    if PathPattern(prefix).is_prefix:
        raise ValueError('leave out the "/*", as in "/blog"')
    return prefix


def _check_profile(name: str) -> str:
    if name not in profile_names():
        raise ValueError(f"there is no such profile. Choose from: {', '.join(profile_names())}")
    return name


def _check_host(host: str) -> str:
    if not re.fullmatch(r"[a-z0-9_*.-]+|\[[0-9a-f:.]+\]", host.lower()):
        raise ValueError('write a host in ASCII with no scheme or port, as in "blog.example.com"')
    return host.lower()


_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Name = Annotated[str, StringConstraints(min_length=1)]
_Names = Annotated[tuple[_Name, ...], _ONE_OR_MANY]
_Values = Annotated[tuple[str, ...], Field(min_length=1), _ONE_OR_MANY]
RoutePattern = Annotated[str, AfterValidator(_check_path)]
_Selector = Annotated[str, AfterValidator(_check_selector)]
FieldSelector = Annotated[_Selector, AfterValidator(_check_narrow)]
Method = Annotated[str, StringConstraints(pattern=r"^[A-Za-z-]+$", to_upper=True)]
_Count = Annotated[int, Field(gt=0, strict=True)]
_Refusal = Literal["block", "alert"]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class LimitSettings(_Section):
    text_bytes: _Count | None = None
    fields: _Count | None = None
    depth: _Count | None = None
    work: _Count | None = None


class WhenSettings(_Section):
    """All keys must hold. Of the values for one parameter, the hosts or the roles, any will do."""

    present: _Names = ()
    absent: _Names = ()
    query: Mapping[_Name, _Values] = {}
    form: Mapping[_Name, _Values] = {}
    host: Annotated[tuple[Annotated[str, AfterValidator(_check_host)], ...], _ONE_OR_MANY] = ()
    role: _Names = ()

    @model_validator(mode="after")
    def _check_asks_something(self) -> Self:
        # An empty list of roles or hosts would let everybody in.
        if not self.model_dump(exclude_defaults=True) or any(
            not getattr(self, key) for key in self.model_fields_set
        ):
            raise ValueError("a condition cannot be empty: fill it in, or leave it out")
        return self

    def condition(self) -> Condition:
        return Condition(
            present=self.present,
            absent=self.absent,
            equal=tuple(
                (place, name, tuple(map(Wildcard, values)))
                for place, wanted in ((Place.QUERY, self.query), (Place.FORM, self.form))
                for name, values in wanted.items()
            ),
            hosts=tuple(map(Wildcard, self.host)),
            roles=frozenset(self.role),
        )


class RouteSettings(_Section):
    """What is left out comes from the top of the file."""

    path: RoutePattern
    methods: tuple[Method, ...] = ()
    when: WhenSettings | None = None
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
    route: RoutePattern
    field: FieldSelector
    context: Context | None = None
    when: WhenSettings | None = None
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    expires: date


class ProfileSettings(_Section):
    """Where a profile holds."""

    name: Annotated[str, AfterValidator(_check_profile)]
    prefix: Annotated[str, AfterValidator(_check_prefix)] = "/"
    when: WhenSettings | None = None

    def layer(self) -> Layer:
        profile = Profile.model_validate(read_profile(self.name))
        top = RouteSettings(path="/*", limits=profile.limits, fields=profile.fields)
        routes = [_route(route, top, self.prefix) for route in profile.routes]
        if profile.fields or profile.limits != LimitSettings():
            routes.append(_route(RouteSettings(path="/*"), top, self.prefix))
        return Layer(Choices(), routes, self.when.condition() if self.when else None)


class Profile(_Section):
    """A file in `profiles/`. The mode stays the operator's choice."""

    version: Literal[1]
    limits: LimitSettings = LimitSettings()
    fields: Mapping[_Selector, FieldType] = {}
    routes: tuple[RouteSettings, ...] = ()

    @model_validator(mode="after")
    def _check_routes(self) -> Self:
        if any(route.mode or route.on_listed_sender for route in self.routes):
            raise ValueError("a profile sets neither mode nor on_listed_sender")
        _check_routes_differ(self.routes)
        return self


class ModelSettings(_Section):
    path: Path | None = None
    trusted_keys: tuple[Path, ...] = ()
    shadow: Path | None = None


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
    observe_responses: Literal["never", "findings", "all"] = "findings"
    trusted_proxies: tuple[
        Annotated[IPv4Network | IPv6Network, PlainValidator(_parse_range)], ...
    ] = ()
    role_header: Annotated[str, StringConstraints(pattern=r"^[\w-]+$", to_lower=True)] | None = None
    profiles: tuple[
        Annotated[
            ProfileSettings, BeforeValidator(lambda v: {"name": v} if isinstance(v, str) else v)
        ],
        ...,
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
    fleet: FleetSettings | None = None

    @model_validator(mode="after")
    def _check_entries(self) -> Self:
        if self.role_header and not self.trusted_proxies:
            raise ValueError("role_header is believed only from trusted_proxies: list them")
        if self.fleet and not self.alerts.console:
            raise ValueError("[fleet] reports to a console: set alerts.console")
        _check_routes_differ(self.routes)
        return self

    @property
    def may_let_content_through(self) -> bool:
        return bool(self.exceptions or self.profiles or self.fleet) or any(
            table.mode is Mode.MONITOR or FieldType.WATCH in table.fields.values()
            for table in list[Config | RouteSettings]([self, *self.routes])
        )

    def router(
        self, routes: Sequence[RouteSettings] = (), exceptions: Sequence[ExceptionSettings] = ()
    ) -> Router:
        """With a console's `routes` and `exceptions`, if it issued any. Our own types win."""
        top = RouteSettings(
            path="/*",
            mode=self.mode,
            on_gap=self.on_gap if "on_gap" in self.model_fields_set else None,
            on_listed_sender=self.on_listed_sender,
            limits=self.limits,
            fields=self.fields,
        )
        own = Layer(_choices(None, top), [_route(route, top) for route in self.routes])
        exemptions = [
            Exemption(
                PathPattern(entry.route),
                Selector(entry.field),
                entry.context,
                entry.expires,
                entry.when.condition() if entry.when else None,
            )
            for entry in (*self.exceptions, *exceptions)
        ]
        layers = [own, *(profile.layer() for profile in self.profiles)]
        if routes:
            layers.append(Layer(Choices(), [_route(route, route) for route in routes]))
        return Router(layers, exemptions, Vouching(self.role_header, self.trusted_proxies))


def _check_routes_differ(routes: Sequence[RouteSettings]) -> None:
    seen: dict[object, int] = {}
    for number, route in enumerate(routes, 1):
        for method in route.methods or [None]:
            key = PathPattern(route.path).shape, method, repr(route.when)
            if (first := seen.setdefault(key, number)) != number:
                raise ValueError(
                    f"routes[{first}] and routes[{number}] both match {route.path}: "
                    "join them, or give them different methods or conditions"
                )


def _route(route: RouteSettings, top: RouteSettings, prefix: str = "") -> Route:
    path = prefix.rstrip("/") + route.path
    when = route.when.condition() if route.when else None
    return Route(PathPattern(path), route.all_methods, when, _choices(path, route, top))


def _choices(name: str | None, *sections: RouteSettings) -> Choices:
    """The first section to choose wins."""
    first, last = sections[0], sections[-1]
    return Choices(
        name=name,
        mode=first.mode or last.mode,
        on_gap=first.on_gap or last.on_gap,
        on_listed_sender=first.on_listed_sender or last.on_listed_sender,
        limits=last.limits.model_dump(exclude_none=True)
        | first.limits.model_dump(exclude_none=True),
        types=tuple(pair for section in sections for pair in _by_specificity(section.fields)),
    )


def _by_specificity(types: Mapping[str, FieldType]) -> list[tuple[Selector, FieldType]]:
    pairs = [(Selector(pattern), field_type) for pattern, field_type in types.items()]
    return sorted(pairs, key=lambda pair: pair[0].specificity, reverse=True)
