"""The console's cures in a guard: where they hold, and when they count as used."""

import base64
from datetime import date
from urllib.parse import urlencode

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from xssguard import Guard, Request
from xssguard.policy.config import Config
from xssguard.policy.issued import ExceptionCure, IssuedPolicy, TypeCure, id_of

TAG, URL, STRING = "<svg onload=alert(1)>", "javascript:alert(1)", "';alert(1);//"


def typed(kind, route="/a", field="query:q", methods=(), **more):
    return TypeCure(route=route, methods=methods, field=field, type=kind, reason="", **more)


def excused(context, expires=date.max):
    return ExceptionCure(route="/a", field="query:q", context=context, reason="A", expires=expires)


def guard_with(folder, *cures, **own):
    key, file = Ed25519PrivateKey.generate(), folder / "policy.signed"
    file.write_text(IssuedPolicy(number=1, cures=cures).signed(key))
    public = base64.b64encode(key.public_key().public_bytes_raw()).decode()
    fleet = {"name": "a", "key": public, "file": file}
    return Guard(Config(fleet=fleet, alerts={"console": "http://127.0.0.1:8090"}, **own))


def ask(guard, text, path="/a", name="q", method="GET"):
    return guard.inspect(Request(method, f"{path}?{urlencode({name: text})}"))


@pytest.mark.parametrize(
    ("cure", "needs_it", "does_not"),
    [
        (typed("html"), URL, [TAG, "<b>bold</b>"]),
        (typed("markdown"), f"```\n{TAG}\n```", [TAG, "`a < b`"]),
        (typed("watch"), TAG, ["hello"]),
        (excused(None), TAG, ["hello"]),
        (excused("url"), URL, [TAG, "hello"]),
    ],
)
def test_a_cure_is_used_only_by_what_it_spares(tmp_path, cure, needs_it, does_not):
    guard = guard_with(tmp_path, cure)
    assert (ask(guard, needs_it).is_clean, ask(guard, needs_it).cured) == (True, (id_of(cure),))
    others = [ask(guard, needs_it, "/b"), ask(guard, needs_it, name="other")]
    assert not any(verdict.cured for verdict in [*others, *(ask(guard, t) for t in does_not)])


def test_each_exception_that_a_value_needs_is_used(tmp_path):
    html, string, css = map(excused, ("html", "script-string", "css"))
    guard = guard_with(tmp_path, html, string, css)
    assert ask(guard, TAG + STRING).cured == (id_of(html), id_of(string))


def test_a_cure_that_has_expired_or_is_overruled_is_not_used(tmp_path):
    assert not ask(guard_with(tmp_path, excused("html", date.min)), TAG).cured
    assert not ask(guard_with(tmp_path, typed("html"), fields={"query:q": "watch"}), URL).cured


def test_an_applications_own_type_wins_and_anothers_is_neither_taken_nor_declined(tmp_path):
    own, shared = typed("html", application="a"), typed("watch")
    for cures in ((own, shared), (shared, own)):
        assert ask(guard_with(tmp_path, *cures), TAG).is_attack
    guard = guard_with(tmp_path, typed("watch", application="ab"))
    assert (ask(guard, TAG).is_attack, guard.issued_policy) == (True, (1, 0))


def test_a_narrower_cure_leaves_a_wider_one_in_force(tmp_path):
    guard = guard_with(
        tmp_path,
        typed("watch", "/a/*", "query:below"),
        typed("watch", "/a/{id}", "query:any"),
        typed("watch", "/a/{id}/*", "query:deep"),
        typed("watch", "/a/7", "query:posted", ["POST"]),
    )

    def free(method, path):
        names = ("below", "any", "deep", "posted")
        return [name for name in names if ask(guard, TAG, path, name, method).is_clean]

    assert free("POST", "/a/7") == ["below", "any", "deep", "posted"]
    assert free("GET", "/a/7") == free("POST", "/a/8") == ["below", "any", "deep"]
    assert (free("GET", "/a/7/b"), free("GET", "/a")) == (["below", "deep"], ["below"])
