import gzip
import json
from urllib.parse import parse_qsl, quote, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from policies import ATTACK, get, post

from xssguard import Guard, Request
from xssguard.policy.config import Config
from xssguard.sanitise import cleaning

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=cut"
DIRTY, CLEAN = "<b>é</b><script>alert(1)</script>", "<b>é</b>"
TYPES = {"query:raw": "ignore", "query:code": "code", "query:answer": "secret", "json:post": "html"}


@pytest.fixture(scope="module")
def sanitise():
    guard = Guard(Config(mode="sanitise", fields=TYPES))

    def sanitise(request):
        verdict = guard.inspect(request)
        assert verdict.action == "sanitise"
        return guard.sanitise(request, verdict)

    return sanitise


def multipart(value, head=""):
    return post(
        b'--cut\r\nContent-Disposition: form-data; name="a"\r\n\r\n<I>kept & \r\n'
        b'--cut\r\nContent-Disposition: form-data; name="b"\r\n'
        + f"Content-Length: {len(value.encode())}\r\n{head}\r\n{value}\r\n".encode()
        + b'--cut\r\nContent-Disposition: form-data; name="b"; filename="b.png"\r\n\r\n'
        b"\x89PNG\r\n\x1a\n\0\xff\r\n--cut--\r\n",
        MULTIPART,
    )


def escape(value):
    return quote(value, safe="")


PLACES = {
    "query": lambda v: Request(
        "GET", f"/p%41?a=%7e+b&&q=%3cI%3e&q={escape(v)}&raw={escape(DIRTY)}&z"
    ),
    "form": lambda v: post(f"a=%7e+%ff&q={escape(v)}&q=%3CI%3E", FORM),
    "json": lambda v: post(f'{{ "a":1.50,"l":[["\\u0041<I>",{{"k":{json.dumps(v)}}}]] ,"a":0}}\n'),
    "json string": lambda v: post(json.dumps(v)),
    "json lines": lambda v: post(f'{{"a":"<I>"}}\n{{"a":{json.dumps(v)}}}\n'),
    "json called a form": lambda v: post(json.dumps({"a": v}), FORM),
    "json in a form": lambda v: post("d=" + escape(json.dumps({"a": v, "b": "&"})), FORM),
    "rich text": lambda v: post(json.dumps({"post": v + "<pre>&lt;svg onload=a()&gt;</pre>"})),
    "multipart": multipart,
    "cookie": lambda v: Request("GET", "/", {"Cookie": f'sid=a%2f;  n={escape(v)};b="c d"'}),
    "header": lambda v: Request("GET", "/", [("X-Note", "<I>"), ("User-Agent", v)], client="::1"),
    "referer": lambda v: Request("GET", "/", {"Referer": f"http://a.example/?b=1&q={escape(v)}"}),
}


@pytest.mark.parametrize("build", PLACES.values(), ids=PLACES)
def test_only_the_offending_value_changes(sanitise, build):
    assert sanitise(build(DIRTY)) == build(CLEAN)


@pytest.mark.parametrize(
    ("cookie", "cleaned"),
    [
        ("n=Ann <svg onload=alert(1)>B; b=1", "n=Ann B; b=1"),
        ("n=a&b<svg onload=alert(1)>", "n=a%26amp%3Bb"),
        ('n="a\\073b <svg onload=alert(1)>"', 'n="a\\073b "'),
    ],
)
def test_a_cookie_stays_one_cookie(sanitise, cookie, cleaned):
    assert sanitise(Request("GET", "/", {"Cookie": cookie})).header("cookie") == cleaned


PACKED = json.dumps([ATTACK]).encode()
UNSAFE = {
    "secret by name": get(password=ATTACK),
    "secret by type": get(answer=ATTACK),
    "secret inside json": get(d=json.dumps({"password": ATTACK})),
    "session cookie": Request("GET", "/", {"Cookie": f"session={ATTACK}"}),
    "code": get(code=ATTACK),
    "name": get(**{ATTACK: "1"}),
    "json key": post(json.dumps({ATTACK: 1})),
    "path": Request("GET", "/" + quote(ATTACK)),
    "host": Request("GET", "/", {"Host": "a" + DIRTY}),
    "not markup": get(q='" onfocus="alert(1)'),
    "script url": get(q="javascript:alert(1)"),
    "encoded twice": get(q=quote(ATTACK)),
    "joined by cleaning": get(q="java<x>script:<script>alert(1)</script>alert(1)"),
    "one of two": get(q=DIRTY, password=ATTACK),
    "not utf-8": Request("GET", "/?q=%e9" + quote(ATTACK)),
    "other charset": post(urlencode({"q": ATTACK}), FORM + "; charset=shift_jis"),
    "compressed": post(gzip.compress(PACKED), headers=[("Content-Encoding", "gzip")]),
    "digest": post(json.dumps([ATTACK]), headers=[("Content-Digest", "sha-256=:AA==:")]),
    "xml": post(f"<a><![CDATA[{ATTACK}]]></a>", "text/xml"),
    "new header": Request("GET", "/", {"X-Note": "a&#10;X-Admin: 1" + ATTACK}),
    "new part": multipart("\r\n--c<x>ut\r\n" + ATTACK),
    "encoded part": multipart(ATTACK, "Content-Transfer-Encoding: quoted-printable\r\n"),
    "deep nesting": get(q=ATTACK + "<div>" * 12_000),
}


@pytest.mark.parametrize("unsafe", UNSAFE.values(), ids=UNSAFE)
def test_what_cannot_be_rewritten_safely_is_blocked(sanitise, unsafe):
    assert sanitise(unsafe) is None


def test_a_blocking_gap_is_not_sanitised_away():
    guard = Guard(Config(mode="sanitise", limits={"depth": 2}))
    for request in (post("[[[[]]]]"), post(json.dumps([DIRTY, [[[]]]]))):
        assert guard.sanitise(request, guard.inspect(request)) is None


def test_a_long_honest_article_can_be_cleaned(sanitise):
    article = '<div><p>A <b>bold <i>move</i></b>,<br><a href="/a?b=1">here</a>.</p></div>' * 3000
    assert json.loads(sanitise(post(json.dumps({"post": article + DIRTY}))).body) == {
        "post": article + CLEAN
    }


@pytest.mark.parametrize(
    "html",
    [
        "<div>" * 20_000,
        "<div><!--</div>-->" * 10_000,
        "<p>" + "".join(f"<b id={n}>" for n in range(1000)) + "<p>a" * 1000,
        f'<p><a href="{"a" * 50_000}">' + "<p>a" * 1000,
        '<a b=">" ' + " ".join(f"a{n}" for n in range(30_000)) + ">",
        "".join(f"<html a{n}></html>" for n in range(5000)),
        "<table>" + "<b>a</b>" * 60_000 + "</table>",
    ],
    ids=["nesting", "closers", "formatting", "long link", "attributes", "merged", "table"],
)
def test_quadratic_markup_costs_too_much(html):
    assert cleaning.cost(html) > cleaning.WORK


@given(st.text("ab<>&=\"'/;%+ \n\\é", max_size=20))
def test_cleaning_never_adds_or_changes_a_neighbour(sanitise, noise):
    cleaned = sanitise(post(urlencode({"a": "1 &", "q": ATTACK + noise, "z": "2"}), FORM))
    if cleaned is not None:
        first, (name, value), last = parse_qsl(cleaned.body.decode(), keep_blank_values=True)
        assert (first, name, last) == (("a", "1 &"), "q", ("z", "2"))
        assert "onerror" not in value
        assert cleaned.header("content-length") == str(len(cleaned.body))


def test_a_value_that_only_starts_like_deep_json_is_cleaned(caplog):
    guard, request = Guard(Config(mode="sanitise")), get(q="[" * 5000 + DIRTY)
    cleaned = guard.sanitise(request, guard.inspect(request))
    assert parse_qsl(cleaned.target.decode()[2:]) == [("q", "[" * 5000 + CLEAN)]
    assert not caplog.records
