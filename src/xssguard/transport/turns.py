"""A line of inspections, of which one runs at a time. Senders take turns."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from xssguard.limits import AbandonedError

# Honest text costs about 200 ns a byte, and a short body somewhat more. The allowance stops
# growing, so that padding cannot buy a long stay among ordinary requests.
_SECONDS_A_BYTE = 300e-9
_HEAD_START_BYTES = 16 * 1024
_MOST_ALLOWED_BYTES = 512 * 1024
_LONGEST_CHARGE = 0.5


class OverloadedError(AbandonedError):
    """Too many inspections are waiting, and this one's sender has cost the most."""


@dataclass(slots=True, eq=False, kw_only=True)
class Job:
    """One inspection. `size` is in bytes on the wire, and `spent` in seconds of processor time."""

    size: int
    has_left: Callable[[], bool]
    sender: str = ""
    spent: float = 0.0
    is_shed: bool = False
    waiting_since: float = 0.0
    running_since: float = field(default_factory=time.monotonic)
    woken: threading.Event = field(default_factory=threading.Event)

    @property
    def dearness(self) -> float:
        """Above 1, it has cost more than an honest request of its size."""
        allowed = min(_HEAD_START_BYTES + self.size, _MOST_ALLOWED_BYTES)
        return self.spent / (allowed * _SECONDS_A_BYTE)

    def check(self) -> None:
        if self.is_shed:
            raise OverloadedError
        if self.has_left():
            raise AbandonedError

    def wait(self, seconds: float) -> None:
        self.woken.wait(seconds)
        self.woken.clear()
        self.check()


class Lane:
    """While other work wants the processor, a lane runs for only `share` of the time.

    Taking turns is not enough. Whenever the event loop makes a system call, a running thread
    takes the interpreter's lock and keeps it for milliseconds, so the lane has to stand still.
    """

    def __init__(self, share: float) -> None:
        self.holder: Job | None = None
        self.rest_until = 0.0
        self._rest_ratio = 1 / share - 1
        # In the order in which the senders are served.
        self._waiting: dict[str, list[Job]] = {}

    @property
    def jobs(self) -> list[Job]:
        waiting = [job for jobs in self._waiting.values() for job in jobs]
        return [self.holder, *waiting] if self.holder else waiting

    def charge(self, seconds: float) -> None:
        now = time.monotonic()
        owed = max(self.rest_until - now, 0) + seconds * self._rest_ratio
        self.rest_until = now + min(owed, _LONGEST_CHARGE * self._rest_ratio)

    def join(self, job: Job) -> None:
        """A job that holds the turn gives it up, and competes for the next."""
        job.waiting_since = time.monotonic()
        self._waiting.setdefault(job.sender, []).append(job)
        if self.holder is None or self.holder is job:
            self._pass_turn()

    def leave(self, job: Job) -> None:
        if self.holder is job:
            self._pass_turn()
        elif job in self._waiting.get(job.sender, ()):
            self._remove(job)

    def _pass_turn(self) -> None:
        last, self.holder = self.holder, None
        if last is not None and last.sender in self._waiting:
            self._waiting[last.sender] = self._waiting.pop(last.sender)
        if not self._waiting:
            return
        now = time.monotonic()
        # Many people may share an address, so its cheapest job goes first. Waiting counts too,
        # so that none waits for ever.
        jobs = next(iter(self._waiting.values()))
        job = min(jobs, key=lambda each: each.dearness**2 / (now - each.waiting_since + 0.01))
        self._remove(job)
        self.holder = job
        if job is not last:
            job.woken.set()

    def _remove(self, job: Job) -> None:
        self._waiting[job.sender].remove(job)
        if not self._waiting[job.sender]:
            del self._waiting[job.sender]
