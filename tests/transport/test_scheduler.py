"""Who runs, who waits and who is refused. Work is counted and held by events, never timed."""

import asyncio
import contextlib
import io
import json
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from runtime_servers import PATIENCE, wait_for

from xssguard import Guard, asgi, wsgi
from xssguard.gateway.api import DecisionService
from xssguard.limits import MIB, WORK_SLICE, AbandonedError, Budget
from xssguard.policy.config import Config
from xssguard.transport import scheduler as scheduling
from xssguard.transport.enforcer import Enforcer
from xssguard.transport.scheduler import Scheduler
from xssguard.transport.turns import Job, Lane, OverloadedError


def spend(slices):
    budget = Budget(10**15)
    for _ in range(slices):
        budget.spend(WORK_SLICE + 1)


def job(sender, spent=0.0, size=1000):
    return Job(size=size, has_left=bool, sender=sender, spent=spent)


def turns(jobs, count):
    lane, served = Lane(1 / 2), []
    for each in jobs:
        lane.join(each)
    for _ in range(count):
        lane.join(lane.holder)
        served.append(lane.holder)
    return served


def test_senders_share_equally_however_many_requests_each_has():
    served = turns([job("a") for _ in range(9)] + [job("b"), job("c")], 30)
    assert [each.sender for each in served] == ["b", "c", "a"] * 10


def test_behind_one_address_the_cheapest_for_its_size_goes_first_but_none_starves(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1000)
    small_and_dear, honest = job("proxy", 0.005), job("proxy", 0.02, 300_000)
    served = turns([small_and_dear, honest], 1000)
    assert 0 < served.count(small_and_dear) < 50


class Crowd:
    """Inspections that go on until they are let go."""

    def __init__(self, pool):
        self.scheduler, self.pool, self.started = Scheduler(), pool, []
        self.released = threading.Event()

    def add(self, sender, size=100):
        def inspect():
            self.started.append(sender)
            while not self.released.wait(0.001):
                spend(20)
            return "judged"

        return self.pool.submit(self.scheduler.run, inspect, size, lambda: sender, bool)


@pytest.fixture
def crowd():
    with ThreadPoolExecutor(16) as pool:
        crowd = Crowd(pool)
        yield crowd
        crowd.released.set()


def test_cheap_and_ordinary_work_finishes_while_dear_work_goes_on(crowd):
    dear = [crowd.add("192.0.2.1") for _ in range(4)]
    wait_for(lambda: len(crowd.started) == 4)
    for slices, size in [(0, 100), (100, 300_000)]:
        crowd.scheduler.run(lambda n=slices: spend(n), size, lambda: "192.0.2.1", bool)
    assert not any(each.done() for each in dear)
    crowd.released.set()
    assert [each.result(PATIENCE) for each in dear] == ["judged"] * 4


@pytest.mark.parametrize(("is_busy", "rests"), [(True, True), (False, False)])
def test_dear_work_rests_only_while_others_are_served(monkeypatch, is_busy, rests):
    waits, wait = [], Job.wait
    monkeypatch.setattr(Job, "wait", lambda job, seconds: waits.append(wait(job, seconds)))
    monkeypatch.setattr(Scheduler, "is_busy", is_busy)
    Scheduler().run(lambda: spend(40), 0, lambda: None, bool)
    assert bool(waits) == rests


def test_work_that_never_calls_the_pacer_still_pays_before_it_is_answered(monkeypatch):
    clock, scheduler, waits = [0.0], Scheduler(), []
    monkeypatch.setattr(time, "thread_time", lambda: clock[0])
    monkeypatch.setattr(time, "monotonic", lambda: sum(clock) + sum(waits))
    monkeypatch.setattr(Job, "wait", lambda _, seconds: waits.append(seconds + 1e-6))
    monkeypatch.setattr(Scheduler, "is_busy", True)
    scheduler.run(lambda: clock.insert(0, 0.1), 0, lambda: None, bool)
    assert sum(waits) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("limit", ["MOST_JOBS", "MOST_DEAR_JOBS"])
def test_overload_ends_a_request_of_the_dearest_sender_not_of_the_last(crowd, monkeypatch, limit):
    monkeypatch.setattr(scheduling, limit, 3)
    flood = [crowd.add(f"2001:db8::{number}") for number in range(3)]
    wait_for(lambda: len(crowd.scheduler._dear.jobs) == 3)
    honest = crowd.add("192.0.2.1")
    [shed] = wait_for(lambda: [each for each in flood if each.done()])
    assert isinstance(shed.exception(), OverloadedError)
    crowd.released.set()
    rest = [each for each in [*flood, honest] if each is not shed]
    assert [each.result(PATIENCE) for each in rest] == ["judged"] * 3


def test_one_sender_cannot_take_all_the_room_for_large_bodies(crowd):
    waiting = [crowd.add("192.0.2.1", 16 * MIB) for _ in range(5)]
    wait_for(lambda: len(crowd.scheduler._jobs) == 5)
    waiting.append(crowd.add("192.0.2.2", 16 * MIB))
    wait_for(lambda: "192.0.2.2" in crowd.started and len(crowd.started) >= 3)
    assert crowd.started.count("192.0.2.1") == 2
    crowd.released.set()
    assert [each.result(PATIENCE) for each in waiting] == ["judged"] * 6


class EndlessGuard(Guard):
    """Works on any body or message until it is stopped."""

    def __init__(self, **settings):
        super().__init__(Config.model_validate(settings))
        self.stopped, self.released = threading.Event(), threading.Event()

    def inspect_if_plain(self, request):
        return None

    def inspect_message(self, handshake, text):
        return self.inspect(handshake.changed(handshake.target, (), text))

    def inspect(self, request):
        deadline = time.monotonic() + PATIENCE
        try:
            while len(request.body) and not self.released.wait(0.001):
                assert time.monotonic() < deadline
                spend(20)
        except AbandonedError:
            self.stopped.set()
            raise
        return super().inspect(request)


async def unreachable(*_):
    raise AssertionError("an uninspected request reached the application")


def drive(app, messages, kind="http", path="/", headers=()):
    async def scenario():
        incoming = asyncio.Queue()
        for message in messages:
            incoming.put_nowait(message)
        scope = {"type": kind, "method": "POST", "path": path, "headers": headers}
        await app({**scope, "query_string": b""}, incoming.get, send)

    async def send(message):
        sent.append(message)

    sent = []
    asyncio.run(scenario())
    return sent


BODY = {"type": "http.request", "body": json.dumps({"target": "/", "body": "text"}).encode()}
HEADERS = [(b"content-type", b"application/json"), (b"x-forwarded-uri", b"/")]
DOORS = pytest.mark.parametrize("path", ["/middleware", "/forward-auth", "/v1/inspect"])


def door(path, guard):
    if path == "/middleware":
        return asgi.GuardMiddleware(unreachable, guard)
    return DecisionService(Enforcer(guard))


@DOORS
def test_inspection_stops_when_the_client_leaves(path):
    guard = EndlessGuard()
    drive(door(path, guard), [BODY, {"type": "http.disconnect"}], path=path, headers=HEADERS)
    assert guard.stopped.wait(PATIENCE)


@DOORS
@pytest.mark.parametrize("on_gap", ["block", "alert"])
def test_overload_is_a_503_even_where_gaps_pass(monkeypatch, path, on_gap):
    monkeypatch.setattr(scheduling, "MOST_DEAR_JOBS", 0)
    start = drive(door(path, EndlessGuard(on_gap=on_gap)), [BODY], path=path, headers=HEADERS)[0]
    assert start["status"] == 503
    assert {b"retry-after", b"x-incident-id"} <= dict(start["headers"]).keys()


def test_monitor_mode_refuses_nothing_under_overload(monkeypatch):
    async def app(scope, receive, send):
        await send(await receive())

    monkeypatch.setattr(scheduling, "MOST_DEAR_JOBS", 0)
    [passed] = drive(asgi.GuardMiddleware(app, EndlessGuard(mode="monitor")), [BODY])
    assert passed["body"] == BODY["body"]


async def relay(scope, receive, send):
    while (message := await receive())["type"] == "websocket.receive":
        await send(message)
    await send(message)


MESSAGE = {"type": "websocket.receive", "bytes": b"text"}


def test_message_of_a_lost_connection_is_abandoned():
    guard, lost = EndlessGuard(), {"type": "websocket.disconnect", "code": 1006}
    assert drive(asgi.GuardMiddleware(relay, guard), [MESSAGE, lost], "websocket") == [lost]
    assert guard.stopped.wait(PATIENCE)


def test_last_message_before_a_proper_close_is_delivered():
    guard, closed = EndlessGuard(), {"type": "websocket.disconnect", "code": 1005, "reason": ""}
    threading.Timer(0.3, guard.released.set).start()
    sent = drive(asgi.GuardMiddleware(relay, guard), [MESSAGE, closed], "websocket")
    assert sent == [MESSAGE, closed]


@pytest.mark.parametrize(("leaves", "status"), [(True, "499"), (False, "200")])
def test_wsgi_inspection_stops_only_when_the_client_leaves(leaves, status):
    def app(environ, start_response):
        start_response("200 OK", [])
        return []

    guard, statuses = EndlessGuard(), []
    ours, theirs = socket.socketpair()
    environ = {"wsgi.input": io.BytesIO(b"text"), "CONTENT_LENGTH": "4", "gunicorn.socket": ours}
    with contextlib.closing(ours), contextlib.closing(theirs):
        if leaves:
            theirs.close()
        else:
            theirs.sendall(b"GET /next")
            threading.Timer(0.3, guard.released.set).start()
        wsgi.GuardMiddleware(app, guard)(
            environ | {"SERVER_PROTOCOL": "HTTP/1.1"}, lambda line, _: statuses.append(line[:3])
        )
    assert (statuses, guard.stopped.is_set()) == ([status], leaves)
