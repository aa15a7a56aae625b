"""A user's file keeps its text, and its meaning for everything that was not tuned."""

import difflib
from dataclasses import replace
from datetime import date
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tunings import Tuned, fenced, post, raw, write_log

from xssguard import Request
from xssguard.errors import ConfigError, InputError
from xssguard.policy.config import Config
from xssguard.policy.field_types import FieldType
from xssguard.tuning.deciding import Entry
from xssguard.tuning.folding import covers
from xssguard.tuning.placing import place
from xssguard.tuning.running import tune
from xssguard.tuning.selectors import ANY_METHOD, Open, Template

EXISTING = '''\
# Our policy.
version = 1
mode   = "monitor"  # until March

# Comments are live.
[[routes]]
path = "/posts/*"
mode = "block"
fields = { "form:pin2" = "secret" }  # theirs

# Staff.
[[exceptions]]
route = "/mail"
field = "form:source"
reason = """
[[routes]]
"""
expires = 2099-01-01

[[routes]]
path = "/notes"
methods = ["POST"]
[routes.fields]
"form:intro" = "html"  # from the editor

# Where alerts go.
[alerts]
file = "alerts.jsonl"
'''


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_every_line_stays_in_its_order(tmp_path, ending):
    requests = [post("/posts/1", {"body": fenced()}), post("/notes", {"text": raw()})]
    tuned = Tuned(tmp_path, requests, existing := EXISTING.replace("\n", ending), honest=True)
    differences = difflib.ndiff(existing.splitlines(True), tuned.text.splitlines(True))
    assert not [line for line in differences if line.startswith("-")]
    assert f"# Where alerts go.{ending}[alerts]" in tuned.text
    assert all(map(tuned.passes, requests))
    route = tuned.guard.route(requests[0])
    assert (route.mode, route.is_secret("form:pin2")) == ("block", True)
    assert Tuned(tmp_path, requests, honest=True).text == tuned.text


@pytest.mark.parametrize(
    "routes",
    [
        '[[routes]]\npath = "/a"\nmethods = ["POST"]\nfields = { "form:b" = "html" } # mine',
        '[[routes]]\npath = "/a"\nmethods = ["POST"]\nfields."form:b" = "html" # mine\n',
        '[[routes]]\npath = "/a"\nmethods = ["POST"]\n[routes.limits] # mine\ndepth = 9\n',
        'routes = [\n  { path = "/a", methods = ["POST"] }, # mine\n]\n[limits]\ndepth = 9\n',
        "routes = [] # mine\n",
    ],
)
def test_any_layout_can_be_added_to(tmp_path, routes):
    requests = [post("/a", {"b": raw(), "c": raw()}), post("/d", {"e": raw()})]
    tuned = Tuned(tmp_path, requests, "version = 1\n" + routes, honest=True)
    assert all(map(tuned.passes, requests))
    assert "# mine" in tuned.text
    assert tuned.text.count("Evidence") == 3


def test_a_field_that_the_operator_called_text_or_secret_stays_so(tmp_path):
    existing = 'version = 1\n[fields]\n"form:title" = "text"\n"form:row-2" = "secret"\n'
    tuned = Tuned(tmp_path, [post("/a", {"title": raw(), "row-1": raw()})], existing, honest=True)
    assert tuned.passes(post("/a", {"row-3": raw()}))
    assert not tuned.passes(post("/a", {"row-2": raw()}))
    assert not tuned.passes(post("/a", {"title": raw()}))


PATTERNS = st.builds(
    lambda segments, rest: (*segments, *rest),
    st.lists(st.sampled_from(["a", "b", Open.SEGMENT]), max_size=3),
    st.sampled_from([(), (Open.REST,)]),
)
TEMPLATES = st.builds(Template, st.sampled_from(["POST", ANY_METHOD]), PATTERNS)
ROUTES = st.tuples(PATTERNS, st.sampled_from([(), ("POST",)]), st.sampled_from(["", "x", "y"]))


@settings(max_examples=80)
@given(st.lists(ROUTES, max_size=4, unique=True), st.lists(TEMPLATES, min_size=1, max_size=2))
def test_entries_change_their_own_field_on_their_own_paths_and_nothing_else(routes, templates):
    tables = [
        {"path": Template("", segments).path, "methods": [*methods], "limits": {"depth": n}}
        | ({"when": {"role": role}} if role else {})
        for n, (segments, methods, role) in enumerate(routes, 1)
    ]
    entries = [
        Entry(template, f"form:f{n}", FieldType.WATCH, []) for n, template in enumerate(templates)
    ]
    before = Config.model_validate({"routes": tables}).router()
    drafts = place({"routes": tables}, entries)
    after = Config.model_validate({"routes": [draft.table for draft in drafts]}).router()
    paths = [path for depth in range(4) for path in product("abc", repeat=depth)]
    for path, method, roles in product(paths, ["GET", "POST"], [(), ("x",), ("x", "y")]):
        request = Request(method, "/" + "/".join(path), roles=roles)
        old, new = before.match(request), after.match(request)
        assert replace(new, name="", field_types=()) == replace(old, name="")
        for entry in entries:
            is_freed = new.treatment(entry.subject, date.min).type is FieldType.WATCH
            takes_method = entry.template.method in (method, ANY_METHOD)
            assert is_freed is (takes_method and covers(entry.template.segments, path))


def test_no_file_is_lost_or_broken(tmp_path):
    log = [write_log(tmp_path / "log", [post("/a", {"b": raw()})])]
    config, out = tmp_path / "a.toml", tmp_path / "b.toml"
    config.write_text(EXISTING)
    config.chmod(0o600)
    tune(log, out, config, honest=True)
    assert config.read_text() == EXISTING
    assert out.stat().st_mode & 0o777 == 0o600
    with pytest.raises(ConfigError, match="would be lost"):
        tune(log, out, config)
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(ConfigError, match="relative paths"):
        tune(log, tmp_path / "elsewhere/c.toml", config)
    (tmp_path / "values").write_text("hello\n")
    with pytest.raises(InputError, match="no request or alert"):
        tune([str(tmp_path / "values")], config)
    assert config.read_text() == EXISTING
