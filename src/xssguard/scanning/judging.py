"""From a record to its outcome."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from xssguard.alerts.redaction import NAME_CHARS, redact_start
from xssguard.captures.reader import Reading, layout_of_pieces, read_in_runs
from xssguard.captures.records import Exchange, Record, Value
from xssguard.captures.runs import Layout, LineRun
from xssguard.captures.siblings import with_secrets_hidden
from xssguard.captures.streams import Source
from xssguard.captures.times import iso_time
from xssguard.guard import Guard
from xssguard.inputs.request import Request
from xssguard.scanning.explaining import ShownFinding, show_finding, show_gap
from xssguard.scanning.screening import screen
from xssguard.text.secrets import is_secret_name
from xssguard.verdict import Finding, FindingKind, Gap

# Structured logs repeat their level, logger and message on every line.
_check_short = lru_cache(maxsize=1024)(Guard.check)
_SHORT_CHARS = 128


class Outcome(NamedTuple):
    """What became of a record. Its text is redacted. Route, sender and time come with findings.

    One outcome may stand for several `records` that have nothing to report. It then has no line.
    """

    file: str
    line: int
    kind: str
    lacks: tuple[str, ...] | None
    unread: str | None
    findings: tuple[ShownFinding, ...]
    gaps: tuple[Gap, ...]
    route: str | None
    sender: str | None
    records: int = 1
    # Not redacted, and not shown: it is there to be searched for echoes.
    exchange: Exchange | None = None
    time: str | None = None


class Scan(NamedTuple):
    """The work of `scan`."""

    reading: Reading

    def read(self, source: Source, name: str) -> Iterator[Record | LineRun]:
        return read_in_runs(source, name, self.reading)

    def layout_of_pieces(self, source: Source, name: str) -> Layout | None:
        return layout_of_pieces(source, name, self.reading)

    def do(self, guard: Guard, name: str, parts: list[Record | LineRun]) -> Iterator[Outcome]:
        records, cleared = screen(guard, parts)
        for (kind, lacks, _), count in cleared.items():
            yield Outcome(name, 0, kind, lacks, None, (), (), None, None, count)
        yield from (judge(guard, name, record) for record in records)

    def moved(self, result: Outcome, lines: int) -> Outcome:
        return result._replace(line=result.line + lines) if result.line else result


def judge(guard: Guard, file: str, record: Record) -> Outcome:
    findings: list[Finding] = []
    gaps: list[Gap] = []
    subject = record.requests[0] if record.requests else None
    for request in record.requests:
        if (verdict := guard.inspect(request)).is_clean:
            continue
        if verdict.findings and not findings:
            subject = request
        findings += verdict.findings
        gaps += verdict.gaps

    def check(value: Value) -> None:
        ask = _check_short if len(value.text) <= _SHORT_CHARS else Guard.check
        verdict = ask(guard, value.text, value.judged_in)
        gaps.extend(verdict.gaps)
        is_secret = is_secret_name(value.name)
        findings.extend(
            value.findings([f for f in verdict.findings if f.conclusive or not is_secret])
        )

    for value in with_secrets_hidden(record).values:
        check(value)
    if record.uncut and all(f.kind is FindingKind.LISTED_SENDER for f in findings):
        check(record.uncut)
    return Outcome(
        file,
        record.line,
        record.kind,
        record.lacks,
        record.unread,
        tuple(map(show_finding, findings)),
        tuple(dict.fromkeys(map(show_gap, gaps))),
        route=route_of(subject) if subject and findings else None,
        sender=guard.sender(subject) if subject and findings else None,
        exchange=record.exchange,
        time=iso_time(record.time) if findings or record.exchange else None,
    )


def route_of(request: Request) -> str | None:
    path = request.raw_path.decode("utf-8", "replace")
    return f"{redact_start(request.method, 16)} {redact_start(path, NAME_CHARS)}".strip() or None
