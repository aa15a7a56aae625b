"""A generated attack keeps its structure, so that a transformation knows what it may change."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from xssguard.learn.adversary.choices import Decision
from xssguard.learn.adversary.encodings import ENCODINGS
from xssguard.verdict import Context

_ENDS_BARE_VALUE = re.compile(r"""[\t\n\f\r >]|^["']|^$""")


class Role(Enum):
    LITERAL = auto()
    TAG = auto()
    ATTRIBUTE = auto()
    GAP = auto()
    EQUALS = auto()
    VALUE = auto()
    CODE = auto()
    SCRIPT_BODY = auto()
    MARKUP_START = auto()
    MARKUP_END = auto()


@dataclass(frozen=True, slots=True)
class Piece:
    """An attribute's value has a `quote`, empty if bare. `left_open` lets the page close it."""

    role: Role
    text: str = ""
    scheme: str = ""
    quote: str | None = None
    left_open: bool = False

    @property
    def is_code(self) -> bool:
        return self.role in (Role.CODE, Role.SCRIPT_BODY)

    def render(self) -> str:
        text, quote = self.scheme + self.text, self.quote
        if quote is None or not (quote or _ENDS_BARE_VALUE.search(text)):
            return text
        if not self.left_open:
            quote = next((mark for mark in (quote, '"', "'") if mark and mark not in text), '"')
        text = text.replace(quote, "&quot;" if quote == '"' else "&#39;")
        return quote + text + ("" if self.left_open else quote)


def literal(text: str) -> Piece:
    return Piece(Role.LITERAL, text)


def render(pieces: tuple[Piece, ...] | list[Piece]) -> str:
    return "".join(piece.render() for piece in pieces)


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """`confirmable` is false for an attempt that Chromium alone cannot run, such as a probe.

    `hostile_code` says that the code is an attack even where it breaks out of nothing.
    """

    pieces: tuple[Piece, ...]
    context: Context
    family: str
    confirmable: bool = True
    hostile_code: bool = False
    transformations: tuple[str, ...] = ()
    decoding: tuple[str, ...] = ()
    decisions: tuple[Decision, ...] = ()

    @property
    def is_attack_if_it_runs(self) -> bool:
        return self.hostile_code or self.context is not Context.SCRIPT

    @property
    def text(self) -> str:
        """What the sender sends, and the detector judges."""
        return render(self.pieces)

    @property
    def delivered(self) -> str:
        """What reaches the page, once the application has applied `decoding`."""
        text = self.text
        for step in self.decoding:
            text = ENCODINGS[step].decode(text)
        return text
