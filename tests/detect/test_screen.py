import base64
import gzip
import json
import mmap
import random
import tracemalloc
from urllib.parse import urlencode

import pytest
from extracting import FORM, MULTIPART, multipart, part, upload
from fragments import ATTACKS, ENCODINGS, HARMLESS, PLACES, requests, soup, to_bytes, values
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import (
    ample,
    check_screen_of_request,
    check_screen_of_text,
    check_verdict,
    judge_in_full,
    screened,
)

from xssguard import Guard, Request
from xssguard.detect.screen import Screen
from xssguard.limits import MIB, Budget, Limits
from xssguard.policy.config import Config

TOKEN = base64.b64encode(b"<svg/onload=f()>     ")


def clears(request, **limits):
    out, suspects = screened(request, **limits)
    return not suspects and not out.gaps


@pytest.mark.parametrize("place", sorted(PLACES))
def test_an_honest_value_is_cleared_anywhere(place):
    assert clears(PLACES[place](b"green-tea"))


@pytest.mark.parametrize("place", sorted(PLACES))
def test_no_attack_is_cleared_in_any_encoding(place):
    for attack in ATTACKS:
        for encode in (str, *ENCODINGS.values()):
            check_screen_of_request(PLACES[place](to_bytes(encode(attack))))


@settings(max_examples=500)
@given(requests)
def test_the_gate_passes_every_reading_of_what_is_cleared(request):
    check_screen_of_request(request)


@settings(max_examples=300)
@given(values | soup(HARMLESS, 20))
def test_the_gate_passes_every_reading_of_cleared_text(text):
    check_screen_of_text(text)


@settings(max_examples=200)
@given(requests)
def test_what_came_before_changes_no_verdict(guard, request):
    check_verdict(guard, request, judge_in_full(guard, request)[0])


@pytest.mark.parametrize(
    ("place", "data"),
    [
        pytest.param("query", "a=\u212aalert(1)".encode(), id="kelvin sign"),
        pytest.param("query", b"a=+\xef%bc%9cscript\xef%bc%9ef\xef%bc%88\xef%bc%89", id="half raw"),
        pytest.param("referer", b"?a=\xef%bc%9cscript\xef%bc%9ef\xef%bc%88\xef%bc%89", id="same"),
        pytest.param("cookie", b" PGI PHN2Zy8 eA==", id="stripped space"),
        pytest.param("cookie", b"1; PGI PHN2Zy8 eA==", id="stripped name"),
        pytest.param("json scalar", b"'&f()&'   ".hex().encode(), id="hex as a number"),
        pytest.param("referer", b"AAA" + TOKEN, id="path"),
        pytest.param("target", b"http://a%2Fb/AAA" + TOKEN, id="absolute target"),
        pytest.param("entity tag", b"<svg/onload=f()>".hex().encode(), id="entity tag"),
        pytest.param("repeated header", b"data:,a", id="joined"),
        pytest.param("cookie", b"1; 1; f()//", id="rejoined"),
    ],
)
def test_a_field_that_its_surroundings_disguise_is_not_cleared(guard, place, data):
    request = PLACES[place](data)
    assert judge_in_full(guard, request)[0].score > 0
    assert not clears(request)


def test_harmless_text_has_no_gap_however_deep(guard):
    assert guard.inspect(Request("GET", "/?" + "a=" * 20 + "b")).is_clean
    hidden = ATTACKS[0]
    for _ in range(20):
        hidden = ENCODINGS["base64"](hidden)
    assert [gap.kind for gap in guard.check(hidden).gaps] == ["too-deep"]


@pytest.mark.parametrize("limits", [{"fields": 2}, {"text_bytes": 12}, {"depth": 2}])
def test_a_remembered_request_is_still_held_to_the_limits(limits):
    guard = Guard(Config(routes=[{"path": "/small", "limits": limits}]))
    headers = {"Cookie": "a=1; b=2; c=3"}
    assert guard.inspect(Request("POST", "/?a&b&c", headers, '[[["x"]]]')).is_clean
    gaps = guard.inspect(Request("POST", "/small?a&b&c", headers, '[[["x"]]]')).gaps
    assert {gap.setting for gap in gaps} == {f"limits.{name}" for name in limits}


def many_fields(count, last="tea"):
    pairs = [(f"name{number}", f"green tea no. {number}") for number in range(count - 1)]
    pairs.append(("last", last))
    return {
        "query": Request("GET", "/?" + urlencode(pairs)),
        "form": Request("POST", "/", {"Content-Type": FORM}, urlencode(pairs)),
        "json": Request("POST", "/", {}, json.dumps(dict(pairs))),
        "json lines": Request("POST", "/", {}, "\n".join(json.dumps(dict([p])) for p in pairs)),
        "parts": Request(
            "POST", "/", {"Content-Type": MULTIPART}, multipart(*(part(v) for _, v in pairs))
        ),
    }


@pytest.mark.parametrize("kind", many_fields(1))
def test_a_large_request_of_small_fields_is_cleared_up_to_its_limits(kind):
    request = many_fields(4000)[kind]
    size = len(request.target) + len(request.body)
    assert size > 100_000
    assert clears(request, fields=4000, text_bytes=size + 100)
    assert not clears(request, fields=3999)
    assert not clears(request, text_bytes=size // 2)
    assert not clears(many_fields(4000, last=ATTACKS[0])[kind])


def test_a_query_and_a_body_share_the_limit_on_fields():
    half = many_fields(2000)
    request = Request("POST", half["query"].target, {}, half["json"].body)
    assert clears(request, fields=4000)
    assert not clears(request, fields=3999)


@pytest.mark.parametrize("kind", many_fields(1))
def test_an_attack_among_thousands_of_fields_is_named_and_the_rest_are_let_go(kind):
    out, suspects = screened(many_fields(4000, last=ATTACKS[0])[kind])
    assert suspects == [ATTACKS[0]]
    assert [field.name for field in out.fields_of(suspects)] in (["last"], ["f"])
    assert len(out.fields) < 1000


def test_every_stage_draws_on_one_budget(guard, monkeypatch):
    spent, spend = [], Budget.spend
    monkeypatch.setattr(Budget, "spend", lambda self, work: spent.append(work) or spend(self, work))
    body = json.dumps([f"{number}'%41&lt;\\n:\\g+" for number in range(6000)])
    request = Request("POST", "/", {"Content-Encoding": "gzip"}, gzip.compress(body.encode()))
    assert [gap.setting for gap in guard.inspect(request).gaps] == ["limits.work"]
    assert sum(spent) < 1.3 * Limits().work_for(request.size, len(body))


def test_a_large_cookie_is_cleared_up_to_the_limit_on_fields():
    request = Request("GET", "/", {"Cookie": "; ".join(f"tea{n}=green" for n in range(8999))})
    assert clears(request, fields=9000)
    assert not clears(request, fields=8999)


def test_media_is_left_out_of_a_screened_body_and_text_is_not():
    image = base64.b64encode(random.Random(0).randbytes(300_000)).decode()
    assert clears(Request("POST", "/", {}, json.dumps({"image": image})))
    assert not clears(Request("POST", "/", {}, json.dumps({"image": image, "name": ATTACKS[0]})))
    page = base64.b64encode(b"Some words. " * 20_000 + b"<svg/onload=f()>").decode()
    assert not clears(Request("POST", "/", {}, json.dumps({"image": page})))


@pytest.mark.parametrize("length", [1, 30, 45, 70])
def test_media_in_one_part_does_not_hide_the_next(guard, length):
    image, boundary = base64.b64encode(random.Random(0).randbytes(60_000)).decode(), "B" * length
    opening = f'--{boundary}\r\nContent-Disposition: form-data; name="a"\r\n'

    def followed_by(rest):
        body = f"{opening}\r\n{image}\r\n{opening}{rest}\r\n--{boundary}--\r\n"
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
        return Request("POST", "/", headers, body)

    assert guard.inspect(followed_by("\r\ntea")).is_clean
    encoded = "Content-Transfer-Encoding: quoted-printable\r\n\r\n=3Csvg onl=6Fad=3Df()=3E"
    assert guard.inspect(followed_by(encoded)).is_attack
    for attack in ATTACKS:
        assert attack in screened(followed_by("\r\n" + attack))[1]


@pytest.mark.parametrize(
    ("headers", "start"),
    [({}, b""), ({"Content-Type": MULTIPART}, upload(bytes(200_000)))],
    ids=["binary", "long part"],
)
def test_a_large_upload_is_not_copied_to_be_screened(headers, start):
    with mmap.mmap(-1, 8 * MIB) as body:
        body.write(start)
        tracemalloc.start()
        assert clears(Request("POST", "/", headers, body))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < MIB


def test_a_remembered_target_is_read_again_in_another_charset(guard):
    target = "/?a=" + "".join(f"%{byte:02X}" for byte in "<svg/onload=f()>".encode("cp037"))
    assert guard.inspect(Request("GET", target)).is_clean
    assert guard.inspect(Request("GET", target, {"Content-Type": "a/b; charset=cp037"})).is_attack


@given(st.sampled_from(ATTACKS), st.sampled_from(sorted(ENCODINGS)), st.integers(0, 200))
@settings(max_examples=60)
def test_only_the_attack_is_left_of_many_harmless_texts(attack, encoding, position):
    hidden = ENCODINGS[encoding](attack)
    texts = [f"it's green tea (no. {number}) at 100%25" for number in range(200)]
    texts.insert(position, hidden)
    assert Screen().suspects(texts, ample()) == Screen().suspects([hidden], ample())


@pytest.mark.parametrize(
    "lines",
    [
        ["A: x", " onfocus=f()"],
        ["A: java", "\tscript:f(x)"],
        ["A: x onfocus", " =f(x)"],
        ["A: x", "", "<svg onload=f()>"],
    ],
)
def test_a_saved_header_is_not_cleared_apart_from_its_other_lines(guard, lines):
    def saved(*lines):
        return Request.parse("\r\n".join(["GET / HTTP/1.1", *lines, "", ""]).encode())

    for line in lines:
        guard.inspect(saved(line))
    check_verdict(guard, saved(*lines), judge_in_full(guard, saved(*lines))[0])
    assert screened(saved(*lines), guard._state.detector.screen)[1]


# Only the order of decoders that is not the cheapest shows this attack.
NEEDS_SPARE = "&lt;" * 80 + " %22%3E%3Ch1%3E"
DEAR = [f"{number}'%41&lt;\\n:\\g+" + " tea" * 400 for number in range(200)]


def test_spare_work_goes_to_the_first_texts(guard):
    assert guard.inspect(Request("POST", "/", {}, json.dumps([NEEDS_SPARE, *DEAR]))).is_attack


@pytest.mark.parametrize("place", ["header", "cookie", "referer", "parameter", "json value"])
def test_what_was_decoded_the_cheaper_way_is_not_remembered(place):
    guard, request = Guard(), PLACES[place](NEEDS_SPARE.replace(";", "").encode())
    headers = [*((f"H{n}", text) for n, text in enumerate(DEAR)), *request.headers]
    guard.inspect(Request(request.method, request.target, headers, request.body))
    assert guard.inspect(request).is_attack


@pytest.mark.parametrize("coding", [{}, {"Content-Encoding": "gzip"}])
@pytest.mark.parametrize(
    ("target", "text", "limits"),
    [
        ("/", "tea " * 240, {"text_bytes": 1000}),
        ("/?" + "a&" * 100, json.dumps([""] * 900), {"fields": 950}),
    ],
    ids=["text", "fields"],
)
def test_an_unpacked_body_shares_the_limits_with_the_head(coding, target, text, limits):
    headers = {"A": "b" * 300, "Content-Type": "text/plain", **coding}
    request = Request("POST", target, headers, gzip.compress(text.encode()))
    assert clears(request)
    assert not clears(request, **limits)
