"""The keys and values of JSON and JSON Lines, as far as they parse.

`json.loads` would give nothing for a damaged document, and builds all of a large one before any
limit can stop it.
"""

import json
import re
from collections.abc import Callable, Iterable
from itertools import chain

from xssguard import costs
from xssguard.inputs.collector import Collector, extend_path
from xssguard.inputs.fields import Field
from xssguard.inputs.privacy import Family
from xssguard.origins import Origin, Spelling
from xssguard.text.json_strings import STRING_BODY, scalars_of_json, strings_of_json
from xssguard.text.octets import to_text, without_surrogates
from xssguard.text.tokens import SHORTEST_RUN
from xssguard.verdict import Place

_STRING = f'"({STRING_BODY})"'
_SCALAR = r"(?:-?\d[\d.eE+-]*+|true|false|null|NaN|-?Infinity)"
_SCALARS = rf"{_SCALAR}(?:\s*+,\s*+{_SCALAR})*+"
_ROW = rf"\[\s*+{_SCALARS}\s*+\]"
# Runs of numbers, and of rows of them, are one token: vectors and maps hold millions.
_TOKEN = re.compile(
    rf"[\s\x1e]*+(?:{_STRING}\s*+:\s*+)?"
    rf"(?:(?:{_STRING}|({_SCALARS})|({_ROW}(?:\s*+,\s*+{_ROW})*+)|([\]}}]))\s*+(,)?|([\[{{]))",
    re.DOTALL,
)
_ONE_SCALAR = re.compile(_SCALAR)
_NO_BRACKETS = str.maketrans("", "", "[]")
_DECODER = json.JSONDecoder(strict=False)
# A run of digits this long may be hex.
_LONG_NUMBER = re.compile(rf"[0-9eE]{{{SHORTEST_RUN},}}+")
_DIGIT_MARKS = bytes(byte in b"0123456789eE" for byte in range(256))
_LONG_NUMBER_MARKS = b"\1" * SHORTEST_RUN
_MARKED_NUMBER = re.compile(_LONG_NUMBER_MARKS + b"\1*+")
_LEADING_SPACE = re.compile(r"\s*+\ufeff*+\s*+")


def defer_json(data: bytes, out: Collector, origin: Origin | None = None) -> bool:
    """Returns whether it is one strict document, or one on each line, and could be deferred."""
    if not out.defers or not _has_few_values(data, out):
        return False
    out.budget.spend(len(data) * costs.CUT_BYTE)
    if (texts := cut_json(data, out.limits.depth, with_scalars=out.wants_every_text)) is not None:
        out.defer(texts, lambda part: read_json_bytes(data, part, origin))
    return texts is not None


def cut_json(data: bytes, deepest: int, *, with_scalars: bool) -> Iterable[str] | None:
    """The keys and strings, and the runs of digits that are long enough to be hex."""
    texts = strings_of_json(data, deepest)
    if texts is None and data.startswith(b"{") and data.find(b"\n") > 0:
        texts = strings_of_json(data, deepest, lines=True)
    if texts is not None and with_scalars:
        texts = chain(texts, scalars_of_json(data))
    if texts is not None and (marks := data.translate(_DIGIT_MARKS)).find(_LONG_NUMBER_MARKS) >= 0:
        runs = map(re.Match.span, _MARKED_NUMBER.finditer(marks))
        texts = chain(texts, [data[start:end].decode() for start, end in runs])
    return texts


def _has_few_values(data: bytes, out: Collector) -> bool:
    """Within the limit on fields, even if the marks in its strings counted too."""
    return len(data) <= out.pairs_left or (
        data.count(b",") + data.count(b"\n{") < out.pairs_left
        and data.count(b"[") + data.count(b"{") <= out.extras_left
    )


def read_json_bytes(data: bytes, out: Collector, origin: Origin | None = None) -> bool:
    return defer_json(data, out, origin) or read_json(to_text(data), out, origin)


def read_json(text: str, out: Collector, origin: Origin | None = None) -> bool:
    """Returns whether all of `text` was JSON. `origin` is that of its UTF-8."""
    out.budget.spend(len(text) * costs.CUT_BYTE)
    offset = _byte_offsets(text)
    add = out.fields.append
    paths: dict[tuple[str, str | None], str] = {}
    outer: list[tuple[str, str, Family]] = []
    path = closer = ""
    position, separated = _LEADING_SPACE.match(text).end(), True  # type: ignore[union-attr]
    family = Family(None, False)
    while token := _TOKEN.match(text, position):
        position = token.end()
        key, string, scalars, rows, closing, comma, opening = token.groups()
        if closing:
            out.budget.spend(costs.EXTRA)
            if closing != closer or key is not None:
                return False
            path, closer, family = outer.pop()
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
            outer.append((path, closer, family))
            out.notes.append(family := Family(family, opening == "["))
            out.check_depth(len(outer))
            path, closer = name, "]" if opening == "[" else "}"
            continue
        out.count_pair()
        if string is not None:
            start, end = token.span(2)
            at = origin and origin.inner(offset(start - 1), offset(end + 1), Spelling.JSON)
            add(Field(Place.JSON, name, value := _unescape(string), False, at))
            if key != "grant_type":  # OAuth's `password` grant names no sibling.
                family.texts.append(value)
            continue
        if rows:
            out.check_depth(len(outer) + 1)
            name, scalars = extend_path(name, "[]"), rows.translate(_NO_BRACKETS)
        add(Field(Place.JSON, name, scalars))
        if "," in scalars or len(scalars) >= SHORTEST_RUN:
            # The screen knows these, and not the run of them.
            each = _ONE_SCALAR if out.screen and out.wants_every_text else _LONG_NUMBER
            for scalar in filter(scalars.__ne__, dict.fromkeys(each.findall(scalars))):
                out.add_extra(Field(Place.JSON, name, scalar))
    return not outer and not text[position:].strip()


def _byte_offsets(text: str) -> Callable[[int], int]:
    """From ever later positions in `text` to those in its UTF-8."""
    last = total = 0

    def offset(position: int) -> int:
        nonlocal last, total
        last, total = position, total + len(text[last:position].encode())
        return total

    return int if text.isascii() else offset


def _unescape(string: str) -> str:
    if "\\" not in string:
        return string
    try:
        return without_surrogates(_DECODER.raw_decode(f'"{string}"')[0])
    except ValueError:
        return string  # The detector undoes the escapes that are valid.
