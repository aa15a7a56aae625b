"""Decoders that rewrite a text in place. Each undoes one layer."""

import binascii
import html
import re
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from xssguard import costs
from xssguard.limits import Budget
from xssguard.text.octets import percent_decode, to_text, without_surrogates
from xssguard.text.patterns import PatternSet


class Decoder(NamedTuple):
    """`decode` is worth calling only where all of `trigger` matches. Triggers are RE2 patterns.

    Its work is `cost` for each character, `wide_cost` for each outside ASCII, and more for each of
    the `marks` that the text holds.
    """

    name: str
    trigger: tuple[str, ...]
    decode: Callable[[str], str]
    cost: int = 1
    marks: tuple[tuple[str, int], ...] = ()
    wide_cost: int = 0

    def run(self, text: str, budget: Budget) -> str:
        work = costs.DECODING + len(text) * self.cost
        for mark, cost in self.marks:
            work += text.count(mark) * cost
        if self.wide_cost:
            work += (len(text) - len(text.encode("ascii", "ignore"))) * self.wide_cost
        budget.spend(work)
        return self.decode(text)


def _runs_of(characters: str) -> re.Pattern[str]:
    """`re` skips ahead to a pattern's first character only if that is not repeated."""
    return re.compile(f"{characters}{characters}*+")


# Redirect loops pile up these layers by the dozen; no application undoes more than a few.
_PERCENT_PILE = re.compile(r"%25252525(?:25)*+")
_AMPERSAND_PILE = re.compile(r"&amp;amp;amp;amp;(?:amp;)*+")
_WIDE_ESCAPE = re.compile(r"%[uU]([0-9a-fA-F]{4})")
_OVERLONG_ASCII = re.compile(r"%(?i:(?:c|e0%8)([01])%([89ab][0-9a-f]))")
_UNUSUAL_ESCAPE = re.compile(r"%(?:25252525|[uU]|[cC][01]|[eE]0%8)")


def decode_percent(text: str) -> str:
    """Lax decoders accept overlong UTF-8, and `unescape` reads `%u` and bytes as Latin-1."""
    if "%" not in text:
        return text
    if _UNUSUAL_ESCAPE.search(text):
        text = _PERCENT_PILE.sub("%252525", text)
        text = _OVERLONG_ASCII.sub(lambda m: f"%{int(m[1]) << 6 | int(m[2], 16) & 0x3F:02x}", text)
        text = _WIDE_ESCAPE.sub(_as_utf8_escapes, text)
    return to_text(percent_decode(without_surrogates(text).encode()))


def _as_utf8_escapes(match: re.Match[str]) -> str:
    return "%" + without_surrogates(chr(int(match[1], 16))).encode().hex("%")


_PLUS_FOR_SPACE = PatternSet(
    [
        [r"(?i)<[a-z]+\+|\+on[a-z]{3,}\+*=|\bon[a-z]{3,}\++=|\$\{[^ ]*\+"],
        ["(?i)" + r"\s*".join("javascript:") + r"[^ ]*\+"],
        # Code in which no space is left. Tabs and line ends may be.
        [r"^[^ ]*(?:\+[^ ]*\(|\([^ ]*\+)[^ ]*$"],
    ],
    latin1=True,
)


def decode_plus(text: str) -> str:
    """Only where a plus stands for a space that an attack needs."""
    needed = _PLUS_FOR_SPACE.matches(text.encode("utf-8", "replace"))
    return text.replace("+", " ") if needed else text


_LONG_NUMBER = re.compile(r"(&#[xX]?)0*([0-9a-fA-F]{1,8})(?:(?<=\d{8})\d++)?")
_PROSE_ELEMENT = (
    r"(?:p|pre|code|div|span|li|td|th|dd|dt|h[1-6]|blockquote|b|i|u|em|strong|a|kbd|samp|tt|br)"
)
_PIECES_AT_ONCE = 1024
_UNESCAPED_AT_ONCE = 16 * 1024
_RICH_TEXT_START = re.compile(r"\s*+<[a-zA-Z]")
_PROSE_TAG = rf"</?{_PROSE_ELEMENT}(?:[\s/][^<>]*+)?>"
_NEXT_PROSE_TAG = rf"(?=</?{_PROSE_ELEMENT}[\s/>])"
_PROSE = re.compile(rf"{_PROSE_TAG}([^<>]*+){_NEXT_PROSE_TAG}", re.IGNORECASE)
_ESCAPED_PROSE = re.compile(rf"({_PROSE_TAG}[^<>&]*+)(&[^<>]*+){_NEXT_PROSE_TAG}", re.IGNORECASE)


def prose_edges(text: str, points: Iterable[int], budget: Budget) -> Sequence[int]:
    """Where rich text's own words start and end, between the ordinary tags round each point."""
    edges, end = array("l"), 0
    for point in sorted(points) if _RICH_TEXT_START.match(text) else ():
        if point >= end:
            start = text.rfind("<", end, point + 1)
            end = len(text) if (following := text.find("<", point + 1)) < 0 else following
            budget.spend(costs.PROSE_STRETCH + end - start)
            if words := _PROSE.match(text, start):
                edges.extend(words.span(1))
    return edges


def decode_entities(text: str) -> str:
    """Leave the text between rich text's own tags: that is how an editor makes it inert."""
    text = _LONG_NUMBER.sub(r"\1\2", _AMPERSAND_PILE.sub("&amp;amp;amp;", text))
    # Joined a few at a time: each piece is an object several times its size.
    pieces = _unescaped_pieces(text)
    return "".join(map("".join, iter(lambda: [*islice(pieces, _PIECES_AT_ONCE)], [])))


def _unescaped_pieces(text: str) -> Iterator[str]:
    position = 0
    prose = (match.span(2) for match in _ESCAPED_PROSE.finditer(text))
    for start, end in chain(prose, [(len(text), len(text))]):
        while (cut := text.find("&", position + _UNESCAPED_AT_ONCE, start)) >= 0:
            yield html.unescape(text[position:cut])
            position = cut
        yield html.unescape(text[position:start])
        yield text[start:end]
        position = end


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
_BEST_FIT = tuple(zip("‹›〈〉〈〉˂˃¼¾ʺʹʼ¢", "<><><><><>\"''\"", strict=True))
_WIDE_ASCII = _runs_of(r"[\ufe50-\ufe6b\uff01-\uff5e\u017f\U0001d400-\U0001d7ff]")


def fold_look_alikes(text: str) -> str:
    text = _WIDE_ASCII.sub(lambda m: unicodedata.normalize("NFKC", m[0]), text)
    for look_alike, character in _BEST_FIT:
        text = text.replace(look_alike, character)
    return text


# Controls, joiners and the marks of direction. Both `re` and RE2 read the characters themselves.
_UNSEEN = (
    r"[\x00-\x08\x0b\x0e-\x1f\x7f"
    "\xad\u061c\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff]"
)
_INVISIBLE = _runs_of(_UNSEEN)

_EDGE_COMMENT = re.compile(r"<!--esi((?:[^-]++|-(?!->))*+)(?:-->)?", re.IGNORECASE)
_EDGE_ELEMENT = re.compile(
    r"<esi:remove\s*+>(?:[^<]++|<(?!/?esi:remove))*+</esi:remove\s*+>|</?esi:[^<>]*+>",
    re.IGNORECASE,
)


def apply_edge_includes(text: str) -> str:
    """A cache drops its own tags and the marks of its comments, after every filter has looked."""
    return _EDGE_ELEMENT.sub("", _EDGE_COMMENT.sub(r"\1", text))


_EMPTY_TAG = re.compile(r"<(?<=[\w(]<)/?[a-zA-Z]{1,8}/?>(?=[\w(=])")

_COMMENT = re.compile(r"/\*(?:(?:[^*]++|\*(?!/))*+\*/|(.*))", re.DOTALL)

# The other decoders drop or replace text, so they wait until these are done.
ESCAPES = frozenset({"percent", "form", "entities", "script-escapes", "css-escapes", "utf-7"})

_PERCENT_MARKS = (("%", 20), ("%u", 130), ("%U", 130))

ENTITIES = Decoder(
    "entities",
    (r"&(?:#[xX]?[0-9a-fA-F]|[a-zA-Z]{2,};|(?i:lt|gt|quot)\b)",),
    decode_entities,
    # Code is full of ampersands that start no reference.
    marks=(("&", 200), ("&&", -190), ("& ", -190), ("<", 35)),
)
SCRIPT_ESCAPES = Decoder(
    "script-escapes", (r"""\\[xu0-7ntrf"'`/\\<>]""",), decode_script_escapes, 1, (("\\", 70),)
)
DECODERS = (
    Decoder(
        "percent", (r"%(?:[0-9a-fA-F]{2}|[uU][0-9a-fA-F]{4})",), decode_percent, 3, _PERCENT_MARKS
    ),
    ENTITIES,
    SCRIPT_ESCAPES,
    Decoder(
        "css-escapes",
        (r"(?i)style|[:@{]|^\\0*[2-7][0-9a-f]", r"(?i)\\(?:0{0,4}[2-7][0-9a-f]|[g-mo-qsv-z])"),
        decode_css_escapes,
        marks=(("\\", 70),),
    ),
    Decoder(
        "form",
        (r"\+", r"%[0-9a-fA-F]{2}"),
        lambda text: decode_percent(text.replace("+", " ")),
        cost=3,
        marks=_PERCENT_MARKS,
    ),
    Decoder("plus", (r"\+", r"[<=({]|[tT]\s*:"), decode_plus),
    Decoder("utf-7", (r"[+ ]A(?:Dw|D4|CI)[-A]",), decode_utf7, 2, (("+A", 200), (" A", 200))),
    Decoder(
        "look-alikes",
        (r"[＜﹤‹〈〈˂¼][a-zA-Z/ａ-ｚＡ-Ｚ]|[＂＇ʺʹ]|[ａ-ｚſ\x{1d400}-\x{1d7ff}]",),
        fold_look_alikes,
        cost=2,
        wide_cost=20,
    ),
    Decoder(
        "invisible",
        (f"[<a-zA-Z]{_UNSEEN}+[a-zA-Z=:(]",),
        lambda text: _INVISIBLE.sub("", text),
        cost=4,
    ),
    Decoder("edge-includes", ("(?i)<(?:!--esi|esi:)",), apply_edge_includes, 4, (("<", 40),)),
    # Scripts and styles run the same without their comments, which can hold any padding.
    Decoder(
        "comments",
        (r"/\*[^,;]", r"\*/"),
        lambda text: _COMMENT.sub(lambda m: "" if m[1] is None else m[0], text),
        marks=(("*", 20),),
    ),
    # A filter that strips tags joins the halves of a word that a tag was put into.
    Decoder(
        "stripped-tags",
        (r"(?i)\b(?:o|on[a-z]*|j|ja|jav[a-z]*)</?[a-z]{1,8}/?>[a-z]*[=:]",),
        lambda text: _EMPTY_TAG.sub("", text),
        marks=(("<", 25),),
    ),
)
