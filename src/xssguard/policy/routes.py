"""The policy of a route, and the action that it takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, fields
from datetime import UTC, date, datetime
from enum import StrEnum

from xssguard.limits import Limits
from xssguard.policy.field_types import USUAL, Exemption, FieldType, FieldTypes, Selector, Treatment
from xssguard.verdict import Action, Context, Finding, FindingKind, Gap

_FREE = (FieldType.IGNORE, FieldType.WATCH)
REFERER = "header:referer"
_REFERER_PARAMETER = REFERER + "."


class Mode(StrEnum):
    """From the laxest to the strictest."""

    MONITOR = "monitor"
    SANITISE = "sanitise"
    BLOCK = "block"


@dataclass(frozen=True, slots=True, kw_only=True)
class RoutePolicy:
    """`on_gap` and `on_listed_sender` are BLOCK or ALERT, and always ALERT in monitor mode."""

    name: str = "default"
    mode: Mode = Mode.BLOCK
    limits: Limits = Limits()  # noqa: RUF009
    on_gap: Action = Action.BLOCK
    on_listed_sender: Action = Action.BLOCK
    # One for each route that the request's path could mean; none where nothing is configured.
    field_types: tuple[FieldTypes, ...] = ()
    exemptions: tuple[Exemption, ...] = ()
    # That of the page in the Referer. It speaks for the Referer's parameters, and nothing else.
    referring: "RoutePolicy | None" = None

    @property
    def names_secrets(self) -> bool:
        policies = [self, self.referring] if self.referring else [self]
        return any(types.names_secrets for policy in policies for types in policy.field_types)

    def is_secret(self, label: str) -> bool:
        """Whether the operator calls this field a secret."""
        return self.treatment(label, date.max).withholds_text

    @property
    def may_free_fields(self) -> bool:
        types = (field_type for each in self.field_types for _, field_type in each.types)
        return bool(self.exemptions) or any(field_type in _FREE for field_type in types)

    def refuses_nothing_in(self, label: str) -> bool:
        return self.treatment(label, datetime.now(UTC).date()).type in _FREE

    def treatment(self, label: str, today: date) -> Treatment:
        contexts = [
            exemption.context
            for exemption in self.exemptions
            if today <= exemption.expires and exemption.field.matches(label)
        ]
        if None in contexts:
            return Treatment(FieldType.IGNORE, frozenset(Context))
        types = {field_types.of(label) for field_types in self.field_types}
        if types <= {None} and label.startswith(_REFERER_PARAMETER):
            # A page's query comes back in the Referer of every request that the page makes.
            own = "query:" + label.removeprefix(_REFERER_PARAMETER)
            if any(field_types.of(own) is FieldType.SECRET for field_types in self.field_types):
                types = {FieldType.SECRET}
            elif self.referring and not contexts and own != "query:fragment":
                return self.referring.treatment(own, today)
        if not contexts and types <= {None}:
            return USUAL
        excused = frozenset(filter(None, contexts))
        if len(types) == 1:
            return Treatment(types.pop(), excused)
        # The routes disagree, so the field is judged in full, but a secret still gives no text.
        return Treatment(excused=excused, hidden=FieldType.SECRET in types)

    def action(self, findings: Sequence[Finding], gaps: Sequence[Gap]) -> Action:
        if not findings and not gaps:
            return Action.ALLOW
        if self.mode is Mode.MONITOR:
            return Action.ALERT
        kinds = {finding.kind for finding in findings}
        if gaps and self.on_gap is Action.BLOCK:
            return Action.BLOCK
        if FindingKind.LISTED_SENDER in kinds and self.on_listed_sender is Action.BLOCK:
            return Action.BLOCK
        if kinds <= {FindingKind.LISTED_SENDER}:
            return Action.ALERT
        return Action.SANITISE if self.mode is Mode.SANITISE else Action.BLOCK


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Choices:
    """What one file says of a route. What it leaves open, a profile or the default settles."""

    name: str | None = None
    mode: Mode | None = None
    on_gap: str | None = None
    on_listed_sender: str | None = None
    limits: Mapping[str, int] = field(default_factory=dict)
    types: tuple[tuple[Selector, FieldType], ...] = ()


def resolve(chosen: Sequence[Choices]) -> RoutePolicy:
    """The first to choose wins."""
    mode = next((each.mode for each in chosen if each.mode), Mode.BLOCK)
    types = tuple(pair for each in chosen for pair in each.types)

    def refusal(choices: Iterable[str | None]) -> Action:
        choice = next(filter(None, choices), Action.BLOCK)
        return Action.ALERT if mode is Mode.MONITOR else Action(choice)

    return RoutePolicy(
        name=next((each.name for each in chosen if each.name), "default"),
        mode=mode,
        limits=Limits(**{key: n for each in reversed(chosen) for key, n in each.limits.items()}),
        on_gap=refusal(each.on_gap for each in chosen),
        on_listed_sender=refusal(each.on_listed_sender for each in chosen),
        field_types=(FieldTypes(types),) if types else (),
    )


def strictest(policies: Iterable[RoutePolicy]) -> RoutePolicy:
    """What all of `policies` would let through, and no more."""
    ranked = sorted(policies, key=lambda policy: (-list(Mode).index(policy.mode), policy.name))
    smallest = map(min, zip(*(astuple(policy.limits) for policy in ranked), strict=True))
    typed = any(policy.field_types for policy in ranked)

    def stricter(actions: Iterable[Action]) -> Action:
        return Action.BLOCK if Action.BLOCK in actions else Action.ALERT

    return RoutePolicy(
        name=ranked[0].name,
        mode=ranked[0].mode,
        limits=Limits(**{f.name: n for f, n in zip(fields(Limits), smallest, strict=True)}),
        on_gap=stricter(policy.on_gap for policy in ranked),
        on_listed_sender=stricter(policy.on_listed_sender for policy in ranked),
        field_types=tuple(
            each for policy in ranked for each in policy.field_types or [FieldTypes()] if typed
        ),
    )
