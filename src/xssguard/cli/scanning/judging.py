"""From records to outcomes, in order, on one process or several."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

from xssguard.alerts.redaction import NAME_CHARS, redact_start
from xssguard.cli.explaining import ShownFinding, show_finding, show_gap
from xssguard.errors import XssGuardError
from xssguard.guard import Guard
from xssguard.inputs.logs.records import Record, Value
from xssguard.inputs.request import Request
from xssguard.limits import MIB
from xssguard.text.secrets import is_secret_name
from xssguard.verdict import Finding, FindingKind, Gap

_BATCH_RECORDS = 256
_BATCH_BYTES = MIB

Located = tuple[str, Record]


class Outcome(NamedTuple):
    """What became of a record. Its text is redacted; `route` and `sender` come with findings."""

    file: str
    line: int
    kind: str
    lacks: tuple[str, ...]
    unread: str | None
    findings: tuple[ShownFinding, ...]
    gaps: tuple[Gap, ...]
    route: str | None
    sender: str | None


def judge(guard: Guard, file: str, record: Record) -> Outcome:
    findings: list[Finding] = []
    gaps: list[Gap] = []
    subject = record.requests[0] if record.requests else None
    for request in record.requests:
        verdict = guard.inspect(request)
        if verdict.findings and not findings:
            subject = request
        findings += verdict.findings
        gaps += verdict.gaps

    def check(value: Value) -> None:
        verdict = guard.check(value.text, value.judged_in)
        gaps.extend(verdict.gaps)
        is_secret = is_secret_name(value.name)
        findings.extend(
            value.findings([f for f in verdict.findings if f.conclusive or not is_secret])
        )

    for value in record.values:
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
        route=_route(subject) if subject and findings else None,
        sender=guard.sender(subject) if subject and findings else None,
    )


def _route(request: Request) -> str | None:
    path = request.raw_path.decode("utf-8", "replace")
    return f"{redact_start(request.method, 16)} {redact_start(path, NAME_CHARS)}".strip() or None


def judge_in_parallel(
    records: Iterable[Located], jobs: int, config: Path | None, model: Path | None
) -> Generator[Outcome, None, None]:
    """Only a few batches are ever in flight, so memory does not grow with the input."""
    pool = ProcessPoolExecutor(
        jobs, multiprocessing.get_context("spawn"), _start_worker, (config, model)
    )
    waiting: deque[Future[list[Outcome]]] = deque()
    try:
        for batch in _batches(records):
            waiting.append(pool.submit(_judge_batch, batch))
            while waiting and (len(waiting) > 2 * jobs or waiting[0].done()):
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    except BrokenProcessPool as error:
        raise XssGuardError("A scanning process died, so the scan is incomplete.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(records: Iterable[Located]) -> Iterator[list[Located]]:
    batch, size = [], 0
    for file, record in records:
        batch.append((file, record))
        size += record.size
        if len(batch) == _BATCH_RECORDS or size > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


_worker_guard: Guard


def _start_worker(config: Path | None, model: Path | None) -> None:
    global _worker_guard
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker_guard = Guard(config=config, model=model)


def _judge_batch(batch: list[Located]) -> list[Outcome]:
    return [judge(_worker_guard, file, record) for file, record in batch]
