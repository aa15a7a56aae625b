"""The decision service's token, on each of its HTTP paths."""

import pytest
from proxy_servers import TOKEN
from runtime_servers import ATTACK

from xssguard.errors import ConfigError
from xssguard.gateway.tokens import Token

NAME = "X-Xssguard-Token"
ASKED = [("Content-Type", "application/json"), ("X-Forwarded-Uri", "/")]


@pytest.mark.parametrize("path", ["/v1/check", "/forward-auth", "/ext-authz/a"])
def test_token_is_demanded(decider, path):
    offers = [[], [(NAME, "")], [(NAME, TOKEN[:-1])], [(NAME, "\xff")], [(NAME, TOKEN)]]
    replies = [decider.ask("POST", path, ASKED + offer, '{"text": "a"}') for offer in offers]
    assert [reply.status for reply in replies] == [401, 401, 401, 401, 200]


def test_reference_and_health_need_none(decider):
    assert {decider.ask("GET", path).status for path in ("/docs", "/healthz")} == {200}


def test_a_clients_own_value_is_inspected(decider):
    assert decider.ask("GET", "/ext-authz/", [(NAME, ATTACK), (NAME, TOKEN)]).status == 403


@pytest.mark.parametrize("value", ["", "hush", "hush with spaces in it"])
def test_weak_token_stops_the_start(monkeypatch, value):
    monkeypatch.setenv("SOME_TOKEN", value)
    with pytest.raises(ConfigError, match="SOME_TOKEN") as raised:
        Token("SOME_TOKEN")
    assert "hush" not in str(raised.value)
