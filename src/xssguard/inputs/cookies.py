"""Cookies, split and unquoted in each framework's way."""

import re

from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import is_code, rejoin
from xssguard.inputs.privacy import Pair
from xssguard.origins import Origin, Spelling
from xssguard.text.octets import to_text
from xssguard.verdict import Place

_REGULAR_NAME = re.compile(r"; ([\w.$\[\]@/+*|~!%#-]++)=")
_CHUNK = re.compile(r"[^;]++")
_QUOTED = re.compile(r'(?:^|;)\s*+(?=([^=";]++)=\s*+("(?:[^\\"]|\\.)*+"))', re.DOTALL)
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{2})|(.))", re.DOTALL)
_ODD_NAME = re.compile(r"[^\w.$\[\]@/+*|~!%#-]")
_CALL_OR_ATTRIBUTE = re.compile(r"[(`]|\s\w++=")


def cut_cookies(header: str) -> list[str] | None:
    """The names and values of cookies that every framework reads alike."""
    if '"' in header or not header.isprintable():
        return None
    texts = _REGULAR_NAME.split("; " + header)
    return texts if header.count(";") == header.count(" ") == len(texts) // 2 - 1 else None


def read_cookies(header: str, out: Collector, origin: Origin | None = None) -> None:
    if out.defers and (texts := cut_cookies(header)) and len(texts) // 2 <= out.pairs_left:
        out.pairs_left -= len(texts) // 2
        out.defer(texts, lambda part: read_cookies(header, part, origin))
        return
    add = out.fields.append
    pairs: list[Pair] = []
    cut_apart = False
    for chunk in _CHUNK.finditer(header):
        pair = chunk[0].partition("=")
        name, value = pair[0].strip(), pair[2].strip()
        if not name and not value:
            continue
        out.count_pair()
        pairs.append((name, pair[1], value))
        add(Field(Place.COOKIE, name, name, True))
        if not name.isidentifier() and _ODD_NAME.search(name):
            cut_apart = cut_apart or is_code(name)
            if pair[1]:
                add(Field(Place.COOKIE, name, chunk[0].strip()))
            elif _is_quoted(name):  # Django and Starlette take it for a value with no name.
                add(Field(Place.COOKIE, "", _unquote(name)))
        at = origin and origin.inner(chunk.end() - len(pair[2]), chunk.end(), Spelling.COOKIE)
        if _is_quoted(value):
            add(Field(Place.COOKIE, name, _unquote(value), False, at))
            # PHP keeps the quotes, and then they can close a string in the page.
            if _CALL_OR_ATTRIBUTE.search(value):
                add(Field(Place.COOKIE, name, value))
        elif pair[1]:
            # A value that opens a quote may run on past the semicolon.
            add(Field(Place.COOKIE, name, value, False, None if value.startswith('"') else at))
    if cut_apart:
        rejoin(pairs, ";", Place.COOKIE, out)
    if '"' in header:
        # Werkzeug alone lets a quoted value run past a semicolon.
        for match in _QUOTED.finditer(header):
            if ";" in match[2]:
                out.add_extra(Field(Place.COOKIE, match[1].strip(), _unquote(match[2])))


def _is_quoted(value: str) -> bool:
    return len(value) > 1 and value[0] == '"' == value[-1]


def _unquote(value: str) -> str:
    return to_text(_ESCAPE.sub(_unescape, value[1:-1].encode()))


def _unescape(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)]) if match[1] else match[2]
