"""A WebSocket's binary frames. Applications decode them too, so content decides, as for a body."""

import json
import re

from xssguard import costs
from xssguard.inputs.bodies import binary
from xssguard.inputs.bodies.content import Span
from xssguard.inputs.bodies.json_text import read_json_bytes
from xssguard.inputs.bodies.reader import read_body
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.limits import PastLimitError
from xssguard.text.octets import to_text
from xssguard.verdict import Place

_OBJECT_START = re.compile(r'\{\s*+"')
_TAG_START = re.compile(r"<[A-Za-z][\w:-]*+[\s/]", re.ASCII)
# From 10 ms to 8 s.
_LEAST_SOUND, _MOST_SOUND = 80, 64_000
_QUIET_SAMPLES = bytes(range(0x3A, 0x100))
_MOST_TRIES = 16
_DECODER = json.JSONDecoder(object_pairs_hook=len, parse_int=len)


def read_frame(frame: bytes, out: Collector) -> None:
    """JSON objects behind a header of lengths, as Jupyter sends them, keep their field names."""
    try:
        documents, rest = _split(frame, out)
        for document in documents:
            out.count_text(len(document))
            if not read_json_bytes(document, out):
                read_body(document, {}, out)
        if _is_sound(rest):
            for island in binary.active_islands(Span.of(rest), only_active=True):
                out.count_text(len(island))
                out.add_extra(Field(Place.BODY, "", to_text(island), joined=True))
        elif rest:
            read_body(rest, {}, out)
    except PastLimitError as limit:
        out.note_limit(limit.kind, "body")


def _is_sound(frame: bytes) -> bool:
    """G.711 has no control bytes to tell it by, and now and then it spells a little script.

    Half of its samples have the sign bit. A hum that keeps to one side stays among the letters.
    """
    span = Span.of(frame)
    if not _LEAST_SOUND <= len(frame) <= _MOST_SOUND or binary.is_document(span):
        return False
    undecodable = len(frame) - len(frame.decode("utf-8", "ignore").encode())
    is_hum = not frame.translate(None, _QUIET_SAMPLES)
    return (is_hum or 8 * undecodable >= len(frame)) and not binary.sniff_codec(span)


def _split(frame: bytes, out: Collector) -> tuple[list[bytes], bytes]:
    if frame.startswith((b"{", b"[")) or len(frame) > out.text_left or b'"' not in frame:
        return [], frame
    text, documents, rest = frame.decode("latin-1"), [], []
    kept = position = 0
    for _ in range(_MOST_TRIES):
        if not (start := _OBJECT_START.search(text, position)):
            break
        out.budget.spend(len(text) * costs.CUT_BYTE)
        try:
            position = _DECODER.raw_decode(text, start.start())[1]
        except (ValueError, RecursionError):
            position = start.end()
            continue
        # A tag that is open here would take the object for its attributes.
        if _TAG_START.search(text, kept, start.start()):
            return [], frame
        rest.append(frame[kept : start.start()])
        documents.append(frame[start.start() : position])
        kept = position
    return documents, b"{}".join([*rest, frame[kept:]])
