"""The keys and values of JSON and JSON Lines, as far as they parse.

`json.loads` would give nothing for a damaged document, and builds all of a large one before any
limit can stop it.
"""

import json
import re

from xssguard.inputs.collector import Collector, extend_path
from xssguard.inputs.fields import Field
from xssguard.text.octets import without_surrogates
from xssguard.text.secrets import is_secret_name
from xssguard.verdict import Place

_STRING = r'"((?:[^"\\]++|\\.)*+)"'
_SCALAR = r"(?:-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity)"
_SCALARS = rf"{_SCALAR}(?:\s*+,\s*+{_SCALAR})*+"
_ROW = rf"\[\s*+{_SCALARS}\s*+\]"
# Runs of numbers, and of rows of them, are one token: vectors and maps hold millions.
_TOKEN = re.compile(
    rf"[\s\x1e]*+(?:{_STRING}\s*+:\s*+)?"
    rf"(?:(?:{_STRING}|({_SCALARS})|({_ROW}(?:\s*+,\s*+{_ROW})*+)|([\]}}]))\s*+(,)?|([\[{{]))",
    re.DOTALL,
)
_NO_BRACKETS = str.maketrans("", "", "[]")
_DECODER = json.JSONDecoder(strict=False)
_NAMING_KEYS = frozenset({"name", "key", "field"})


def read_json(text: str, out: Collector) -> bool:
    """Returns whether all of `text` was JSON."""
    add = out.fields.append
    paths: dict[tuple[str, str | None], str] = {}
    outer: list[tuple[str, str]] = []
    path = closer = ""
    position, separated = 0, True
    secret_at: str | None = None
    while token := _TOKEN.match(text, position):
        position = token.end()
        key, string, scalars, rows, closing, comma, opening = token.groups()
        if closing:
            if closing != closer or key is not None:
                return False
            path, closer = outer.pop()
            separated = bool(comma)
            continue
        if (key is None) == (closer == "}") or (closer and not separated):
            return False
        separated = bool(comma or opening)

        name = paths.get((path, key)) if closer else None
        if name is None:
            if key is None:
                name = extend_path(path, "[]") if closer else ""
            else:
                key_text = _unescape(key)
                name = extend_path(path, "." + key_text)
                add(Field(Place.JSON, name, key_text, True))
            if closer:
                paths[path, key] = name

        if opening:
            out.count_extra()
            outer.append((path, closer))
            out.check_depth(len(outer))
            path, closer = name, "]" if opening == "[" else "}"
            continue
        out.count_pair()
        if string is not None:
            # Serialised forms spell a field as {"name": "password", "value": ...}.
            if key in _NAMING_KEYS:
                secret_at = path if is_secret_name(string) else None
            elif key == "value" and secret_at == path:
                name = extend_path(name, ".secret")
            add(Field(Place.JSON, name, _unescape(string)))
        elif rows:
            out.check_depth(len(outer) + 1)
            add(Field(Place.JSON, extend_path(name, "[]"), rows.translate(_NO_BRACKETS)))
        else:
            add(Field(Place.JSON, name, scalars))
    return not outer and not text[position:].strip()


def _unescape(string: str) -> str:
    if "\\" not in string:
        return string
    try:
        return without_surrogates(_DECODER.raw_decode(f'"{string}"')[0])
    except ValueError:
        return string  # The detector undoes the escapes that are valid.
