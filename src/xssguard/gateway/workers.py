"""Keep a number of forked workers alive until a signal ends them.

Workers are forked from a supervisor that holds the last good policy and model. uvicorn's own
supervisor starts each afresh, so one that died while a file was broken could not come back.
"""

import logging
import multiprocessing
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

log = logging.getLogger("xssguard")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_TICK_SECONDS = 0.2


class Workers:
    def __init__(self, work: Callable[[], None], count: int) -> None:
        self._work = work
        self._count = count
        self._processes: list[BaseProcess] = []
        # A worker sees this too, if a signal comes before its server has set its own handlers.
        self.stopping = False

    def run(self, upkeep: Callable[[], None], upkeep_seconds: float) -> None:
        """Return when told to stop, with the workers still running."""
        for number in _STOP_SIGNALS:
            signal.signal(number, self._ask_to_stop)
        # Operators send SIGHUP to reload, which happens by itself, or after rotating a log.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        due = time.monotonic() + upkeep_seconds
        while not self.stopping:
            for process in [each for each in self._processes if not each.is_alive()]:
                log.error("Worker %s ended with %s; replacing it.", process.pid, process.exitcode)
                self._processes.remove(process)
                process.close()
            while len(self._processes) < self._count:
                self._processes.append(self._start())
            time.sleep(_TICK_SECONDS)
            if time.monotonic() >= due:
                upkeep()
                due = time.monotonic() + upkeep_seconds

    def stop(self, seconds: float) -> None:
        for process in self._processes:
            process.terminate()
        deadline = time.monotonic() + seconds
        for process in self._processes:
            if not wait([process.sentinel], max(0, deadline - time.monotonic())):
                process.kill()
            process.join()

    def _start(self) -> BaseProcess:
        process = multiprocessing.get_context("fork").Process(target=self._work)
        process.start()
        return process

    def _ask_to_stop(self, *_: object) -> None:
        self.stopping = True
