"""What tuning keeps of flagged traffic, whether it came as a request or as an alert."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from xssguard.policy.field_types import FieldType

# From the narrowest. `code` cures little that `html` does not, and `ignore` is never written.
LADDER = (FieldType.HTML, FieldType.MARKDOWN, FieldType.WATCH)
LIMIT = "limits."

# A field's type, or a limit's value.
Choice = FieldType | int


class Mark(StrEnum):
    """As the console spells them."""

    ATTACK = "attack"
    FALSE_ALARM = "false-alarm"


class Position(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def moved(self, lines: int) -> "Position":
        """A fault of the whole file has no line, and stays."""
        return Position(self.file, self.line + lines) if self.line else self


class Endpoint(NamedTuple):
    """Every method and every path that an application might take a request to have."""

    methods: tuple[str, ...]
    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Need:
    """One field or limit that a request was flagged for.

    Each of `cures` lets it pass; the narrowest is first. With none, `obstacle` says why. `subject`
    is a selector or a limit's name, with no secret in it. Equal payloads have equal `wording`.
    """

    subject: str
    endpoint: Endpoint
    reason: str
    cures: tuple[Choice, ...] = ()
    obstacle: str = ""
    wording: int = 0
    is_probe: bool = False
    is_markdown: bool = False
    is_guess: bool = False


@dataclass(slots=True, kw_only=True, eq=False)
class Case:
    """A flagged request. `excerpts` are its findings' fields and excerpts, which marks refer to.

    It `is_hostile` if it has a finding where no application asks for code, or a listed sender.
    """

    position: Position
    sender: str | None
    method: str
    shown_path: str
    needs: list[Need]
    excerpts: list[tuple[str, str]]
    is_hostile: bool = False
    incident: str | None = None
    mark: Mark | None = None
    # The fields that its response was seen to escape.
    escaped: tuple[str, ...] = ()


class Hole(NamedTuple):
    """A field that some page used without escaping, and the path that it was sent to."""

    path: str
    field: str


def rank(choice: Choice) -> int:
    return LADDER.index(choice) if isinstance(choice, FieldType) else choice
