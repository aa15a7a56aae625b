import json
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from policies import ATTACK, DOUBTFUL, NERVOUS, bundle_with, flagged, get, post

from xssguard import Guard, Request
from xssguard.policy.config import Config

TODAY = datetime.now(UTC).date()
TYPES = {f"query:{name}": name for name in ("text", "html", "secret", "code", "ignore")}


@pytest.fixture(scope="module")
def nervous(tmp_path_factory):
    """Flags whatever reaches its network, so these tests do not depend on the weights."""
    return bundle_with(tmp_path_factory.mktemp("model") / "bundle", NERVOUS)


@pytest.fixture(scope="module")
def typed(nervous):
    return Guard(Config(fields=TYPES | {"query:token_help": "text"}), nervous)


@pytest.mark.parametrize(
    ("value", "flagging"),
    [
        (ATTACK, "text html secret code"),
        (quote(ATTACK), "text html secret code"),
        ('<a href="&#106;avascript:alert(1)">a</a>', "text html secret code"),
        ('<iframe srcdoc="&lt;script&gt;alert(1)&lt;/script&gt;">', "text html secret code"),
        ("&lt;script&gt;alert(1)&lt;/script&gt;" + quote(ATTACK), "text html secret code"),
        (DOUBTFUL, "text html"),
        ("&lt;script&gt;alert(1)&lt;/script&gt;" + DOUBTFUL, "text html secret"),
        ("&lt;script&gt;alert(1)&lt;/script&gt;", "text secret"),
        ("';alert(1)//", "text secret"),
        ("eval(document.cookie)", "text"),
        ('<p class="a">An <a href="https://a.example/?a=1&amp;b=2">honest</a> post</p>', ""),
    ],
)
def test_what_each_type_flags(typed, value, flagging):
    names = ["text", "html", "secret", "code", "ignore"] if flagging else ["html"]
    verdict = typed.inspect(get(**dict.fromkeys(names, value)))
    assert flagged(verdict) == [f"query:{name}" for name in flagging.split()]
    assert (verdict.score > 0) == bool(flagging)


def test_secrets_carry_no_text(typed):
    verdict = typed.inspect(get(secret="1" + ATTACK, password=ATTACK, token_help=ATTACK))
    assert {finding.name: finding.reading for finding in verdict.findings} == {
        "secret": "",
        "password": "",
        "token_help": ATTACK,
    }


def test_a_secret_does_not_show_through_a_damaged_body():
    guard = Guard(Config(fields={"json:answer": "secret"}))
    verdict = guard.inspect(post(f'{{"answer": "rosebud", "a": "{ATTACK}", oops'))
    assert {finding.field: finding.reading for finding in verdict.findings} == {
        "json:a": ATTACK,
        "body": "",
    }


def test_a_secret_parameter_does_not_show_through_the_referer():
    guard = Guard(Config(fields={"query:answer": "secret"}))
    referer = f"https://a.example/?answer=rosebud&q={quote(ATTACK)}"
    verdict = guard.inspect(post("", headers=[("Referer", referer)]))
    assert {finding.field: finding.reading for finding in verdict.findings} == {
        "header:referer": "",
        "header:referer.q": ATTACK,
    }
    # Unescaped, the attack is found in the whole header, beside the secret.
    verdict = guard.inspect(post("", headers=[("Referer", referer.replace(quote(ATTACK), ATTACK))]))
    assert {finding.field: finding.reading for finding in verdict.findings}["header:referer"] == ""


def test_a_type_never_exempts_a_name():
    verdict = Guard(Config(fields={"json:*": "ignore"})).inspect(post(json.dumps({ATTACK: ATTACK})))
    assert [finding.in_name for finding in verdict.findings] == [True]


def test_the_route_and_then_the_most_specific_selector_win():
    fields = {"json:*": "ignore", "json:items[].*": "text", "header:X-Raw": "ignore"}
    guard = Guard(Config(fields=fields, routes=[{"path": "/a", "fields": {"json:*": "text"}}]))
    body, headers = json.dumps({"a": ATTACK, "items": [{"b": ATTACK}]}), [("X-RAW", ATTACK)]
    assert flagged(guard.inspect(post(body, headers=headers))) == ["json:items[].b"]
    assert flagged(guard.inspect(post(body, path="/a"))) == ["json:a", "json:items[].b"]


def test_an_ambiguous_path_loses_lax_types_and_keeps_secrets_hidden(nervous):
    guard = Guard(
        Config(routes=[{"path": "/a/*", "fields": TYPES | {"query:answer": "secret"}}]), nervous
    )
    assert guard.inspect(get("/a/b", ignore=ATTACK, answer=DOUBTFUL)).is_clean
    verdict = guard.inspect(get("/a/../b", ignore=ATTACK, answer=DOUBTFUL))
    assert [finding.reading for finding in verdict.findings] == [ATTACK, ""]


def excepting(model=None, expires=TODAY + timedelta(1), **extra):
    entry = {"route": "/a/{id}", "field": "query:q", "reason": "a test", "expires": expires}
    return Guard(Config(exceptions=[entry | extra]), model)


def test_an_exception_covers_one_field_on_one_route():
    guard = excepting()
    verdict = guard.inspect(get("/a/1", q=ATTACK))
    assert (verdict.is_clean, verdict.score) == (True, 0)
    assert flagged(guard.inspect(get("/a/1", q=ATTACK, r=ATTACK))) == ["query:r"]
    assert flagged(guard.inspect(Request("GET", "/a/1", {"Cookie": f"q={ATTACK}"}))) == ["cookie:q"]
    for path in ("/a", "/a/1/b", "/a/..", "/a/1%2f..%2f..%2fb", "/b/../a/1"):
        assert flagged(guard.inspect(get(path, q=ATTACK))) == ["query:q"], path


def test_an_expired_exception_is_logged_and_void(caplog):
    assert excepting(expires=TODAY - timedelta(1)).inspect(get("/a/1", q=ATTACK)).is_attack
    assert "query:q on /a/{id} expired" in caplog.text


@pytest.mark.parametrize(
    ("context", "excused", "other", "found"),
    [
        ("url", "javascript:alert(1)//", ATTACK, "html"),
        ("html", ATTACK, "';alert(1)//", "script-string"),
        ("script-string", "';alert(1)//", quote(ATTACK), "html"),
        ("client-template", "{{constructor.constructor('alert(1)')()}}", ATTACK, "html"),
    ],
)
def test_an_excused_context_is_no_decoy(nervous, context, excused, other, found):
    guard = excepting(nervous, context=context)
    assert guard.inspect(get("/b", q=excused)).findings[0].context == context
    assert guard.inspect(get("/a/1", q=excused)).is_clean
    assert [f.context for f in guard.inspect(get("/a/1", q=excused + other)).findings] == [found]


def test_an_excused_finding_does_not_hide_a_gap():
    buried = "%41"
    for _ in range(20):
        buried = buried.replace("%", "%u0025")
    verdict = excepting(context="script-string").inspect(get("/a/1", q="';alert(1)//" + buried))
    assert ([gap.kind for gap in verdict.gaps], verdict.findings) == (["too-deep"], ())


def test_a_watched_field_is_reported_and_decides_nothing():
    guard = Guard(Config(fields={"query:note": "watch", "query:token": "watch"}))
    verdict = guard.inspect(get(note=ATTACK, token=ATTACK))
    assert (verdict.action, verdict.score, verdict.is_clean) == ("allow", 0, True)
    watched = {finding.field: finding.reading for finding in verdict.watched}
    assert watched == {"query:note": ATTACK, "query:token": ""}
    assert flagged(guard.inspect(get(note=ATTACK, title=ATTACK))) == ["query:title"]


def test_a_dear_watched_field_neither_refuses_nor_starves():
    dear = " ".join(f"<iframe {n}>" for n in range(3000))
    limits = {"work": 2_000_000}
    assert Guard(Config(limits=limits)).inspect(post(json.dumps({"note": dear}))).gaps
    guard = Guard(Config(limits=limits, fields={"json:note": "watch"}))
    assert guard.inspect(post(json.dumps({"note": dear}))).is_clean
    verdict = guard.inspect(post(json.dumps({"note": dear, "title": ATTACK})))
    assert (flagged(verdict), verdict.gaps) == (["json:title"], ())
