"""Reads a body by what it holds as well as by what it is called."""

import re
from collections.abc import Iterator

from xssguard import costs
from xssguard.inputs.bodies import binary
from xssguard.inputs.bodies.archives import is_zip, push_commands
from xssguard.inputs.bodies.compression import (
    CODINGS,
    DAMAGE,
    GZIP_MAGIC,
    unpack,
    unpack_in_windows,
)
from xssguard.inputs.bodies.content import Content, Span
from xssguard.inputs.bodies.forms import LARGEST_FIELD, looks_like_form, read_named_pairs
from xssguard.inputs.bodies.json_text import defer_json, read_json
from xssguard.inputs.bodies.media import without_media
from xssguard.inputs.bodies.multipart import cut_parts, read_part
from xssguard.inputs.bodies.xml_text import read_xml
from xssguard.inputs.charsets import declared_codecs, decode, decoding_cost, find_codec
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import CHARSET_FIELD, defer_pairs, read_pairs, read_pairs_in_charset
from xssguard.inputs.parameters import read_parameters
from xssguard.inputs.request import Body
from xssguard.limits import OutOfWorkError, PastLimitError
from xssguard.origins import BODY, Origin
from xssguard.text.octets import to_text
from xssguard.verdict import GapKind, Place

# Of text that is past the limit, this much is still read: enough to report, and quick.
_PREVIEW = 64 * 1024
_MOST_BOUNDARIES = 4
# An honest upload is passed over twice: once for its boundaries, once for what it holds.
_PASSES = 4
# Binary content shrinks little, so one that grows more than this is a bomb.
_MOST_GROWTH = 20
_DAMAGED = "its compressed data is damaged"
_NO_CODING = frozenset({b"", b"identity", b"none", b"binary"})
_CODING = re.compile(rb"[^,\s]++")
_XML_ENCODING = re.compile(rb"""<\?xml[^>]{0,256}?encoding\s*+=\s*+["']([\w.:-]++)""")


def read_body(
    body: Body, headers: dict[str, tuple[bytes, ...]], out: Collector, target: bytes = b""
) -> None:
    content_types, origin = headers.get("content-type", ()), Origin(BODY, 0, len(body))
    reader = _Reader(out, _PASSES * len(body) + out.limits.work, target)
    content = Content(Span.of(body), content_types=content_types, origin=origin)
    codings = _CODING.findall(b",".join(headers.get("content-encoding", ())).lower())
    transfer = _CODING.findall(b",".join(headers.get("transfer-encoding", ())).lower())
    codings += [coding for coding in transfer if coding in CODINGS]
    out.check_depth(len(codings))
    for coding in reversed(codings):
        if coding in CODINGS:
            content = content._replace(origin=None)
            content = reader.decompress(content, coding, alone=len(codings) == 1)
        elif coding not in _NO_CODING and not find_codec(to_text(coding)):
            out.note_unreadable("body", "its Content-Encoding is not one that xssguard can undo")
    allowances = out.pairs_left, out.text_left
    reader.read(content)
    if out.form_charsets and (codecs := declared_codecs(out.form_charsets, out, "body")):
        out.pairs_left, out.text_left = allowances
        reader.read(content._replace(codecs=codecs))


def _defer(data: bytes, is_form: bool, origin: Origin | None, out: Collector) -> bool:
    """Strict JSON and a regular form are text, in one reading, whatever else they look like."""
    if data.startswith((b"{", b"[")):
        return not (is_form and b"=" in data) and defer_json(data, out, origin)
    return is_form and defer_pairs(data, Place.FORM, out, "", origin)


class _Reader:
    def __init__(self, out: Collector, work: int, target: bytes) -> None:
        self._out, self._target = out, target
        self._work_left = work

    def decompress(self, content: Content, coding: bytes, *, alone: bool) -> Content:
        """Returns what is still to be read. `content` is a whole body, not a stretch of one."""
        out, packed = self._out, content.span
        if not alone:
            out.budget.spend(costs.CONTENT + packed.size * costs.STACKED_CODING_BYTE)
        unpacked = unpack(packed.data, coding, out.text_left, out)
        self._spend(len(unpacked.data))
        inner = content._replace(span=Span.of(unpacked.data))
        if unpacked.too_large:
            if alone and self._is_binary_file(inner):
                self._search_packed(content, coding)
                return content
            self.read(inner)
            raise PastLimitError(GapKind.TOO_LARGE)
        is_plain = binary.is_plain_text(packed)
        if unpacked.damaged or not unpacked.data:
            if unpacked.damaged and not is_plain and not self._parts(content):
                out.note_unreadable("body", _DAMAGED)
            if not is_plain:
                self.read(inner)
            return content if unpacked.damaged or is_plain else inner
        # Django, Werkzeug and Starlette do not decompress, so they read the packed bytes.
        if is_plain or self._parts(content):
            self.read(content)
        else:
            if _is_form(content):
                read_named_pairs(packed, out)
            if not binary.is_active(inner.span):
                self._read_islands(content, only_active=True)
        return inner

    def read(self, body: Content) -> None:
        # A stack of our own: parts may nest deeper than Python can recurse.
        pending = [iter([body])]
        while pending:
            content = next(pending[-1], None)
            if content is None:
                pending.pop()
                continue
            self._out.check_depth(content.depth)
            self._spend(content.span.size)
            self._out.budget.spend(costs.CONTENT)
            if is_zip(content, self._target) or self._is_skipped(content):
                continue
            if commands := push_commands(content, self._target):
                content = content._replace(span=commands, origin=None)
            if (codecs := self._codecs(content)) != content.codecs:
                content = content._replace(codecs=codecs)
            if parts := self._parts(content):
                pending.append(self._contents_of(parts, content))
            if not parts or _is_form(content) or _is_opaque(content):
                self._read_single(content)
            if _is_gzipped_text(content):
                self._read_gzipped(content)

    def _is_skipped(self, content: Content) -> bool:
        """A value that nobody inspects is not read, unless other fields may be cut from it."""
        if not self._out.skips(content.place, content.name) or _is_labelled(content, b"multipart/"):
            return False
        if content.place is not Place.BODY:
            return content.name != CHARSET_FIELD
        start = content.span.read(_PREVIEW)
        if _is_form(content) or self._codecs(content) or binary.sniff_codec(content.span):
            return False
        text = to_text(start).lstrip().lstrip("\ufeff").lstrip()
        return text[:1] not in '{["<' and not looks_like_form(text) and start[:2] != GZIP_MAGIC

    def _contents_of(self, parts: list[Span], outer: Content) -> Iterator[Content]:
        boundary, *others = self._parameter(outer, b"boundary")
        is_sure = outer.origin and not outer.depth and not others
        origin = Origin(BODY, 0, 0, boundary=boundary) if is_sure else None
        for part in parts:
            yield from read_part(part, outer._replace(origin=origin), self._out)

    def _read_gzipped(self, content: Content) -> None:
        out, allowance = self._out, self._out.text_left
        unpacked = unpack(content.span.read(allowance), b"gzip", allowance, out)
        inner = content._replace(span=Span.of(unpacked.data), origin=None)
        self._read_single(inner._replace(codecs=self._codecs(inner)))
        # All of it counts as text, or each of many parts could unpack to the whole limit.
        out.text_left = max(0, min(out.text_left, allowance - len(unpacked.data)))
        if unpacked.too_large or content.span.size > allowance:
            raise PastLimitError(GapKind.TOO_LARGE)
        if unpacked.damaged:
            out.note_unreadable("body", _DAMAGED)

    def _is_binary_file(self, start: Content) -> bool:
        """Whether content that starts like this has no fields, and need only be searched."""
        span = start.span
        if _is_form(start) or _is_labelled(start, b"multipart/") or self._codecs(start):
            return False
        if binary.is_document(span) or binary.sniff_codec(span) or _is_gzipped_text(start):
            return False
        return binary.is_noise(span.read())

    def _search_packed(self, content: Content, coding: bytes) -> None:
        room = self._out.text_left + _MOST_GROWTH * content.span.size
        try:
            for window in unpack_in_windows(content.span.data, coding, self._out):
                self._read_islands(content._replace(span=Span.of(window)), only_active=True)
                if (room := room - len(window)) < 0:
                    raise PastLimitError(GapKind.TOO_LARGE)
        except DAMAGE:
            self._out.note_unreadable("body", _DAMAGED)

    def _spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise PastLimitError(GapKind.TOO_MUCH_WORK)

    def _parameter(self, content: Content, name: bytes, *, werkzeug: bool = True) -> list[bytes]:
        headers = content.content_types
        if len(headers) > 1:
            headers += (b",".join(headers),)
        found = (read_parameters(h, self._out, werkzeug=werkzeug) for h in headers if b";" in h)
        return list(dict.fromkeys(value for each in found for value in each.get(name, ())))

    def _codecs(self, content: Content) -> tuple[str, ...]:
        labels = self._parameter(content, b"charset")
        declaration = _XML_ENCODING.search(content.span.read(512))
        # One that does not open the text may only be quoted, so its label need not be known.
        if declaration and (not declaration.start() or find_codec(declaration[1].decode())):
            labels.append(declaration[1])
        if not labels:
            return content.codecs
        return declared_codecs([*content.codecs, *map(to_text, labels)], self._out, "body")

    def _parts(self, content: Content) -> list[Span]:
        if not _is_labelled(content, b"multipart/"):
            return []
        boundaries = self._parameter(content, b"boundary")
        if len(boundaries) > _MOST_BOUNDARIES:
            self._out.note_unreadable("body", "it declares several multipart boundaries")
        # Werkzeug stops at the `=` in `boundary=--=_1`, which must not cut at every `--`.
        djangos = self._parameter(content, b"boundary", werkzeug=False)
        parts: dict[tuple[int, int], Span] = {}
        for boundary in boundaries[:_MOST_BOUNDARIES]:
            self._spend(content.span.size // _PASSES)
            cut = cut_parts(content.span, boundary, self._out, django=boundary in djangos)
            parts |= {part[1:]: part for part in cut}
        return list(parts.values())

    def _read_single(self, content: Content) -> None:
        span = content.span
        sniffed = binary.sniff_codec(span)
        # A framework hands over a field as a string, whatever its bytes are.
        is_field = content.place is Place.FORM and span.size <= LARGEST_FIELD
        is_text = is_field or not binary.is_binary(span)
        codecs = content.codecs
        if not is_text and not sniffed:
            codecs = tuple(codec for codec in codecs if binary.is_text_in(span, codec))
            if not codecs:
                self._read_binary(content)
                return
        kept = without_media(span, self._out.text_left)
        if kept is None:
            preview = span.read(min(_PREVIEW, self._out.text_left))
            self._read_bytes(preview, content._replace(origin=None), sniffed, codecs)
            raise PastLimitError(GapKind.TOO_LARGE)
        self._out.count_text(len(kept.data))
        if sniffed or codecs:
            content = content._replace(origin=None)
        elif kept.cuts and content.origin:
            content = content._replace(origin=content.origin._replace(cuts=kept.cuts))
        self._read_bytes(kept.data, content, sniffed, codecs)

    def _read_bytes(
        self, data: bytes, content: Content, sniffed: str | None, codecs: tuple[str, ...]
    ) -> None:
        out, is_form = self._out, _is_form(content)
        is_utf8_body = content.place is Place.BODY and not sniffed and not codecs
        if is_utf8_body and _defer(data, is_form, content.origin, out):
            return
        texts = [decode(data, codec) for codec in (sniffed, *codecs) if codec]
        # UTF-16 read as UTF-8 is noise, unless someone put a byte-order mark before plain text.
        if not sniffed or content.place is Place.FORM or binary.has_words(data):
            texts.append(to_text(data))
        is_document = False
        allowance = least_left = out.pairs_left
        for text in dict.fromkeys(texts):
            out.budget.spend(decoding_cost(text))
            out.pairs_left = allowance  # Each reading holds the same pairs, so they count once.
            is_document |= self._read_text(text, content, is_form)
            least_left = min(least_left, out.pairs_left)
        if is_form:
            out.pairs_left, since = allowance, len(out.fields)
            if is_document:
                read_named_pairs(Span.of(data), out)
            else:
                read_pairs(data, Place.FORM, out, "", content.origin)
            for codec in codecs:
                read_pairs_in_charset(data, codec, Place.FORM, out, since)
        out.pairs_left = min(least_left, out.pairs_left)

    def _read_text(self, text: str, content: Content, is_form: bool) -> bool:
        """Returns whether the text was well-formed JSON."""
        out = self._out
        document = text.lstrip().lstrip("\ufeff").lstrip()
        first = document[:1]
        if content.place is not Place.BODY:
            out.fields.append(Field(content.place, content.name, text, False, content.origin))
            if content.name == CHARSET_FIELD and content.place is Place.FORM:
                out.form_charsets.append(text)
            if content.place is Place.UPLOAD and first == "<" and "<!ENTITY" in text:
                read_xml(document, out)
            return False
        if not first:
            return False
        if first in "{[" or (first == '"' and _is_labelled(content, b"json")):
            if read_json(text, out, content.origin):
                return True
        elif first == "<":
            if self._read_markup(document, content):
                return False
        elif is_form:
            return False
        elif not content.depth and looks_like_form(text):
            read_pairs(text.encode(), Place.FORM, out, "", content.origin)
            return False
        out.fields.append(Field(Place.BODY, content.name, text, joined=True))
        return False

    def _read_markup(self, text: str, content: Content) -> bool:
        """Returns whether this is XML data, with nothing to judge beyond its fields."""
        if _is_labelled(content, b"xml") or text.startswith("<?xml") or "<!ENTITY" in text:
            return read_xml(text, self._out) and not _is_labelled(content, b"html")
        # HTML leaves elements open, which is no reason for a gap: all of it is judged anyway.
        scratch = Collector(self._out.limits, 0, self._out.screen, self._out.budget)
        scratch.notes = self._out.notes
        scratch.pairs_left, scratch.extras_left = self._out.pairs_left, self._out.extras_left
        try:
            read_xml(text, scratch)
        except OutOfWorkError:
            raise
        except PastLimitError:
            return False
        self._out.fields += (field for field in scratch.fields if not field.joined)
        self._out.pairs_left, self._out.extras_left = scratch.pairs_left, scratch.extras_left
        return False

    def _read_binary(self, content: Content) -> None:
        if _is_form(content):
            read_named_pairs(content.span, self._out)
        if text := binary.wrapped_text(content.span):
            self._out.count_text(len(text))
            self._out.add_extra(Field(content.place, content.name, to_text(text), joined=True))
        self._read_islands(content, only_active=False)

    def _read_islands(self, content: Content, *, only_active: bool) -> None:
        for island in binary.active_islands(content.span, only_active=only_active):
            self._out.budget.spend(costs.ISLAND)
            self._out.count_text(len(island))
            self._out.add_extra(Field(content.place, content.name, to_text(island), joined=True))


def _is_labelled(content: Content, word: bytes) -> bool:
    return any(word in content_type.lower() for content_type in content.content_types)


def _is_form(content: Content) -> bool:
    return content.place is Place.BODY and _is_labelled(content, b"urlencoded")


def _is_gzipped_text(content: Content) -> bool:
    """A beacon cannot set Content-Encoding, and a .svgz has none. An archive says what it is."""
    return content.span.read(2) == GZIP_MAGIC and any(
        _is_labelled(content, word) for word in (b"text/", b"json", b"xml")
    )


def _is_opaque(content: Content) -> bool:
    """Whether an application may take this whole although it is labelled as multipart."""
    if content.place is Place.FORM:
        return content.span.size <= LARGEST_FIELD
    return binary.is_document(content.span)
