"""Form fields in a body that is mostly something else."""

import re

import re2

from xssguard.inputs.bodies.binary import LATIN_1
from xssguard.inputs.bodies.content import Span
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import ORDINARY_NAME, unescape
from xssguard.verdict import Place

# Django, Werkzeug and Starlette refuse a form field of this size unless told otherwise.
LARGEST_FIELD = 4 * 1024 * 1024

_ENCODED_FORM = re.compile(r"[\w.$%\[\]-]++=[\w.~%+*=&,:/@$\[\]-]*+\s*+", re.ASCII)
_FIRST_NAME = re.compile(ORDINARY_NAME + b"=")
_LATER_NAME = re2.compile(rb"&[\w.$%\[\]-]+=", LATIN_1)
_TEXT_IN_SMALL_BODY = re.compile(rb"[\s -~]{8}|\A[\s -~]{4,}\Z")
_TEXT_IN_LARGE_BODY = re.compile(rb"[\s -~]{20}|\A[\s -~]{8,}\Z")


def looks_like_form(text: str) -> bool:
    return _ENCODED_FORM.fullmatch(text) is not None


def read_named_pairs(span: Span, out: Collector) -> None:
    """The pairs that an application could ask for by name, in JSON or binary labelled as a form.

    Random bytes spell such a name now and then, so the value has to hold some text too.
    """
    data, position, end = span
    holds_text = _TEXT_IN_SMALL_BODY if span.size <= LARGEST_FIELD else _TEXT_IN_LARGE_BODY
    match = _FIRST_NAME.match(data, position, end) or _LATER_NAME.search(data, position, end)
    while match:
        out.count_extra()
        name_start, start = match.span()
        position = data.find(b"&", start, end)
        position = end if position < 0 else position
        if holds_text.search(data[start : min(position, start + LARGEST_FIELD)]):
            out.count_pair()
            out.count_text(position - name_start)
            name = unescape(data[name_start : start - 1].lstrip(b"&"))
            out.fields.append(Field(Place.FORM, name, name, True))
            out.fields.append(Field(Place.FORM, name, unescape(data[start:position])))
        match = _LATER_NAME.search(data, position, end)
