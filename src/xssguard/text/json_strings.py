"""The keys and strings of a JSON document, without their paths, at the speed of native code."""

import json
from itertools import accumulate

from xssguard.text.octets import without_surrogates

_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_DEPTH_CHANGE = dict(zip(b"[{]}", (1, 1, -1, -1), strict=True))
# Numbers and objects are not needed, so they are not converted or kept.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len, object_hook=len)


def strings_of_json(text: str, deepest: int | None = None) -> list[str] | None:
    """Without repeats. None unless `text` is well formed, and nested no deeper than `deepest`."""
    try:
        if text[_DECODER.raw_decode(text)[1] :].strip(" \t\r\n"):
            return None
    except (ValueError, RecursionError):
        return None
    # The parsed document has lost the values of repeated keys, so the text is cut at its quotes.
    # Well-formed JSON has no control characters, so two of them can stand for escapes.
    escaped = "\\" in text
    pieces = (text.replace("\\\\", "\1").replace('\\"', "\2") if escaped else text).split('"')
    if deepest is not None and text.count("{") + text.count("[") > deepest:
        brackets = "".join(pieces[::2]).encode().translate(None, _NOT_BRACKETS)
        if max(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), default=0) > deepest:
            return None
    literals = dict.fromkeys(pieces[1::2])
    if not escaped:
        return [*literals]
    joined = '","'.join(literals).replace("\2", '\\"').replace("\1", "\\\\")
    strings: list[str] = _DECODER.raw_decode(f'["{joined}"]')[0]
    return [*map(without_surrogates, strings)] if "\\ud" in text or "\\uD" in text else strings
