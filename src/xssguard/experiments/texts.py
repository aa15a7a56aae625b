"""Text as the papers' models get it: decoded, read whole, with no gate and no parser's signs."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace

from xssguard.detect.model.scorer import SIGN_INPUTS, NetworkInput
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.transformations import random_steps, transform_text
from xssguard.records.rows import Row
from xssguard.text.escapes import decode_percent, decode_script_escapes
from xssguard.text.windows import WINDOW, cut_window, to_classes

_LAYERS = 3
_STRIDE = 96
_SIGNS_WITHHELD = 1 << (SIGN_INPUTS - 1)
# A name needs its semicolon, or the query `a=1&copy=2` would lose a parameter.
_REFERENCE = re.compile(r"&(?:#[0-9]{1,8};?|#[xX][0-9a-fA-F]{1,8};?|[a-zA-Z]{2,16};)")


def decode(text: str) -> str:
    for _ in range(_LAYERS):
        text = _REFERENCE.sub(lambda found: html.unescape(found[0]), decode_percent(text))
    return decode_script_escapes(text)


def decoded(row: Row) -> Row:
    text = row.text.replace("+", " ") if row.kind == "query" else row.text
    return replace(row, text=decode(text), kind="value")


def windows(text: str) -> tuple[NetworkInput, ...]:
    """Overlapping windows that cover the whole text."""
    classes = to_classes(text)
    last = max(-1, len(classes) + 1 - WINDOW)
    starts = (*range(-1, last, _STRIDE), last)
    return tuple((cut_window(classes, start), _SIGNS_WITHHELD) for start in starts)


def mutated(rows: Sequence[Row], families: Sequence[str], steps: int, seed: str) -> list[Row]:
    """FedXSS-Guard's eq. 2. Both labels are changed alike, or odd would come to mean hostile."""
    c = Choices(seed)
    return [
        replace(row, text=decode(transform_text(row.text, random_steps(c, families, steps))))
        for row in rows
    ]
