import json
import random
from collections import Counter

import numpy as np
import pytest

from xssguard import Request
from xssguard.experiments.cases import Cases
from xssguard.experiments.detectors import by_field, hostile_hosts, with_lists
from xssguard.experiments.domains import domain_rows, inject
from xssguard.experiments.sources import Sources
from xssguard.experiments.splits import balanced, draw, split
from xssguard.experiments.texts import decoded, windows
from xssguard.inputs.extract import extract
from xssguard.learn.data.splits import folded_form
from xssguard.limits import Limits
from xssguard.records.rows import Row
from xssguard.text.windows import END, START

ATTACK = '"><svg onload=alert(1)>&a=é'


def test_a_query_is_decoded_but_keeps_its_parameters():
    query = Row(label=1, kind="query", text="a=%253Cb+c%26gt%3B&copy=2&d=\\x41")
    assert decoded(query).text == "a=<b c>&copy=2&d=A"
    assert decoded(Row(label=0, text="1+1")).text == "1+1"


@pytest.mark.parametrize(("length", "count"), [(0, 1), (126, 1), (127, 2), (222, 2), (223, 3)])
def test_windows_cover_the_whole_text(length, count):
    text = "".join(random.Random(0).choices("abcdefgh", k=length))
    cut = [tokens for tokens, _ in windows(text)]
    assert len(cut) == count
    assert (cut[0][0], cut[-1].rstrip(b"\0")[-1]) == (START, END)
    assert all(any(text[at : at + 32].encode() in w for w in cut) for at in range(length))


def test_no_form_crosses_the_split_whatever_the_seed():
    names = [f"{a}{b}" for a in "abcdefghij" for b in "klmnopqrst"]
    rows = [
        Row(label=label, text=f"{name}{'<' * label}={number}")
        for name in names
        for label in (0, 1)
        for number in (1, 2, 2)
    ]
    parts = split(rows)
    assert [len(part) for part in parts] == [280, 60, 60]
    samples = [draw(parts, 100, 0.2, seed) for seed in (0, 1)]
    assert [Counter(row.label for row in part) for part in samples[0]] == [
        {0: 35, 1: 35},
        {0: 5, 1: 5},
        {0: 10, 1: 10},
    ]
    forms = [{folded_form(row) for each in samples for row in each[part]} for part in range(3)]
    assert sum(map(len, forms)) == len(set().union(*forms))
    assert samples[0].train != samples[1].train


def test_near_copies_are_drawn_last():
    rows = [Row(label=0, text=f"id={n}") for n in range(50)] + [Row(label=0, text="rare")]
    rows += [Row(label=1, text=f"<{name}>") for name in "abc"]
    assert "rare" in {row.text for row in balanced(rows, 4, seed=0)}
    assert Counter(row.label for row in balanced(rows, 100, seed=0)) == {0: 3, 1: 3}


def test_another_source_never_holds_a_form_that_was_trained_on():
    cases = Cases(Sources(None), ["mine"])
    assert set(cases.sample("source:mine", 1000)) <= set(cases.parts.test)
    assert Counter(row.label for row in cases.sample("source:other", 20)) == {0: 20, 1: 20}


@pytest.mark.parametrize(
    ("raw", "place"),
    [
        ("GET /a?x=1&y=2 HTTP/1.1\r\nHost: a.example\r\n\r\n", "query"),
        (
            'PUT /a?x=1 HTTP/1.1\r\nContent-Type: application/json\r\n\r\n{"a":[1,{"b":"c"}]}',
            "json",
        ),
        ("POST /a HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\n\r\nb=c", "form"),
    ],
)
def test_an_injected_attack_arrives_as_one_field(raw, place):
    attacked = Request.parse(inject(Request.parse(raw), ATTACK, random.Random(0)))
    assert [f.place for f in extract(attacked, Limits()).fields if f.text == ATTACK] == [place]


def test_a_domain_pairs_each_request_with_an_attacked_copy():
    assert inject(Request("GET", "/logo.png"), ATTACK, random.Random(0)) is None
    rows = domain_rows(Sources(None), "iot", [ATTACK], 3)
    texts = [json.loads(Request.parse(row.raw).body)["text"] for row in rows]
    assert [row.label for row in rows] == [text == ATTACK for text in texts] == [0, 1] * 3


def test_a_request_scores_as_its_highest_field_and_each_is_scored_once():
    seen = []

    def count_brackets(texts):
        seen.extend(texts)
        return np.array([text.count("<") for text in texts])

    targets = ("/?a=%3C&b=%253C%253C", "/?a=%3C", "/")
    rows = [Row(label=0, raw=f"GET {target} HTTP/1.1\r\n\r\n".encode()) for target in targets]
    assert by_field(count_brackets)(rows).tolist() == [2, 1, 0]
    assert len(seen) == len(set(seen))


def test_a_listed_host_flags_a_text_that_the_model_passes():
    rows = [
        Row(label=1, text="<script src=//bad.example/x.js>"),
        Row(label=1, text="<iframe src='http://www.popular.example'><img src=//x>"),
        Row(label=0, text="from=popular.example"),
    ]
    assert hostile_hosts(rows) == ["bad.example"]
    score = with_lists(lambda texts: np.array([-1.0, -1.0, 2.0]), ["bad.example"])
    assert (score(["http://a.bad.example/", "http://b.example/", "c"]) > 0).tolist() == [1, 0, 1]
