"""Every field of a request that an application could read."""

from collections.abc import Callable

from xssguard.inputs.bodies.json_text import read_json_bytes
from xssguard.inputs.bodies.reader import read_body
from xssguard.inputs.charsets import declared_codecs
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Extraction, Field
from xssguard.inputs.head import read_headers, read_target
from xssguard.inputs.pairs import read_pairs_in_charset
from xssguard.inputs.parameters import is_usual_type, read_parameters
from xssguard.inputs.privacy import mark_private
from xssguard.inputs.request import Request
from xssguard.limits import Limits, PastLimitError
from xssguard.text.octets import to_text, without_surrogates
from xssguard.verdict import Place


def extract(request: Request, limits: Limits) -> Extraction:
    """Never raises. Past a limit there is a gap, beside the fields found before it."""
    read_request(request, out := Collector(limits, request.size))
    return out.finish()


def extract_marked(
    request: Request, limits: Limits, is_declared_secret: Callable[[str], bool] | None = None
) -> Extraction:
    """For whoever stores fields: each has its `privacy`."""
    read_request(request, out := Collector(limits, request.size))
    fields = mark_private(out.fields, out.fields, out.notes, is_declared_secret)
    return out.finish()._replace(fields=fields)


def extract_value(text: str, limits: Limits) -> Extraction:
    read_value(text, out := Collector(limits, len(text)))
    return out.finish()


def read_request(request: Request, out: Collector) -> None:
    try:
        read_target(request.method, request.target, out)
    except PastLimitError as limit:
        out.note_limit(limit.kind, "query")

    # Headers have an allowance of their own, so that a form of exactly `limits.fields` passes.
    pairs_left, out.pairs_left = out.pairs_left, out.limits.fields
    section = "header"
    try:
        headers = read_headers(request, out)
        out.pairs_left = pairs_left
        if (types := headers.get("content-type")) and b"?" in request.target:
            section = "query"
            _read_query_in_charsets(request.target, types, out)
        if len(request.body):
            section = "body"
            read_body(request.body, headers, out, request.target)
    except PastLimitError as limit:
        out.note_limit(limit.kind, section)


def read_value(text: str, out: Collector, place: Place = Place.VALUE) -> None:
    """A WebSocket message has the place BODY. Its JSON is split, so field types hold for it."""
    try:
        out.count_text(len(text))
        if not text.isascii():
            text = without_surrogates(text)
            out.count_text(len(text.encode()) - len(text))
        may_be_json = place is Place.BODY and text.lstrip().startswith(("{", "["))
        if not (may_be_json and read_json_bytes(text.encode(), out)):
            out.fields.append(Field(place, "", text, joined=place is Place.BODY))
    except PastLimitError as limit:
        out.note_limit(limit.kind, place.value)


def _read_query_in_charsets(
    target: bytes, content_types: tuple[bytes, ...], out: Collector
) -> None:
    """Django reads the query in the body's charset, even when there is no body."""
    if is_usual_type(content_types) or len(target) > out.limits.text_bytes:
        return
    labels = [
        to_text(label)
        for content_type in content_types
        for label in read_parameters(content_type, out).get(b"charset", ())
    ]
    for codec in declared_codecs(labels, out, "query"):
        read_pairs_in_charset(target.partition(b"?")[2], codec, Place.QUERY, out)
