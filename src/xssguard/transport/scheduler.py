"""Share one process's processor time between inspections, so that no sender can stall the rest.

A cheap inspection never waits. One that goes on joins the ordinary lane, which gives way to cheap
ones; and once it has cost more than its size explains, the dear lane, which gives way to both.
"""

import os
import threading
import time
from collections.abc import Callable, Iterable
from functools import cache
from ipaddress import IPv6Address
from typing import TypeVar

from xssguard.limits import MIB, AbandonedError, pacer
from xssguard.policy.senders import parse_address
from xssguard.transport.turns import Job, Lane

MOST_JOBS = 256
MOST_DEAR_JOBS = 32
CHEAP_BYTES = 32 * 1024
LARGE_BYTES = MIB

_UNIT_SECONDS = 10e-9
_CHEAP_SECONDS = 0.001
_TURN_SECONDS = 0.002
_ORDINARY_SHARE, _DEAR_SHARE = 1 / 4, 1 / 10
# After a request's inspection, the time that the server needs to answer it and to read the next.
_RIGHT_OF_WAY_SECONDS = 0.008
_LONG_SECONDS = 0.02
_MOST_STRETCH = 3
_POLL_SECONDS = 0.1
# An inspection's memory follows its text, so only so many bytes of large bodies are open at once.
_MOST_TEXT_BYTES, _ROOM_BYTES, _SENDER_ROOM_BYTES = 32 * MIB, 64 * MIB, 40 * MIB

_Result = TypeVar("_Result")


class Scheduler:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._ordinary, self._dear = Lane(_ORDINARY_SHARE), Lane(_DEAR_SHARE)
        self._jobs: list[Job] = []
        self._open: dict[Job, int] = {}
        self._cheap_until = self._ordinary_until = 0.0

    @property
    def is_busy(self) -> bool:
        """Whether cheap or ordinary requests want the processor now."""
        until = max(self._cheap_until, self._ordinary_until)
        return self._ordinary.holder is not None or time.monotonic() < until

    def run(
        self,
        inspect: Callable[[], _Result],
        size: int,
        sender: Callable[[], str | None],
        has_left: Callable[[], bool],
    ) -> _Result:
        """Call `inspect` on this thread. It may end in `OverloadedError` or `AbandonedError`."""
        job: Job | None = None
        lane: Lane | None = None
        started, counted, paid = time.thread_time(), 0.0, 0.0

        def spent() -> float:
            # Some systems' clocks for threads are too coarse to be used alone.
            return max(time.thread_time() - started, counted)

        def take_turn() -> None:
            nonlocal job, lane, paid
            if job is None:
                job = Job(size=size, has_left=has_left, sender=_network_of(sender()))
                self._admit(job)
            job.spent = spent()
            last, lane = lane, self._dear if job.dearness > 1 else self._ordinary
            self._queue(job, last, lane, job.spent - paid)
            paid = job.spent
            self._await_turn(job, lane)

        def pace(units: int) -> None:
            nonlocal counted
            counted += units * _UNIT_SECONDS
            if spent() - paid >= (_TURN_SECONDS if job else _CHEAP_SECONDS):
                take_turn()

        token = pacer.set(pace)
        try:
            if size > CHEAP_BYTES:
                take_turn()
            result = inspect()
            if spent() - paid > _LONG_SECONDS:
                # Otherwise work that never calls the pacer could be sent again at once.
                take_turn()
            return result
        finally:
            pacer.reset(token)
            if job is None:
                self._cheap_until = time.monotonic() + _RIGHT_OF_WAY_SECONDS
            else:
                self._finish(job, lane, spent() - paid)

    def run_briefly(self, inspect: Callable[[], _Result | None]) -> _Result | None:
        """Never waits. None if `inspect` takes more than one slice of work."""
        token = pacer.set(_give_up)
        try:
            result = inspect()
        except AbandonedError:
            return None
        finally:
            pacer.reset(token)
        if result is not None:
            self._cheap_until = time.monotonic() + _RIGHT_OF_WAY_SECONDS
        return result

    def _admit(self, job: Job) -> None:
        with self._lock:
            self._jobs.append(job)
            _shed(self._jobs, MOST_JOBS)
        job.check()
        while job.size > LARGE_BYTES and not self._take_room(job):
            job.wait(_POLL_SECONDS)

    def _take_room(self, job: Job) -> bool:
        need = min(job.size, _MOST_TEXT_BYTES)
        with self._lock:
            own = sum(size for other, size in self._open.items() if other.sender == job.sender)
            if own + need > _SENDER_ROOM_BYTES or sum(self._open.values()) + need > _ROOM_BYTES:
                return False
            self._open[job] = need
            return True

    def _queue(self, job: Job, last: Lane | None, lane: Lane, ran: float) -> None:
        with self._lock:
            # On a crowded machine a turn holds the others up for longer than it computes.
            held = min(time.monotonic() - job.running_since, _MOST_STRETCH * ran)
            lane.charge(max(ran, held))
            if ran > _RIGHT_OF_WAY_SECONDS:
                self._renew_right_of_way(job.running_since, min(ran, _POLL_SECONDS))
            if last is not None and last is not lane:
                last.leave(job)
            lane.join(job)
            if lane is self._dear and last is not lane:
                _shed(lane.jobs, MOST_DEAR_JOBS)

    def _renew_right_of_way(self, since: float, seconds: float) -> None:
        """A long step keeps others from finishing, which must not look as if they had gone."""
        until = time.monotonic() + seconds
        if self._cheap_until > since:
            self._cheap_until = max(self._cheap_until, until)
        if self._ordinary_until > since:
            self._ordinary_until = max(self._ordinary_until, until)

    def _await_turn(self, job: Job, lane: Lane) -> None:
        job.check()
        while lane.holder is not job:
            job.wait(_POLL_SECONDS)
        # Lets go of the interpreter's lock, so that a request that has just come is noticed.
        time.sleep(0)
        while (rest := lane.rest_until - time.monotonic()) > 0 and self._must_give_way(lane):
            job.wait(min(rest, _RIGHT_OF_WAY_SECONDS))
        # Time that nobody else wanted is not owed.
        lane.rest_until = job.running_since = time.monotonic()

    def _must_give_way(self, lane: Lane) -> bool:
        return self.is_busy if lane is self._dear else time.monotonic() < self._cheap_until

    def _finish(self, job: Job, lane: Lane | None, ran: float) -> None:
        with self._lock:
            self._jobs.remove(job)
            if lane is not None:
                lane.charge(ran)
            if lane is self._ordinary:
                self._ordinary_until = time.monotonic() + _RIGHT_OF_WAY_SECONDS
            self._ordinary.leave(job)
            self._dear.leave(job)
            if self._open.pop(job, None):
                for other in self._jobs:
                    if other.size > LARGE_BYTES and other not in self._open:
                        other.woken.set()


def _give_up(units: int) -> None:
    raise AbandonedError


def scheduler() -> Scheduler:
    return _scheduler_of(os.getpid())


@cache
def _scheduler_of(pid: int) -> Scheduler:
    # Keyed by process, because the threads that hold turns do not come through a fork.
    return Scheduler()


def _shed(jobs: Iterable[Job], most: int) -> None:
    """With more than `most` jobs, end the dearest job of the dearest sender."""
    live = [job for job in jobs if not job.is_shed]
    if len(live) <= most:
        return
    costs: dict[str, float] = {}
    for job in live:
        # A job that has not begun still takes a place.
        costs[job.sender] = costs.get(job.sender, 0) + max(job.dearness, 1)
    victim = max(live, key=lambda job: (costs[job.sender], job.dearness, job.size))
    victim.is_shed = True
    victim.woken.set()


def _network_of(sender: str | None) -> str:
    """One subscriber has a whole /64 of IPv6 addresses."""
    address = parse_address(sender or "")
    return address.packed[:8].hex() if isinstance(address, IPv6Address) else str(address)
