"""Deflate under base64: bare, as SAML's redirect binding sends it, or as zlib or gzip.

Bare deflate has no signature, so the only test is to inflate it. That is done only for a token that
starts a value, and other tokens fail within a few bytes.
"""

import codecs
import re
import zlib
from contextlib import suppress

from xssguard import costs
from xssguard.limits import Budget
from xssguard.text.encoded_text import BASE64_DIGIT
from xssguard.text.tokens import SHORTEST_RUN, URL_SAFE, from_digits, texts_in

# Eight bytes of text, as for plain base64.
_SHORTEST_TOKEN = 14
LONG_ENOUGH = f"{BASE64_DIGIT}{{{_SHORTEST_TOKEN}}}"
_BYTES_AT_ONCE = 16 * 1024
_PROBED_BYTES = 256
_OTHER, _DIGIT, _BEFORE_VALUE = range(3)
_MARKS = bytes(
    _DIGIT if re.match(BASE64_DIGIT, chr(byte)) else _BEFORE_VALUE if byte in b' ="' else _OTHER
    for byte in range(256)
)
# Spelled out, the run is a literal, which `re` finds much faster than it does a count.
_TOKEN = re.compile(bytes([_BEFORE_VALUE] + [_DIGIT] * (_SHORTEST_TOKEN + 1)) + b"*+")
_GZIP = b"\x1f\x8b"
_BARE, _ZLIB_OR_GZIP = -zlib.MAX_WBITS, zlib.MAX_WBITS + 32


def leading_tokens(data: bytes) -> list[bytes]:
    marks = (b" " + data).translate(_MARKS)
    tokens = [data[match.start() : match.end() - 1] for match in _TOKEN.finditer(marks)]
    # Slugs, hashes and constants have letters of one case.
    return [token for token in tokens if not (token.islower() or token.isupper())]


def inflate_token(token: bytes, budget: Budget) -> list[tuple[str, str]]:
    """Each text that the token holds, after the name of its encoding."""
    budget.spend(costs.INFLATING)
    data = from_digits(token.translate(URL_SAFE))
    for form in _forms_of(data):
        if inflated := _inflate(data, form, budget):
            return [("deflate", text) for text in texts_in(inflated)]
    return []


def opens_as_text(data: bytes) -> bool:
    """Whether what looks like noise is the start of deflated text, and not of a packed file."""
    for form in _forms_of(data):
        stream = zlib.decompressobj(form)
        with suppress(zlib.error, UnicodeDecodeError):
            start, _ = codecs.utf_8_decode(stream.decompress(data, _PROBED_BYTES))
            is_over = stream.eof and not stream.unused_data.startswith(_GZIP)
            if "\0" not in start and (len(start) >= SHORTEST_RUN or not is_over):
                return True
    return False


def _forms_of(data: bytes) -> tuple[int, ...]:
    is_zlib = data[0] & 15 == zlib.DEFLATED and int.from_bytes(data[:2]) % 31 == 0
    return (_ZLIB_OR_GZIP, _BARE) if is_zlib or data.startswith(_GZIP) else (_BARE,)


def _inflate(data: bytes, form: int, budget: Budget) -> bytes:
    """A piece with damage in it is left out, as by a library. A bomb runs out of work."""
    stream, pieces = zlib.decompressobj(form), []
    try:
        while True:
            pieces.append(piece := stream.decompress(data, _BYTES_AT_ONCE))
            data = stream.unused_data if stream.eof else stream.unconsumed_tail
            budget.spend(len(piece) * costs.INFLATED_BYTE + len(data) // costs.COPIED_PER_UNIT)
            # A gzip file may have many members, which readers join.
            if stream.eof and data.startswith(_GZIP):
                budget.spend(costs.INFLATING)
                stream = zlib.decompressobj(form)
            elif stream.eof or len(piece) < _BYTES_AT_ONCE:
                return b"".join(pieces)
    except zlib.error:
        return b"".join(pieces)
