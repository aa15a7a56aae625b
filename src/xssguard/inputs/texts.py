"""The texts of a regular query or body, without their names, at the speed of native code.

Each function gives at least the texts that `extract` would, or None where it cannot be sure to. Of
JSON's numbers and literals, it gives only the runs of digits that are long enough to be hex.
"""

import re

from xssguard.inputs.bodies.forms import looks_like_form
from xssguard.inputs.pairs import unescape
from xssguard.text.json_strings import strings_of_json
from xssguard.text.tokens import SHORTEST_RUN

# What an encoder writes: plain names, and no separator or markup left as it is in a value.
_PAIR = rb"[\w.$\[\]-]*+(?:=[\w.%+~*,:/@!$|()\[\]{}-]*+)?"
_REGULAR_PAIRS = re.compile(rb"%s(?:&%s)*+" % (_PAIR, _PAIR))
_SEPARATORS_TO_NUL = bytes.maketrans(b"&=", b"\0\0")
_CONTROLS = bytes([*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), 0x7F])
_DIGITS = b"0123456789eE"
# Controls become NUL and digits zeros, so that one pass serves to find both.
_MARKS = bytes.maketrans(_CONTROLS + _DIGITS, bytes(len(_CONTROLS)) + b"0" * len(_DIGITS))
_LONG_NUMBER = re.compile(rf"[0-9eE]{{{SHORTEST_RUN},}}+")
_LONG_NUMBER_MARKS = b"0" * SHORTEST_RUN


def texts_of_pairs(data: bytes) -> list[str] | None:
    if b"%00" in data or not _REGULAR_PAIRS.fullmatch(data):
        return None
    return unescape(data.translate(_SEPARATORS_TO_NUL)).split("\0")


def texts_of_body(body: bytes, deepest: int, *, is_form: bool) -> list[str] | None:
    """`body` is not multipart, has no content coding, and is in no charset but UTF-8."""
    if is_form:
        return None if body.startswith(b"[") else texts_of_pairs(body)
    marks = body.translate(_MARKS)
    # An XML declaration can name a charset for the whole body.
    if 0 in marks or b"<?xml" in body:
        return None
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return None
    if text[0] in "{[":
        strings = strings_of_json(text, deepest)
        if strings is not None and _LONG_NUMBER_MARKS in marks:
            return strings + _LONG_NUMBER.findall(text)
        return strings
    if not text[0].isalnum():
        return None
    return texts_of_pairs(body) if looks_like_form(text) else [text]
