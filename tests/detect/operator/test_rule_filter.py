import json

import pytest
from fragments import ENCODINGS, PLACES
from invariants import ample

from xssguard import Guard, Request
from xssguard.detect.operator.rule_filter import RuleFilter
from xssguard.detect.operator.rules import STARTER
from xssguard.policy.config import Config

# A rule's body, a text that it matches, and whether other text can be cleared without YARA.
RULES = [
    ('strings: $a = "l0ader" nocase condition: $a', "a/L0ADER", True),
    ('strings: $a = "名前\\x41" condition: $a and place != "header"', "名前A", True),
    ('strings: $a = /^spring\\d{2,}$/ $b = "rule" condition: ($a) or #b > 1', "spring77", True),
    ("strings: $a = { 73 70 72 ?? [0-2] (6E | 6F) 67 } condition: any of them", "spring", True),
    ('strings: $a = "spring" condition: $a at 0 // or true\n', "spring", True),
    ('strings: $a = "spring" condition: $a or filesize == 7', "1234567", False),
    ('strings: $a = "spring" condition: not $a and filesize == 7', "1234567", False),
    ('strings: $a = "spring" condition: #a >= 0 and filesize == 7', "1234567", False),
    ('strings: $a = "spring" xor condition: $a', "rqshof", False),
    ('condition: field_name == "debug" and filesize == 2', "on", False),
]


def guard_with(tmp_path, body):
    (tmp_path / "site.yar").write_text(f"rule site {{ {body} }}", "utf-8")
    return Guard(Config(rules={"files": [tmp_path / "site.yar"]}))


@pytest.mark.parametrize(("body", "text", "can_clear"), RULES)
def test_no_match_is_lost_to_the_filter(tmp_path, body, text, can_clear):
    guard = guard_with(tmp_path, body)
    request = Request("POST", "/", {}, json.dumps({"a": "tea", "debug": text, "z": "cake"}))
    for _ in range(2):
        assert [finding.field for finding in guard.inspect(request).findings] == ["json:debug"]
    assert RuleFilter([f"rule site {{ {body} }}"]).may_match("tea", ample()) != can_clear


def test_a_rule_sees_every_place_and_encoding(tmp_path):
    guard = guard_with(tmp_path, 'strings: $a = "(spring:4242424)" condition: $a')
    for place in ("parameter", "header", "form value", "json value", "part", "json in json"):
        for name, encode in ENCODINGS.items():
            request = PLACES[place](encode("(spring:4242424)").encode())
            assert guard.inspect(request).is_attack, (place, name)


def test_a_rule_sees_the_numbers_of_json_and_the_method(tmp_path):
    guard = guard_with(tmp_path, 'strings: $a = "4242" $b = "DELETE" condition: any of them')
    assert guard.inspect(Request("POST", "/", {}, '{"a": [1, 4242]}')).is_attack
    assert guard.inspect(Request("DELETE", "/")).is_attack


def test_the_starter_rules_clear_ordinary_text():
    assert not RuleFilter([STARTER.read_text("utf-8")]).may_match("https://a.example/b", ample())
