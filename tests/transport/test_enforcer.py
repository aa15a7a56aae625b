"""Requests that are screened together get what each would get alone."""

import itertools

import pytest

from xssguard import Guard, Request
from xssguard.alerts import metrics
from xssguard.transport.enforcer import Enforcer

JSON = {"Content-Type": "application/json"}
REQUESTS = [
    (Request("GET", "/?q=tea"), b"", True),
    (Request("POST", "/", JSON), b'["green tea"]', True),
    (Request("GET", "/?q=%3Csvg%20onload=f()%3E"), b"", False),
    (Request("GET", "/", {"Cookie": "a=javascript:f()"}), b"", False),
    (Request("POST", "/", JSON), b'["<svg onload=f()>"]', False),
    (Request("POST", "/", JSON), b'["%s"]' % (b"tea " * 5000), False),
]
DEAR = (Request("POST", "/", JSON), b"[%s0]" % b"".join(b'"%d%%2525",' % n for n in range(300)))


@pytest.mark.parametrize("company", [[], [(*DEAR, False)]], ids=["cheap", "with-a-dear-one"])
def test_only_the_small_and_plain_are_allowed_and_each_is_counted_once(company):
    enforcer = Enforcer(Guard())
    for group in itertools.permutations(REQUESTS, 3):
        heads, bodies, expected = zip(*group, *company, strict=True)
        asked = [*zip(heads, map(enforcer.guard.route, heads), bodies, strict=True)]
        before = metrics.totals(metrics.REQUESTS, "channel")["proxy"]
        assert enforcer.allow_plain(asked, "proxy") == [*expected]
        assert metrics.totals(metrics.REQUESTS, "channel")["proxy"] == before + sum(expected)
