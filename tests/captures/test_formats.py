import base64
import gzip
import io
import json
import tracemalloc
from itertools import chain, repeat

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from scan_helpers import ATTACK, counted, har, log_line, records, values

from xssguard.captures import streams
from xssguard.captures.reader import read_records
from xssguard.inputs.extract import extract
from xssguard.limits import Limits

GET = {"method": "GET", "url": "https://shop.example/a?q=1"}
POST = "POST /a HTTP/1.1\r\nHost: shop.example\r\nContent-Length: 3\r\n\r\nq=1"
SAMPLES = {
    "log": log_line("/a") + log_line("/b"),
    "har": har(GET, GET),
    "request": "GET /a HTTP/1.1\nHost: shop.example\n\n",
    "csv": "id,comment\n1,a\n2,b\n",
    "jsonl": '{"text": "a"}\n{"text": "b"}\n',
    "lines": "a\nb\n",
}


def everything(content, name=""):
    texts = []
    for record in records(content, name):
        texts += [value.text for value in [*record.values, record.uncut] if value]
        for request in record.requests:
            parts = [request.target, request.body, *chain(*request.headers)]
            texts += [part.decode(errors="replace") for part in parts]
    return texts


@pytest.mark.parametrize("content", SAMPLES.values(), ids=SAMPLES)
def test_saving_or_compressing_a_file_changes_nothing(content):
    clean = counted(content)
    assert clean
    assert not any(record.unread for record in clean)
    data = content.encode()
    assert counted(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")) == clean
    assert counted(gzip.compress(data[:5]) + gzip.compress(data[5:])) == clean
    assert counted(zstandard.compress(data[:5]) + zstandard.compress(data[5:])) == clean
    assert counted(content.replace("\n", "\r\n").encode("utf-16")) == clean
    assert counted(gzip.compress(f"\ufeff{content}".encode("utf-16-be"))) == clean
    trickle = io.BytesIO(data)
    assert [r for r in read_records(lambda _: trickle.read(1)) if r.kind] == clean


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (log_line().encode("utf-32"), "UTF-32"),
        (log_line().encode("utf-16-le"), "UTF-16"),
        (log_line().encode("utf-16-be"), "UTF-16"),
        ("id,comment\n1,café\n".encode("cp1252"), "not UTF-8"),
        ("café\n".encode("cp1252"), "not UTF-8"),
        (b"PK\x03\x04abc", "workbook"),
        (zstandard.compress(b"a")[:-1], "cut short"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "binary"),
        (b"\x1f\x8bnot gzip at all", "damaged"),
    ],
)
def test_an_unreadable_file_names_the_cause(data, cause):
    (problem,) = [record.unread for record in records(data) if record.unread]
    assert cause in problem


def test_truncated_gzip_gives_all_that_it_holds_and_then_the_fault():
    *lines, fault = records(gzip.compress(log_line().encode() * 3000)[:-8])
    assert len(lines) == 3000
    assert (fault.line, fault.unread) == (
        0,
        "the compressed data is cut short, so the end is missing",
    )


def test_binary_junk_in_a_log_does_not_stop_it_being_read():
    found = records(bytes(range(11, 256)) * 9 + b"\0\n" + log_line("/a").encode())
    assert found[0].unread
    assert found[1].requests[0].target == b"/a"


def test_an_overlong_line_is_unread_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(streams, "MAX_LINE_CHARS", 100)
    long, exact, short = records("a" * 200_000 + "\n" + "b" * 100 + "\r\nc\n")
    assert (values(long), long.unread) == ([("", "a" * 100)], streams.TOO_LONG)
    assert (exact.unread, short.line, values(short)) == (None, 3, [("", "c")])


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("", log_line(agent="a" * 2000)),
        ("id,comment\n", f"1,{'a' * 2000}\n"),
        ('{"log": {"entries": [', json.dumps({"request": {"url": "/" + "a" * 2000}}) + ",\n"),
        ("", f"GET /{'a' * 2000} HTTP/1.1\nHost: a\n\n"),
    ],
    ids=["log", "csv", "har", "requests"],
)
def test_ten_megabytes_are_read_in_under_two(start, repeated):
    blocks = chain([(start + repeated).encode()], repeat(repeated.encode(), 4999))
    stream = io.BytesIO(b"".join(blocks))
    tracemalloc.start()
    count = sum(bool(record.kind) for record in read_records(stream.read1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 5000
    assert peak < 2_000_000


def test_har_gives_requests_with_their_lines_and_no_responses():
    posted = GET | {
        "method": "POST",
        "headers": [
            {"name": ":path", "value": "/a?q=1"},
            {"name": "Content-Encoding", "value": "gzip"},
        ],
        "cookies": [{"name": "c", "value": "d"}],
        "queryString": [{"name": "q", "value": "1"}, {"name": "hidden", "value": ATTACK}],
        "postData": {"mimeType": "multipart/form-data", "params": [{"name": "a", "value": "<b>"}]},
    }
    text = har(GET, posted)
    first, second = records(text)
    starts = [n for n, line in enumerate(text.splitlines()) if '"request": {' in line]
    assert [first.line, second.line] == starts
    assert (first.kind, first.values, first.lacks) == ("HAR", [], None)
    assert second.requests[0].body == b"a=%3Cb%3E"
    assert second.requests[0].headers == (
        (b"Host", b"shop.example"),
        (b"Cookie", b"c=d"),
        (b"Content-Type", b"application/x-www-form-urlencoded"),
    )
    assert ("hidden", ATTACK) in values(second)
    assert [r.requests for r in records(har(GET, posted, indent=None))] == [
        first.requests,
        second.requests,
    ]


@pytest.mark.parametrize("indent", [2, None])
def test_a_damaged_har_is_unread_and_hides_nothing(indent):
    text = har(GET, GET | {"method": "BREAK"}, GET | {"url": ATTACK}, indent=indent)
    damaged = text.replace('"BREAK"', "BREAK")
    assert any(record.unread for record in records(damaged, "a.har"))
    assert any(ATTACK in text for text in everything(damaged, "a.har"))
    assert any(record.unread for record in records(text[:-3]))


def test_a_json_document_is_read_item_by_item():
    text = json.dumps({"note": "n", "rows": [{"text": "a", "tags": ["b"]}, "c"]}, indent=1)
    assert [values(record) for record in records(text)] == [
        [("rows.text", "a"), ("rows.tags", "b")],
        [("rows", "c")],
        [("note", "n")],
    ]


def test_saved_requests_are_parted_only_where_one_ends():
    quoting = "<svg\n\nGET /quoted HTTP/1.1\nonload=alert(1)>"
    text = f"{POST}{POST}\r\n\r\nPOST /b HTTP/1.1\nContent-Length: {len(quoting)}\n\n{quoting}"
    text += "\nGET /c HTTP/1.1\nGET /d HTTP/1.1\n"
    found = [(r.line, r.requests[0].target, r.requests[0].body) for r in records(text)]
    assert found == [
        (1, b"/a", b"q=1"),
        (5, b"/a", b"q=1"),
        (11, b"/b", quoting.encode()),
        (18, b"/c", b""),
        (19, b"/d", b""),
    ]


def test_a_stale_content_length_loses_nothing():
    (record,) = records(POST + ATTACK)
    assert record.requests[0].body.decode() == "q=1" + ATTACK


def test_json_lines_hold_values_or_whole_requests():
    rows = [
        {"text": ATTACK, "label": 1},
        {"raw": POST},
        {"raw_b64": base64.b64encode(POST.encode()).decode()},
    ]
    value, raw, encoded, broken = records("\n".join(map(json.dumps, rows)) + '\n{"text": "a')
    assert values(value) == [("text", ATTACK)]
    assert raw.requests == encoded.requests
    assert raw.requests[0].body == b"q=1"
    assert (broken.unread, values(broken)) == ("it is not JSON", [("", '{"text": "a')])


def test_a_value_that_a_sibling_names_as_a_secret_is_hidden_inside_a_wrapper_too():
    line = json.dumps({"url": "/", "form": [{"type": "password", "value": "hunter2"}], "a": "b"})
    for record in counted(f"{line}\n{json.dumps({'log': line})}\n"):
        assert [value.text for value in record.values if value.hidden] == ["hunter2"]


def test_a_table_of_requests_is_put_back_together():
    (record,) = counted("Client IP;Method;URL;User-Agent\n192.0.2.1;GET;/a?q=1;curl\n")
    (request,) = record.requests
    assert (request.client, request.target, request.header("user-agent")) == (
        "192.0.2.1",
        b"/a?q=1",
        "curl",
    )


@pytest.mark.parametrize("name", ["", "a.csv", "a.jsonl", "a.har"])
@pytest.mark.parametrize(
    "attack", ["<svg onload=f(1,2)>", "';f(1);//", '"-f(1)-"', '"><svg onload=f(1)>']
)
@pytest.mark.parametrize(
    "start",
    [
        "a,b\nc,d\n",
        "a;b;c\nd;e;f\n",
        "payload\n",
        "[\n",
        '{"a": 1}\n',
        "[" * 99 + "\n",
        log_line(),
        POST,
    ],
)
def test_a_wrong_guess_at_the_format_loses_nothing(start, attack, name):
    assert any(attack in text for text in everything(f"{start}{attack}\n", name))


def test_the_format_can_be_named():
    assert values(records(log_line(), wanted="lines")[0]) == [("", log_line().strip())]
    assert records("hello\n", wanted="access-log")[0].unread


@given(st.sampled_from(list(SAMPLES.values())), st.integers(0, 400), st.binary(max_size=8))
def test_damage_anywhere_gives_records_and_no_exception(content, place, junk):
    data = content.encode()
    assert records(data[:place] + junk + data[place + 1 :])


@pytest.mark.parametrize("before", [0, 3000], ids=["first", "later"])
def test_an_endless_number_is_reported_as_unread(before):
    rows = ['{"text": "an ordinary row of the document"}'] * before + ['{"n": ' + "1" * 5000 + "}"]
    found = records(("[\n" + ",\n".join(rows) + "\n]").encode(), "rows.json")
    assert any(record.unread for record in found)


def test_a_har_entry_has_its_host_and_its_uploads():
    parameters = [
        {"name": "note", "value": "hi"},
        {"name": "f", "fileName": 'a".html', "value": "x"},
    ]
    entry = {"method": "POST", "url": "https://app.example/up", "postData": {"params": parameters}}
    entry["headers"] = [{"name": ":authority", "value": "app.example"}]
    [request] = counted(har(entry))[0].requests
    assert request.header("host") == "app.example"
    labels = {field.label for field in extract(request, Limits()).fields}
    assert {"form:note", "upload:f"} <= labels
