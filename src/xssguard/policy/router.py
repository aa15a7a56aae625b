"""Which policy holds for a request.

We cannot know how the application reads an odd path or a method override, so all have a say.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from xssguard.inputs.extract import extract
from xssguard.inputs.request import Request
from xssguard.limits import Limits
from xssguard.policy.field_types import Exemption
from xssguard.policy.paths import PathIndex, PathPattern, path_forms
from xssguard.policy.routes import RoutePolicy, strictest

_OVERRIDE_HEADER = re.compile(r"x[-_](?:http[-_]method(?:[-_]override)?|method[-_]override)")
# PHP makes an underscore of a dot, a space or a lone bracket.
_OVERRIDE_FIELD = re.compile(r" *+[_.\[]method(?:\[.*)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Route:
    pattern: PathPattern
    methods: frozenset[str]
    policy: RoutePolicy


class Router:
    def __init__(
        self,
        default: RoutePolicy,
        routes: Iterable[Route] = (),
        exemptions: Iterable[Exemption] = (),
    ) -> None:
        self.default = default
        self._routes: PathIndex[Route] = PathIndex()
        self._folded_routes: PathIndex[Route] = PathIndex()
        self._exemptions: PathIndex[Exemption] = PathIndex()
        routes, exemptions = sorted(routes, key=lambda route: not route.methods), [*exemptions]
        for route in routes:
            self._routes.add(route.pattern, route)
            self._folded_routes.add(route.pattern, route, folded=True)
        for exemption in exemptions:
            self._exemptions.add(exemption.route, exemption)
        policies = [default, *(route.policy for route in routes)]
        self._is_uniform = not routes and not exemptions
        self._strictest = strictest(policies)
        self._shares_limits = all(policy.limits == default.limits for policy in policies)

    def limits_for(self, request: Request) -> Limits:
        """Most requests are harmless, and need no more of their route than this."""
        return self.default.limits if self._shares_limits else self.match(request).limits

    def match(self, request: Request) -> RoutePolicy:
        if self._is_uniform:
            return self.default
        if (forms := path_forms(request.target)) is None:
            return self._strictest
        mount = request.mount.decode("utf-8", "replace").rstrip("/")
        candidates = [self._routes.find(form, mount) for form in forms]
        candidates += [self._folded_routes.find(f.casefold(), mount.casefold()) for f in forms]
        methods = {request.method.upper()}
        if named := {m for routes in candidates for route in routes for m in route.methods}:
            overrides = _overrides(request, self.default.limits)
            # No route names the empty method, so it stands for all that none names.
            methods |= {"", *named} if overrides is None else overrides
            methods = {method if method in named else "" for method in methods}
        found = {
            id(policy): policy
            for method in methods
            for routes in candidates
            for policy in [self._first(routes, method)]
        }
        policy = strictest(found.values()) if len(found) > 1 else found.popitem()[1]
        first, *others = (self._exemptions.find(form, mount) for form in forms)
        shared = tuple(each for each in first if all(each in other for other in others))
        return replace(policy, exemptions=shared) if shared else policy

    def _first(self, routes: list[Route], method: str) -> RoutePolicy:
        taking = (route for route in routes if not route.methods or method in route.methods)
        return next((route.policy for route in taking), self.default)


def _overrides(request: Request, limits: Limits) -> set[str] | None:
    """The methods that a header or a `_method` field asks for. None if it could be any."""
    asked = [
        value.decode("latin-1")
        for name, value in request.headers
        if _OVERRIDE_HEADER.fullmatch(name.decode("latin-1").lower())
    ]
    if request.method.upper() == "POST":
        fields, gaps, _ = extract(request, limits)
        is_announced = request.header("content-type") and request.header("content-length") != "0"
        if gaps or (is_announced and not len(request.body)):
            return None
        asked += [f.text for f in fields if not f.in_name and _OVERRIDE_FIELD.fullmatch(f.name)]
    return {method.strip().upper() for value in asked for method in value.split(",")}
