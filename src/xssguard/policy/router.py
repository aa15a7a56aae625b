"""Which policy holds for a request.

We cannot know how the application reads an odd path, a method override or a repeated parameter, so
all readings have a say.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from xssguard.inputs.request import Request
from xssguard.policy.conditions import Condition
from xssguard.policy.facts import Facts, Vouching
from xssguard.policy.field_types import Exemption
from xssguard.policy.paths import PathIndex, PathPattern, path_forms
from xssguard.policy.referers import referring_request
from xssguard.policy.routes import Choices, RoutePolicy, resolve, strictest


@dataclass(frozen=True, slots=True)
class Route:
    pattern: PathPattern
    methods: frozenset[str]
    when: Condition | None
    choices: Choices


class Layer:
    """The routes of the configuration file, or of one profile. `default` holds where none does."""

    def __init__(
        self, default: Choices, routes: Iterable[Route] = (), when: Condition | None = None
    ) -> None:
        self.default, self._when = default, when
        self.routes = sorted(routes, key=lambda route: (not route.when, not route.methods))
        self._exact: PathIndex[Route] = PathIndex()
        self._folded: PathIndex[Route] = PathIndex()
        for route in self.routes:
            self._exact.add(route.pattern, route)
            self._folded.add(route.pattern, route, folded=True)

    def candidates(self, forms: set[str], mount: str) -> list[list[Route]]:
        """For each reading of the path, the routes that match it, the most specific first."""
        found = [self._exact.find(form, mount) for form in forms]
        return found + [self._folded.find(form.casefold(), mount.casefold()) for form in forms]

    def possible(self, routes: list[Route], method: str, facts: Facts) -> Iterator[Choices]:
        applies = self._when.holds(facts) if self._when and routes else True
        if applies is None:
            yield self.default
        for route in () if applies is False else routes:
            if not route.methods or method in route.methods:
                holds = route.when.holds(facts) if route.when else True
                if holds is not False:
                    yield route.choices
                if holds:
                    return
        yield self.default


class Router:
    """What an earlier layer chooses wins."""

    def __init__(
        self,
        layers: Sequence[Layer] = (),
        exemptions: Sequence[Exemption] = (),
        vouching: Vouching = Vouching(),  # noqa: B008
    ) -> None:
        self._layers, self._vouching = layers, vouching
        self._policies: dict[tuple[Choices, ...], RoutePolicy] = {}
        self._exemptions: PathIndex[Exemption] = PathIndex()
        for exemption in exemptions:
            self._exemptions.add(exemption.route, exemption)
        defaults = tuple(layer.default for layer in layers)
        self.default = self._policy(defaults)
        policies = [self.default] + [
            resolve((*defaults[:n], route.choices, *defaults[n + 1 :]))
            for n, layer in enumerate(layers)
            for route in layer.routes
        ]
        self._is_uniform = len(policies) == 1 and not exemptions
        self._strictest = strictest(policies)
        self.lowest_limits = self._strictest.limits
        # Most requests are harmless, and need no more of their route than this.
        are_alike = all(policy.limits == self.default.limits for policy in policies)
        self.shared_limits = self.default.limits if are_alike else None

    def match(self, request: Request) -> RoutePolicy:
        if self._is_uniform:
            return self.default
        if (forms := path_forms(request.target)) is None:
            return self._strictest
        mount = request.mount.decode("utf-8", "replace").rstrip("/")
        facts = Facts(request, self.default.limits, self._vouching)
        readings = [*zip(*(layer.candidates(forms, mount) for layer in self._layers), strict=True)]
        methods = {request.method.upper()}
        if named := {m for each in readings for routes in each for r in routes for m in r.methods}:
            overrides = facts.overrides()
            # No route names the empty method, so it stands for all that none names.
            methods |= {"", *named} if overrides is None else overrides
            methods = {method if method in named else "" for method in methods}
        found = {
            chosen: None
            for method in methods
            for reading in readings
            for chosen in product(
                *(
                    layer.possible(routes, method, facts)
                    for layer, routes in zip(self._layers, reading, strict=True)
                )
            )
        }
        policies = [*map(self._policy, found)]
        policy = strictest(policies) if len(policies) > 1 else policies[0]
        first, *others = (self._exemptions.find(form, mount) for form in forms)
        shared = tuple(
            each
            for each in first
            if all(each in other for other in others) and (not each.when or each.when.holds(facts))
        )
        return replace(policy, exemptions=shared) if shared else policy

    def match_with_referer(self, request: Request) -> RoutePolicy:
        policy = self.match(request)
        if (self._is_uniform and not policy.field_types) or not (
            page := referring_request(request)
        ):
            return policy
        referring = self.match(page)
        is_plain = not referring.field_types and not referring.exemptions
        return policy if is_plain else replace(policy, referring=referring)

    def _policy(self, chosen: tuple[Choices, ...]) -> RoutePolicy:
        return self._policies.get(chosen) or self._policies.setdefault(chosen, resolve(chosen))
