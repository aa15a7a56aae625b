"""Work is counted here, never timed. fuzz/ checks that the counts keep up with the clock."""

import gzip
import json
from functools import partial

import brotli
import pytest
import zstandard
from extracting import FORM, MULTIPART, PAYLOAD, multipart, part, post, settings_named
from fragments import ENCODINGS
from hypothesis import given
from hypothesis import strategies as st
from invariants import judge_fields, judge_in_full

from xssguard import Request
from xssguard.inputs.extract import extract
from xssguard.limits import MIB, SPARE_WORK, Budget, Limits, OutOfWorkError
from xssguard.verdict import GapKind

KIB = 1024
PACKERS = {
    "gzip": gzip.compress,
    "br": partial(brotli.compress, quality=5),
    "zstd": zstandard.compress,
}


def numbered(piece, size):
    """Distinct pieces, so that no memory makes the later ones free."""
    return [piece.replace("§", str(100_000 + n)) for n in range(size // (len(piece) + 5))]


def text_of(piece, *encodings):
    def build(size):
        text = "".join(numbered(piece, size))
        for name in encodings:
            text = ENCODINGS[name](text)
        return Request("POST", "/", {}, json.dumps([text]))

    return build


def fields_of(piece):
    return lambda size: Request("POST", "/", {}, json.dumps(numbered(piece, size)))


HONEST = {
    "prose": text_of('It\'s day § (or so), and "all" is well; 50% more & rising.\n'),
    "rich HTML": text_of('<p>Tea &amp; <a href="/p?id=§&amp;a=%20">cake</a> for <b>two</b></p>'),
    "nested tags": text_of("<div id=a§><span>"),
    "nested encodings": text_of("<b>tea §</b> & cake ", "entities", "percent", "base64", "url"),
    "small fields": fields_of("item §"),
    "small quoted fields": fields_of("it's §"),
    "small rich fields": fields_of("<b>no. §</b>"),
}
HOSTILE = {
    "quotes": text_of("\"'`" * 20),
    "brackets": text_of("'-" + "([{" * 20),
    "open comments": text_of("alert/*§ top["),
    "handlers": text_of('<a onload="§ §">'),
    "templates": text_of("{{(§"),
    "broken scripts": fields_of("eval(§);@("),
}


def work_done(guard, request, *, spare):
    fields, _, _ = extract(request, Limits())
    budget = Budget(work := 10**12)
    budget.spend(used := 0 if spare else SPARE_WORK)
    assert judge_fields(guard, fields, budget).gaps == []
    return work - used - budget.left


@given(st.integers(0, 64 * MIB), st.integers(0, MIB))
def test_more_text_never_earns_less_work(size, more):
    assert Limits().work_for(size) <= Limits().work_for(size + more)


def test_work_follows_the_wire_and_is_by_the_mib_for_large_requests():
    limits = Limits()
    assert [limits.work_for(size) for size in (MIB // 2, MIB, 16 * MIB)] == [
        count * limits.work for count in (1, 1, 16)
    ]
    for sent in (0, 127, 10 * KIB, MIB):
        # A unit is 10 ns. With the reserve, that is under 20 ms, and 20 µs a byte.
        assert 1.25 * limits.work_for(sent, 16 * MIB) < 2_000_000 + 2000 * sent
    assert Limits(work=2 * limits.work).work_for(127) == 2 * limits.work_for(127)


@pytest.mark.parametrize("coding", PACKERS)
def test_a_few_packed_bytes_buy_little_work(guard, monkeypatch, coding):
    spent, spend = [], Budget.spend
    monkeypatch.setattr(Budget, "spend", lambda self, work: spent.append(work) or spend(self, work))
    body = PACKERS[coding](b"a " + b"top/* eval( " * 100_000)
    verdict = guard.inspect(Request("POST", "/", {"Content-Encoding": coding}, body))
    assert verdict.action == "block"
    assert sum(spent[:-1]) < 2_000_000 + 2000 * len(body)


@pytest.mark.parametrize("coding", PACKERS)
def test_an_honest_packed_body_passes(guard, coding):
    rows = [{"id": n, "level": "info", "message": f"It's request {n} (ok)"} for n in range(10_000)]
    body = PACKERS[coding](json.dumps(rows).encode())
    assert guard.inspect(Request("POST", "/", {"Content-Encoding": coding}, body)).is_clean


def test_a_budget_loses_its_spare_work_and_then_runs_out():
    budget = Budget(2 * SPARE_WORK + 10)
    budget.spend(SPARE_WORK - 1)
    assert budget.has_spare
    budget.spend(SPARE_WORK + 11)
    assert not budget.has_spare
    with pytest.raises(OutOfWorkError):
        budget.spend(1)


@pytest.mark.parametrize("shape", HONEST | HOSTILE)
def test_ten_times_the_text_is_at_most_twelve_times_the_work(guard, shape):
    build = (HONEST | HOSTILE)[shape]
    small, large = (work_done(guard, build(size * KIB), spare=False) for size in (3, 30))
    assert large <= 12 * small


@pytest.mark.parametrize("shape", HONEST)
def test_honest_text_earns_more_work_than_it_takes(guard, shape):
    request = HONEST[shape](32 * KIB)
    # Large requests have no head start, and the fields take their share first.
    unpacking = Limits().work_for(len(request.body)) - extract(request, Limits()).work
    rate = (unpacking + work_done(guard, request, spare=False)) / len(request.body)
    assert rate < Limits().work / MIB


def test_running_out_is_a_gap_beside_what_was_found(guard):
    body = json.dumps([PAYLOAD, *numbered("<a onload='§ §'>", 8 * KIB)])
    judgement = judge_fields(guard, post(body).fields, Budget(500_000))
    assert judgement.findings[0].reading == PAYLOAD
    assert [(gap.kind, gap.setting) for gap in judgement.gaps] == [
        (GapKind.TOO_MUCH_WORK, "limits.work")
    ]


@pytest.mark.parametrize(
    "text",
    ['<meta http-equiv=a content="§x">', "javascript:void(§!", "<script type='script§x'>"],
)
def test_a_long_run_of_spaces_is_read_once(guard, text):
    """A pattern that backtracked over these would run for hours."""
    assert guard.check(text.replace("§", " " * MIB)).gaps == ()


def test_the_references_in_a_script_are_charged_for_each_tag_that_reads_them(guard):
    def work(tags):
        return judge_in_full(guard, text_of("<script>" * tags + "a b" + "&a" * 1000)(3 * KIB))[1]

    assert work(11) - work(1) > 10 * 1000 * 100


def test_stacked_codings_are_charged_for_each_attempt():
    assert "limits.work" in settings_named(post(b"\x07\x01" * 50_000, None, "gzip," * 250))


def test_a_long_header_is_charged_for_each_reading():
    found = post(b"\x07\x01", "multipart/x; boundary=\\" + "a" * 8000, "gzip," * 250)
    assert "limits.work" in settings_named(found)


@pytest.mark.parametrize("piece", [b"\x8c", b"\xbc%"])
def test_bytes_that_a_charset_refuses_are_charged(piece):
    content_type = FORM + "; charset=utf-7; charset=iso2022_jp"
    body = b"a=" + piece * (64 * KIB // len(piece))
    assert settings_named(post(body, content_type, work=MIB * 20)) == ["limits.work"]
    assert settings_named(post(b"a=" + b"b" * 64 * KIB, content_type, work=MIB * 20)) == []


def test_reading_the_same_bytes_again_earns_no_work():
    boundaries = [b"p", b"q", b"r", b"s"]
    content_type = "multipart/x" + "".join(f"; boundary={b.decode()}" for b in boundaries)
    body = b"".join(b"--%s\r\n\r\n" % b for b in boundaries) + b"a b " * (MIB // 4)
    found = post(body, content_type)
    assert sum(len(field.text) for field in found.fields) > 4 * MIB
    assert found.work < Limits().work_for(len(body) + KIB)


def test_unpacked_text_earns_work():
    text = " ".join(map(str, range(320_000))).encode()
    assert post(gzip.compress(text), None, "gzip").work > Limits().work * 1.9


def test_small_honest_parts_take_less_than_their_share():
    boundary = "-" * 16 + "0123456789abcdef"
    body = multipart(*[part("v")] * 500, boundary=boundary.encode())
    assert Limits().work_for(len(body)) - post(body, MULTIPART.replace("cut", boundary)).work < (
        len(body) * Limits().work // MIB // 2
    )
