"""The parts of a multipart body, wherever any framework would cut it.

Django cuts at the boundary wherever it stands, Werkzeug only on a line of its own, and Starlette
only between CRLFs. Honest bodies give the same parts in all three ways, and are read once.
"""

import binascii
import html
import re
from collections.abc import Iterator
from contextlib import suppress

from xssguard import costs
from xssguard.inputs.bodies.content import Content, Span
from xssguard.inputs.bodies.media import LEAST_MEDIA
from xssguard.inputs.charsets import decode
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import CHARSET_FIELD
from xssguard.inputs.parameters import is_plain, read_parameters
from xssguard.origins import Origin
from xssguard.text.octets import to_text
from xssguard.verdict import Place

_LINE_END = re.compile(rb"--[^\S\r\n]*+(?:\r\n|\n|\r)?|[^\S\r\n]*+(?:\r\n|\n|\r)")
_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_PART_HEADER = re.compile(rb"content-(?:disposition|type)", re.IGNORECASE)
_FOLDED_LINE = re.compile(rb"(?:[^\r\n]++|(?:\r\n|\n|\r)[ \t])++")
_CRLF_LINE = re.compile(rb"(?:[^\r]++|\r(?!\n))++")
_FOLD = re.compile(rb"(?:\r\n|\n|\r)[ \t]")
_ODD_HEADER_NAME = re.compile(rb"[^\w-]")
_BASE64_BLOCK = re.compile(rb"[^=]++")
_NOT_BASE64 = bytes(b for b in range(256) if not bytes([b]).isalnum() and b not in b"+/=")
# Django reads no more than this of a part's head.
_DJANGO_HEAD = 1024
_LONGEST_BARE_HEAD = 1024 * 1024
# What browsers write before a field, which every framework reads alike.
_USUAL_HEAD = re.compile(rb'Content-Disposition: form-data; name="([\w.$\[\] -]++)"\r\n\r\n')
# No byte-order mark, NUL or XML declaration asks for another charset.
_ONE_READING = re.compile(rb"(?![\xfe\xff]|\x4c\x6f\xa7)(?:[^\0<]++|<(?!\?xml))*+")
# PHP knows no `filename*`, and takes single quotes for quotes. Such a part is a field to it.
_NAMES_A_FILE = re.compile(
    rb'(?i)[\w-]*+(?:;[ \t]*+(?!filename=)[\w*-]++=(?:[\w.+%-]++|"[^"\\]*+"))*+'
    rb';[ \t]*+filename=(?:[\w.+%-]|"[^"])'
)
_AS_IT_IS = re.compile(rb"|binary|[78]bit")


def cut_parts(span: Span, boundary: bytes, out: Collector, *, django: bool) -> list[Span]:
    """Every stretch between delimiters, the preamble and epilogue too. Empty if there are none.

    `django` says whether Django could take `boundary` from the Content-Type.
    """
    data, delimiter = span.data, b"--" + boundary
    anywhere: list[tuple[int, int]] = []
    on_a_line: list[tuple[int, int]] = []
    between_crlfs: list[tuple[int, int]] = []
    position = span.start
    while (found := span.find(delimiter, position)) >= 0:
        out.count_extra()
        position = found + len(delimiter)
        before = data[max(span.start, found - 2) : found]
        start = found - len(before) + len(before.removesuffix(b"\n").removesuffix(b"\r"))
        line_end = _LINE_END.match(data, position, span.end)
        cut = (start, line_end.end() if line_end else position)
        anywhere.append(cut)
        if line_end and (start < found or not on_a_line):
            on_a_line.append(cut)
            if line_end[0].startswith((b"\r\n", b"--")) and before in (b"\r\n", b""):
                between_crlfs.append(cut)
    if django and not anywhere and _PART_HEADER.search(span.read(_DJANGO_HEAD)):
        return [span]  # Django reads a part that has no delimiter at all.
    stretches: dict[tuple[int, int], None] = {}
    for cuts in filter(None, (on_a_line, between_crlfs, anywhere if django else [])):
        starts = [span.start, *(end for _, end in cuts)]
        ends = [*(start for start, _ in cuts), span.end]
        stretches.update(dict.fromkeys(zip(starts, ends, strict=True)))
    return [Span(data, start, end) for start, end in stretches if start < end]


def read_part(part: Span, outer: Content, out: Collector) -> Iterator[Content]:
    """Adds the fields of a part's headers, and yields its content in each reading."""
    data, start, end = part
    if not outer.codecs and (usual := _USUAL_HEAD.match(data, start, end)):
        out.count_pair()
        out.count_text(usual.end() - start)
        out.fields.append(Field(Place.FORM, name := usual[1].decode(), name, True))
        span = Span(data, usual.end(), end)
        origin = _origin(span, outer)
        if span.size < LEAST_MEDIA and name != CHARSET_FIELD and _ONE_READING.fullmatch(*span):
            out.count_text(span.size)
            out.fields.append(Field(Place.FORM, name, to_text(span.read()), False, origin))
        else:
            yield Content(span, Place.FORM, name, (), (), outer.depth + 1, origin)
        return
    # Werkzeug ends the head at any blank line, the others only at a CRLF pair.
    blank = _BLANK_LINE.search(data, start, end)
    splits = [blank.span()] if blank else []
    if blank and blank[0] != b"\r\n\r\n":
        found = data.find(b"\r\n\r\n", start, min(end, start + _DJANGO_HEAD))
        splits += [(found, found + 4)] if found >= 0 else []
    splits = [split for split in splits if _PART_HEADER.search(data, start, split[0])]
    if not splits:
        yield Content(part, Place.BODY, outer.name, (), outer.codecs, outer.depth + 1)
        # An empty part may share its blank line with the next delimiter.
        if part.size <= _LONGEST_BARE_HEAD and not blank and _PART_HEADER.search(data, start, end):
            splits = [(end, end)]
    for head_end, content_start in splits:
        out.count_pair()
        out.budget.spend(costs.PART_HEAD)
        out.count_text(head_end - start)
        ends_in_crlf = data[head_end:content_start] == b"\r\n\r\n"
        headers = _read_headers(data[start:head_end], ends_in_crlf, out)
        yield from _read_content(headers, Span(data, content_start, end), outer, out)


def _origin(span: Span, outer: Content) -> Origin | None:
    return outer.origin and outer.origin._replace(start=span.start, end=span.end)


def _read_headers(head: bytes, ends_in_crlf: bool, out: Collector) -> dict[bytes, list[bytes]]:
    lines: dict[bytes, None] = {}
    for match in _FOLDED_LINE.finditer(head):
        out.count_extra()
        lines[_FOLD.sub(b" ", match[0]).strip()] = None
    if ends_in_crlf:  # Django and Starlette neither unfold lines nor end one at a bare LF.
        for match in _CRLF_LINE.finditer(head):
            out.count_extra()
            lines[match[0].strip()] = None
    headers: dict[bytes, list[bytes]] = {}
    for line in filter(None, lines):
        name, _, value = line.partition(b":")
        name, value = name.strip().lower(), value.strip()
        headers.setdefault(name, []).append(value)
        if _ODD_HEADER_NAME.search(name) or not value:
            out.fields.append(Field(Place.BODY, "", to_text(line)))
        elif name != b"content-disposition" or not is_plain(value):
            out.fields.append(Field(Place.HEADER, "part." + name.decode(), to_text(value)))
    return headers


def _read_content(
    headers: dict[bytes, list[bytes]], span: Span, outer: Content, out: Collector
) -> Iterator[Content]:
    dispositions = [read_parameters(text, out) for text in headers.get(b"content-disposition", ())]
    names = _texts([n for found in dispositions for n in found.get(b"name", ())], outer.codecs)
    raw_filenames = [n for found in dispositions for n in found.get(b"filename", ())]
    label = names[0] if names else outer.name
    for name in names:
        out.fields.append(Field(Place.FORM, name, name, True))
    filenames = _texts(raw_filenames, outer.codecs)
    for filename in dict.fromkeys(filenames + [_as_django_saves(name) for name in filenames]):
        out.fields.append(Field(Place.FILENAME, label, filename))
    if len(names) > 1:
        label = ""  # Parsers disagree on the name, so no field's exception may cover the value.

    has_filename = len(dispositions) == 1 and raw_filenames and all(raw_filenames)
    is_file = has_filename and _NAMES_A_FILE.match(headers[b"content-disposition"][0])
    content_types = tuple(headers.get(b"content-type", ()))
    place = Place.UPLOAD if is_file else Place.FORM if names else Place.BODY
    content = Content(
        span, place, label, content_types, outer.codecs, outer.depth + 1, filenames=tuple(filenames)
    )
    encodings = b",".join(headers.get(b"content-transfer-encoding", ())).lower()
    is_one_value = place is Place.FORM and len(names) == 1 and _AS_IT_IS.fullmatch(encodings)
    yield content._replace(origin=_origin(span, outer)) if is_one_value else content
    # Anything larger is either cut out as media, after a search of its decoded bytes, or a gap.
    if span.size <= out.limits.text_bytes:
        if b"base64" in encodings:
            for decoded in _from_base64(span.read(), out):
                yield content._replace(span=Span.of(decoded))
        if b"quoted-printable" in encodings and b"=" in (raw := span.read()):
            yield content._replace(span=Span.of(binascii.a2b_qp(raw)))


def _texts(values: list[bytes], codecs: tuple[str, ...]) -> list[str]:
    texts = [*map(to_text, values), *(decode(value, c) for value in values for c in codecs)]
    return list(dict.fromkeys(texts))


def _as_django_saves(filename: str) -> str:
    with suppress(ValueError):  # A character reference of thousands of digits.
        filename = html.unescape(filename)
    return "".join(filter(str.isprintable, filename.rpartition("/")[2].rpartition("\\")[2]))


def _from_base64(text: bytes, out: Collector) -> list[bytes]:
    """Some decoders skip stray padding, and some start afresh after it."""
    digits = text.translate(None, _NOT_BASE64)
    afresh = bytearray()
    for block in _BASE64_BLOCK.finditer(digits):
        out.count_extra()
        afresh += _decode_digits(block[0])
    readings = [bytes(afresh), _decode_digits(digits.replace(b"=", b""))]
    with suppress(binascii.Error):
        readings.append(binascii.a2b_base64(digits))
    return list(dict.fromkeys(readings))


def _decode_digits(digits: bytes) -> bytes:
    return binascii.a2b_base64((digits[:-1] if len(digits) % 4 == 1 else digits) + b"==")
