"""What the operator says about a field: its type, or an exception."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from xssguard.policy.conditions import Condition
from xssguard.policy.paths import PathPattern
from xssguard.policy.wildcards import Wildcard
from xssguard.verdict import Context


class FieldType(StrEnum):
    TEXT = "text"
    HTML = "html"
    MARKDOWN = "markdown"
    SECRET = "secret"
    CODE = "code"
    WATCH = "watch"
    IGNORE = "ignore"


class Selector(Wildcard):
    """A field as findings name it, such as `json:post.body`."""

    __slots__ = ("pattern",)

    def __init__(self, pattern: str) -> None:
        super().__init__(_fold(pattern))
        self.pattern = pattern

    def matches(self, text: str) -> bool:
        return super().matches(_fold(text))


def _fold(label: str) -> str:
    return label.lower() if label.startswith("header:") else label


@dataclass(frozen=True, slots=True)
class Exemption:
    """One `[[exceptions]]` entry. It holds to the end of the day `expires`, in UTC."""

    route: PathPattern
    field: Selector
    context: Context | None
    expires: date
    when: Condition | None = None


class CureInForce(NamedTuple):
    """One of the console's cures, as a `type` or an excused `context`. Uses are counted by `id`."""

    id: str
    field: Selector
    type: FieldType | None = None
    context: Context | None = None


class Treatment(NamedTuple):
    """How one field's value is judged. With no `type`, its name decides whether it is a secret.

    `excused` are the contexts that an exception covers. A `hidden` field's findings have no text.
    """

    type: FieldType | None = None
    excused: frozenset[Context] = frozenset()
    hidden: bool = False

    @property
    def withholds_text(self) -> bool:
        return self.hidden or self.type is FieldType.SECRET


USUAL = Treatment()


@dataclass(frozen=True, slots=True)
class FieldTypes:
    """The types that hold on one route, the most specific first."""

    types: tuple[tuple[Selector, FieldType], ...] = ()

    @property
    def names_secrets(self) -> bool:
        return any(field_type is FieldType.SECRET for _, field_type in self.types)

    def of(self, label: str) -> FieldType | None:
        for selector, field_type in self.types:
            if selector.matches(label):
                return field_type
        return None
