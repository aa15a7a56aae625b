from urllib.parse import quote

import pytest
from policies import ATTACK, flagged

from xssguard import Guard, Request
from xssguard.policy.config import Config

ROUTE = {"path": "/search", "mode": "monitor", "fields": {"query:q": "watch", "cookie:*": "ignore"}}
EXCEPTION = {"route": "/search", "field": "query:q", "reason": "why", "expires": "2999-01-01"}
SEARCH = f"/search?page=2&q={quote(ATTACK)}"


@pytest.fixture(params=[{"routes": [ROUTE]}, {"exceptions": [EXCEPTION]}], scope="module")
def guard(request):
    return Guard(Config(**request.param))


def fetch(referer, target="/logo.png", **headers):
    return Request("GET", target, {"Host": "a.example:8443", "Referer": referer, **headers})


def test_a_parameter_is_as_free_in_the_referer_as_on_its_page(guard):
    assert guard.inspect(fetch(f"https://a.example:8443{SEARCH}")).is_clean


@pytest.mark.parametrize(
    "referer",
    [
        f"https://b.example{SEARCH}",
        f"https://a.example/other?q={quote(ATTACK)}",
        f"https://a.example/search/../other?q={quote(ATTACK)}",
        f"https://a.example{SEARCH}&title={quote(ATTACK)}",
        f"https://a.example{SEARCH}#{quote(ATTACK)}",
        f"https://a.example/search?q={ATTACK}",
    ],
)
def test_the_rest_of_a_referer_is_judged(guard, referer):
    assert guard.inspect(fetch(referer)).action == "block"


def test_a_referer_lends_its_route_to_no_other_field(guard):
    request = fetch(f"https://a.example{SEARCH}", f"/a?q={quote(ATTACK)}", Cookie=f"c={ATTACK}")
    verdict = guard.inspect(request)
    assert (verdict.action, set(flagged(verdict))) == ("block", {"query:q", "cookie:c"})
