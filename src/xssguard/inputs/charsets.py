"""Bytes to text, in each way that a sender can ask an application to read them."""

import encodings
import pkgutil
import re
from collections.abc import Iterable
from encodings.aliases import aliases
from functools import cache

import webencodings

from xssguard import costs
from xssguard.inputs.collector import Collector
from xssguard.text.octets import to_text, without_surrogates

_MOST_CHARSETS = 4
# `to_text` already covers these.
_DEFAULT = frozenset({"utf_8", "utf_8_sig", "ascii", "latin_1", "iso8859_1", "charmap"})
# No honest client names these. Django honours the last four, and some take quadratic time.
_REFUSED = frozenset(
    {"aliases", "mbcs", "oem", "rot_13", "undefined"}
    | {"idna", "punycode", "raw_unicode_escape", "unicode_escape"}
)
# With no byte-order mark, Python reads these as little-endian and Java as big-endian.
_OTHER_BYTE_ORDER = {"utf_16": "utf_16_be", "utf_32": "utf_32_be"}
# Labels from Java, iconv-lite and databases that neither Python nor the web's standard has.
_OTHER_LABELS = {
    **dict.fromkeys(("binary", "unknown8bit", "xuserdefined"), "latin_1"),
    **dict.fromkeys(("utf8mb3", "utf8mb4"), "utf_8"),
    **dict.fromkeys(("ms874", "xwindows874"), "cp874"),
    **dict.fromkeys(("windows932", "cswindows31j"), "cp932"),
    **dict.fromkeys(("windows936", "xmswin936"), "gbk"),
    **dict.fromkeys(("windows950", "xwindows950"), "cp950"),
    "xwindows949": "cp949",
}
_NOT_IN_LABEL = re.compile("[^a-z0-9]+")


def decode(data: bytes, codec: str) -> str:
    try:
        return without_surrogates(data.decode(codec, "replace"))
    except (UnicodeError, RuntimeError):  # The ISO-2022 codecs raise despite "replace".
        return to_text(data)


def decoding_cost(text: str) -> int:
    """The work that `decode` did to give `text`. Codecs are slow only at bytes that they refuse."""
    return len(text) + text.count("\ufffd") * costs.REFUSED_BYTE


def find_codec(label: str) -> str | None:
    """Python's name for a charset. `codecs.lookup` would remember every made-up label for ever."""
    return _codecs_by_label().get(_squeeze(label))


def declared_codecs(labels: Iterable[str], out: Collector, section: str) -> tuple[str, ...]:
    """The codecs that would give another reading than `to_text`.

    Some server may know a label that we do not, and read what we cannot, so that is a gap.
    """
    # Servers join repeated headers with commas.
    named = filter(_squeeze, (label.partition(",")[0] for label in labels))
    names = [name for name in dict.fromkeys(map(find_codec, named)) if name not in _DEFAULT]
    usable = [name for name in names if name][:_MOST_CHARSETS]
    if usable != names:
        out.note_unreadable(section, "a declared charset is not one that web clients use")
    return tuple(dict.fromkeys([*usable, *(_OTHER_BYTE_ORDER.get(n, n) for n in usable)]))


def _squeeze(label: str) -> str:
    """Servers differ on the marks in a label, and the laxest drop them all."""
    return _NOT_IN_LABEL.sub("", label.lower())


@cache
def _codecs_by_label() -> dict[str, str]:
    modules = {module.name for module in pkgutil.iter_modules(encodings.__path__)}
    usable = {name: name for name in modules - _REFUSED if not name.endswith("_codec")}
    usable |= {alias: name for alias, name in aliases.items() if name in usable}
    known = {_squeeze(label): name for label, name in usable.items()} | _OTHER_LABELS
    for label, web_name in webencodings.LABELS.items():
        if codec := known.get(_squeeze(webencodings.PYTHON_NAMES.get(web_name, web_name))):
            known.setdefault(_squeeze(label), codec)
    return known
