import gzip
from fnmatch import fnmatchcase
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xssguard import Action, Request
from xssguard.policy.config import Config
from xssguard.policy.field_types import Selector
from xssguard.policy.senders import find_sender


def router(mode, *routes, **settings):
    return Config(mode=mode, routes=routes, **settings).router()


LAX_DOCS = router("block", {"path": "/docs/*", "mode": "monitor"})
STRICT_ADMIN = router("monitor", {"path": "/admin/*", "mode": "block"})


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("/posts/new", "/posts/new"),
        ("/posts/7", "/posts/{id}"),
        ("/posts/7/?a=/b", "/posts/{id}"),
        ("/posts/a%20b", "/posts/{id}"),
        ("/posts/me%40mail.example", "/posts/{id}"),
        ("http://site.example/posts/7", "/posts/{id}"),
        ("/posts/7/edit", "/posts/*"),
        ("/posts", "/posts/*"),
        ("/caf%C3%A9", "/café"),
        ("/", "/"),
        ("/postscript", "default"),
    ],
)
def test_the_most_specific_route_wins_in_any_order(target, name):
    routes = [{"path": path} for path in ("/posts/*", "/posts/{id}", "/posts/new", "/café", "/")]
    for order in (routes, routes[::-1]):
        assert router("block", *order).match(Request("GET", target)).name == name


@pytest.mark.parametrize(
    "target",
    [
        "/docs/../admin",
        "/admin/../docs/a",
        "/docs/%2e%2e/admin",
        "/docs/%252e%252e/admin",
        "/docs/..;/admin",
        "/docs/..%2fadmin",
        "/docs/..\\admin",
        "/docs/a//../../admin",
        "/docs%2fa",
        "/docs;x/a",
        "//docs/a",
        "/DOCS/a",
        "/admin#/../docs/a",
        "/admin?/docs/a",
        "http://site.example?/docs/a",
        "/docs/%" + "25" * 500 + "2e%" + "25" * 500 + "2e/admin",
    ],
)
def test_an_odd_path_does_not_reach_a_lax_route(target):
    assert LAX_DOCS.match(Request("GET", target)).mode == "block"


@pytest.mark.parametrize(
    "target",
    [
        "//admin/a",
        "/./admin",
        "/x/../admin",
        "/admin/../x",
        "/admin;x/a",
        "/;x/admin",
        "/admin%2fa",
        "/%61dmin",
        "/ADMIN",
        "/admin\\a",
        "/admin#x",
        "/admin%00x",
        "//site.example/admin",
        "admin/a",
    ],
)
def test_an_odd_path_does_not_leave_a_strict_route(target):
    assert STRICT_ADMIN.match(Request("GET", target)).mode == "block"


@pytest.mark.parametrize("target", ["/docs/a//b", "/docs/a;v=1", "/docs/a%2Fb", "/docs/a/../b"])
def test_an_odd_path_keeps_the_route_that_every_reading_has(target):
    assert LAX_DOCS.match(Request("GET", target)).mode == "monitor"


def test_methods():
    routes = router("block", {"path": "/a", "methods": ["get"], "mode": "monitor"})
    modes = [routes.match(Request(method, "/a")).mode for method in ("GET", "HEAD", "POST")]
    assert modes == ["monitor", "monitor", "block"]
    assert routes.match(Request("GET", "/a", {"X-HTTP-Method-Override": "PUT"})).mode == "block"


def test_a_route_inherits_and_an_ambiguous_path_gets_the_least_of_each():
    upload = {"path": "/up/*", "on_gap": "alert", "limits": {"fields": 900, "depth": 3}}
    routes = router("block", upload, limits={"fields": 50, "text_bytes": 1000})

    def settings(target):
        policy = routes.match(Request("GET", target))
        return policy.limits.text_bytes, policy.limits.fields, policy.limits.depth, policy.on_gap

    assert settings("/up/a") == (1000, 900, 3, Action.ALERT)
    assert settings("/up/../a") == (1000, 50, 3, Action.BLOCK)


@given(st.text("ab*", max_size=6), st.text("ab", max_size=8))
def test_selectors_match_like_globs(pattern, label):
    assert Selector(pattern).matches(label) == fnmatchcase(label, pattern)


@pytest.mark.parametrize(
    ("peer", "forwarded", "sender"),
    [
        ("192.0.2.1", ["198.51.100.1"], "192.0.2.1"),
        ("10.0.0.1", [], "10.0.0.1"),
        ("10.0.0.1", ["203.0.113.9, 198.51.100.1, 10.0.0.2"], "198.51.100.1"),
        ("10.0.0.1", ["10.0.0.9", "198.51.100.1"], "198.51.100.1"),
        ("10.0.0.1", ["198.51.100.1:4711"], "198.51.100.1"),
        ("::ffff:10.0.0.1", ["[2001:DB8::1]:80"], "2001:db8::1"),
        ("10.0.0.1", ["fe80::1%<b>"], "fe80::1"),
        ("10.0.0.1", ["198.51.100.1, unknown, 10.0.0.2"], "10.0.0.2"),
        (None, ["198.51.100.1"], None),
    ],
)
def test_forwarded_for_is_believed_only_through_trusted_proxies(peer, forwarded, sender):
    request = Request("GET", "/", [("X-Forwarded-For", line) for line in forwarded], client=peer)
    assert find_sender(request, [ip_network("10.0.0.0/8")]) == sender
    assert find_sender(request, []) == peer


LAX_POST = router("block", {"path": "/a", "methods": ["POST"], "mode": "monitor"})
FORM = {"Content-Type": "application/x-www-form-urlencoded"}
PACKED = FORM | {"Content-Encoding": "gzip"}


@pytest.mark.parametrize(
    ("target", "headers", "body", "mode"),
    [
        ("/a", FORM, "x=1", "monitor"),
        ("/a", FORM, "x=_method&_method=post", "monitor"),
        ("/a", FORM | {"Content-Length": "0"}, "", "monitor"),
        ("/a", FORM, "x=1&_method=PUT", "block"),
        ("/a", FORM, "%5Fmethod=put", "block"),
        ("/a", FORM, ".method=PUT", "block"),
        ("/a?_method=DELETE", FORM, "x=1", "block"),
        ("/a", {"Content-Type": "application/json"}, '{"\\u005fmethod":"PUT"}', "block"),
        (
            "/a",
            FORM | {"Content-Encoding": "gzip"},
            gzip.compress(b"_method=PUT", mtime=0),
            "block",
        ),
        ("/a", FORM | {"X_HTTP_Method_Override": "PUT"}, "x=1", "block"),
        ("/a", FORM | {"Content-Length": "11"}, "", "block"),
    ],
)
def test_a_method_field_does_not_borrow_the_post_route(target, headers, body, mode):
    assert LAX_POST.match(Request("POST", target, headers, body)).mode == mode


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("/shop/admin/a", "/admin/*"),
        ("/shop/docs/a", "/shop/docs/*"),
        ("/shop", "/"),
        ("/shop/other", "/*"),
        ("/shopadmin/a", "/*"),
    ],
)
def test_a_mounted_application_has_routes_with_or_without_its_mount(target, name):
    routes = router("block", *({"path": p} for p in ("/*", "/", "/admin/*", "/shop/docs/*")))
    assert routes.match(Request("GET", target, mount=b"/shop")).name == name
