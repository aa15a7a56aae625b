"""The keys and strings of a JSON document, without their paths, at the speed of native code."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import msgspec

from xssguard.text.octets import to_text

# The inside of a string, for the readers that go token by token.
STRING_BODY = r'(?:[^"\\]++|\\.)*+'

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_ONE_KIND = bytes.maketrans(b"{}", b"[]")
_MARKS_TO_SPACES = bytes.maketrans(b"[]{},:", b" " * 6)
_BACKSLASH = ord("\\")
_DEPTH_CHANGE = {ord("["): 1, ord("]"): -1}
_PEELED_LEVELS = 4
# Each string is an object, so a long document's are made in steps.
_STEP = 64 * 1024
# This checks a document without building any of it.
_CHECKER = msgspec.json.Decoder(msgspec.Raw)
_decode_strings = msgspec.json.Decoder(list[str]).decode


def strings_of_json(
    data: bytes, deepest: int | None = None, *, lines: bool = False
) -> Iterable[str] | None:
    """None unless `data` is well formed, and nested no deeper than `deepest`.

    With `lines`, it may hold several documents.
    """
    try:
        _CHECKER.decode_lines(data) if lines else _CHECKER.decode(data)
    except (ValueError, RecursionError):
        return None
    # Parsing would lose the values of repeated keys, so the text is cut at its quotes.
    data = _without_escaped_quotes(data)
    if deepest is not None and len(data) > deepest and _is_deeper(data, deepest):
        return None
    if len(data) <= _STEP:
        return _strings_in(data)
    return chain.from_iterable(dict.fromkeys(_strings_in(step)) for step in _steps(data))


def scalars_of_json(data: bytes) -> Iterator[str]:
    """The numbers and literals of a well-formed document."""
    for step in _steps(_without_escaped_quotes(data)):
        yield from b" ".join(step.split(b'"')[::2]).translate(_MARKS_TO_SPACES).decode().split()


def _without_escaped_quotes(data: bytes) -> bytes:
    """Well-formed JSON has no control characters, so two of them can stand for escapes."""
    return data.replace(b"\\\\", b"\1").replace(b'\\"', b"\2") if _BACKSLASH in data else data


def _steps(data: bytes) -> Iterator[bytes]:
    """Each ends at the end of a string, or of the document."""
    start = 0
    while start < len(data):
        stop = data.find(b'"', start + _STEP) + 1 or len(data)
        if data.count(b'"', start, stop) % 2:
            stop = data.index(b'"', stop) + 1
        yield data[start:stop]
        start = stop


def _is_deeper(data: bytes, deepest: int) -> bool:
    marks = data.translate(_ONE_KIND, _NOT_STRUCTURE).replace(b'""', b"")
    if len(marks) <= 2 * deepest:
        return False
    if b'"' in marks:
        marks = b"".join(b"".join(step.split(b'"')[::2]) for step in _steps(marks))
    # Each pass takes off the innermost level, and most of the text with it.
    peeled = min(_PEELED_LEVELS, deepest)
    for _ in range(peeled):
        marks = marks.replace(b"[]", b"")
    return max(accumulate(map(_DEPTH_CHANGE.__getitem__, marks)), default=0) > deepest - peeled


def _strings_in(data: bytes) -> list[str]:
    text = to_text(data)
    literals = text.split('"')[1::2]
    if "\\" not in text and "\1" not in text and "\2" not in text:
        return literals
    joined = '","'.join(literals).replace("\2", '\\"').replace("\1", "\\\\")
    return _decode_strings(f'["{joined}"]')
