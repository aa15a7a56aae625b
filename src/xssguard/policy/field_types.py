"""What the operator says about a field: its type, or an exception."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from xssguard.policy.paths import PathPattern
from xssguard.verdict import Context


class FieldType(StrEnum):
    TEXT = "text"
    HTML = "html"
    SECRET = "secret"
    CODE = "code"
    IGNORE = "ignore"


class Selector:
    """A field as findings name it, such as `json:post.body`. `*` stands for any text."""

    __slots__ = ("_parts", "pattern")

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._parts = _fold(pattern).split("*")

    @property
    def specificity(self) -> tuple[bool, int]:
        return len(self._parts) == 1, sum(map(len, self._parts))

    def matches(self, label: str) -> bool:
        # No regular expression: the sender writes the label, and `.*` backtracks.
        label = _fold(label)
        if len(self._parts) == 1:
            return label == self._parts[0]
        first, *middle, last = self._parts
        if not label.startswith(first):
            return False
        position = len(first)
        for part in middle:
            position = label.find(part, position)
            if position < 0:
                return False
            position += len(part)
        return label.endswith(last, position)


def _fold(label: str) -> str:
    return label.lower() if label.startswith("header:") else label


@dataclass(frozen=True, slots=True)
class Exemption:
    """One `[[exceptions]]` entry. It holds to the end of the day `expires`, in UTC."""

    route: PathPattern
    field: Selector
    context: Context | None
    expires: date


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
