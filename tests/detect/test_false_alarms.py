"""The bundled model on honest text of our own, and on the attacks that it resembles."""

import json
import random

import pytest

from xssguard import Request
from xssguard.learn.adversary.samples import lookalike_rows
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.evaluation.outcomes import judge

PAGE = (
    '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><title>Rota</title></head>'
    "<body><p class='note'>It's <a href=\"/week?n=7\">week 7</a></p></body></html>"
)
SETTINGS = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<keys><key name="zoom" type="as">'
    "<default><![CDATA[['<Control>plus', '<Alt>Z']]]></default></key></keys>"
)


def post(body, content_type):
    return Request("POST", "/", {"Content-Type": content_type}, body)


@pytest.mark.parametrize("rows", [benign_rows, lookalike_rows])
def test_a_fresh_sample_of_hard_honest_text(guard, rows):
    """No model trains on this seed. These rows are far harder than traffic."""
    flagged = [row.text for row in rows(1500, seed=1616) if judge(guard, row).is_attack]
    assert len(flagged) <= 6, flagged


@pytest.mark.parametrize(
    "code",
    [
        "open(path).read()",
        "open(target, 'w').write(report)",
        "rows = open('tides.csv').readlines()",
    ],
)
def test_python_that_opens_a_file_is_clean(guard, code):
    assert guard.check(code).is_clean


@pytest.mark.parametrize("search", ["WHERE name LIKE '%Okafor%'", "ls | awk '/tide(s|d)/'"])
def test_a_search_pattern_is_clean(guard, search):
    assert guard.check(search).is_clean


@pytest.mark.parametrize("content_type", ["text/html", "application/xml", "text/plain"])
@pytest.mark.parametrize("document", [PAGE, SETTINGS], ids=["HTML", "XML"])
def test_a_whole_document_is_no_break_out(guard, document, content_type):
    assert guard.inspect(post(document, content_type)).is_clean


@pytest.mark.parametrize("escaped", [True, False])
def test_binary_data_in_json_strings_is_clean(guard, escaped):
    rng = random.Random(16)
    for size in (100, 500, 3000) * 30:
        event = {"type": 2, "data": rng.randbytes(size).decode("latin-1")}
        body = json.dumps([event], ensure_ascii=escaped).encode()
        assert guard.inspect(post(body, "application/json")).is_clean


@pytest.mark.parametrize(
    "attack",
    [
        "<isindex action=//far.example/in>",
        "<isindex type=image action=https://far.example/>",
        "Bring the ladder '^send(\"rope\")^'",
        'Bring the ladder ",send (),"',
        "It has arrived. '%send(4)%'",
        'Bring the ladder "<send("rope")<"',
        "Bring the ladder '/send(4)/'",
        'See you soon ",when:`${send(4)}`,where:"',
    ],
)
def test_an_ordinary_looking_attack_is_found(guard, attack):
    assert guard.check(attack).is_attack
