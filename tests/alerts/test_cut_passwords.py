import json
import re
from urllib.parse import quote, urlencode

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from policies import ATTACK, guard_with

from xssguard import Action, Gap, Guard, Request, Verdict
from xssguard.alerts.cut_passwords import hide_cut_passwords
from xssguard.alerts.describe import describe
from xssguard.transport.enforcer import Enforcer
from xssguard.verdict import GapKind

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
PASSWORDS = [
    "tulip&tulip<script>alert(1)</script>tulip",
    "tulip<script>a&tulip(1)</script>tulip",
    f"tulip{ATTACK}&tulip{ATTACK}tulip",
    f"tulip{ATTACK}&tulip=tulip",
    f"tulip&a={ATTACK}tulip",
    f"tulip&tulip&a=tulip{ATTACK}",
    "tulip&tulip=<script>alert(1</script>tulip",
    f"tulip;tulip={ATTACK}tulip",
    f"tulip#tulip{ATTACK}",
    f"&tulip{ATTACK}",
    quote(f"tulip&tulip{ATTACK}tulip", safe="&=()"),
]
CARRIERS = {
    "form": lambda pairs: Request("POST", "/login", FORM, pairs),
    "text": lambda pairs: Request("POST", "/login", {"Content-Type": "text/plain"}, pairs),
    "query": lambda pairs: Request("GET", f"/login?{pairs}"),
    "referer": lambda pairs: Request("GET", "/", {"Referer": f"https://shop.example/?{pairs}"}),
}
CHECKPOINT = Enforcer(Guard())


def alert_of(request, enforcer=CHECKPOINT):
    route = enforcer.route(request)
    return describe(enforcer.rule(request, route, request.body).verdict, request, route, "http")


def shown(alert):
    return {(f.field, f.excerpt and f.excerpt.match) for f in alert.findings}


@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize("user", ["sam", "o'neil", ATTACK])
@pytest.mark.parametrize("password", PASSWORDS)
def test_no_part_of_a_cut_password_is_shown(carrier, user, password):
    alert = alert_of(CARRIERS[carrier](f"user={user}&password={password}&next=/home"))
    assert alert.is_attack
    assert "tulip" not in alert.to_json()


@settings(deadline=None)
@given(st.lists(st.sampled_from(["tulip", "&", ";", "#", "=", "'", " "]), max_size=8), st.data())
def test_wherever_the_separators_fall(pieces, data):
    pieces.insert(data.draw(st.integers(0, len(pieces))), ATTACK)
    password = "".join(pieces)
    assume(not re.search("&(tulip)+=", password))
    for carry in CARRIERS.values():
        assert "tulip" not in alert_of(carry("pwd=" + password)).to_json()


@pytest.mark.parametrize("password", PASSWORDS)
def test_json_that_is_labelled_as_a_form(password):
    request = CARRIERS["form"](json.dumps({"user": ATTACK, "password": password}))
    alert = alert_of(request)
    assert ("json:user", ATTACK) in shown(alert)
    assert "tulip" not in alert.to_json()


@pytest.mark.parametrize("frame", [str, str.encode])
def test_a_websocket_message(frame):
    handshake = Request("GET", "/socket")
    verdict = CHECKPOINT.rule_on_message(handshake, frame(f"pw=a&tulip{ATTACK}")).verdict
    alert = describe(verdict, handshake, CHECKPOINT.route(handshake), "websocket")
    assert alert.is_attack
    assert "tulip" not in alert.to_json()


@pytest.mark.parametrize("carrier", CARRIERS)
def test_a_field_that_the_policy_calls_secret(tmp_path, carrier):
    guard = guard_with(tmp_path, '[fields]\n"form:word" = "secret"\n"query:word" = "secret"')
    alert = alert_of(CARRIERS[carrier](f"word=tulip&tulip{ATTACK}"), Enforcer(guard))
    assert alert.is_attack
    assert "tulip" not in alert.to_json()


def test_a_gap_does_not_name_the_rest():
    gaps = [Gap(kind=GapKind.TOO_DEEP, field=f"form:{n}", reason="deep") for n in ("bio", "tulip")]
    verdict = Verdict(action=Action.BLOCK, score=0, findings=(), gaps=tuple(gaps), model_id="m")
    request = CARRIERS["form"]("bio=a&password=a&tulip=<b>")
    hidden = hide_cut_passwords(verdict, request, CHECKPOINT.route(request))
    assert [gap.field for gap in hidden.gaps] == ["form:bio", "form:[redacted]"]


@pytest.mark.parametrize(
    "pairs",
    [
        urlencode({"password": "a&b<c>", "bio": ATTACK, "user[first name]": "O'Neil"}),
        f"password=YQ==&bio={quote(ATTACK, safe='()')}&name=O'Neil\n",
        f"csrf_token=abc&bio={ATTACK}",
        f"password=tulip&bio={ATTACK}",
        f"bio={ATTACK}&password=a&b<c>",
    ],
)
def test_fields_that_are_no_part_of_a_password_stay_readable(pairs):
    assert ("form:bio", ATTACK) in shown(alert_of(CARRIERS["form"](pairs)))


def test_only_the_first_of_very_many_findings_are_sought_before_the_password():
    request = CARRIERS["form"](f"bio={quote(ATTACK)}&" * 300 + "password=a&b")
    verdict = hide_cut_passwords(Guard().inspect(request), request, CHECKPOINT.route(request))
    assert [finding.reading for finding in verdict.findings] == [ATTACK] * 100 + [""] * 200
