"""RE2 patterns for base64 and hex that would decode to text, matched without decoding it."""

import string
from collections.abc import Callable, Iterator
from functools import cache

BASE64_DIGIT = "[A-Za-z0-9+/_-]"
_ALPHABET = string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/"

# The bytes of UTF-8: those that continue a character, and those that start one of each length.
_CONTINUING = range(0x80, 0xC0)
_STARTING = (range(0x80), range(0xC2, 0xE0), range(0xE0, 0xF0), range(0xF0, 0xF5))


def _digits(wanted: Callable[[int], bool]) -> str:
    values = [*enumerate(_ALPHABET), (62, r"\-"), (63, "_")]
    return "[" + "".join(digit for value, digit in values if wanted(value)) + "]"


# Four digits whose three bytes are ASCII, without the control characters from 0x10 to 0x1F.
_ASCII_TRIPLE = (
    _digits(lambda value: value < 4 or 8 <= value < 32)
    + _digits(lambda value: value % 16 < 8 and value % 16 != 1)
    + f"(?:{_digits(lambda value: value % 4 == 1)}{BASE64_DIGIT}"
    + f"|{_digits(lambda value: value % 4 == 0)}{_digits(lambda value: not 16 <= value < 32)})"
)


@cache
def _byte(place: int, kind: range) -> str:
    """The digits that hold the high bits of a triple's first, second or third byte."""
    low, high = kind[0], kind[-1]
    if place == 0:
        return _digits(lambda value: low >> 2 <= value <= high >> 2)
    if place == 1:
        return _digits(lambda value: low >> 4 <= value % 16 <= high >> 4)
    third = _digits(lambda value: low >> 6 <= value % 4 <= high >> 6)
    return third + _digits(lambda value: low % 64 <= value <= high % 64)


def _triples(owed: int, place: int = 0) -> Iterator[tuple[str, int]]:
    """Each way for UTF-8 to fill a triple, and the continuing bytes that it then still owes."""
    if place == 3:
        yield "", owed
        return
    for left, kind in [(owed - 1, _CONTINUING)] if owed else enumerate(_STARTING):
        for rest, owed_after in _triples(left, place + 1):
            yield _byte(place, kind) + rest, owed_after


@cache
def _utf8(triples: int, owed: int, owed_after: int | None) -> str | None:
    """So many triples of UTF-8 between two such debts, if there are any. None allows any debt."""
    if triples == 1:
        ways = [way for way, left in _triples(owed) if owed_after in (left, None)]
    else:
        half, debts = triples // 2, range(len(_STARTING))
        halves = ((_utf8(half, owed, d), _utf8(triples - half, d, owed_after)) for d in debts)
        ways = [first + second for first, second in halves if first and second]
    return "(?:" + "|".join(ways) + ")" if ways else None


_BREAK = "[^A-Za-z0-9+]"
_SHORT_ASCII = f"(?:{_ASCII_TRIPLE}){{2}}{BASE64_DIGIT}{{3,7}}(?:{_BREAK}|$)"
# Code may have wide spaces between all of its tokens, so ASCII cannot be asked of long text. Many
# identifiers start with nine bytes of UTF-8, and few with twelve. After junk, ASCII has to do.
BASE64_TEXT = f"(?:^|{_BREAK})(?:{_SHORT_ASCII}|{_utf8(4, 0, None)})|(?:{_ASCII_TRIPLE}){{6}}"
HEX_TEXT = "(?:[2-7][0-9a-fA-F]){10}"
