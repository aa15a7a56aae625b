"""JSON documents of any size, HAR among them. Each item of an outermost array is a record."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import chain
from typing import TextIO

import ijson

from xssguard.captures.har import read_har_entry
from xssguard.captures.json_lines import (
    MAX_DEPTH,
    MAX_LEAVES,
    TOO_BIG,
    TooBigError,
    keeps_number,
    key_leaves,
    path_key,
    read_json_texts,
)
from xssguard.captures.named import Leaf, split_leaves
from xssguard.captures.records import Path, Record, unread_line
from xssguard.inputs.response import MOST_PAGE_BYTES
from xssguard.limits import MIB

MAX_RECORD_CHARS = 64 * MIB
_PIECE_CHARS = MIB
# More than a page's limit, even as base64.
_MOST_RESPONSE_CHARS, _LEAF_CHARS = 2 * MOST_PAGE_BYTES, 100
# ijson crashes on a number of over 4,300 digits, and one may be split between two pieces.
_MOST_DIGITS = 2000
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_HAR_ENTRIES = ("log", "entries")
_AZURE_BATCH, _AZURE_TABLES = "records", "tables"
# Event Hubs gives a batch a line, and `jq` indents one record after another.
_SEVERAL_DOCUMENTS = re.compile(
    rf'\s*+\{{(?:\r?\n|\s*+"(?:{_AZURE_BATCH}|{_AZURE_TABLES})"\s*+:\s*+\[)'
)
# The arrays under these keys are parts of one record of a cloud's log.
_RECORD_PARTS = (
    *("httpRequest", "jsonPayload", "properties", "ruleGroupList", "rateBasedRuleList"),
    *("terminatingRuleMatchDetails", "nonTerminatingMatchingRules", "requestHeadersInserted"),
)
_HAR_STATUS = ["response", "status"]
_HAR_NOTES = {("log", key) for key in ("version", "creator", "browser", "pages", "comment")}


def _for_parser(text: str) -> bytes:
    data = text.encode()
    if b"0" * (_MOST_DIGITS + 1) in data.translate(_DIGITS_TO_ZERO):
        raise TooBigError(f"the JSON has more than {_MOST_DIGITS:,} digits in a row")
    return data


def starts_document(head: str) -> bool:
    """Whether `head` is the unfinished start of one JSON value, or a whole array or HAR."""
    if not head.lstrip().startswith(("{", "[")):
        return False
    events = ijson.sendable_list()
    may_be_several = bool(_SEVERAL_DOCUMENTS.match(head))
    try:
        ijson.basic_parse_coro(events, multiple_values=may_be_several).send(_for_parser(head))
    except (ijson.JSONError, ValueError, TooBigError):
        return False
    text = head.strip()
    is_har = events[1:3] == [("map_key", "log"), ("start_map", None)] and any(
        ("map_key", key) in events for key in ("entries", "creator", "pages")
    )
    return is_har or may_be_several or "\n" in text or text.startswith("[")


def read_document(file: TextIO) -> Iterator[Record]:
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    walker = _Walker()
    pieces = _pieces(file)
    # What the parser may have taken in without yet reporting it.
    pending: list[tuple[int, str]] = []
    line, waiting, reason = 1, 0, "the JSON is damaged or cut short"
    try:
        for line, piece in pieces:
            pending.append((line, piece))
            parser.send(_for_parser(piece))
            waiting += len(piece)
            if waiting > MAX_RECORD_CHARS:
                raise TooBigError(f"a JSON string is over {MAX_RECORD_CHARS // MIB} MiB")
            if events:
                yield from walker.follow(events, line)
                events.clear()
                pending, waiting = pending[-1:], 0
        parser.close()
    except (ijson.JSONError, ValueError):
        pass
    except TooBigError as error:
        reason = str(error)
        events.clear()
    else:
        yield from walker.finish()
        return
    yield from walker.salvage(events, line)
    yield Record(line=line, kind="", unread=reason)
    for number, piece in chain(pending, pieces):
        # Out of its structure, nothing tells a cookie's value from any other.
        if piece.strip():
            record = unread_line(number, piece, reason, hidden=True)
            if number <= line:
                record.kind, record.unread = "", None
            yield record


def _pieces(file: TextIO) -> Iterator[tuple[int, str]]:
    """Feeding the parser a line at a time is what gives each record its line."""
    line = 1
    while piece := file.readline(_PIECE_CHARS):
        yield line, piece
        line += piece.endswith("\n")


class _Walker:
    def __init__(self) -> None:
        self._path: list[str | int] = []
        self._item_depth = 0
        self._item_line = self._outside_line = 1
        self._columns: dict[Path, str] = {}
        self._item: list[Leaf] = []
        self._outside: list[Leaf] = []
        self._size = 0
        self._response: list[Leaf] = []
        self._response_chars = 0

    def follow(self, events: list[tuple[str, object]], line: int) -> Iterator[Record]:
        path = self._path
        for event, value in events:
            if event == "map_key":
                self._keep(key_leaves(tuple(path[:-1]), str(value)))
                path[-1] = path_key(str(value))
                continue
            if event in ("end_map", "end_array"):
                path.pop()
                if len(path) < self._item_depth:
                    self._item_depth = int(bool(path) and isinstance(path[0], int))
            else:
                if path and isinstance(path[-1], int):
                    path[-1] += 1
                if len(path) == self._item_depth:
                    self._item_line = line
                if not path:
                    self._outside_line = line
                if event in ("start_map", "start_array"):
                    self._enter(event)
                    continue
                is_kept = type(value) in (int, Decimal) and keeps_number(path)
                if isinstance(value, str) or is_kept or path[3:] == _HAR_STATUS:
                    self._keep([Leaf(tuple(path), str(value))])
            if not path:
                yield from self.finish()
            elif len(path) == self._item_depth:
                yield from self._take_item()

    def salvage(self, events: list[tuple[str, object]], line: int) -> Iterator[Record]:
        try:
            yield from self.follow(events, line)
        except TooBigError:
            return
        yield from self.finish()

    def finish(self) -> Iterator[Record]:
        yield from self._take_item()
        if self._outside:
            # Beside a query's rows there is only its table's name.
            kind = "" if self._columns else "JSON"
            yield read_json_texts(self._outside_line, kind, *split_leaves(self._outside))
            self._outside, self._size = [], 0
        self._columns = {}

    def _enter(self, event: str) -> None:
        if len(self._path) >= MAX_DEPTH and not self._is_ignored(tuple(self._path[:4])):
            raise TooBigError(TOO_BIG)
        if len(self._path) >= 100 * MAX_DEPTH:
            raise TooBigError(TOO_BIG)
        path = self._path
        holds_items = not path or (path[0] not in _RECORD_PARTS and path != [_AZURE_TABLES])
        # `jq -s` gathers batches in an array.
        is_batch = path[1:] == [_AZURE_BATCH] and self._item_depth == 1 and not self._item
        path.append(-1 if event == "start_array" else "")
        if event == "start_array" and holds_items and (is_batch or not self._item_depth):
            self._item_depth = len(path)

    def _is_ignored(self, path: Path) -> bool:
        """What the browser wrote into a HAR."""
        is_entry = path[:2] == _HAR_ENTRIES and len(path) > 3
        return path[:2] in _HAR_NOTES or (is_entry and path[3] == "_initiator")

    def _keep(self, leaves: list[Leaf]) -> None:
        for leaf in leaves:
            if self._is_ignored(leaf.path):
                continue
            if leaf.path[:2] == _HAR_ENTRIES and leaf.path[3:4] == ("response",):
                self._keep_of_response(leaf)
                continue
            kept = self._item if self._item_depth else self._outside
            kept.append(leaf)
            self._size += len(leaf.text)
            if len(kept) > MAX_LEAVES:
                raise TooBigError(TOO_BIG)
            if self._size > MAX_RECORD_CHARS:
                raise TooBigError(f"a record is over {MAX_RECORD_CHARS // MIB} MiB")

    def _keep_of_response(self, leaf: Leaf) -> None:
        """It is only searched for echoes, so its size never makes a record too big."""
        if self._response_chars < 2 * _MOST_RESPONSE_CHARS:
            text = leaf.text[:_MOST_RESPONSE_CHARS]
            self._response.append(Leaf(leaf.path[3:], text))
            self._response_chars += len(text) + _LEAF_CHARS

    def _take_item(self) -> Iterator[Record]:
        leaves, self._item = self._item, []
        response, self._response, self._response_chars = self._response, [], 0
        self._size -= sum(len(leaf.text) for leaf in leaves)
        if not leaves:
            return
        if leaves[0].path[:2] == _HAR_ENTRIES:
            entry = [Leaf(path[3:], text) for path, text in leaves]
            if record := read_har_entry(self._item_line, entry + response):
                yield record
                return
        if (first := leaves[0].path[0]) == _AZURE_TABLES:
            yield self._read_table_item(leaves)
            return
        outer = int(isinstance(first, int))
        if leaves[0].path[outer + 2 :] and leaves[0].path[outer] == _AZURE_BATCH:
            outer = self._item_depth or outer
        inside = [Leaf(path[outer:], text) for path, text in leaves]
        yield read_json_texts(self._item_line, "JSON", *split_leaves(inside))

    def _read_table_item(self, leaves: list[Leaf]) -> Record:
        """Log Analytics answers a query with the names of its columns, and then rows of cells."""
        named, kind = [], "JSON"
        for path, text in leaves:
            if path[2::2] == ("columns", "name") and len(self._columns) < MAX_LEAVES:
                self._columns[path[1], path[3]], kind = path_key(text), ""
            elif path[2:3] == ("rows",) and (name := self._columns.get(path[1::3][:2])):
                path = (name, *path[5:])
            named.append(Leaf(path, text))
        return read_json_texts(self._item_line, kind, *split_leaves(named))
