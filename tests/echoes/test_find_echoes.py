import base64
import gzip
import html
import json
from urllib.parse import quote

import brotli
import pytest
from echo_pages import PLACES, page
from fragments import ATTACKS, HARMLESS, SYNTAX, soup
from hypothesis import given

from xssguard import EchoContext, Guard, Request, Response
from xssguard.echoes.memory import MOST_STORED
from xssguard.limits import MIB
from xssguard.policy.config import Config

HTML = {"Content-Type": "text/html; charset=utf-8"}
NAME, ATTACK = "O'Brien <new>", "<img src=x onerror=alert(1)>"


def get(value):
    return Request("GET", "/find?q=" + quote(value, errors="replace"))


def found(guard, value, body, headers=HTML, status=200, **options):
    echoes = guard.find_echoes(get(value), Response(status, headers, body), **options)
    return [(echo.context, echo.state) for echo in echoes]


@pytest.mark.parametrize(
    ("place", "context"),
    {
        "text": "html",
        "title": "raw-text",
        "comment": "comment",
        "link": "url",
        "single quotes": "attribute",
        "bare value": "bare-attribute",
        "srcdoc": "srcdoc",
        "attribute name": "attribute-name",
        "handler's string": "handler",
        "style element": "css",
        "script, bare": "script",
        "pattern": "script-regex",
        "script, single quotes": "script-string",
        "block comment": "script-comment",
        "template literal": "template-literal",
    }.items(),
)
def test_one_honest_name_shows_a_hole_with_its_context_and_fix(guard, place, context):
    (echo,) = guard.find_echoes(get(NAME), Response(200, HTML, "\n" + page(place, str, NAME)))
    assert (echo.field, echo.context, echo.state, echo.line) == ("query:q", context, "unescaped", 2)
    assert EchoContext(context).fix


def test_each_place_has_its_own_state(guard):
    body = f"<title>{html.escape(ATTACK)}</title><p>{ATTACK}</p><textarea>{ATTACK}</textarea>"
    assert found(guard, ATTACK, body) == [("raw-text", "unescaped"), ("html", "live")]
    assert found(guard, NAME, f"<p>{html.escape(NAME).upper()}</p>") == [("html", "escaped")]
    assert found(guard, "green tea", "<p>green tea</p>") == []


@pytest.mark.parametrize(
    "own",
    ['<script src="/app.js"></script>', 'onclick="window.print()"', "window.print()", "<form>"],
)
def test_quoting_the_pages_own_markup_is_no_hole(guard, own):
    rest = '<script src="/app.js"></script><form><p onclick="window.print()">Print</p></form>'
    assert all(state == "escaped" for _, state in found(guard, own, html.escape(own) + rest))
    assert found(guard, own, rest, baseline=Response(200, HTML, rest)) == []


def test_a_baseline_shows_an_echo_of_the_pages_own_markup(guard):
    own = '<script src="/app.js"></script>'
    body, baseline = own + html.escape(own) + own, Response(200, HTML, own)
    assert ("html", "live") in found(guard, own, body, baseline=baseline)


def test_what_a_sanitiser_keeps_is_no_hole_unless_it_runs(guard):
    assert found(guard, "<b>Hello</b> you", "<p><b>Hello</b> you</p>") == []
    assert found(guard, ATTACK, '<img src="x">') == []
    assert found(guard, ATTACK, '<img src="x" onerror="alert(1)" />') == [("html", "live")]


@pytest.mark.parametrize(
    ("headers", "status", "state"),
    [
        ({"Content-Type": "image/svg+xml"}, 200, "live"),
        ({}, 404, "live"),
        (HTML | {"Content-Security-Policy": "default-src 'self'"}, 200, "unescaped"),
        (HTML | {"Content-Security-Policy": "script-src 'unsafe-inline'"}, 200, "live"),
        (HTML | {"Content-Security-Policy": "img-src *; sandbox allow-scripts"}, 200, None),
        (
            HTML | {"Content-Security-Policy": "sandbox allow-same-origin allow-scripts"},
            200,
            "live",
        ),
        ({"Content-Type": "application/json"}, 200, None),
        (HTML | {"Content-Disposition": "attachment"}, 200, None),
        (HTML | {"Location": "/"}, 302, None),
    ],
)
def test_the_head_says_whether_a_browser_would_run_it(guard, headers, status, state):
    attack = "<script>alert(1)</script>"
    states = [each for _, each in found(guard, attack, f"<svg>{attack}</svg>", headers, status)]
    assert states == ([state] if state else [])


@pytest.mark.parametrize(
    ("returned", "state"),
    [(r"\\';f(1)//", "live"), (r"\';f(1)//", "unescaped"), (r"\\\';f(1)//", "escaped")],
)
def test_a_backslash_before_a_quote(guard, returned, state):
    body = f"<script>a = '{returned}'</script>"
    assert found(guard, r"\';f(1)//", body) == [("script-string", state)]


@pytest.mark.parametrize(
    ("source", "policy", "state"),
    [
        ("https://cdn.example/a.js", "script-src https:", "live"),
        ("//cdn.example/a.js", "default-src 'self' https://*.example/js/", "live"),
        ("/uploads/a.js", "script-src 'self'", "live"),
        ("//cdn.example/a.js", "script-src 'self' 'unsafe-inline'", "unescaped"),
        ("//cdn.example/a.js", "script-src 'nonce-a' 'strict-dynamic' https:", "unescaped"),
        ("//cdn.example/a.js", "script-src *, script-src 'none'", "unescaped"),
    ],
)
def test_a_script_from_an_address_is_live_if_the_policy_allows_it(guard, source, policy, state):
    attack, headers = f"<script src={source}></script>", {"Content-Security-Policy": policy}
    assert found(guard, attack, f"<p>{attack}</p>", HTML | headers) == [("html", state)]


@pytest.mark.parametrize("page", ["hi<br>{}", "<p>hi</p><p>{}</p>", "{}…"])
def test_an_attack_is_found_though_the_page_changed_the_text_round_it(guard, page):
    assert ("html", "live") in found(guard, f"hi\n\n{ATTACK} and *so* on", page.format(ATTACK))


@pytest.mark.parametrize("copies", [40, 3000])
def test_a_live_echo_is_found_after_many_escaped_ones(guard, copies):
    page = f"<p>{html.escape(ATTACK)}</p>" * copies + ATTACK
    echoes = guard.find_echoes(get(ATTACK), Response(200, HTML, page))
    assert ([echo.state for echo in echoes], bool(echoes.unread)) == (["live"], copies > 64)


def test_a_script_response(guard):
    script = {"Content-Type": "text/javascript"}
    assert found(guard, "alert(1);cb", "alert(1);cb([1])", script) == [("script", "live")]
    assert found(guard, NAME, f"cb({json.dumps(NAME)})", script) == []
    assert found(guard, NAME, f"cb('{NAME}')", script) == [("script-string", "unescaped")]


@pytest.mark.parametrize(
    ("headers", "encode"),
    [
        (HTML | {"Content-Encoding": "gzip"}, lambda text: gzip.compress(text.encode())),
        (HTML | {"Content-Encoding": "br"}, lambda text: brotli.compress(text.encode())),
        ({"Content-Type": "text/html; charset=Shift_JIS"}, lambda text: text.encode("cp932")),
        ({"Content-Type": "text/html"}, lambda text: text.encode("utf-16")),
        ({}, lambda text: ('<meta charset="euc-jp">' + text).encode("euc-jp")),
    ],
)
def test_compression_and_charsets(guard, headers, encode):
    value = "東京 tea <new>"
    assert found(guard, value, encode(f"<p>{value}</p>"), headers) == [("html", "unescaped")]


def test_any_field_and_what_the_application_decodes_in_it(guard):
    state = base64.b64encode(json.dumps({"name": NAME}).encode()).decode()
    requests = {
        "query:state": Request("GET", "/?state=" + quote(state)),
        "json:user.name": Request("POST", "/", {}, json.dumps({"user": {"name": NAME}})),
        "cookie:name": Request("GET", "/", {"Cookie": "name=" + quote(NAME)}),
        "header:user-agent": Request("GET", "/", {"User-Agent": NAME}),
    }
    for field, request in requests.items():
        echoes = guard.find_echoes(request, Response(200, HTML, f"<p>{NAME}</p>"))
        assert [(echo.field, echo.state) for echo in echoes] == [(field, "unescaped")]


def test_an_attack_deep_in_a_long_value(guard):
    value = "It's tea time. " * 500 + "<script>" + "var a = 1;" * 500 + "</script>"
    assert ("html", "live") in found(guard, value, f"<p>{value}</p>")


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (" " * 2 * MIB + NAME, HTML),
        ("<div>" * 5000 + NAME, HTML),
        (f"<p>{NAME}</p>", HTML | {"Content-Encoding": "compress"}),
        (gzip.compress(b" " * 8 * MIB, mtime=0), HTML | {"Content-Encoding": "gzip"}),
    ],
    ids=["long", "deep", "coding", "bomb"],
)
def test_what_was_not_searched_is_said(guard, body, headers):
    assert guard.find_echoes(get(NAME), Response(200, headers, body)).unread
    assert not guard.find_echoes(get(NAME), Response(200, HTML, NAME)).unread


EXCEPTION = {"route": "/find", "field": "query:q", "reason": "a test", "expires": "2999-01-01"}


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "monitor"},
        {"fields": {"query:q": "watch"}},
        {"exceptions": [EXCEPTION]},
        {"exceptions": [EXCEPTION | {"context": "html"}]},
    ],
)
def test_what_was_let_through_is_reported_when_it_comes_back_live(settings):
    guard, later = Guard(Config(**settings)), Request("GET", "/wall")
    guard.inspect(get("Hello " + ATTACK))
    assert guard.find_echoes(later, Response(200, HTML, html.escape(ATTACK))) == []
    (echo,) = guard.find_echoes(later, Response(200, HTML, f"<li>Hello {ATTACK}</li>"))
    assert (echo.field, echo.state, echo.stored, echo.source) == ("query:q", "live", True, "/find")


def test_no_secret_and_nothing_refused_is_stored_and_the_store_is_bounded():
    (blocking := Guard()).inspect(get(ATTACK))
    (guard := Guard(Config(mode="monitor"))).inspect(Request("GET", "/?password=" + quote(ATTACK)))
    assert not blocking.has_stored_content
    assert not guard.has_stored_content
    for number in range(MOST_STORED + 10):
        guard.inspect(get(f"<svg onload=f({number})>"))
    assert len(guard._stored.all()) == MOST_STORED


@given(soup(HARMLESS + SYNTAX + ATTACKS, 6))
def test_a_page_that_escapes_its_text_has_no_hole_and_no_value_breaks_the_search(guard, value):
    echoes = guard.find_echoes(get(value), Response(200, HTML, f"<dd>{html.escape(value)}</dd>"))
    assert not any(echo.is_hole for echo in echoes)
    for place in ("handler's string", "srcdoc", "pattern", "attribute name"):
        text = PLACES[place].template.replace("§", value)
        assert guard.find_echoes(get(value), Response(200, HTML, text)).unread is None
