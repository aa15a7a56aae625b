"""Decoders that rewrite a text in place. Each undoes one layer."""

import binascii
import html
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple


class Decoder(NamedTuple):
    """`decode` is worth calling only where `trigger` matches. Triggers are RE2 patterns."""

    name: str
    trigger: str
    decode: Callable[[str], str]


# Redirect loops pile up these layers by the dozen; no application undoes more than a few.
_PERCENT_PILE = re.compile(r"%(?:25){4,}")
_AMPERSAND_PILE = re.compile(r"&(?:amp;){4,}")
_PERCENT = re.compile(r"(?:%[0-9a-fA-F]{2})++|%[uU]([0-9a-fA-F]{4})")
_OVERLONG_ASCII = re.compile(rb"(?:[\xc0\xc1]|\xe0[\x80\x81])[\x80-\xbf]")


def _percent_run(match: re.Match[str]) -> str:
    if match[1]:
        return chr(int(match[1], 16))
    data = bytes.fromhex(match[0].replace("%", ""))
    try:
        return data.decode()
    except UnicodeDecodeError:
        # Lax decoders accept overlong UTF-8, and `unescape` reads bytes as Latin-1.
        data = _OVERLONG_ASCII.sub(lambda m: bytes([(m[0][-2] & 1) << 6 | m[0][-1] & 0x3F]), data)
        return data.decode("latin-1")


def decode_percent(text: str) -> str:
    return _PERCENT.sub(_percent_run, _PERCENT_PILE.sub("%252525", text))


_LONG_NUMBER = re.compile(r"(&#[xX]?)0*([0-9a-fA-F]{1,8})(?:(?<=\d{8})\d++)?")
_PROSE_ELEMENT = (
    r"(?:p|pre|code|div|span|li|td|th|dd|dt|h[1-6]|blockquote|b|i|u|em|strong|a|kbd|samp|tt|br)"
)
_RICH_TEXT_START = re.compile(r"\s*+<[a-zA-Z]")
_ESCAPED_PROSE = re.compile(
    rf"(</?{_PROSE_ELEMENT}(?:[\s/][^<>]*+)?>)([^<>]*+)(?=</?{_PROSE_ELEMENT}[\s/>])", re.IGNORECASE
)


def prose_spans(text: str) -> list[tuple[int, int]]:
    """Where rich text has its own words, between one ordinary tag and the next."""
    if not _RICH_TEXT_START.match(text):
        return []
    return [match.span(2) for match in _ESCAPED_PROSE.finditer(text)]


def decode_entities(text: str) -> str:
    """Leave the text between rich text's own tags: that is how an editor makes it inert."""
    text = _LONG_NUMBER.sub(r"\1\2", _AMPERSAND_PILE.sub("&amp;amp;amp;", text))
    pieces = _ESCAPED_PROSE.split(text)
    return "".join(
        piece if index % 3 == 2 else html.unescape(piece) for index, piece in enumerate(pieces)
    )


_SCRIPT_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{0*([0-9a-fA-F]{1,5})\}|([0-3]?[0-7]{1,2})"
    r"""|([ntrf"'`/\\<>]))"""
)
_SCRIPT_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "f": "\f"}


def _script_escape(match: re.Match[str]) -> str:
    if match[5]:
        return _SCRIPT_LETTERS.get(match[5], match[5])
    return chr(int(match[4], 8) if match[4] else int(match[1] or match[2] or match[3], 16))


def decode_script_escapes(text: str) -> str:
    return _SCRIPT_ESCAPE.sub(_script_escape, text)


_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})[ \t\n]?|([g-zG-Z]))")


def decode_css_escapes(text: str) -> str:
    return _CSS_ESCAPE.sub(lambda m: m[2] or chr(min(int(m[1], 16), 0xFFFD)), text)


_UTF7_RUN = re.compile(r"[+ ](A[A-H][A-Za-z0-9+/]++)-?")


def _utf7_run(match: re.Match[str]) -> str:
    try:
        return f"+{match[1]}-".encode().decode("utf-7")
    except (UnicodeDecodeError, binascii.Error):
        return match[0]


def decode_utf7(text: str) -> str:
    return _UTF7_RUN.sub(_utf7_run, text)


# What "best fit" code-page conversion and seven-bit transports make of these characters.
_BEST_FIT = str.maketrans("‹›〈〉〈〉˂˃¼¾ʺʹʼ¢", "<><><><><>\"''\"")
_WIDE_ASCII = re.compile(r"[\ufe50-\ufe6b\uff01-\uff5e\u017f\U0001d400-\U0001d7ff]++")


def fold_look_alikes(text: str) -> str:
    narrow = _WIDE_ASCII.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text)
    return narrow.translate(_BEST_FIT)


_INVISIBLE = re.compile(r"[\x00-\x08\x0b\x0e-\x1f\x7f\xad\u200b-\u200f\u2060\ufeff]++")

_EMPTY_TAG = re.compile(r"(?<=[\w(])</?[a-zA-Z]{1,8}/?>(?=[\w(=])")

_COMMENT = re.compile(r"(/\*.*?\*/)|/\*.*", re.DOTALL)

# The other decoders drop or replace text, so they wait until these are done.
ESCAPES = frozenset({"percent", "form", "entities", "script-escapes", "css-escapes", "utf-7"})

DECODERS = (
    Decoder("percent", r"%(?:[0-9a-fA-F]{2}|[uU][0-9a-fA-F]{4})", decode_percent),
    Decoder(
        "entities", r"&(?:#[xX]?[0-9a-fA-F]|[a-zA-Z]{2,16};|(?i:lt|gt|quot)\b)", decode_entities
    ),
    Decoder("script-escapes", r"""\\[xu0-7ntrf"'`/\\<>]""", decode_script_escapes),
    Decoder(
        "css-escapes",
        r"(?is)(?:style|[:@{]).*\\(?:0{0,4}[2-7][0-9a-f]|[g-mo-qsv-z])|^\\0*[2-7][0-9a-f]",
        decode_css_escapes,
    ),
    Decoder(
        "form",
        r"(?s)\+.*%[0-9a-fA-F]{2}|%[0-9a-fA-F]{2}.*\+",
        lambda text: decode_percent(text.replace("+", " ")),
    ),
    Decoder(
        "plus",
        r"(?i)<[a-z]+\+|\+on[a-z]{3,}\+*=|^\S*(?:\+\S*\(|\(\S*\+)\S*$|\$\{[^ ]*\+",
        lambda text: text.replace("+", " "),
    ),
    Decoder("utf-7", r"[+ ]A(?:Dw|D4|CI)[-A]", decode_utf7),
    Decoder(
        "look-alikes",
        r"[＜﹤‹〈〈˂¼][a-zA-Z/ａ-ｚＡ-Ｚ]|[＂＇ʺʹ]|[ａ-ｚſ\x{1d400}-\x{1d7ff}]",
        fold_look_alikes,
    ),
    Decoder(
        "invisible",
        r"[<a-zA-Z][\x00-\x08\x0b\x0e-\x1f\x7f\x{ad}\x{200b}-\x{200f}\x{2060}\x{feff}]+[a-zA-Z=:(]",
        lambda text: _INVISIBLE.sub("", text),
    ),
    # Scripts and styles run the same without their comments, which can hold any padding.
    Decoder(
        "comments",
        r"(?s)/\*(?:[^,;].*)?\*/",
        lambda text: _COMMENT.sub(lambda m: "" if m[1] else m[0], text),
    ),
    # A filter that strips tags joins the halves of a word that a tag was put into.
    Decoder(
        "stripped-tags",
        r"(?i)\b(?:o|on[a-z]*|j|ja|jav[a-z]*)</?[a-z]{1,8}/?>[a-z]*[=:]",
        lambda text: _EMPTY_TAG.sub("", text),
    ),
)
