"""A bounded queue with its own thread, so that whoever writes a line never waits for it."""

import atexit
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from typing import Protocol

FLUSH_SECONDS = 3.0


class Outlet:
    """`deliver` must not raise. The thread starts on first use, and again after a fork."""

    _running: bool

    def __init__(self, deliver: Callable[[str], None], size: int) -> None:
        self._deliver = deliver
        self._size = size
        self.reset()
        register(self)

    def offer(self, line: str) -> bool:
        """False if the queue is full."""
        with self._changed:
            if self._unfinished >= self._size:
                return False
            self._unfinished += 1
            self._lines.put(line)
            if not self._running:
                threading.Thread(target=self._run, name="xssguard-alerts", daemon=True).start()
                self._running = True
        return True

    def flush(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._unfinished, seconds)

    def reset(self) -> None:
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._changed = threading.Condition()
        self._unfinished = 0
        self._running = False

    def _run(self) -> None:
        while True:
            try:
                line = self._lines.get(timeout=5)
            except queue.Empty:
                # An idle thread ends, so an outlet that a reload replaced needs no closing.
                with self._changed:
                    if not self._unfinished:
                        self._running = False
                        return
                continue
            self._deliver(line)
            with self._changed:
                self._unfinished -= 1
                self._changed.notify_all()


class Buffered(Protocol):
    def flush(self, seconds: float) -> bool: ...

    def reset(self) -> None: ...


_outlets: weakref.WeakSet[Buffered] = weakref.WeakSet()


def register(outlet: Buffered) -> None:
    """Have it flushed at exit, and emptied in the child of a fork."""
    _outlets.add(outlet)


def flush_all(seconds: float = FLUSH_SECONDS) -> bool:
    """Wait for queued alerts to be delivered. False if some were still waiting at the end."""
    deadline = time.monotonic() + seconds
    # Every spool is written before any slow sink is awaited.
    for outlet in list(_outlets):
        outlet.flush(0)
    flushed = [outlet.flush(max(0, deadline - time.monotonic())) for outlet in list(_outlets)]
    return all(flushed)


def _leave_queued_lines_to_the_parent() -> None:
    for outlet in _outlets:
        outlet.reset()


atexit.register(flush_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_queued_lines_to_the_parent)
