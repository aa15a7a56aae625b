from urllib.parse import urlencode

import pytest
from policies import ATTACK, flagged, get, guard_with

from xssguard import Request
from xssguard.errors import ConfigError
from xssguard.policy import profiles

WIKI = """
version = 1
fields = { "query:q" = "watch" }
[[routes]]
path = "/pages/{id}"
on_gap = "alert"
limits = { depth = 500, fields = 7 }
fields = { "query:text" = "watch", "query:note" = "watch" }
"""
SHOP = 'version = 1\n[[routes]]\npath = "/*"\nfields = { "query:item" = "watch" }'
NAMES = ("q", "text", "note", "item")


@pytest.fixture(autouse=True)
def two_profiles(tmp_path, monkeypatch):
    (folder := tmp_path / "profiles").mkdir()
    (folder / "wiki.toml").write_text(WIKI)
    (folder / "shop.toml").write_text(SHOP)
    monkeypatch.setattr(profiles, "FOLDER", folder)


def freed(guard, path, host="a.example"):
    query = urlencode(dict.fromkeys(NAMES, ATTACK))
    refused = flagged(guard.inspect(Request("GET", f"{path}?{query}", {"Host": host})))
    return " ".join(name for name in NAMES if f"query:{name}" not in refused)


def test_profiles_combine(tmp_path):
    guard = guard_with(tmp_path, 'profiles = ["wiki", "shop"]')
    assert freed(guard, "/pages/1") == "q text note item"
    assert freed(guard, "/other") == "q item"
    assert freed(guard, "/pages/1/../../other") == "q item"


def test_a_profile_holds_only_under_its_prefix_and_condition(tmp_path):
    mounted = '{ name = "wiki", prefix = "/w/" }, { name = "shop", when = { host = "b.example" } }'
    guard = guard_with(tmp_path, f"profiles = [{mounted}]")
    assert freed(guard, "/w/pages/1") == "q text note"
    assert freed(guard, "/w") == "q"
    assert freed(guard, "/pages/1") == ""
    assert freed(guard, "/pages/1", "b.example") == "item"
    assert freed(guard, "/pages/1", "b.example, a.example") == ""


def test_the_files_own_entries_win_and_the_rest_of_the_profile_stays(tmp_path):
    route = guard_with(tmp_path, 'profiles = ["wiki"]').route(get("/pages/1"))
    assert (route.name, route.on_gap, route.limits.fields) == ("/pages/{id}", "alert", 7)
    own = """
    profiles = ["wiki"]
    on_gap = "block"
    limits = { fields = 50 }
    fields = { "query:te*" = "text" }
    [[routes]]
    path = "/*"
    mode = "sanitise"
    fields = { "query:q" = "text" }
    """
    guard = guard_with(tmp_path, own)
    assert freed(guard, "/pages/1") == "note"
    route = guard.route(get("/pages/1"))
    assert (route.mode, route.on_gap) == ("sanitise", "block")
    assert (route.limits.fields, route.limits.depth) == (50, 500)


def test_an_unknown_profile_is_explained(tmp_path):
    with pytest.raises(ConfigError, match=r"profiles\[1\].name: .*Choose from: shop, wiki"):
        guard_with(tmp_path, 'profiles = ["../wiki"]')
