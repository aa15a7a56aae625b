"""Workers on this machine."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xssguard.errors import XssGuardError
from xssguard.forking import prepare_to_fork
from xssguard.guard import Guard
from xssguard.scanning.files import File
from xssguard.scanning.tasks import Done, Task, Work

# A forked worker starts with the libraries and the guard loaded. Elsewhere forking is not safe.
_FORKS = sys.platform == "linux"


class Processes:
    def __init__(self, executor: ProcessPoolExecutor, workers: int) -> None:
        self._executor, self.workers = executor, workers

    def can_open(self, file: File) -> bool:
        return True

    def submit(self, task: Task) -> Future[Done | None]:
        return self._executor.submit(_run, task)


@contextmanager
def start_processes(
    jobs: int, work: Work[Any], guard: Guard, paths: tuple[Path | None, Path | None], may_fork: bool
) -> Iterator[Processes]:
    """`paths` are those of the guard's configuration and model."""
    prepare_to_fork()
    forks = _FORKS and may_fork
    context = multiprocessing.get_context("fork" if forks else "spawn")
    others = multiprocessing.active_children()
    executor = ProcessPoolExecutor(jobs, context, _start_worker, (work, guard if forks else paths))
    try:
        yield Processes(executor, jobs)
    except BrokenProcessPool as error:
        raise XssGuardError("A scanning process died, so the scan is incomplete.") from error
    finally:
        # An interrupted scan would otherwise wait for the tasks that have begun.
        for process in {*multiprocessing.active_children()}.difference(others):
            process.terminate()
        executor.shutdown(cancel_futures=True)


_worker: tuple[Work[Any], Guard]


def _start_worker(work: Work[Any], guard: Guard | tuple[Path | None, Path | None]) -> None:
    global _worker
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _worker = work, guard if isinstance(guard, Guard) else Guard(*guard)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed parent never tells its workers to stop, and they would hold its pipes open."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(task: Task) -> Done | None:
    return task.run(*_worker)
