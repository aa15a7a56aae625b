"""Tells binary content from text by its bytes, and finds what could still run in it."""

import json
import re
from collections.abc import Iterator
from itertools import pairwise

import re2

from xssguard.inputs.bodies.content import STEP, Span, release_pages
from xssguard.inputs.charsets import decode
from xssguard.text.names import PROBE

_CONTROLS = bytes([*range(0x09), 0x0B, *range(0x0E, 0x1B), *range(0x1C, 0x20), 0x7F])
_NOT_CONTROLS = bytes(sorted(set(range(256)) - set(_CONTROLS)))
_CONTROLS_TO_NUL = bytes.maketrans(_CONTROLS, bytes(len(_CONTROLS)))
_ASCII85 = range(ord("!"), ord("u") + 1)
_SAMPLES = 64
_SAMPLE_BYTES = 1024
_TINY = 64
_LEAST_FOR_STATISTICS = 4096
_SMALL = _SAMPLES * _SAMPLE_BYTES
_ISLAND_MARGIN = 2048
_ISLAND_LEAST_TAIL = 256

_WORDS = re.compile(rb"[\t\n\r -~]{8}")
_NOT_TEXT = re.compile(rb"[^\s -~]")
# Parsers and browsers commit to a format at its first bytes, whatever comes later.
_DOCUMENT = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:<[A-Za-z!?][\s -~]{6}"
    rb'|(?:\[\s*+)*+\{\s*+"[ !#-~]*+"\s*+:|\[\s*+"[ -~]{6})'
)
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\x00\x00\xfe\xff")
_EBCDIC_XML = "<?xml".encode("cp037")

# The first letters of event names. Any three letters would match a random gigabyte by chance.
_EVENTS = (
    "abo act aft ani aut aux bef beg blu bou can cha cli clo com con cop cue cut dat dbl dev dra "
    "dro dur emp enc end ent err fin foc for ful ges got has inp inv key lan lea loa los mes mou "
    "mov moz off onl ori pag pas pau pla poi pop pro rat rea rej rep res scr sea sec see sel sho "
    "slo sta sto sub sus tim tog tou tra unh unl val vis vol wai web whe zoo"
)
_GAP = r"[\t\n\r]*"
LATIN_1 = re2.Options()
LATIN_1.encoding = re2.Options.Encoding.LATIN1
_ACTIVE_PATTERN = "|".join(
    [
        r"(?i:<(?:\w+:)?(?:script|iframe|frame|object|embed)[\s/>])",
        rf"""(?i:[\s/"']on(?:{"|".join(_EVENTS.split())})[a-z]*\s*=)""",
        rf"(?i:(?:{_GAP.join('java')}|vb){_GAP}{_GAP.join('script:')})",
        r"""(?i:(?:href|action|srcdoc)\s*=\s*["']?[\w\s]*(?:&#|&tab;|&newline;|&colon;))""",
        r"(?i:data:text/html|<base[\s/]+href|<meta[\s/]+http-equiv)",
        rf"{PROBE}[(`]|document\.(?:cookie|domain|write)",
    ]
).encode()
_ACTIVE = re2.compile(_ACTIVE_PATTERN, LATIN_1)
_ACTIVE_OR_TEXT = re2.compile(_ACTIVE_PATTERN + rb"|[ -~]{12}", LATIN_1)


def is_binary(span: Span) -> bool:
    if is_document(span):
        return False
    sample = _sample(span)
    if is_noise(sample):
        return True
    # What remains is text, or mostly one filler byte: silence, a blank image, a sparse file.
    rest = sample.translate(None, _CONTROLS + b"\xff")
    if span.size <= _TINY or 2 * len(rest) >= len(sample):
        return False
    return span.size > _SMALL or not has_words(rest)


def is_noise(sample: bytes) -> bool:
    """Real formats use many different control bytes. Text with a few added does not."""
    controls = sample.translate(None, _NOT_CONTROLS)
    if 100 * len(controls) >= len(sample) and len(set(controls)) >= 4:
        return True
    return len(sample) >= _LEAST_FOR_STATISTICS and (_is_ascii85(sample) or _is_raster(sample))


def _is_ascii85(sample: bytes) -> bool:
    """PDF and PostScript wrap images in it. No language or code uses all 85 signs evenly."""
    return all(250 * sample.count(digit) >= len(sample) for digit in _ASCII85)


def _is_raster(sample: bytes) -> bool:
    """An uncompressed scan of paper has no pixel dark enough to be a control byte.

    Nor is it UTF-8, and text in an old code page would have spaces and lines.
    """
    if sample.isascii() or 100 * (sample.count(b" ") + sample.count(b"\n")) >= len(sample):
        return False
    shades = sample.replace(b"\xff", b"")
    undecodable = len(shades) - len(shades.decode("utf-8", "ignore").encode())
    return 4 * undecodable >= len(sample) and sum(shade > 0x7F for shade in set(shades)) >= 8


def is_plain_text(span: Span) -> bool:
    """Stricter than "not binary": a short compressed stream has too few bytes to be varied."""
    start = span.read(_SAMPLE_BYTES)
    return is_document(span) or bool(sniff_codec(span)) or not start.translate(None, _NOT_CONTROLS)


def is_text_in(span: Span, codec: str) -> bool:
    """Whether a declared charset such as EBCDIC or UTF-16 makes text of binary-looking bytes."""
    text = decode(span.read(_SMALL), codec)
    return has_words(text.encode()) and not is_binary(Span.of(text.encode()))


def has_words(data: bytes) -> bool:
    return _WORDS.search(data) is not None


def is_document(span: Span) -> bool:
    return _DOCUMENT.match(span.data, span.start, span.end) is not None


def sniff_codec(span: Span) -> str | None:
    """UTF-16, UTF-32 or EBCDIC, which JSON and XML parsers and browsers detect unasked."""
    start = span.read(64)
    if start.startswith(_EBCDIC_XML):
        return "cp037"
    codec = json.detect_encoding(start)
    if codec.startswith("utf-8"):
        return None
    if start.startswith(_BYTE_ORDER_MARKS):
        return codec
    text = start.decode(codec, "replace")
    return codec if text.lstrip(" \t\r\n")[:1] in '{["<' and "\x00" not in text[:4] else None


def is_active(span: Span) -> bool:
    return _ACTIVE.search(span.data, span.start, span.end) is not None


def active_islands(span: Span, *, only_active: bool) -> Iterator[bytes]:
    """The stretches of binary content that would run if a browser took it for a page.

    Where the rest is only filler, all text stands out and is returned too.
    """
    data, position, end = span
    wanted = _ACTIVE if only_active or is_noise(_sample(span)) else _ACTIVE_OR_TEXT
    for step_start, step_end in pairwise(_step_edges(span)):
        while position < step_end and (
            match := wanted.search(data, max(position, step_start), step_end)
        ):
            found, found_end = match.span()
            before = data[max(position, found - _ISLAND_MARGIN) : found].translate(_CONTROLS_TO_NUL)
            start = found - len(before.rpartition(b"\x00")[2])
            after = data[found_end : min(end, found_end + _ISLAND_MARGIN)].translate(
                _CONTROLS_TO_NUL
            )
            cut = after.find(0, _ISLAND_LEAST_TAIL)
            stop = found_end + (len(after) if cut < 0 else cut)
            yield data[start:stop]
            # Islands overlap, so that the end of one cannot cut the next payload in two.
            position = stop if stop == end else max(found_end, stop - _ISLAND_LEAST_TAIL // 2)


def _step_edges(span: Span) -> Iterator[int]:
    """A step ends at a byte that is not text, so that no match is cut in two."""
    yield span.start
    for edge in range(span.start - span.start % STEP + STEP, span.end, STEP):
        if found := _NOT_TEXT.search(span.data, edge, min(span.end, edge + _SMALL)):
            yield found.start()
            release_pages(span.data)
    yield span.end


def wrapped_text(span: Span) -> bytes:
    """The text in small content that is mostly one run of it, behind a file's header, say."""
    if span.size > _SMALL:
        return b""
    data = span.read()
    marked, middle = data.translate(_CONTROLS_TO_NUL) + b"\x00", len(data) // 2
    text = data[marked.rfind(0, 0, middle) + 1 : marked.find(0, middle)]
    return text if 2 * len(text) > len(data) and has_words(text) and not is_noise(text) else b""


def _sample(span: Span) -> bytes:
    if span.size <= _SMALL:
        return span.read()
    sample = b""
    for start in range(span.start, span.end - _SAMPLE_BYTES, span.size // _SAMPLES):
        sample += span.data[start : start + _SAMPLE_BYTES]
        if span.size > STEP:  # The kernel maps far more than was read.
            release_pages(span.data)
    return sample
