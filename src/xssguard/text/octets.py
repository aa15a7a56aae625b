"""Bytes as a sender wrote them: percent escapes, and UTF-8 that may be broken."""

import binascii
import re

# `in` is much slower for bytes than for a number, which it tries first.
_PERCENT, _LINE_FEED, _RETURN = b"%\n\r"
_HEX_TO_ZERO = bytes.maketrans(b"123456789abcdefABCDEF", b"0" * 21)
_STRAY_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")
# `sub` makes an object for every match, so long text goes through it in steps.
_PERCENT_STEP = 64 * 1024
_WHOLE_ESCAPES = re.compile(rb"(?s).{1,%d}[^%%]{0,2}" % (_PERCENT_STEP - 2))
_SURROGATE = re.compile("[\ud800-\udfff]")


def to_text(data: bytes) -> str:
    """UTF-8, with any other byte read as Latin-1, as Starlette and WSGI headers have it."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        # In UTF-8, an escaped byte and its Latin-1 character differ only in how they begin.
        marked = data.decode("utf-8", "surrogateescape").encode("utf-8", "surrogatepass")
        return marked.replace(b"\xed\xb2", b"\xc2").replace(b"\xed\xb3", b"\xc3").decode()


def without_surrogates(text: str) -> str:
    """JSON escapes and UTF-7 can spell half a character, which no parser or log accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def percent_decode(data: bytes) -> bytes:
    """`unquote_to_bytes`, without its Python loop and its object for every escape."""
    if _PERCENT not in data:
        return data
    if len(data) > _PERCENT_STEP:
        return b"".join(percent_decode(step[0]) for step in _WHOLE_ESCAPES.finditer(data))
    # Only a whole escape saves two bytes, unless a line ends after the sign.
    if _LINE_FEED not in data and _RETURN not in data:
        decoded = _as_quoted_printable(data)
        if len(decoded) == len(data) - 2 * data.count(b"%"):
            return decoded
    elif data.count(b"%") == data.translate(_HEX_TO_ZERO).count(b"%00"):
        return _as_quoted_printable(data)
    return _as_quoted_printable(_STRAY_PERCENT.sub(b"%25", data))


def _as_quoted_printable(data: bytes) -> bytes:
    return binascii.a2b_qp(data.replace(b"=", b"=3D").replace(b"%", b"="))
