import json

import cramjam
import pytest
from ordinary_bodies import (
    body,
    chart,
    git_push,
    records,
    stored_zip,
    table,
    telephone_frames,
    upload,
)
from policies import ATTACK, flagged
from support import need_program

from xssguard import Guard, Request
from xssguard.policy.config import Config

PAGE = f"<!doctype html><script src=app.js></script>{ATTACK}".encode()
ZIP = stored_zip({"index.html": PAGE})
SNAPPY = [cramjam.snappy.compress_raw, cramjam.snappy.compress]


@pytest.fixture(scope="module")
def guard():
    return Guard()


def test_a_json_of_120_000_values_is_read_to_its_end(guard):
    assert guard.inspect(body(records(120_000), "application/json")).is_clean
    verdict = guard.inspect(body(records(120_000, ATTACK), "application/json"))
    assert (flagged(verdict), verdict.gaps) == (["json:last"], ())


def test_a_table_of_20_mb_is_read_to_its_end(guard):
    rows = table(20_000_000)
    assert guard.inspect(upload("a.csv", "text/csv", rows)).is_clean
    assert flagged(guard.inspect(upload("a.csv", "text/csv", rows + PAGE))) == ["upload:file"]


def test_a_chart_of_5_mb_is_read_to_its_end(guard):
    svg = chart(47_000)
    assert len(svg) > 5_000_000
    assert guard.inspect(body(svg, "image/svg+xml")).is_clean
    armed = svg.replace(b"</svg>", b'<use href="#a" onclick="alert(1)"/></svg>')
    assert flagged(guard.inspect(upload("a.svg", "image/svg+xml", armed))) == ["upload:file"]


@pytest.mark.parametrize("pack", SNAPPY)
def test_snappy_is_undone(guard, pack):
    def send(data):
        return guard.inspect(body(data, "application/x-protobuf", **{"Content-Encoding": "snappy"}))

    series = b"\n\x1a\n\x08__name__\x12\x0ego_goroutines\x11\x00\x01\x02@" * 5000
    assert send(bytes(pack(series))).is_clean
    assert send(bytes(pack(series + PAGE))).is_attack
    assert [gap.kind for gap in send(bytes(pack(series))[:-9]).gaps] == ["unreadable"]
    assert not send(b"\xff\xff\xff\xff\x0f\x00a").is_clean


@pytest.mark.parametrize(
    ("request_", "passes"),
    [
        (upload("site-1.2.zip", "application/zip", ZIP), True),
        (upload("a.docx", "application/octet-stream", ZIP), True),
        (body(ZIP, "application/zip"), True),
        (upload("a.html", "application/zip", ZIP), False),
        (upload("a.html.zip", "application/zip", ZIP), False),
        (upload("a.zip", "text/html", ZIP), False),
        (upload("a.zip", "application/zip", PAGE + ZIP), False),
        (body(ZIP, "application/octet-stream"), False),
        (Request("PUT", "/files/a%2Ehtml", {"Content-Type": "application/zip"}, ZIP), False),
    ],
)
def test_a_stored_zip_passes_unless_it_could_be_shown_as_a_page(guard, request_, passes):
    verdict = guard.inspect(request_)
    assert (verdict.is_clean, verdict.is_attack) == (passes, not passes)


def test_an_uncompressed_git_push(guard, tmp_path):
    need_program("git")
    push = git_push(tmp_path, {"index.html": PAGE})
    assert PAGE in push

    def send(data, target="/a.git/git-receive-pack"):
        headers = {"Content-Type": "application/x-git-receive-pack-request"}
        return guard.inspect(Request("POST", target, headers, data))

    assert send(push).is_clean
    assert send(push, "/a.html").is_attack
    assert send(push.replace(b"heads/main", b"heads/<svg/onload=alert(1)>")).is_attack


def test_telephone_audio_passes_and_hides_no_markup(guard):
    handshake, frames = Request("GET", "/"), [*telephone_frames(300)]
    assert all(guard.inspect_message(handshake, frame).is_clean for frame in frames)
    spelling_code = b"');top(1)//" + frames[0]
    assert guard.inspect(body(spelling_code, "text/plain")).is_attack
    assert guard.inspect_message(handshake, spelling_code).is_clean
    assert guard.inspect_message(handshake, frames[0] + ATTACK.encode()).is_attack


@pytest.mark.parametrize("field_type", ["watch", "ignore"])
@pytest.mark.parametrize(
    "make",
    [
        lambda name: upload("a.txt", "text/plain", PAGE * 900, name.decode()),
        lambda name: body(json.dumps({name.decode(): ["<b>a"] * 150}), "application/json"),
        lambda name: body(json.dumps({name.decode(): "<b>a " * 1500}), "application/json"),
        lambda name: body(b"%s=a&" % name * 150, "application/x-www-form-urlencoded"),
    ],
)
def test_values_that_are_not_inspected_count_towards_no_limit(field_type, make):
    fields = dict.fromkeys(["upload:free", "json:free*", "form:free"], field_type)
    limits = {"text_bytes": 4000, "fields": 50}
    guard = Guard(Config(limits=limits, fields=fields))
    assert guard.inspect(make(b"free")).is_clean
    assert guard.inspect(make(b"other")).gaps


def test_a_large_free_value_leaves_its_route_and_its_neighbours_as_they_are():
    route = {"path": "/", "methods": ["POST"], "when": {"absent": "a"}}
    fields = {"json:cells[].*": "watch"}
    guard = Guard(Config(limits={"fields": 50}, routes=[route | {"fields": fields}]))
    document = {"cells": [{"source": ATTACK}] * 150, "title": ATTACK}
    verdict = guard.inspect(body(json.dumps(document), "application/json"))
    assert (flagged(verdict), verdict.gaps) == (["json:title"], ())
