"""The fields of text that comes without a request: one value, or a WebSocket message."""

from xssguard.inputs.bodies.json_text import read_json
from xssguard.inputs.collector import Collector, PastLimitError
from xssguard.inputs.fields import Extraction, Field
from xssguard.limits import Limits
from xssguard.text.octets import without_surrogates
from xssguard.verdict import Place


def extract_value(text: str, limits: Limits) -> Extraction:
    return _extract(text, limits, Place.VALUE)


def extract_message(text: str, limits: Limits) -> Extraction:
    """JSON is split as a body would be, so that field types and secrets hold for it."""
    return _extract(text, limits, Place.BODY)


def _extract(text: str, limits: Limits, place: Place) -> Extraction:
    out = Collector(limits)
    try:
        out.count_text(len(text))
        if not text.isascii():
            text = without_surrogates(text)
            out.count_text(len(text.encode()) - len(text))
        may_be_json = place is Place.BODY and text.lstrip().startswith(("{", "["))
        if not (may_be_json and read_json(text, out)):
            out.fields.append(Field(place, "", text))
    except PastLimitError as limit:
        out.note_limit(limit.kind, place.value)
    return out.finish()
