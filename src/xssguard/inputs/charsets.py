"""Bytes to text, in each way that a sender can ask an application to read them."""

import encodings
import pkgutil
import re
from collections.abc import Iterable
from encodings.aliases import aliases
from functools import cache

from xssguard.inputs.collector import Collector
from xssguard.text.octets import to_text, without_surrogates

_MOST_CHARSETS = 4
_REFUSAL_COST = 25
# `to_text` already covers these.
_DEFAULT = frozenset({"utf_8", "utf_8_sig", "ascii", "latin_1", "iso8859_1", "charmap"})
# Frameworks cannot decode text with these, so they hide nothing.
_NOT_TEXT = frozenset({"aliases", "mbcs", "oem", "rot_13", "undefined"})
# Django honours these. No honest client names them, and some take quadratic time.
_REFUSED = frozenset({"idna", "punycode", "raw_unicode_escape", "unicode_escape"})


def decode(data: bytes, codec: str) -> str:
    try:
        return without_surrogates(data.decode(codec, "replace"))
    except (UnicodeError, RuntimeError):  # The ISO-2022 codecs raise despite "replace".
        return to_text(data)


def decoding_cost(text: str) -> int:
    """The work that `decode` did to give `text`. Codecs are slow only at bytes that they refuse."""
    return len(text) + text.count("\ufffd") * _REFUSAL_COST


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
