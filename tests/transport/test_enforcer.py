"""What the decision service settles on its event loop."""

import time
import types

import pytest

from xssguard import Request
from xssguard.transport import enforcer as module
from xssguard.transport.enforcer import Enforcer

PLAIN = Request("GET", "/?q=tea")
# The first stage reads only forms and JSON.
NOTE = Request("POST", "/", {"Content-Type": "text/plain"}, "Tea at four")


@pytest.fixture
def clock(monkeypatch):
    """Stands still, but that each inspection takes `step` seconds of processor time."""

    def thread_time():
        clock.spent += clock.step
        return clock.spent

    clock = types.SimpleNamespace(now=0.0, spent=0.0, step=0.0)
    stand_in = types.SimpleNamespace(**vars(time))
    stand_in.perf_counter, stand_in.thread_time = lambda: clock.now, thread_time
    monkeypatch.setattr(module, "time", stand_in)
    return clock


def is_settled(enforcer, request, channel="proxy"):
    route = enforcer.guard.route(request)
    return enforcer.rule_at_once(request, route, request.body, channel) is not None


def test_only_a_short_inspection_that_allows_is_settled(guard):
    def settles(request, channel="proxy"):
        return is_settled(Enforcer(guard), request, channel)

    assert settles(NOTE)
    assert not settles(NOTE, "http")
    assert not settles(Request("GET", "/?q=%3Csvg%20onload=f()%3E"))
    assert not settles(Request("POST", "/", {}, "tea " * 10_000))
    assert not settles(Request("POST", "/", {}, "".join(f"<b c={n}>" for n in range(2000))))


def test_after_a_long_step_only_the_first_stage_runs_for_a_while(guard, clock):
    enforcer = Enforcer(guard)
    clock.step = 0.01
    assert is_settled(enforcer, NOTE)
    clock.now = 0.09
    assert (is_settled(enforcer, NOTE), is_settled(enforcer, PLAIN)) == (False, True)
    clock.now = 0.11
    assert is_settled(enforcer, NOTE)
