"""The keys and strings of a JSON document, without their paths, at the speed of native code."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import msgspec

from xssguard.limits import MIB

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DEPTH_CHANGE = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
# Each string is an object, so a long document's are made in steps.
_STEP = MIB
# This checks a document without building any of it.
_validate = msgspec.json.Decoder(msgspec.Raw).decode
_decode_strings = msgspec.json.Decoder(list[str]).decode


def strings_of_json(text: str, deepest: int | None = None) -> Iterable[str] | None:
    """With few repeats. None unless `text` is well formed, and nested no deeper than `deepest`."""
    try:
        _validate(text)
    except (ValueError, RecursionError):
        return None
    # Parsing would lose the values of repeated keys, so the text is cut at its quotes.
    # Well-formed JSON has no control characters, so two of them can stand for escapes.
    if is_escaped := "\\" in text:
        text = text.replace("\\\\", "\1").replace('\\"', "\2")
    if deepest is not None and _is_deeper(text, deepest):
        return None
    if len(text) <= _STEP:
        return _strings_in(text, is_escaped)
    return chain.from_iterable(_strings_in(step, is_escaped) for step in _steps(text))


def _steps(text: str) -> Iterator[str]:
    """None ends inside a string."""
    start = 0
    while start < len(text):
        stop = start + _STEP
        if text.count('"', start, stop) % 2:
            stop = text.index('"', stop) + 1
        yield text[start:stop]
        start = stop


def _is_deeper(text: str, deepest: int) -> bool:
    if text.count("{") + text.count("[") <= deepest:
        return False
    outside = ("".join(step.split('"')[::2]).encode() for step in _steps(text))
    brackets = b"".join(each.translate(None, _NOT_BRACKETS) for each in outside)
    return max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), default=0) > deepest


def _strings_in(text: str, is_escaped: bool) -> Iterable[str]:
    literals = dict.fromkeys(text.split('"')[1::2])
    if not is_escaped:
        return literals
    joined = '","'.join(literals).replace("\2", '\\"').replace("\1", "\\\\")
    return _decode_strings(f'["{joined}"]')
