"""Bytes to text, in each way that a sender can ask an application to read them."""

import binascii
import encodings
import pkgutil
import re
from collections.abc import Iterable
from encodings.aliases import aliases
from functools import cache

from xssguard.inputs.collector import Collector

_MOST_CHARSETS = 4
# `to_text` already covers these.
_DEFAULT = frozenset({"utf_8", "utf_8_sig", "ascii", "latin_1", "iso8859_1", "charmap"})
# Frameworks cannot decode text with these, so they hide nothing.
_NOT_TEXT = frozenset({"aliases", "mbcs", "oem", "rot_13", "undefined"})
# Django honours these. No honest client names them, and some take quadratic time.
_REFUSED = frozenset({"idna", "punycode", "raw_unicode_escape", "unicode_escape"})

_STRAY_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")
# `sub` makes an object for every match, so long text goes through it in steps.
_PERCENT_STEP = 64 * 1024
_WHOLE_ESCAPES = re.compile(rb"(?s).{1,%d}[^%%]{0,2}" % (_PERCENT_STEP - 2))
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPED_BYTE_TO_LATIN_1 = {byte: byte for byte in range(256)} | {
    0xDC00 + byte: byte for byte in range(128, 256)
}


def to_text(data: bytes) -> str:
    """UTF-8, with any other byte read as Latin-1, as Starlette and WSGI headers have it."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("utf-8", "surrogateescape").translate(_ESCAPED_BYTE_TO_LATIN_1)


def percent_decode(data: bytes) -> bytes:
    """`unquote_to_bytes`, without its Python loop and its object for every escape."""
    if b"%" not in data:
        return data
    if len(data) > _PERCENT_STEP:
        return b"".join(percent_decode(step[0]) for step in _WHOLE_ESCAPES.finditer(data))
    escaped = _STRAY_PERCENT.sub(b"%25", data)
    return binascii.a2b_qp(escaped.replace(b"=", b"=3D").replace(b"%", b"="))


def without_surrogates(text: str) -> str:
    """JSON escapes and UTF-7 can spell half a character, which no parser or log accepts."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def decode(data: bytes, codec: str) -> str:
    try:
        return without_surrogates(data.decode(codec, "replace"))
    except (UnicodeError, RuntimeError):  # The ISO-2022 codecs raise despite "replace".
        return to_text(data)


def find_codec(label: str) -> str | None:
    """Python's name for a charset. `codecs.lookup` would remember every made-up label for ever."""
    name = re.sub(r"[^a-z0-9.]+", "_", label.lower()).strip("_")
    name = aliases.get(name) or aliases.get(name.replace(".", "_")) or name
    return name if name in _known_codecs() else None


def declared_codecs(labels: Iterable[str], out: Collector, section: str) -> tuple[str, ...]:
    """The codecs that would give another reading than `to_text`."""
    names = dict.fromkeys(map(find_codec, labels))
    codecs = [name for name in names if name and name not in _DEFAULT]
    usable = [name for name in codecs if name not in _REFUSED][:_MOST_CHARSETS]
    if usable != codecs:
        out.note_unreadable(section, "a declared charset is not one that web clients use")
    return tuple(usable)


@cache
def _known_codecs() -> frozenset[str]:
    names = {module.name for module in pkgutil.iter_modules(encodings.__path__)}
    return frozenset(name for name in names - _NOT_TEXT if not name.endswith("_codec"))
