"""What the text of a search asks for: words, whole addresses, or an incident."""

import re
from ipaddress import ip_address
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Integer, func, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from xssguard.console.store.entries import visible
from xssguard.console.store.schema import alerts

# As a customer quotes it from the refusal, or the start of that.
_QUOTED_INCIDENT = re.compile(r"\W*+(incident(?:\W?id)?\W++)?([0-9a-f]{6,32}+)\W*+")
_WHOLE_INCIDENT = re.compile(r"\b[0-9a-f]{32}\b")
_PUNCTUATION = ".,;!?()[]\"'"
# From this length on, PostgreSQL's strpos, which skips ahead, is quicker than LIKE.
_LONG_WORD = 5


class Incident(NamedTuple):
    """`alert` is None unless the text names exactly one. `is_meant` if it says "incident"."""

    alert: int | None
    is_meant: bool


class _Holds(FunctionElement[int]):
    """Its arguments are a test that any database has, and one that suits PostgreSQL."""

    type = Integer()
    inherit_cache = True


@compiles(_Holds)
def _choose(element: _Holds, compiler: SQLCompiler, **options: Any) -> str:
    anywhere, on_postgresql = element.clauses
    chosen = on_postgresql if compiler.dialect.name == "postgresql" else anywhere
    return f"({compiler.process(chosen, **options)})"


def conditions(text: str) -> list[ColumnElement[Any]]:
    """The longest word comes first, as it is likely to rule out the most."""
    words = sorted(map(_unwrapped, visible(text).lower().split()), key=len, reverse=True)
    return [*map(_has_word, words), *map(_has_address, filter(_is_address, words))]


def incident(connection: Connection, text: str) -> Incident:
    whole = [visible(text.strip()), *_WHOLE_INCIDENT.findall(text.lower())]
    wanted: ColumnElement[bool] = alerts.c.incident.in_(whole)
    if quoted := _QUOTED_INCIDENT.fullmatch(text.lower()):
        wanted |= alerts.c.incident.between(quoted[2], quoted[2].ljust(32, "f"))
    found = connection.scalars(select(alerts.c.id).where(wanted).limit(2)).all()
    return Incident(found[0] if len(found) == 1 else None, bool(quoted and quoted[1]))


def _unwrapped(word: str) -> str:
    """An address that was copied from a sentence brings punctuation along."""
    bare = word.strip(_PUNCTUATION)
    return bare if _is_address(bare) else word


def _has_word(word: str) -> ColumnElement[Any]:
    like = alerts.c.words.contains(word, autoescape=True)
    return like if len(word) < _LONG_WORD else _Holds(like, func.strpos(alerts.c.words, word) > 0)


def _has_address(address: str) -> ColumnElement[bool]:
    # A port may follow an IPv4 address, but a colon continues an IPv6 one.
    mark, words = ":" if ":" in address else r"\.", alerts.c.words
    is_whole = words.regexp_match(rf"(?<![\w{mark}]){re.escape(address)}(?!{mark}?\w)")
    # The pattern is slow, and most rows that get this far have the address only in their sender.
    is_elsewhere = func.substr(words, 2).contains(address) | words.startswith(f"{address}:")
    return words.startswith(f"{address} ", autoescape=True) | (is_elsewhere & is_whole)


def _is_address(word: str) -> bool:
    try:
        ip_address(word)
    except ValueError:
        return False
    return True
