"""The values in a request, each once, however the request wraps and repeats them.

A search comes back in the Referer of every later page, in a `next` parameter, and in a whole body.
Each copy would be another value to label, and another unit of privacy for one person's text.
"""

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote, unquote_plus

from xssguard.alerts.redaction import code_in
from xssguard.inputs.fields import Field
from xssguard.learn.training.examples import encode
from xssguard.records.rows import Row
from xssguard.verdict import Place

_ADDRESS = re.compile(r"""(?:https?://|/)[^\s<>"?#]*(?:[?#][^\s<>"]*)?""", re.IGNORECASE)
# What stands before a search in a path, as in /shop/search/TEXT.
_PLAIN_FOLDERS = re.compile(r"^(?:https?://[^/]*)?(?:/[\w.~-]+(?=/))*/", re.IGNORECASE)
_DEEPEST = 4


def units_of(fields: Sequence[Field]) -> Iterator[tuple[Field, str]]:
    """The texts that the gate does not pass. A joined field adds only what its parts missed."""
    places = set()
    for field in sorted(fields, key=lambda field: field.joined):
        if field.joined and field.place in places:
            continue
        is_path = field.place is Place.PATH or (field.name == "referer" and not field.joined)
        text = _PLAIN_FOLDERS.sub("", field.text) if is_path else field.text
        is_whole = not field.joined or _ADDRESS.fullmatch(text)
        for part in [text] if is_whole else code_in(text):
            for unit in filter(_has_signal, innermost(part)):
                if not field.joined:
                    places.add(field.place)
                yield field, unit


def innermost(text: str, depth: int = 0) -> list[str]:
    """An address gives the parts of it that have a signal. Any other text is itself."""
    if depth == _DEEPEST or not _ADDRESS.fullmatch(text):
        return [text]
    path, *parameters = re.split("[?&#]", text)
    values = (unquote_plus(pair.partition("=")[2] or pair) for pair in parameters)
    parts = [unquote(_PLAIN_FOLDERS.sub("", path)), *values]
    inner = [unit for part in filter(_has_signal, parts) for unit in innermost(part, depth + 1)]
    return inner or [text]


def _has_signal(text: str) -> bool:
    return bool(encode(Row(label=0, text=text)).windows)
