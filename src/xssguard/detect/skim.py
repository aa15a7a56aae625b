"""Clears the usual honest request without taking it apart.

Headers and targets repeat, and most other parts are tame as a whole. Only what is left is gated
text by text. A request that this cannot clear is inspected in full, so it decides nothing.
"""

import re
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from xssguard.detect.gate import find_signals
from xssguard.detect.tame import is_tame, untamed
from xssguard.inputs.extract import extract
from xssguard.inputs.request import Header, Request
from xssguard.inputs.texts import texts_of_body, texts_of_pairs
from xssguard.limits import MIB, SPARE_WORK, Budget, Limits, OutOfWorkError
from xssguard.memo import Memo, Seen
from xssguard.text.decoding import iter_readings
from xssguard.text.octets import percent_decode, to_text
from xssguard.text.windows import to_classes

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_LARGEST = 96 * 1024
# A media type that changes how nothing is read, or only says that the body is a form.
_PLAIN_TYPE = re.compile(rb'(?i)(?!.*multipart)[\w.+-]++/[\w.+-]++(?:; ?charset=("?)utf-?8\1)?;?')
_ABOUT_THE_BODY = (b"content-type", b"content-encoding", b"transfer-encoding")
_REJOINS_COOKIES = re.compile(rb"[()}#]")
_STRIPPED_SPACE = re.compile(rb" (?<![^;=\s] )")
# No signal can be made of these quotes and digits.
_ENTITY_TAG = re.compile(rb'(?:W/)?"([0-9a-f][0-9a-f-]*+)"')
_HEADER_BYTES = 200
_LONGEST_LENGTH = 10


class _Head(NamedTuple):
    """Inert headers. `is_plain` says that they name no charset, boundary or coding."""

    size: int
    about_body: list[Header]
    is_plain: bool


@lru_cache(maxsize=16)
def _is_plain_type(content_type: bytes) -> bool:
    return _PLAIN_TYPE.fullmatch(content_type) is not None


def _is_tame(sent: bytes, budget: Budget) -> bool:
    # One character may be sent partly as raw bytes and partly as escapes.
    return (sent.isascii() or b"%" not in sent) and is_tame(to_text(sent), budget)


def _is_tame_header(key: bytes, header: Header, budget: Budget) -> bool:
    """Cookies are rejoined and stripped, and credentials decoded, which `is_tame` cannot follow."""
    name, value = header
    if key == b"cookie":
        value = value.replace(b"; ", b";")
        if _REJOINS_COOKIES.search(value) or (b" " in value and _STRIPPED_SPACE.search(value)):
            return False
    elif key == b"authorization" and value[:6].lower() == b"basic ":
        return False
    elif key == b"if-none-match" and (tag := _ENTITY_TAG.fullmatch(value)):
        value = tag[1]
    return _is_tame(name + b"&" + value, budget)


class Skimmer:
    """Safe to share between threads. All that it remembers is inert."""

    def __init__(self, inert_texts: Seen[str]) -> None:
        self._texts = inert_texts
        self._heads: Memo[tuple[Header, ...], _Head] = Memo(3 * MIB)
        # Each header, with the name by which a framework would file it.
        self._headers: Memo[Header, bytes] = Memo(3 * MIB)
        self._targets: Seen[bytes] = Seen(MIB)

    def clears(self, request: Request, limits: Limits) -> bool:
        """Whether the request is within its limits, and the gate passes all of its readings."""
        target, headers, body = request.target, request.headers, request.body
        head = self._heads.get(headers)
        head_size = head.size if head else len(headers) + sum(map(len, chain(*headers)))
        size = head_size + len(request.method) + len(target) + len(body)
        # No reader finds more fields than there are bytes, or more text than twice their number.
        if size > _LARGEST or size > limits.fields or 2 * size > limits.text_bytes:
            return False
        if request.method not in _METHODS:
            return False
        if head and head.is_plain and not body and target in self._targets:
            return True
        # With no more than spare work, a text is decoded as closely as it ever is.
        budget = Budget(SPARE_WORK)
        try:
            head = head or self._clear_headers(headers, head_size, limits, budget)
            if head is None:
                return False
            if not head.is_plain:
                rest = Request("", target, head.about_body, body)
                return self._clears_fields(rest, limits, budget)
            if target not in self._targets and not self._clears_target(target, limits, budget):
                return False
            return not body or self._clears_body(body[:], head, limits, budget)
        except OutOfWorkError:
            return False

    def _clear_headers(
        self, headers: tuple[Header, ...], size: int, limits: Limits, budget: Budget
    ) -> _Head | None:
        known = self._headers.get
        keys = [known(header) or self._clear_header(header, limits, budget) for header in headers]
        distinct = set(keys)
        # Servers join repeated headers.
        if None in distinct or len(distinct) < len(keys):
            return None
        about_body = [headers[keys.index(key)] for key in _ABOUT_THE_BODY if key in distinct]
        is_plain = not about_body or (
            len(about_body) == 1
            and b"content-type" in distinct
            and _is_plain_type(about_body[0][1])
        )
        head = _Head(size, about_body, is_plain)
        self._heads.keep(headers, head, size + _HEADER_BYTES * len(headers))
        return head

    def _clear_header(self, header: Header, limits: Limits, budget: Budget) -> bytes | None:
        name, value = header
        key = name.lower().replace(b"_", b"-")
        if key == b"content-length" and len(value) < _LONGEST_LENGTH and value.isdigit():
            return key
        tame = _is_tame_header(key, header, budget)
        if not tame and not self._clears_fields(Request("", "", [header]), limits, budget):
            return None
        self._headers.keep(header, key, len(name) + len(value) + _HEADER_BYTES)
        return key

    def _clears_target(self, target: bytes, limits: Limits, budget: Budget) -> bool:
        if not target.startswith(b"/"):
            return self._clears_fields(Request("", target), limits, budget)
        # Only a query takes a plus for a space, so with one the undecoded text speaks for both.
        whole = target if b"+" in target or b"%22" in target else percent_decode(target)
        if not _is_tame(whole, budget):
            path, _, query = target.partition(b"?")
            texts = None if b"#" in path else texts_of_pairs(query)
            if texts is not None and _is_tame(path, budget):
                return self._are_inert(texts, budget)
            return self._clears_fields(Request("", target), limits, budget)
        self._targets.keep((target,))
        return True

    def _clears_body(self, body: bytes, head: _Head, limits: Limits, budget: Budget) -> bool:
        is_form = bool(head.about_body) and b"urlencoded" in head.about_body[0][1].lower()
        if (texts := texts_of_body(body, limits.depth, is_form=is_form)) is not None:
            return self._are_inert(texts, budget)
        return self._clears_fields(Request("", "", head.about_body, body), limits, budget)

    def _clears_fields(self, part: Request, limits: Limits, budget: Budget) -> bool:
        # What unpacks to much text would be read here in vain, and then again.
        fields, gaps, _ = extract(part, limits, give_up_at=2 * _LARGEST)
        return not gaps and self._are_inert([field.text for field in fields], budget)

    def _are_inert(self, texts: list[str], budget: Budget) -> bool:
        for text in self._doubtful(texts, budget):
            for reading in iter_readings(text, budget, wanted=self._doubtful):
                if reading.unfinished or find_signals(to_classes(reading.text), budget):
                    return False
            self._texts.keep((text,))
        return True

    def _doubtful(self, values: list[str], budget: Budget) -> list[str]:
        new = set(values).difference(self._texts)
        if not new:
            return []
        doubtful = untamed(new, budget)
        self._texts.keep(new.difference(doubtful))
        return doubtful
