"""Clear many records at once. Nearly all are harmless, and need not be judged one by one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from heapq import merge
from itertools import compress, islice
from operator import attrgetter, not_
from typing import NamedTuple

from xssguard.captures.access import COMMON_KIND, read_plain_lines
from xssguard.captures.formats import InputFormat
from xssguard.captures.records import Record
from xssguard.captures.runs import LineRun
from xssguard.guard import Guard
from xssguard.inputs.request import Request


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
    is_usual = layout.wanted is InputFormat.ACCESS_LOG and not layout.log_format
    lines = read_plain_lines(run.data) if is_usual and layout.ending == "\n" else []
    if not any(lines):
        return _screen_records(guard, [*run.records()], cleared)
    is_plain = iter(guard.find_plain([line[0] for line in lines if line]))
    prefixes = [*{line[2] for line in lines if line and line[2]}]
    odd = {*compress(prefixes, map(not_, guard.find_plain([*map(bytes.decode, prefixes)])))}
    counts: Counter[tuple[str, ...]] = Counter()
    suspects, others = [], []
    for index, line in enumerate(lines):
        if line is None:
            others.append(index)
        elif next(is_plain) and line[2] not in odd:
            counts[line[1]] += 1
        else:
            suspects.append(index)
    cleared.update({Cleared(COMMON_KIND, lacks, 1): count for lacks, count in counts.items()})
    if not run.data.endswith(b"\n"):
        others.append(len(lines))
    texts = run.data.split(b"\n") if suspects or others else []

    def read(indexes: list[int]) -> Iterator[Record]:
        for index in indexes:
            yield from LineRun(texts[index], run.lines_before + index, layout).records()

    unusual = _screen_records(guard, [*read(others)], cleared)
    return [*merge(read(suspects), unusual, key=attrgetter("line"))]


def _screen_records(guard: Guard, records: list[Record], cleared: Counter[Cleared]) -> list[Record]:
    asked = [*map(_to_screen, records)]
    is_plain = iter(guard.find_plain([item for items in asked for item in items or ()]))
    left = []
    for record, items in zip(records, asked, strict=True):
        if items is not None and all([*islice(is_plain, len(items))]):
            cleared[Cleared(record.kind, record.lacks, len(record.requests))] += 1
        else:
            left.append(record)
    return left


def _to_screen(record: Record) -> list[Request | str] | None:
    """None if there is something to say of the record, whatever its texts are."""
    if record.unread or record.exchange or record.uncut or any(v.evidence for v in record.values):
        return None
    return [*record.requests, *(value.text for value in record.values)]
