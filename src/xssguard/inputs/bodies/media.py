"""Cuts large base64 images and other binary files out of text, before it is counted."""

import binascii
import re
from typing import NamedTuple

from xssguard.inputs.bodies.binary import is_active, is_document, is_noise, sniff_codec
from xssguard.inputs.bodies.content import STEP, Span, release_pages
from xssguard.text.deflated import opens_as_text

_STRIDE = 2048
_PROBE = 1024
LEAST_MEDIA = 4096
# Both ends stay: `src=AAAA/onerror=` ends in a handler's name.
_KEPT = 64
_OVERLAP = 512
_LEAST_ALPHABET = 48
_EVERY_BYTE = bytes(range(256))

# Base64 as it stands in MIME, JSON and forms.
_ESCAPES = {
    rb"\/": b"/", rb"\r": b"", rb"\n": b"", rb"\u002B": b"+", rb"\u002b": b"+",
    b"%2B": b"+", b"%2b": b"+", b"%2F": b"/", b"%2f": b"/", b"%0D": b"", b"%0A": b"",
}  # fmt: skip
_DIGITS = rb"(?:[\w+/\r\n-]++|%s)++" % b"|".join(map(re.escape, _ESCAPES))
_RUN = re.compile(_DIGITS)
_RUN_OR_ESCAPE = re.compile(rb"%s|%%[0-9A-Fa-f]{2}|\\u[0-9A-Fa-f]{4}|\\." % _DIGITS)
_STANDARD_ALPHABET = bytes.maketrans(b"-_", b"+/")


class Kept(NamedTuple):
    """`cuts` are as an `Origin` has them."""

    data: bytes
    cuts: tuple[tuple[int, int], ...]


def without_media(span: Span, most: int) -> Kept | None:
    """The text that is left, or None if that is more than `most` bytes."""
    data, kept_from, end = span
    kept, cuts = bytearray(), []
    searched = probe = span.start  # No run that is still to be found starts before `searched`.
    while probe + _PROBE <= end:
        if len(kept) + probe - kept_from > most + _STRIDE:
            return None
        sample = _RUN.match(data, probe, probe + _PROBE)
        if not sample or len(sample[0]) <= _PROBE - 6:
            searched = probe
        elif _distinct_bytes(sample[0]) >= _LEAST_ALPHABET:
            runs = _RUN_OR_ESCAPE.finditer(data, searched, probe + _PROBE)
            start, searched = next(run.span() for run in runs if run.end() > probe + 6)
            searched = _end_of_run(span, searched)
            if searched - start >= LEAST_MEDIA and _is_media(Span(data, start, searched)):
                kept += data[kept_from : _outside_escape(span, start + _KEPT)]
                kept_from = _outside_escape(span, searched - _KEPT)
                cuts.append((len(kept), kept_from - span.start - len(kept)))
        probe = max(probe + _STRIDE, searched)
    if len(kept) + end - kept_from > most:
        return None
    return Kept(bytes(kept) + data[kept_from:end] if kept else data[kept_from:end], tuple(cuts))


def _distinct_bytes(data: bytes) -> int:
    return len(_EVERY_BYTE) - len(_EVERY_BYTE.translate(None, data))


def _end_of_run(span: Span, position: int) -> int:
    while more := _RUN.match(span.data, position, min(span.end, position + STEP)):
        position = more.end()
        if position - more.start() > STEP // 2:
            release_pages(span.data)
    return position


def _is_media(run: Span) -> bool:
    """Whether all of it decodes to binary content with nothing active inside."""
    position = run.start
    digits = b""
    while position < run.end:
        stop = run.end if run.end - position <= STEP else _outside_escape(run, position + STEP)
        digits += _plain_digits(run.data[position:stop])
        # Behind a prefix, the token may start at any digit. Read from another, text is noise.
        for offset in range(4):
            whole = (len(digits) - offset) // 4 * 4
            span = Span.of(binascii.a2b_base64(digits[offset : offset + whole]))
            if is_active(span) or (position == run.start and not _is_file(span)):
                return False
        digits, position = digits[-_OVERLAP:], stop
        release_pages(run.data)
    return True


def _is_file(span: Span) -> bool:
    data = span.read()
    return is_noise(data) and not (is_document(span) or sniff_codec(span) or opens_as_text(data))


def _plain_digits(text: bytes) -> bytes:
    if b"%" in text or b"\\" in text:
        for escape, digit in _ESCAPES.items():
            text = text.replace(escape, digit)
    return text.translate(_STANDARD_ALPHABET, b"\r\n")


def _outside_escape(span: Span, position: int) -> int:
    """`position`, or the start of an escape just before it."""
    before = span.data[position - 5 : position]
    escape = max(before.rfind(b"%"), before.rfind(b"\\"))
    return position if escape < 0 else position - 5 + escape
