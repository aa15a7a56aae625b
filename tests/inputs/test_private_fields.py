import base64
import gzip
import json
import re
from urllib.parse import quote, urlencode

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from passwords import ATTEMPT, LAYOUTS, leaks, outputs, passwords
from policies import ATTACK, guard_with

from xssguard import Guard, Request
from xssguard.alerts.describe import describe
from xssguard.transport.enforcer import Enforcer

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
    "gzip": lambda pairs: Request(
        "POST", "/login", FORM | {"Content-Encoding": "gzip"}, gzip.compress(pairs.encode())
    ),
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
    deep = ATTACK
    for _ in range(18):
        deep = base64.b64encode(deep.encode()).decode()
    deep = quote(deep, safe="")
    verdict = Guard().inspect(CARRIERS["form"](f"bio={deep}&password=a<&tulip={deep}"))
    assert [gap.field for gap in verdict.gaps] == ["form:bio", "form:[redacted]"]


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


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_output_holds_a_password(layout):
    assert list(leaks(CHECKPOINT.guard, layout, passwords(40, seed=layout))) == []


def test_the_search_for_leaks_sees_every_output():
    request = Request("GET", "/?q=" + quote(ATTACK))
    seen = {output for output, text in outputs(CHECKPOINT.guard, request) if ATTACK in text}
    assert seen == {"scan", "row", "redaction", "alert", "federation"}


DESCRIBED = ["typed", "JSON Patch", "SCIM", "value first", "XML field", "XML attribute", "XML-RPC"]


@pytest.mark.parametrize("layout", [*DESCRIBED, "login call", "pair", "form array", "mistyped"])
@pytest.mark.parametrize("attack", [ATTACK, ATTEMPT])
def test_a_sibling_hides_the_text_and_relaxes_nothing(layout, attack):
    verdict = CHECKPOINT.guard.inspect(LAYOUTS[layout](attack))
    assert verdict.is_attack
    assert {finding.reading for finding in verdict.findings} == {""}


def test_a_sibling_counts_among_thousands_of_fields():
    document = {"name": "password", **{f"k{n}": "v" for n in range(2000)}, "value": ATTACK}
    (finding,) = CHECKPOINT.guard.inspect(Request("POST", "/", {}, json.dumps(document))).findings
    assert finding.reading == ""


def test_a_sibling_covers_only_its_own_object():
    body = json.dumps([{"value": "tulip", "name": "password"}, {"value": ATTACK, "name": "bio"}])
    assert shown(alert_of(Request("POST", "/", {}, body))) == {("json:[].value", ATTACK)}


@pytest.mark.parametrize(
    "text",
    [ATTACK, "alert(1)", "';save()//", "<svg/onload=f()>", "Fill in the <form> now."],
)
def test_attacks_and_honest_values_beside_a_password_still_become_rows(text):
    request = CARRIERS["form"](urlencode({"password": "Tr0ub4dor&3", "note": text}))
    assert [row for output, row in outputs(CHECKPOINT.guard, request) if output == "row"] == [text]
