"""The texts of a regular query or body, without their names, at the speed of native code.

Each function gives at least the texts that `extract` would, or None where it cannot be sure to, or
that they are within the limits. Of JSON's numbers and literals, it gives only the runs of digits
that are long enough to be hex.
"""

import re
from collections.abc import Iterable
from itertools import chain

from xssguard.inputs.bodies.content import Span
from xssguard.inputs.bodies.forms import looks_like_form
from xssguard.inputs.bodies.media import LEAST_MEDIA, without_media
from xssguard.inputs.pairs import unescape
from xssguard.inputs.request import Body
from xssguard.limits import MIB
from xssguard.text.json_strings import strings_of_json
from xssguard.text.tokens import SHORTEST_RUN

# A media type that changes how nothing is read, or only says that the body is a form.
_PLAIN_TYPE = re.compile(rb'(?i)(?!.*multipart)[\w.+-]++/[\w.+-]++(?:; ?charset=("?)utf-?8\1)?;?')
_MULTIPART_TYPE = re.compile(rb"multipart/form-data; ?boundary=(?!(?i:.*urlencoded))[\w-]*\w")
# What an encoder writes: plain names, and no separator or markup left as it is in a value.
_PAIR = rb"[\w.$\[\]-]*+(?:=[\w.%+~*,:/@!$|()\[\]{}-]*+)?"
_REGULAR_PAIRS = re.compile(rb"%s(?:&%s)*+" % (_PAIR, _PAIR))
_NAME_AND_VALUE = re.compile(r'([\w.$\[\] -]++)"\r\n\r\n(.*)', re.DOTALL)
_SEPARATORS_TO_NUL = bytes.maketrans(b"&=", b"\0\0")
_CONTROLS = bytes([*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), 0x7F])
_DIGITS = b"0123456789eE"
# Controls become NUL and digits zeros, so that one pass serves to find both.
_MARKS = bytes.maketrans(_CONTROLS + _DIGITS, bytes(len(_CONTROLS)) + b"0" * len(_DIGITS))
_LONG_NUMBER = re.compile(rf"[0-9eE]{{{SHORTEST_RUN},}}+")
_LONG_NUMBER_MARKS = b"0" * SHORTEST_RUN
_CONTAINERS_PER_PAIR = 4
# A body longer than this may be an upload, or hold one as base64.
_LONG_BODY = 64 * 1024
# Each text is an object, so a long form's are made in steps.
_WHOLE_PAIRS = re.compile(rb"(?s).{1,%d}[^&]*+" % MIB)


def is_regular_type(content_type: bytes) -> bool:
    """Whether it names no charset but UTF-8, and no boundary but as a browser writes one."""
    return bool(_PLAIN_TYPE.fullmatch(content_type) or _MULTIPART_TYPE.fullmatch(content_type))


def texts_of_query(query: bytes) -> Iterable[str] | None:
    is_one_piece = b"=" not in query and b"&" not in query and b"#" not in query
    return [unescape(query)] if is_one_piece else _texts_of_pairs(query)


def texts_of_body(
    sent: Body, content_type: bytes, most_pairs: int, deepest: int
) -> Iterable[str] | None:
    """`content_type` is regular or empty, and the body has no content coding."""
    boundary = content_type.partition(b"=")[2] if content_type.startswith(b"multipart") else b""
    if len(sent) <= _LONG_BODY:
        body = sent[:]
    elif 0 in sent[:_LONG_BODY]:
        return None
    elif boundary:
        if _has_long_part(sent, boundary):
            return None
        body = sent[:]  # A run of base64 goes on into a delimiter, so media is cut part by part.
    else:
        body = _without_media(sent)
    if b"urlencoded" in content_type.lower():
        return None if body.startswith(b"[") else _texts_of_form(body, most_pairs)
    marks = body.translate(_MARKS)
    # An XML declaration can name a charset for the whole body.
    if 0 in marks or b"<?xml" in body:
        return None
    has_long_number = _LONG_NUMBER_MARKS in marks
    del marks
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return None
    if boundary:
        return _texts_of_parts(text, boundary.decode(), most_pairs)
    if text[0] in "{[":
        strings = _texts_of_json(text, deepest) if _has_few_values(body, most_pairs) else None
        if strings is not None and has_long_number:
            return chain(strings, _LONG_NUMBER.findall(text))
        return strings
    if not text[0].isalnum():
        return None
    return _texts_of_form(body, most_pairs) if looks_like_form(text) else [text]


def _texts_of_pairs(data: bytes) -> Iterable[str] | None:
    if b"%00" in data or not _REGULAR_PAIRS.fullmatch(data):
        return None
    if len(data) <= MIB:
        return _unescape_pairs(data)
    return chain.from_iterable(_unescape_pairs(step[0]) for step in _WHOLE_PAIRS.finditer(data))


def _unescape_pairs(data: bytes) -> list[str]:
    return unescape(data.translate(_SEPARATORS_TO_NUL)).split("\0")


def _texts_of_form(body: bytes, most_pairs: int) -> Iterable[str] | None:
    return _texts_of_pairs(body) if body.count(b"&") < most_pairs else None


def _texts_of_json(text: str, deepest: int) -> Iterable[str] | None:
    """One document, or one on each line."""
    if (strings := strings_of_json(text, deepest)) is not None or "\n" not in text:
        return strings
    distinct: dict[str, None] = {}
    for line in text.rstrip("\r\n").split("\n"):
        if not line.startswith("{") or (found := strings_of_json(line, deepest)) is None:
            return None
        distinct.update(dict.fromkeys(found))
    return distinct


def _has_few_values(document: bytes, most: int) -> bool:
    """Within the limit on fields, even if the marks in its strings counted too."""
    return len(document) <= most or (
        document.count(b",") + document.count(b"\n{") < most
        and document.count(b"[") + document.count(b"{") <= _CONTAINERS_PER_PAIR * most
    )


def _has_long_part(body: Body, boundary: bytes) -> bool:
    """`extract` reads one without copying it, and is no slower."""
    starts = range(0, len(body) - _LONG_BODY, _LONG_BODY)
    return any(body.find(b"--" + boundary, start, start + _LONG_BODY) < 0 for start in starts)


def _texts_of_parts(text: str, boundary: str, most_pairs: int) -> Iterable[str] | None:
    """A browser's form without files, which every framework cuts alike."""
    delimiter = "--" + boundary
    count = text.count(delimiter) - 1
    if not 0 < count <= most_pairs:
        return None
    inside, _, after = text.rpartition(f"\r\n{delimiter}--")
    opening = f'\r\n{delimiter}\r\nContent-Disposition: form-data; name="'
    before, *parts = f"\r\n{inside}".split(opening)
    if before or len(parts) != count or after not in ("", "\r\n"):
        return None
    texts: list[str] = []
    for part in parts:
        if (match := _NAME_AND_VALUE.match(part)) is None:
            return None
        name, value = match.groups()
        if len(value) >= LEAST_MEDIA:
            value = _without_media(value.encode()).decode()
        texts += name, value
    return texts


def _without_media(data: Body) -> bytes:
    return without_media(Span.of(data), len(data)) or data[:]
