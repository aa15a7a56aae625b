"""What the text of a search asks for: words, whole names, numbers and addresses, or an incident."""

import re
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Integer, func, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from xssguard.console.store import tallies
from xssguard.console.store.entries import visible
from xssguard.console.store.schema import alerts
from xssguard.records.instances import application_of

# As a customer quotes it from the refusal, or the start of that.
_QUOTED_INCIDENT = re.compile(r"\W*+(incident(?:\W?id)?\W++)?([0-9a-f]{6,32}+)\W*+")
_WHOLE_INCIDENT = re.compile(r"\b[0-9a-f]{32}\b")
_PUNCTUATION = ".,;!?()[]\"'"
# From this length on, PostgreSQL's strpos, which skips ahead, is quicker than LIKE.
_LONG_WORD = 5
_EDGE_DIGIT = re.compile(r"^\d|\d$")
_PADDED = " " + alerts.c.words + " "


class Incident(NamedTuple):
    """`alert` is None unless the text names exactly one. `is_meant` if it says "incident"."""

    alert: int | None
    is_meant: bool


class Reading(NamedTuple):
    """A word that is the name of something stored means that alone: `shop` is not `shop-eu`."""

    words: list[str]
    # Those that are a route, a field or a sender.
    names: list[str]
    # Those that are an instance or an application, each with its instances.
    places: dict[str, set[str]]


class _Holds(FunctionElement[int]):
    """Its arguments are a test that any database has, and one that suits PostgreSQL."""

    type = Integer()
    inherit_cache = True


@compiles(_Holds)
def _choose(element: _Holds, compiler: SQLCompiler, **options: Any) -> str:
    anywhere, on_postgresql = element.clauses
    chosen = on_postgresql if compiler.dialect.name == "postgresql" else anywhere
    return f"({compiler.process(chosen, **options)})"


def read(connection: Connection, text: str) -> Reading:
    typed, reading = visible(text).split(), Reading([], [], {})
    if not typed:
        return reading
    instances: dict[str, set[str]] = {}
    for instance in tallies.values(connection, "instance"):
        for name in (instance, application_of(instance), instance.partition("/")[2]):
            instances.setdefault(name.lower(), set()).add(instance)
    forms = {form for word in typed for form in _forms(word)}
    among = {
        "route": {form for form in forms if form.startswith("/")},
        # The fields `body` and `path` are also ordinary words.
        "field": {form for form in forms if ":" in form},
        "sender": {form for form in forms if not _is_address(form) and form[0] != "/"},
    }
    names = {name for facet in among for name in tallies.values(connection, facet, among[facet])}
    for word in typed:
        if name := next((form for form in _forms(word) if form in instances), ""):
            reading.places[name] = instances[name]
        elif name := next((form for form in _forms(word) if form in names), ""):
            reading.names.append(name)
        else:
            reading.words.append(word)
    return reading


def conditions(text: str, names: Sequence[str]) -> list[ColumnElement[Any]]:
    """The longest word comes first, as it is likely to rule out the most."""
    words = sorted(map(_unwrapped, visible(text).lower().split()), key=len, reverse=True)
    return [
        *map(_has_word, [*words, *(name.lower() for name in names if name[0] != "/")]),
        *map(_has_name, names),
        *map(_has_address, filter(_is_address, words)),
        *(_has_number(w) for w in words if _EDGE_DIGIT.search(w) and not _is_address(w)),
    ]


def incident(connection: Connection, text: str) -> Incident:
    whole = [visible(text.strip()), *_WHOLE_INCIDENT.findall(text.lower())]
    wanted: ColumnElement[bool] = alerts.c.incident.in_(whole)
    if quoted := _QUOTED_INCIDENT.fullmatch(text.lower()):
        wanted |= alerts.c.incident.between(quoted[2], quoted[2].ljust(32, "f"))
    found = connection.scalars(select(alerts.c.id).where(wanted).limit(2)).all()
    return Incident(found[0] if len(found) == 1 else None, bool(quoted and quoted[1]))


def _forms(word: str) -> list[str]:
    return [
        form for each in (word, word.strip(_PUNCTUATION)) for form in (each, each.lower()) if form
    ]


def _unwrapped(word: str) -> str:
    """An address that was copied from a sentence brings punctuation along."""
    bare = word.strip(_PUNCTUATION)
    return bare if _is_address(bare) else word


def _has_word(word: str) -> ColumnElement[Any]:
    like = alerts.c.words.contains(word, autoescape=True)
    return like if len(word) < _LONG_WORD else _Holds(like, func.strpos(alerts.c.words, word) > 0)


def _has_name(name: str) -> ColumnElement[Any]:
    if name.startswith("/"):
        # The sum keeps a sweep off the index.
        return alerts.c.route + "" == name
    return _PADDED.contains(f" {name.lower()} ", autoescape=True)


def _has_number(word: str) -> ColumnElement[Any]:
    """No digit may continue one at the word's start or end: `/posts/1` is not `/posts/17`."""
    before, after = ("[^0-9]" * edge.isdecimal() for edge in (word[0], word[-1]))
    literal = re.sub(r"[*?\[]", r"[\g<0>]", word)
    # SQLite would call Python for a regular expression.
    return _Holds(
        _PADDED.op("GLOB")(f"*{before}{literal}{after}*"),
        _PADDED.regexp_match(before + re.escape(word) + after),
    )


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
