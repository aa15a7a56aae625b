"""Copy responses as they go by, and search them for echoes on a thread of their own.

Nothing here changes, holds back or reorders a byte, and nothing raises into the application.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from xssguard.alerts import metrics
from xssguard.alerts.notices import notice, trace
from xssguard.echo import Echo
from xssguard.echoes.baselines import Baselines, has_plain_head, page_key
from xssguard.echoes.novelty import Novelty
from xssguard.guard import Guard
from xssguard.inputs.request import HeadersLike, Request
from xssguard.inputs.response import MOST_PAGE_BYTES, Response
from xssguard.limits import MIB
from xssguard.memo import OnceIn
from xssguard.policy.routes import RoutePolicy
from xssguard.transport.quota import Quota
from xssguard.transport.spool import Spool
from xssguard.verdict import Verdict

# For copies that are being made, and for those that wait.
MOST_HELD_BYTES = 32 * MIB
MOST_WAITING = 256
MOST_REQUEST_BYTES = 256 * 1024

_SHARE_OF_TIME = 1 / 20
# A page is taken up only while fewer seconds than this are owed, so repeats get only spare time.
_MOST_OWED_FOR_REPEAT, _MOST_OWED_FOR_NEW, _MOST_OWED = 0.25, 5.0, 10.0
_MOST_ROUTINE_WAITING = 32
_REPEAT_SECONDS = 60
_SAMPLE_SECONDS = 1

Report = Callable[[list[Echo], Request, RoutePolicy, Verdict, int], None]


class _Exchange(NamedTuple):
    request: Request
    route: RoutePolicy
    verdict: Verdict
    response: Response


class Recording:
    """One response. In monitor mode it may start before the request's verdict is known."""

    def __init__(self, observer: "Observer", head: Request, route: RoutePolicy) -> None:
        self._observer, self._request, self._route = observer, head, route
        self._verdict: Verdict | None = None
        self._head: tuple[int, HeadersLike] | None = None
        self._chunks: list[bytes] = []
        self._size = 0
        self.is_over = False

    def judged(self, verdict: Verdict, body: Spool, *, is_wanted: bool = False) -> None:
        self._verdict, head = verdict, self._request
        if not is_wanted and not self._observer.wants(head, verdict, has_body=body.size > 0):
            self._drop()
        elif 0 < body.size <= MOST_REQUEST_BYTES:  # Of a larger one, only the findings are sought.
            self._request = head.changed(head.target, head.headers, body.read(0, body.size))

    def start(self, status: int, headers: HeadersLike) -> None:
        self._head = status, headers
        if not self.is_over and Response(status, headers).kind is None:
            self._drop()

    def add(self, chunk: bytes) -> None:
        # One byte more than is read shows that the page went on.
        if self.is_over or not (chunk := chunk[: MOST_PAGE_BYTES + 1 - self._size]):
            return
        if self._observer.room.take(len(chunk), MOST_HELD_BYTES):
            self._chunks.append(bytes(chunk))
            self._size += len(chunk)
        else:
            self.give_up("full")

    def finish(self) -> None:
        if not self.is_over and self._head and self._verdict and self._size:
            response = Response(*self._head, b"".join(self._chunks))
            self._size = 0  # Its room is now the queue's.
            self._observer.submit(_Exchange(self._request, self._route, self._verdict, response))
        self._drop()

    def give_up(self, why: str) -> None:
        if not self.is_over:
            metrics.RESPONSES.labels(why).inc()
            self._drop()

    def _drop(self) -> None:
        self._observer.room.give_back(self._size)
        self._chunks, self._size, self.is_over = [], 0, True

    __del__ = _drop


class Observer:
    """Each process needs its own: threads do not come through a fork."""

    def __init__(self, guard: Guard, report: Report) -> None:
        self.pid, self._guard, self._report = os.getpid(), guard, report
        self._changed = threading.Condition()
        self._urgent, self._routine = deque[_Exchange](), deque[_Exchange]()
        self.room, self._is_working, self._paid_until = Quota(), False, 0.0
        self._next_sample = 0.0
        self._baselines, self._novelty = Baselines(), Novelty()
        self._reported = OnceIn(_REPEAT_SECONDS, MIB)

    def record(
        self, head: Request, route: RoutePolicy, verdict: Verdict, body: Spool
    ) -> Recording | None:
        """For a request whose verdict is known."""
        if not self.wants(head, verdict, has_body=body.size > 0):
            return None
        recording = Recording(self, head, route)
        recording.judged(verdict, body, is_wanted=True)
        return recording

    def wants(self, head: Request, verdict: Verdict, *, has_body: bool) -> bool:
        choice = self._guard.config.observe_responses
        if choice == "never" or _is_urgent(verdict):
            return choice != "never"
        now = time.monotonic()
        if not self._guard.has_stored_content:
            if choice == "findings":
                return now >= self._next_sample and not has_body and self._takes_sample(head, now)
            if not has_body and has_plain_head(head) and self._baselines.of(head):
                return False
        owed = self._paid_until - now
        if owed > _MOST_OWED_FOR_NEW or len(self._routine) >= _MOST_ROUTINE_WAITING:
            metrics.RESPONSES.labels("busy").inc()
            return False
        if has_body or self._novelty.is_new(head):
            return True
        if owed > _MOST_OWED_FOR_REPEAT or self._is_working:
            metrics.RESPONSES.labels("repeat").inc()
            return False
        # Its cost is not known until it is searched, and others may be on their way.
        self._paid_until = max(self._paid_until, now) + _MOST_OWED_FOR_REPEAT / 2
        return True

    def _takes_sample(self, head: Request, now: float) -> bool:
        """The site's own markup must be known before a sender quotes it."""
        if not has_plain_head(head):
            return False
        self._next_sample = now + _SAMPLE_SECONDS
        return self._guard.config.may_let_content_through

    def submit(self, exchange: _Exchange) -> None:
        with self._changed:
            if len(self._urgent) + len(self._routine) >= MOST_WAITING:
                self.room.give_back(len(exchange.response.body))
                metrics.RESPONSES.labels("full").inc()
                return
            (self._urgent if _is_urgent(exchange.verdict) else self._routine).append(exchange)
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="xssguard-echoes", daemon=True).start()

    def wait(self, seconds: float | None = None) -> bool:
        """Until all that was submitted has been searched."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._is_working, seconds)

    def _work(self) -> None:
        while exchange := self._next():
            started = time.thread_time()
            try:
                self._search(exchange)
            except Exception as error:
                metrics.RESPONSES.labels("unread").inc()
                notice(f"Searching a response failed with {trace(error)}")
            self.room.give_back(len(exchange.response.body))
            # A burst is searched at once, and paid for afterwards.
            now, owed = time.monotonic(), (time.thread_time() - started) / _SHARE_OF_TIME
            self._paid_until = max(self._paid_until, now) + owed
            if self._urgent or self._routine:
                time.sleep(max(self._paid_until - now - _MOST_OWED, 0))

    def _next(self) -> _Exchange | None:
        with self._changed:
            if waiting := self._urgent or self._routine:
                return waiting.popleft()
            self._is_working = False
            self._changed.notify_all()
            return None

    def _search(self, exchange: _Exchange) -> None:
        request, route, verdict, response = exchange
        baseline = self._baselines.of(request)
        echoes = self._guard.find_echoes(request, response, verdict, baseline=baseline)
        metrics.RESPONSES.labels("unread" if echoes.unread else "searched").inc()
        if not echoes:
            self._baselines.offer(request, response)
        for echo in echoes:
            metrics.ECHOES.labels(route.name, echo.context, echo.state).inc()
        if holes := [echo for echo in echoes if echo.is_hole and self._is_due(request, echo)]:
            self._report(holes, request, route, verdict, response.status)

    def _is_due(self, request: Request, echo: Echo) -> bool:
        return self._reported.is_due((page_key(request), echo.field, echo.context, echo.state))


def _is_urgent(verdict: Verdict) -> bool:
    return verdict.is_attack or bool(verdict.watched)
