"""Clear many records at once. Nearly all are harmless, and need not be judged one by one."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from heapq import merge
from itertools import compress, count, filterfalse, zip_longest
from operator import attrgetter, not_
from typing import Any, NamedTuple

from xssguard.captures.formats import InputFormat
from xssguard.captures.plain_lines import DOCKER_START, PlainLines, read_plain_lines
from xssguard.captures.records import Record, address
from xssguard.captures.runs import LineRun
from xssguard.guard import Guard
from xssguard.inputs.request import Header, Request
from xssguard.policy.together import Part
from xssguard.scanning.simple_urls import find_plain_urls


class Cleared(NamedTuple):
    """What there is to say of a record in which nothing can be found."""

    kind: str
    lacks: tuple[str, ...] | None
    requests: int


def screen(
    guard: Guard, parts: Iterable[Record | LineRun]
) -> tuple[list[Record], Counter[Cleared]]:
    """The records that have to be judged, in order, and a count of the others."""
    cleared: Counter[Cleared] = Counter()
    left: list[Record] = []
    waiting: list[Record] = []
    for part in parts:
        if isinstance(part, LineRun):
            left += _screen_records(guard, waiting, cleared) + _screen_run(guard, part, cleared)
            waiting = []
        else:
            waiting.append(part)
    return left + _screen_records(guard, waiting, cleared), cleared


def _screen_run(guard: Guard, run: LineRun, cleared: Counter[Cleared]) -> list[Record]:
    layout = run.layout
    is_docker = layout.wanted is InputFormat.JSONL and run.data.startswith(DOCKER_START)
    is_usual = (is_docker or layout.wanted is InputFormat.ACCESS_LOG) and not layout.log_format
    lines = read_plain_lines(run.data) if is_usual and layout.ending == "\n" else None
    if lines is None:
        return _screen_records(guard, [*run.records()], cleared)
    texts, others = run.data.split(b"\n"), lines.others
    if max(map(len, texts)) > (room := guard.plain_bytes):
        others |= {index for index, text in enumerate(texts) if len(text) > room}
    suspects = _find_suspects(guard, lines) - others
    counts = Counter(lines.lacks) - Counter(lines.lacks[index] for index in suspects | others)
    cleared.update({Cleared(lines.kind, lacks, 1): number for lacks, number in counts.items()})

    def read(indexes: set[int]) -> Iterator[Record]:
        for index in sorted(indexes):
            yield from LineRun(texts[index], run.lines_before + index, layout).records()

    unusual = _screen_records(guard, [*read(others)], cleared)
    return [*merge(read(suspects), unusual, key=attrgetter("line"))]


def _find_suspects(guard: Guard, lines: PlainLines) -> set[int]:
    """A request is plain if each of its parts is, and most of those repeat."""
    columns: list[tuple[Sequence[Any], Callable[[Any], Part]]] = [
        (lines.targets, bytes),
        (lines.referers, _as_referer),
        (lines.agents, lambda value: (b"User-Agent", value)),
        (lines.forwarded, lambda value: (b"X-Forwarded-For", value)),
        (lines.methods, lambda method: Request(method, b"/")),
    ]
    if guard.has_lists:
        columns.append(([*zip_longest(lines.peers, lines.forwarded, fillvalue=b"")], _from_sender))
    suspects: set[int] = set()
    for column, to_item in columns:
        if odd := _not_plain(guard, column, to_item):
            suspects.update(compress(count(), map(odd.__contains__, column)))
    if odd := _not_plain(guard, b'"'.join(lines.extras).split(b'"'), bytes.decode):
        suspects.update(
            n for n, each in enumerate(lines.extras) if not odd.isdisjoint(each.split(b'"'))
        )
    return suspects


def _not_plain(guard: Guard, column: Sequence[Any], to_item: Callable[[Any], Part]) -> set[Any]:
    parts = [*filter(None, dict.fromkeys(column))]
    if to_item in (bytes, _as_referer):
        plain = find_plain_urls(guard, parts, are_referers=to_item is _as_referer)
        parts = [*filterfalse(plain.__contains__, parts)]
    return {*compress(parts, map(not_, guard.find_plain([*map(to_item, parts)])))}


def _as_referer(url: bytes) -> Header:
    return b"Referer", url


def _from_sender(way: tuple[bytes, bytes]) -> Request:
    peer, forwarded = way
    return Request("GET", b"/", [(b"X-Forwarded-For", forwarded)], client=address(peer.decode()))


def _screen_records(guard: Guard, records: list[Record], cleared: Counter[Cleared]) -> list[Record]:
    """A log's values mostly repeat, so each is asked about once."""
    usual = [r for r in records if not (r.unread or r.exchange or r.uncut)]
    values = [*{value: None for record in usual for value in record.values}]
    requests = [request for record in usual for request in record.requests]
    odd = {value for value in values if value.evidence}
    odd.update(compress(values, map(not_, guard.find_plain([value.text for value in values]))))
    odd_requests = {*map(id, compress(requests, map(not_, guard.find_plain(requests))))}
    plain = {
        id(record): (record.kind, record.lacks, len(record.requests))
        for record in usual
        if (not odd or odd.isdisjoint(record.values))
        and odd_requests.isdisjoint(map(id, record.requests))
    }
    cleared.update({Cleared(*alike): number for alike, number in Counter(plain.values()).items()})
    return [record for record in records if id(record) not in plain]
