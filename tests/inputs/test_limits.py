import base64
import gzip
import json
import tracemalloc

import brotli
import pytest
import zstandard
from extracting import (
    FORM,
    MULTIPART,
    PAYLOAD,
    get,
    holds,
    multipart,
    part,
    post,
    settings_named,
    upload,
    values,
)
from support import CASES, need_corpus

from xssguard.inputs.extract import extract
from xssguard.inputs.request import Request
from xssguard.limits import MIB, Limits

XML = "application/xml"
PAIRS = {
    FORM: lambda count: "&".join(f"k{i}=v" for i in range(count)),
    "application/json": lambda count: json.dumps({"a": {f"k{i}": "v" for i in range(count)}}),
    XML: lambda count: "<a>" + "<b>v</b>" * count + "</a>",
    MULTIPART: lambda count: multipart(*[part("v")] * count),
}


def measured(*arguments, **limits):
    tracemalloc.start()
    try:
        return post(*arguments, **limits), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("content_type", PAIRS)
def test_the_fields_limit_counts_pairs(content_type):
    at_limit = post(PAIRS[content_type](2000), content_type, fields=2000)
    past_limit = post(PAIRS[content_type](2001), content_type, fields=2000)
    joined = sum(field.joined for field in at_limit.fields)
    assert (len(values(at_limit)) - joined, at_limit.gaps) == (2000, [])
    assert (len(values(past_limit)), settings_named(past_limit)) == (2000, ["limits.fields"])


def test_the_default_admits_100_000_pairs():
    found = post(PAIRS[FORM](100_000), FORM)
    assert (len(values(found)), found.gaps) == (100_000, [])


def test_long_arrays_of_numbers_are_one_field():
    found = post(json.dumps({"line": [[1.5, -2]] * 1000, "v": [1] * 1000}), fields=2)
    assert (len(values(found)), found.gaps) == (2, [])


def test_limits_hold_in_the_head():
    assert settings_named(get("/?" + "a&" * 11, fields=10)) == ["limits.fields"]
    assert settings_named(get("/", {"Cookie": "a=1;" * 11}, fields=10)) == ["limits.fields"]
    assert settings_named(get("/", {"A": "a" * 100}, text_bytes=99)) == ["limits.text_bytes"]
    assert holds(get("/?" + "a&" * 11, {"A": PAYLOAD}, fields=10), PAYLOAD)


def test_one_tag_cannot_hold_unbounded_attributes():
    body = "<a" + "".join(f' a{i}=""' for i in range(100_000)) + "/>"
    found, peak = measured(body, XML, fields=10)
    assert settings_named(found) == ["limits.fields"]
    assert peak < 6 * len(body)


def test_empty_containers_are_bounded_too():
    assert settings_named(post("[" + "{}," * 5000, fields=10)) == ["limits.fields"]


def nested_parts(depth):
    body = b"x"
    for level in range(depth):
        inner = b"Content-Type: multipart/mixed; boundary=b%d.\r\n\r\n" % (level - 1) + body
        body = multipart(inner, boundary=b"b%d." % level if level < depth - 1 else b"cut")
    return body


@pytest.mark.parametrize(
    ("content_type", "nest"),
    [
        (None, lambda depth: "[" * depth + '"x"' + "]" * depth),
        (None, lambda depth: "[" * depth + "1" + "]" * depth),
        (None, lambda depth: '{"a":' * depth + "1" + "}" * depth),
        (XML, lambda depth: "<a>" * depth + "</a>" * depth),
        (MULTIPART, nested_parts),
    ],
)
def test_depth(content_type, nest):
    assert settings_named(post(nest(256), content_type)) == []
    assert settings_named(post(nest(257), content_type)) == ["limits.depth"]


@pytest.mark.parametrize("filler", [b"A", b"x ", b"\xd1\x8f"])
def test_an_oversized_body_is_not_copied_and_its_start_is_read(filler):
    found, peak = measured(PAYLOAD.encode() + filler * 33 * MIB, "text/plain")
    assert settings_named(found) == ["limits.text_bytes"]
    assert holds(found, PAYLOAD)
    assert PAYLOAD not in repr(found.gaps)
    assert peak < MIB


def test_text_adds_up_across_parts():
    body = multipart(*[part("a " * 300)] * 2)
    assert settings_named(post(body, MULTIPART, text_bytes=1400)) == []
    assert settings_named(post(body, MULTIPART, text_bytes=1000)) == ["limits.text_bytes"]


@pytest.mark.parametrize("filler", [b"\0", b" "])
@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:MIB]) * 1000),
        ("br", lambda data: brotli.compress(data, quality=1)),
        ("zstd", zstandard.compress),
        ("gzip, gzip", lambda data: gzip.compress(gzip.compress(data))),
    ],
)
def test_decompression_bombs(encoding, compress, filler):
    found, peak = measured(compress(filler * 24 * MIB), None, encoding, text_bytes=MIB)
    assert settings_named(found) == ["limits.text_bytes"]
    assert peak < 12 * MIB


def entities(count, copies, first="lol"):
    chain = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * copies}">' for i in range(count))
    return f'<!DOCTYPE a [<!ENTITY e0 "{first}">{chain}]><a b="&e{count};"/>'


@pytest.mark.parametrize(
    ("body", "setting"),
    [
        (entities(12, 10), "limits.text_bytes"),
        (entities(12, 10, first=""), "limits.text_bytes"),
        (entities(12, 10).replace("&e", "&#38;e", 120), "limits.text_bytes"),
        (entities(1, 1000, first="a " * 50_000), "limits.text_bytes"),
        (entities(3000, 1), "limits.depth"),
        (entities(2, 1, first="&e2;"), "limits.depth"),
    ],
    ids=["laughs", "empty", "escaped", "quadratic", "chain", "cycle"],
)
def test_entity_bombs(body, setting):
    for arguments in ((body, XML), (body, None), (upload(body), MULTIPART)):
        found, peak = measured(*arguments)
        assert settings_named(found) == [setting]
        assert peak < 32 * MIB


def test_no_regression_case_has_a_gap():
    assert [case.id for case in CASES if extract(Request.parse(case.raw), Limits()).gaps] == []


def test_no_honest_request_in_the_corpus_has_a_gap():
    read = 0
    for path in sorted((need_corpus() / "requests").glob("*.jsonl.gz")):
        with gzip.open(path) as lines:
            for row in map(json.loads, lines):
                raw = base64.b64decode(row["raw_b64"]) if "raw_b64" in row else row["raw"]
                gaps = extract(Request.parse(raw), Limits()).gaps
                assert row["label"] or not gaps
                read += 1
    assert read > 1000
