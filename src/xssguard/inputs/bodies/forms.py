"""Form fields in a body that is mostly something else."""

import re

import re2

from xssguard.inputs.bodies.binary import LATIN_1
from xssguard.inputs.bodies.content import Span
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import CHARSET_FIELD, ORDINARY_NAME, unescape
from xssguard.verdict import Place

# Django, Werkzeug and Starlette refuse a form field of this size unless told otherwise.
LARGEST_FIELD = 4 * 1024 * 1024

_ENCODED_FORM = re.compile(r"[\w.$%\[\]-]++=[\w.~%+*=&,:/@$\[\]-]*+\s*+", re.ASCII)
# Any text can be a name. PHP ends one at a NUL. A quote is JSON's, and never a name's.
_NAME = rb'[^\x00-\x1f\x7f&="]+(?:\x00[^&=]*)?='
_FIRST_NAME = re.compile(_NAME)
_LATER_NAME = re2.compile(b"&" + _NAME, LATIN_1)
_ORDINARY_NAME = re.compile(ORDINARY_NAME)
_LONG_TEXT = re.compile(rb"[\s -~]{20}|\A[\s -~]{8,}\Z")
_SHORT_TEXT = re.compile(rb"[\s -~]{8}|\A[\s -~]{4,}\Z")


def looks_like_form(text: str) -> bool:
    return _ENCODED_FORM.fullmatch(text) is not None


def read_named_pairs(span: Span, out: Collector) -> None:
    """The pairs that an application could ask for by name, in JSON or binary labelled as a form.

    Random bytes spell a pair now and then, so the value has to hold some text too. Under an odd
    name, it needs proof.
    """
    data, position, end = span
    text = _SHORT_TEXT if span.size <= LARGEST_FIELD else _LONG_TEXT
    match = _FIRST_NAME.match(data, position, end) or _LATER_NAME.search(data, position, end)
    while match:
        out.count_extra()
        name_start, start = match.span()
        position = data.find(b"&", start, end)
        position = end if position < 0 else position
        if text.search(data[start : min(position, start + LARGEST_FIELD)]):
            out.count_pair()
            out.count_text(position - name_start)
            raw_name = data[name_start : start - 1].lstrip(b"&")
            name, value = unescape(raw_name), unescape(data[start:position])
            is_odd = not _ORDINARY_NAME.fullmatch(raw_name)
            out.fields.append(Field(Place.FORM, name, name, True, needs_proof=is_odd))
            out.fields.append(Field(Place.FORM, name, value, needs_proof=is_odd))
            if name == CHARSET_FIELD:
                out.form_charsets.append(value)
        match = _LATER_NAME.search(data, position, end)
