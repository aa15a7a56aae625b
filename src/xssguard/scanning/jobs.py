"""Judge records on several processes, in order.

All that the parent does for a record is done by one process, and so limits the speed-up. It
therefore hands out lines unparsed, and gets clean records back as a count.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import groupby
from pathlib import Path

from xssguard.captures.reader import RUN_CHARS, LineRun
from xssguard.captures.records import Record
from xssguard.errors import XssGuardError
from xssguard.forking import prepare_to_fork
from xssguard.guard import Guard
from xssguard.scanning.judging import Outcome, judge

# Batches stay small, because an interrupted scan waits for those that have begun.
_BATCH_PARTS = 256
_BATCHES_A_JOB = 4
# A forked worker starts with the libraries and the guard loaded. Elsewhere forking is not safe.
_FORKS = sys.platform == "linux"

Located = tuple[str, Record | LineRun]


def judge_in_parallel(
    parts: Iterable[Located], jobs: int, guard: Guard, config: Path | None, model: Path | None
) -> Generator[Outcome, None, None]:
    """Only a few batches are ever in flight, so memory does not grow with the input."""
    prepare_to_fork()
    context = multiprocessing.get_context("fork" if _FORKS else "spawn")
    inherited = guard if _FORKS else None
    pool = ProcessPoolExecutor(jobs, context, _start_worker, (inherited, config, model))
    waiting: deque[Future[list[Outcome]]] = deque()
    try:
        for batch in _batches(parts):
            waiting.append(pool.submit(_judge_batch, batch))
            while waiting and (len(waiting) > _BATCHES_A_JOB * jobs or waiting[0].done()):
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    except BrokenProcessPool as error:
        raise XssGuardError("A scanning process died, so the scan is incomplete.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _batches(parts: Iterable[Located]) -> Iterator[list[Located]]:
    batch, size = [], 0
    for file, part in parts:
        batch.append((file, part))
        size += part.size
        if len(batch) == _BATCH_PARTS or size >= RUN_CHARS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


_worker_guard: Guard


def _start_worker(inherited: Guard | None, config: Path | None, model: Path | None) -> None:
    global _worker_guard
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker_guard = inherited or Guard(config=config, model=model)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed parent never tells its workers to stop, and they would hold its pipes open."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _judge_batch(batch: list[Located]) -> list[Outcome]:
    outcomes = (
        judge(_worker_guard, file, record)
        for file, part in batch
        for record in (part.records() if isinstance(part, LineRun) else [part])
    )
    merged: list[Outcome] = []
    for key, alike in groupby(outcomes, _kind_if_clean):
        if key is None:
            merged += alike
        else:
            first = next(alike)
            merged.append(first._replace(records=1 + sum(1 for _ in alike)))
    return merged


def _kind_if_clean(outcome: Outcome) -> object:
    if outcome.findings or outcome.gaps or outcome.unread or outcome.exchange:
        return None
    return outcome.kind, outcome.lacks
