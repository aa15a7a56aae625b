import json

import pytest
from runtime_servers import ATTACK, write_config

from xssguard import Guard, Request
from xssguard.errors import ConfigError
from xssguard.transport.enforcer import Enforcer

BROWSER = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"


def refuse(enforcer, accept, field="comment"):
    headers = {"Accept": accept, "Content-Type": "application/json"}
    head = Request("POST", "/", headers)
    return enforcer.rule(head, enforcer.route(head), json.dumps({field: ATTACK}).encode()).refusal


@pytest.mark.parametrize(
    ("accept", "kind"),
    [
        (BROWSER, "text/html"),
        ("application/json, text/plain, */*", "application/problem+json"),
        ("*/*", "application/problem+json"),
        ("text/plain", "text/plain"),
    ],
)
def test_each_client_gets_its_format_with_the_field_and_the_incident(guard, accept, kind):
    refusal = refuse(Enforcer(guard), accept)
    headers, text = dict(refusal.headers), refusal.body.decode()
    assert headers["content-type"].startswith(kind)
    assert int(headers["content-length"]) == len(refusal.body)
    assert headers["x-incident-id"] in text
    assert "comment" in text
    assert "alert(" not in text


@pytest.mark.parametrize("name", ["<b>hush", "hush call us", "hush-5551234", "hush" * 20])
def test_a_name_that_is_no_plain_identifier_is_not_repeated(guard, name):
    for accept in (BROWSER, "*/*"):
        assert b"hush" not in refuse(Enforcer(guard), accept, name).body


def test_the_operators_page_is_filled_in_reloaded_and_kept_if_it_goes(tmp_path):
    page = tmp_path / "page.html"
    page.write_text("$ {a} {{ status }} {{field}} {{contact}}")
    settings = '[server]\nrefusal_page = "page.html"\ncontact = "Help <help@shop.example>"'
    enforcer = Enforcer(Guard(write_config(tmp_path, settings)))
    assert refuse(enforcer, BROWSER).body == b"$ {a} 403 comment Help &lt;help@shop.example&gt;"
    assert json.loads(refuse(enforcer, "*/*").body)["contact"] == "Help <help@shop.example>"
    page.write_text("new")
    enforcer.reload()
    page.unlink()
    enforcer.reload()
    assert refuse(enforcer, BROWSER).body == b"new"
    with pytest.raises(ConfigError, match="refusal_page"):
        Enforcer(enforcer.guard)
