"""Clears the usual honest request without taking it apart.

Headers and targets repeat, and most other parts are tame as a whole. Only what is left is gated
text by text. A request that this cannot clear is inspected in full, so it decides nothing.
"""

import re
from collections.abc import Iterable, Sequence, Set
from itertools import chain, islice
from typing import NamedTuple

from xssguard.detect.gate import find_signals
from xssguard.detect.tame import TAMED_AT_ONCE, is_tame, untamed
from xssguard.inputs.extract import extract
from xssguard.inputs.request import Header, Request, parse_header
from xssguard.inputs.texts import is_regular_type, texts_of_body, texts_of_query
from xssguard.limits import MIB, SPARE_WORK, Budget, Limits, OutOfWorkError
from xssguard.memo import Memo, Seen
from xssguard.text.decoding import is_closely_read, iter_readings
from xssguard.text.octets import percent_decode, to_text
from xssguard.text.windows import to_classes

_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
# A request up to this size is worth taking apart here too, at the risk of doing it twice.
_SMALL = 96 * 1024
_ABOUT_THE_BODY = (b"content-type", b"content-encoding", b"transfer-encoding")
_REJOINS_COOKIES = re.compile(rb"[()}#]")
_STRIPPED_SPACE = re.compile(rb" (?<![^;=\s] )")
# No signal can be made of these quotes and digits.
_ENTITY_TAG = re.compile(rb'(?:W/)?"([0-9a-f][0-9a-f-]*+)"')
_HEADER_BYTES = 200
_LONGEST_LENGTH = 10
_EXTRACTING_COST = 1000

# A header, or a saved request's line for one.
_Line = Header | bytes
_ByKey = dict[bytes, _Line]


class Skim(NamedTuple):
    """A full inspection need not read the `inert` texts again, and has `work` less to spend."""

    is_clear: bool
    work: int = 0
    inert: Set[str] = frozenset()


_CLEAR, NOT_SKIMMED = Skim(True), Skim(False)


def _as_header(line: _Line) -> Header:
    return parse_header(line.strip()) if isinstance(line, bytes) else line


def _regular_type(by_key: _ByKey) -> bytes | None:
    """The content type, which may be empty. None for a charset, a coding or an odd boundary."""
    if b"content-encoding" in by_key or b"transfer-encoding" in by_key:
        return None
    if (line := by_key.get(b"content-type")) is None:
        return b""
    _, content_type = _as_header(line)
    return content_type if is_regular_type(content_type) else None


def _pairs_in(target: bytes) -> int:
    return target.count(b"&") + (b"?" in target)


def _has_few_fields(request: Request, limits: Limits) -> bool:
    """Outside its body. Headers have an allowance of their own."""
    path, _, query = request.target.partition(b"?")
    values = b";".join(value for _, value in request.headers)
    in_headers = 1 + sum(map(values.count, b";&/%"))
    in_path = len(path) + query.count(b";")
    return max(_pairs_in(request.target), in_headers, in_path) <= limits.fields


def _is_tame(sent: bytes, budget: Budget) -> bool:
    # One character may be sent partly as raw bytes and partly as escapes.
    return (sent.isascii() or b"%" not in sent) and is_tame(to_text(sent), budget)


def _is_tame_header(key: bytes, header: Header, budget: Budget) -> bool:
    """Cookies are rejoined and stripped, and credentials decoded, which `is_tame` cannot follow."""
    name, value = header
    if key == b"content-length" and len(value) < _LONGEST_LENGTH and value.isdigit():
        return True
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
        # The name by which a framework would file each header.
        self._keys: Memo[_Line, bytes] = Memo(3 * MIB)
        self._targets: Seen[bytes] = Seen(MIB)

    def skim(self, request: Request, limits: Limits) -> Skim:
        """Clear if the request is within its limits, and the gate passes all of its readings."""
        if request.method not in _METHODS:
            return NOT_SKIMMED
        block = request.header_block
        size = len(block) or len(request.headers) + sum(map(len, chain(*request.headers)))
        size += len(request.method) + len(request.target) + len(request.body)
        # No reader finds more fields than there are bytes, or more text than twice their number.
        is_small = size <= _SMALL and size <= limits.fields and 2 * size <= limits.text_bytes
        if not is_small and (size > limits.text_bytes or not _has_few_fields(request, limits)):
            return NOT_SKIMMED
        share = 0 if is_small else 3 * limits.work_for(size) // 4
        budget = Budget(SPARE_WORK + share)
        try:
            lines = block.split(b"\r\n") if block else request.headers
            by_key = self._clear_headers(lines, limits, budget)
            if by_key is not None and self._clears_rest(request, by_key, is_small, limits, budget):
                return _CLEAR
        except OutOfWorkError:
            pass
        return Skim(False, share - min(max(budget.left, 0), share), budget.inert)

    def _clears_rest(
        self, request: Request, by_key: _ByKey, is_small: bool, limits: Limits, budget: Budget
    ) -> bool:
        target, body = request.target, request.body
        if (regular_type := _regular_type(by_key)) is not None:
            if target not in self._targets and not self._clears_target(target, limits, budget):
                return False
            if not body:
                return True
            pairs_left = limits.fields - _pairs_in(target)
            if (texts := texts_of_body(body, regular_type, pairs_left, limits.depth)) is not None:
                return self._are_inert(texts, budget)
        if not is_small:
            return False
        about_body = [_as_header(by_key[key]) for key in _ABOUT_THE_BODY if key in by_key]
        rest = Request("", target if regular_type is None else "", about_body, body)
        return self._clears_fields(rest, limits, budget, _pairs_in(target))

    def _clear_headers(
        self, lines: Sequence[_Line], limits: Limits, budget: Budget
    ) -> _ByKey | None:
        known, by_key = self._keys.get, {}
        for line in lines:
            if not (key := known(line) or self._clear_header(line, limits, budget)):
                return None
            by_key[key] = line
        # Servers join repeated headers.
        return by_key if len(by_key) == len(lines) else None

    def _clear_header(self, line: _Line, limits: Limits, budget: Budget) -> bytes | None:
        if isinstance(line, bytes) and not line[:1].isalnum():
            return None  # It may go on from the line before.
        name, value = header = _as_header(line)
        key = name.lower().replace(b"_", b"-")
        tame = _is_tame_header(key, header, budget)
        if not tame and not self._clears_fields(Request("", "", [header]), limits, budget):
            return None
        if budget.has_spare:  # Otherwise it was decoded the cheaper way.
            self._keys.keep(line, key, len(name) + len(value) + _HEADER_BYTES)
        return key

    def _clears_target(self, target: bytes, limits: Limits, budget: Budget) -> bool:
        if not target.startswith(b"/"):
            return self._clears_fields(Request("", target), limits, budget)
        # Only a query takes a plus for a space, so with one the undecoded text speaks for both.
        whole = target if b"+" in target or b"%22" in target else percent_decode(target)
        if not _is_tame(whole, budget):
            path, _, query = target.partition(b"?")
            texts = None if b"#" in path else texts_of_query(query)
            if texts is not None and _is_tame(path, budget):
                return self._are_inert(texts, budget)
            return self._clears_fields(Request("", target), limits, budget)
        self._targets.keep((target,))
        return True

    def _clears_fields(
        self, part: Request, limits: Limits, budget: Budget, other_pairs: int = 0
    ) -> bool:
        """A body may unpack to more than was sent, and must leave room for the other parts."""
        budget.spend(_EXTRACTING_COST)
        # Much text would be read here in vain, and then again.
        fields, gaps, _ = extract(part, limits, give_up_at=min(2 * _SMALL, limits.text_bytes // 2))
        if gaps or len(fields) + other_pairs > limits.fields:
            return False
        return self._are_inert([field.text for field in fields], budget)

    def _are_inert(self, texts: Iterable[str], budget: Budget) -> bool:
        waiting = iter(texts)
        while batch := [*islice(waiting, TAMED_AT_ONCE)]:
            doubtful = self._doubtful(batch, budget)
            # Spare work goes to the first texts, as in a full inspection.
            if len(doubtful) > 1:
                doubtful = [*dict.fromkeys(filter(set(doubtful).__contains__, batch))]
            for text in doubtful:
                if not self._is_inert(text, budget):
                    return False
        return True

    def _is_inert(self, text: str, budget: Budget) -> bool:
        for reading in iter_readings(text, budget, wanted=self._doubtful):
            if reading.unfinished or find_signals(to_classes(reading.text), budget):
                return False
        budget.inert.add(text)
        if is_closely_read(text, budget):
            self._texts.keep((text,))
        return True

    def _doubtful(self, values: list[str], budget: Budget) -> list[str]:
        new = set(values).difference(self._texts)
        if not new:
            return []
        doubtful = untamed(new, budget)
        if budget.has_spare:  # The texts of a large request would only push out those that repeat.
            self._texts.keep(new.difference(doubtful))
        return doubtful
