import json
from urllib.parse import quote

import pytest
from policies import ATTACK, flagged, guard_with
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient
from werkzeug.test import Client
from werkzeug.wrappers import Response

from xssguard import Guard, Request, asgi, wsgi
from xssguard.errors import ConfigError
from xssguard.policy.config import Config

FORM = ("Content-Type", "application/x-www-form-urlencoded")
PROXY = "10.0.0.1"


@pytest.fixture(params=["route", "exception"])
def freeing(request):
    """A guard that frees the field `text` where `when` holds."""

    def make(when, **settings):
        if request.param == "route":
            fields = {"form:text": "watch", "json:text": "watch"}
            return Guard(
                Config(routes=[{"path": "/a", "when": when, "fields": fields}], **settings)
            )
        entry = {"route": "/a", "when": when, "reason": "why", "expires": "2999-01-01"}
        entries = [entry | {"field": field} for field in ("form:text", "json:text")]
        return Guard(Config(exceptions=entries, **settings))

    return make


def passes(guard, query="", form="", headers=(), target="/a", **caller):
    body = f"{form}&text={quote(ATTACK)}"
    return guard.inspect(
        Request("POST", f"{target}?{query}", [FORM, *headers], body, **caller)
    ).is_clean


@pytest.mark.parametrize(
    "spelling",
    [
        *("rest_route", "rest.route", "rest+route", "rest[route", "+rest_route", "REST_ROUTE"),
        *("rest%5Froute", "rest_route[]", "rest_route[a]", "rest_route%00x", "[rest_route]"),
        *("a=1;rest_route", "rest%255Froute", "rest%u005Froute"),
    ],
)
def test_a_parameter_is_absent_only_in_every_spelling_and_place(freeing, spelling):
    guard = freeing({"absent": "rest_route"})
    assert passes(guard, "other=1&route=2")
    assert not passes(guard, f"{spelling}=/comments")
    assert not passes(guard, form=f"{spelling}=/comments")


def test_json_and_cookies_are_parameters_too(freeing):
    guard = freeing({"absent": "rest_route"})
    assert not passes(guard, "rest_route")
    assert not passes(guard, headers=[("Cookie", "rest_route=/comments")])
    for extra in ({}, {"rest_route": "/comments"}, {"rest_route": 7}):
        body = json.dumps({"text": ATTACK} | extra)
        request = Request("POST", "/a", {"Content-Type": "application/json"}, body)
        assert guard.inspect(request).is_clean == (not extra)


@pytest.mark.parametrize(
    ("query", "form", "expected"),
    [
        ("action=edit", "", True),
        ("action=save/12", "", True),
        ("%61ction=%65dit", "", True),
        ("action=edit", "action=edit", True),
        ("", "", False),
        ("action=Edit", "", False),
        ("Action=edit", "", False),
        ("", "action=edit", False),
        ("action=edit", "action=comment", False),
        ("action=edit&action=comment", "", False),
        ("action=comment&action=edit", "", False),
        ("action=edit&action=edit", "", False),
        ("action=edit&action", "", False),
        ("action=edit&+action=comment", "", False),
        ("action=edit&action[]=edit", "", False),
        ("action=save/1;action=comment", "", False),
        ("action=save/%zz", "", False),
        ("a#&action=edit", "", False),
        pytest.param("a&" * 1000 + "action=edit", "", False, id="past the thousandth"),
    ],
)
def test_a_parameter_is_equal_only_in_every_reading(freeing, query, form, expected):
    assert passes(freeing({"query": {"action": ["edit", "save/*"]}}), query, form) == expected


def test_present_and_form(freeing):
    guard = freeing({"present": "preview", "form": {"action": "edit"}})
    assert passes(guard, "preview", "action=edit")
    assert not passes(guard, "", "action=edit&preview=1")
    assert not passes(guard, "Preview", "action=edit")
    assert not passes(guard, "preview&action=edit")
    assert not passes(guard, "preview&action=comment", "action=edit")


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("Host: admin.example", True),
        ("Host: ADMIN.example:8443", True),
        ("Host: a.staff.example|X-Forwarded-Host: admin.example", True),
        ("Accept: */*", False),
        ("Host: www.example", False),
        ("Host: admin.example.", False),
        ("Host: www.example/.staff.example", False),
        ("X-Forwarded-Host: admin.example", False),
        ("Host: admin.example|Host: www.example", False),
        ("Host: www.example|X-Forwarded-Host: admin.example", False),
        ("Host: admin.example|X_Forwarded_Host: admin.example, www.example", False),
        ('Host: admin.example|Forwarded: for=a;Host="www.example"', False),
    ],
)
def test_every_named_host_must_match(freeing, headers, expected):
    guard = freeing({"host": ["admin.example", "*.staff.example"]})
    headers = [line.split(": ") for line in headers.split("|")]
    assert passes(guard, headers=headers) == expected
    assert not passes(guard, headers=headers, target="http://www.example/a")


def test_a_role_header_is_believed_only_from_a_trusted_proxy(freeing):
    guard = freeing({"role": "admin"}, role_header="X-Role", trusted_proxies=[PROXY])
    admin = ("X-Role", "editor, admin")
    assert passes(guard, headers=[admin], client=PROXY)
    assert passes(guard, roles=["admin"])
    assert not passes(guard, roles="administrator")
    assert not passes(guard, headers=[admin])
    assert not passes(guard, headers=[admin, ("X-Forwarded-For", PROXY)], client="192.0.2.1")
    assert not passes(guard, headers=[admin, ("X-Role", "visitor")], client=PROXY)
    assert not passes(guard, headers=[("X_Role", "admin")], client=PROXY)


@pytest.mark.parametrize(("roles", "status"), [(["admin"], 200), (None, 403)])
def test_the_application_vouches_through_the_scope_or_environ(freeing, roles, status):
    guard = freeing({"role": "admin"})
    client = Client(wsgi.GuardMiddleware(Response("ok"), guard))
    sent = {"data": {"text": ATTACK}, "headers": {"xssguard.roles": "admin"}}
    response = client.post("/a", **sent, environ_overrides={"xssguard.roles": roles})
    assert response.status_code == status
    guarded = asgi.GuardMiddleware(PlainTextResponse("ok"), guard)

    async def vouching(scope, receive, send):
        await guarded(scope | {"xssguard.roles": roles}, receive, send)

    assert TestClient(vouching).post("/a", **sent).status_code == status


def test_a_stricter_route_holds_if_its_condition_might():
    routes = [{"path": "/a"}, {"path": "/a", "when": {"present": "debug"}, "mode": "block"}]
    guard = Guard(Config(mode="monitor", routes=routes))
    modes = [guard.route(Request("GET", f"/a?{q}")).mode for q in ("a=1", "debug", "DEBUG=1")]
    assert modes == ["monitor", "block", "block"]
    # The parameter may be in a body that the guard is not shown.
    assert guard.route(Request("POST", "/a", [FORM])).mode == "block"


def test_a_condition_frees_no_other_field(freeing):
    request = Request("POST", "/a", [FORM], f"text={ATTACK}&title={ATTACK}", roles="admin")
    assert "form:title" in flagged(freeing({"role": "admin"}).inspect(request))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('[[routes]]\npath = "/"\nwhen = {}', "cannot be empty"),
        ('[[routes]]\npath = "/"\nwhen = { role = [], absent = "a" }', "cannot be empty"),
        ('[[routes]]\npath = "/"\nwhen = { roles = "a" }', "Did you mean role?"),
        ('[[routes]]\npath = "/"\nwhen = { host = "a.example:80" }', "no scheme or port"),
        ('[[routes]]\npath = "/"\nwhen = { role = "a" }\n' * 2, "both match"),
        ('role_header = "X-Role"', "only from trusted_proxies"),
    ],
)
def test_mistakes_are_explained(tmp_path, settings, message):
    with pytest.raises(ConfigError, match=message):
        guard_with(tmp_path, settings)
