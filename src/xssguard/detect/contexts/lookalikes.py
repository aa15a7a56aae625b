"""Signals that programmers' own syntax explains, so that the network need not be asked.

The parsers still read them, so whatever would run is found. Only a failed attempt can hide here.
"""

import re
from collections.abc import Callable

from xssguard.detect.signals import Signal
from xssguard.detect.vocabulary import EVENTS
from xssguard.text.names import PROBE

_LOOK_BACK = 48
_LONGEST_FRAME = 1024
_OWN_PAGE = r"(?:https?://(?:localhost|127\.0\.0\.1)(?::\d++)?/|/(?!/))?[\w.-][\w./?=&;-]*+"
_LAYOUT = r"""(?:width|height|title|class|id|name|loading|frameborder)=["'][\w %-]*+["']"""
_OWN_FRAME = re.compile(
    rf"""<iframe(?:\s++(?:src=(["']){_OWN_PAGE}\1|{_LAYOUT}|allowfullscreen))++"""
    r"\s*+></iframe>"
)
_OWN_SHAPE = re.compile(r'<use (?:xlink:)?href="#[\w.:-]++"')
_PROPERTY_NAME = re.compile(r"\s(on[A-Z]\w++)\Z")
_PROPERTY_VALUE = re.compile(rf"=\{{(?!{PROBE})(?:[\w.]++\}}|(?:async )?(?:\([\w, :]*+\)|\w++) =>)")
_ARGUMENT_NAME = re.compile(r"(?:\w\(|,\s++)on[a-z]++\Z")
_ARGUMENT_VALUE = re.compile(rf"=(?!{PROBE})(?:[\w.]++\s*+[,)]|lambda\b)")
_QUOTE = re.compile("[\"']")
_BEFORE_STRING = re.compile(r"(?:\w\(|\w [=+] |\w, )[a-z]?\Z")
# In a style, `expression(` is a value. After a word or an arrow it is some program's name.
_BEFORE_NAME = re.compile(r"(?:[a-z] |->|\w\.|::)\Z")


def _follows(pattern: re.Pattern[str], text: str, position: int) -> re.Match[str] | None:
    return pattern.search(text, max(0, position - _LOOK_BACK), position)


def _is_own_frame(text: str, start: int, end: int) -> bool:
    if text.startswith("</", start):
        start = text.rfind("<", max(0, start - _LONGEST_FRAME), start)
    frame = _OWN_FRAME.match(text, start, start + _LONGEST_FRAME) if start >= 0 else None
    return frame is not None and end <= frame.end()


def _shows_own_content(text: str, start: int, end: int) -> bool:
    """A chart draws each of its points with a `use` of a shape in the same file."""
    return _OWN_SHAPE.match(text, start) is not None or _is_own_frame(text, start, end)


def _is_passed_function(text: str, start: int, end: int) -> bool:
    """JSX's `onClick={save}`, or a keyword argument such as Python's `onerror=report`."""
    if (equals := text.rfind("=", start, end)) < 0:
        return False
    if name := _follows(_PROPERTY_NAME, text, equals):
        return name[1].lower() in EVENTS and _PROPERTY_VALUE.match(text, equals) is not None
    return bool(_follows(_ARGUMENT_NAME, text, equals) and _ARGUMENT_VALUE.match(text, equals))


def _opens_string(text: str, _: int, end: int) -> bool:
    """The first quote opens a program's string, and the program closes that string itself."""
    quote = _QUOTE.search(text, 0, end)
    if quote is None or not _follows(_BEFORE_STRING, text, quote.start()):
        return False
    return text.count(quote[0]) % 2 == 0 and text.count("(") == text.count(")")


def _is_name(text: str, start: int, end: int) -> bool:
    word = text[start + 1 : end].lower()
    return word.startswith("expression") and bool(_follows(_BEFORE_NAME, text, start + 1))


# Each is given the text, and the start and end of one of its signal's spans.
EXPLANATIONS: dict[Signal, Callable[[str, int, int], bool]] = {
    Signal.ACTIVE_ELEMENT: _shows_own_content,
    Signal.HANDLER: _is_passed_function,
    Signal.LEAVES_MARKUP: _opens_string,
    Signal.CSS: _is_name,
}
