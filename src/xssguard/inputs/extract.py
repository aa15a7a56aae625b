"""Every field of a request that an application could read."""

import sys

from xssguard.inputs.bodies.reader import read_body
from xssguard.inputs.charsets import declared_codecs
from xssguard.inputs.collector import Collector, PastLimitError
from xssguard.inputs.fields import Extraction, Field
from xssguard.inputs.head import read_headers, read_target
from xssguard.inputs.pairs import read_pairs_in_charset
from xssguard.inputs.parameters import read_parameters
from xssguard.inputs.request import Request
from xssguard.limits import Limits
from xssguard.text.octets import to_text
from xssguard.verdict import Place


def extract(request: Request, limits: Limits, *, give_up_at: int = sys.maxsize) -> Extraction:
    """Never raises. Past a limit there is a gap, beside the fields found before it.

    More than `give_up_at` bytes of text is a gap too. Unlike a lower limit, it changes no reading.
    """
    out = Collector(limits, request.size, give_up_at)
    try:
        out.count_text(len(request.method))
        out.fields.append(Field(Place.METHOD, "", request.method))
        read_target(request.target, out)
    except PastLimitError as limit:
        out.note_limit(limit.kind, "query")

    # Headers have an allowance of their own, so that a form of exactly `limits.fields` passes.
    pairs_left, out.pairs_left = out.pairs_left, limits.fields
    section = "header"
    try:
        headers = read_headers(request.headers, out)
        out.pairs_left = pairs_left
        if "content-type" in headers and b"?" in request.target:
            section = "query"
            _read_query_in_charsets(request.target, headers["content-type"], out)
        if len(request.body):
            section = "body"
            read_body(request.body, headers, out)
    except PastLimitError as limit:
        out.note_limit(limit.kind, section)
    return out.finish()


def _read_query_in_charsets(target: bytes, content_types: list[bytes], out: Collector) -> None:
    """Django reads the query in the body's charset, even when there is no body."""
    if len(target) > out.limits.text_bytes:
        return
    labels = [
        to_text(label)
        for content_type in content_types
        for label in read_parameters(content_type, out).get(b"charset", ())
    ]
    for codec in declared_codecs(labels, out, "query"):
        read_pairs_in_charset(target.partition(b"?")[2], codec, Place.QUERY, out)
