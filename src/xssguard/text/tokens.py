"""Long words that may be base64 or hex, and the text that they decode to."""

import re
from binascii import a2b_base64
from functools import lru_cache

from xssguard.text.encoded_text import BASE64_DIGIT as _DIGIT
from xssguard.text.encoded_text import BASE64_TEXT, HEX_TEXT
from xssguard.text.patterns import PatternSet

Found = tuple[tuple[str, str], ...]

_SHORTEST_TOKEN = 11
_LONGEST_REMEMBERED = 256

_DIGIT_MARKS = bytes(bool(re.match(_DIGIT, chr(byte))) for byte in range(256))
# Spelled out, the run is a literal, which `re` finds much faster than it does a count.
_LONG_WORD = re.compile(b"\x01" * _SHORTEST_TOKEN + b"\x01*+")
# A long text has few tokens, so only the stretches that hold one are cut into words.
_STEP = 4096
_WHOLE_WORDS = re.compile(f"(?s).{{1,{_STEP}}}{_DIGIT}*+".encode())
# MIME wraps base64 into lines.
_WRAPPED = re.compile(rf"\n(?:(?<={_DIGIT}{{60}}\n)|(?<={_DIGIT}{{60}}\r\n))(?={_DIGIT})".encode())
URL_SAFE = bytes.maketrans(b"-_", b"+/")
_SEPARATORS = bytes.maketrans(b"-_", b"//")
_PADDING = (b"", b"", b"==", b"=")
_MOST_PREFIXES = 16
SHORTEST_RUN = 20
_PRINTABLE = bytes(byte if 0x20 <= byte < 0x7F or byte in b"\t\n\r" else 0 for byte in range(256))
_PRINTABLE_MARKS = bytes(map(bool, _PRINTABLE))
_A_RUN = b"\x01" * SHORTEST_RUN
_PRINTABLE_RUN = re.compile(rb"[^\x00]{%d,}" % SHORTEST_RUN)
# An exception costs more than a match, and random bytes seldom begin as UTF-8 does.
_STARTS_AS_UTF8 = re.compile(rb"(?:[\x00-\x7f]|[\xc2-\xf4][\x80-\xbf]++){4}")
_HEX_MARKS = bytes(chr(byte) in "0123456789abcdefABCDEF" for byte in range(256))
_HEX_RUN = re.compile(rb"[0-9a-fA-F]{%d,}+" % SHORTEST_RUN)
_HEX_TEXT = re.compile(HEX_TEXT.encode())
# Few identifiers pass for encoded text, so most texts need not be cut into tokens at all.
may_hold_tokens = PatternSet([[BASE64_TEXT], [HEX_TEXT]], latin1=True).any_of


def tokens_in(text: str) -> list[bytes]:
    if len(text) < _SHORTEST_TOKEN:
        return []
    # Form decoding turns the "+" of an unescaped token into a space.
    if text.endswith("=") and 0 < text.count(" ") <= 8:
        text += " " + text.replace(" ", "+")
    data = unwrapped(text)
    if len(data) <= _STEP:
        return long_words(data) if may_hold_tokens(data) else []
    steps = filter(may_hold_tokens, map(re.Match.group, _WHOLE_WORDS.finditer(data)))
    return [word for step in steps for word in long_words(step)]


def unwrapped(text: str) -> bytes:
    data = text.encode("ascii", "replace")
    if "\n" in text:
        return _WRAPPED.sub(b"\xff", data).replace(b"\r\xff", b"").replace(b"\xff", b"")
    return data


def long_words(data: bytes) -> list[bytes]:
    return [data[m.start() : m.end()] for m in _LONG_WORD.finditer(data.translate(_DIGIT_MARKS))]


def decode_token(token: bytes) -> Found:
    """Each text that the token holds, after the name of its encoding."""
    return _decode_short(token) if len(token) <= _LONGEST_REMEMBERED else _decode(token)


def _decode(token: bytes) -> Found:
    if not may_hold_tokens(token):
        return ()
    found = []
    # Encoded text that holds punctuation has capitals; words, slugs and hashes mostly do not.
    if token != token.lower():
        found += [("base64", text) for text in _from_base64(token)]
    if len(token) >= SHORTEST_RUN and token.translate(_HEX_MARKS).find(_A_RUN) >= 0:
        for run in filter(_HEX_TEXT.search, _HEX_RUN.findall(token)):
            data = bytes.fromhex(run[: len(run) // 2 * 2].decode())
            found += [("hex", text) for text in texts_in(data)]
    return tuple(found)


# Identifiers of sessions and devices come with every request.
_decode_short = lru_cache(maxsize=2048)(_decode)


def _from_base64(token: bytes) -> list[str]:
    digits = token.translate(URL_SAFE)
    if texts := _decode_digits(digits):
        return texts
    # In a path or behind a prefix, the token starts after a separator.
    if token.isalnum():
        return []
    prefix, *parts = token.translate(_SEPARATORS).split(b"/", _MOST_PREFIXES)
    start = len(prefix) + 1
    # The rest after one separator holds the same runs as the rest after an earlier one.
    found: dict[str, None] = {}
    for part in parts:
        if len(part) >= _SHORTEST_TOKEN and part != part.lower():
            end = start + len(part)
            alone = _decode_digits(digits[start:end])
            for text in alone if alone or end == len(digits) else _decode_digits(digits[start:]):
                found[text] = None
        start += len(part) + 1
    return [*found]


def _decode_digits(digits: bytes) -> list[str]:
    return texts_in(from_digits(digits))


def from_digits(digits: bytes) -> bytes:
    """Base64 in the standard alphabet, without its padding."""
    spare = len(digits) % 4
    return a2b_base64(digits[:-1] if spare == 1 else digits + _PADDING[spare])


def texts_in(data: bytes) -> list[str]:
    """All of it if it is text; otherwise its printable runs, so that junk hides nothing."""
    if _STARTS_AS_UTF8.match(data):
        try:
            return [data.decode()]
        except UnicodeDecodeError:
            pass
    if len(data) < SHORTEST_RUN or data.translate(_PRINTABLE_MARKS).find(_A_RUN) < 0:
        return []
    return [run.decode() for run in _PRINTABLE_RUN.findall(data.translate(_PRINTABLE))]
