import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xssguard.inputs.extract import extract
from xssguard.inputs.request import Request
from xssguard.limits import Limits

CLEAN = b"POST /a?b=1 HTTP/1.1\r\nHost: app.example\r\nX-Note: one two\r\n\r\nbody"
CHUNKED = b"POST / HTTP/1.1\r\nTransfer-Encoding: Chunked\r\n\r\n"


def test_text_and_bytes_give_the_same_request():
    request = Request("POST", "/a?b=1", {"Host": "app.example", "X-Note": "one two"}, "body")
    pairs = [(b"Host", b"app.example"), ("X-Note", b"one two")]
    assert request == Request(b"POST", b"/a?b=1", pairs, b"body") == Request.parse(CLEAN)
    assert (request.header("HOST"), request.header("absent")) == ("app.example", None)
    with pytest.raises(AttributeError):
        request.headers = ()


def test_repr_shows_no_traffic():
    assert "hunter2" not in repr(Request("GET", "/?p=hunter2", {"A": "hunter2"}, "hunter2"))


@pytest.mark.parametrize(
    "raw",
    [
        CLEAN.replace(b"\r\n", b"\n"),
        CLEAN.replace(b"\r\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        b"\r\n\r\n" + CLEAN,
        CLEAN.replace(b"one two", b"one\r\n\t two"),
        CLEAN.replace(b"Host: ", b"Host :"),
        CLEAN.replace(b" HTTP/1.1", b""),
        CLEAN.replace(b" HTTP/1.1", b"  HTTP/2 "),
    ],
)
def test_saved_variants_parse_alike(raw):
    assert Request.parse(raw) == Request.parse(CLEAN)


@pytest.mark.parametrize(
    ("target", "path"),
    [
        ("/a%20b+c?d", "/a b+c"),
        ("http://app.example/a?b", "/a"),
        ("http://app.example?b", "/"),
        ("//a/b", "//a/b"),
        ("/%E2%82%AC%ff%", "/€ÿ%"),
    ],
)
def test_path(target, path):
    assert Request("GET", target).path == path


def test_target_keeps_its_spaces():
    assert Request.parse(b"GET /?q=<a  b=c> HTTP/1.1\r\n\r\n").target == b"/?q=<a  b=c>"


def test_lines_that_are_not_http_are_kept_whole():
    request = Request.parse(b"<svg onload=x>\n<a href=javascript:x>\n:path: /a")
    assert request.target == b"<svg onload=x>"
    assert request.headers == ((b"<a href=javascript:x>", b""), (b":path", b"/a"))


def test_content_length_is_ignored():
    assert Request.parse(b"POST / HTTP/1.1\r\nContent-Length: 1\r\n\r\nabc").body == b"abc"


@pytest.mark.parametrize(
    ("sent", "body", "added"),
    [
        (b"2\r\n<s\r\n3\r\nvg>\r\n0\r\n\r\n", b"<svg>", []),
        (b"2\n<s\n3\nvg>\n0\n\n", b"<svg>", []),
        (b"2\r\n<s\r\nff\r\nvg>", b"<svg>", []),
        (b"2\r\n<s\r\nvg>", b"<svg>", []),
        (b"1\r\na\r\n0\r\n\r\nmore", b"amore", []),
        (b'{"already": "joined"}', b'{"already": "joined"}', []),
        (b"1;x\r\na\r\n0\r\nT: 1\r\n\r\n", b"a", [(b"chunk-extension", b"x"), (b"T", b"1")]),
    ],
)
def test_chunking(sent, body, added):
    request = Request.parse(CHUNKED + sent)
    assert (request.body, list(request.headers[1:])) == (body, added)


@given(st.sampled_from([b"", CLEAN[:22], CHUNKED]), st.binary() | st.text(st.characters()))
def test_garbage_gives_fields_that_can_be_written_out(start, garbage):
    raw = start + garbage if isinstance(garbage, bytes) else start.decode() + garbage
    fields = extract(Request.parse(raw), Limits()).fields
    assert [field.place for field in fields[:1]] == ["method"]
    assert not any(re.search("[\ud800-\udfff]", field.name + field.text) for field in fields)


@pytest.mark.parametrize("target", ["/a%20b", "/a%20b?c#d", "/a%20b#c?d", "http://u:p@h/a%20b?c"])
def test_the_raw_path_holds_nothing_else(target):
    assert Request("GET", target).raw_path == b"/a%20b"


@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
def test_a_parsed_request_has_every_attribute(line_end):
    request = Request.parse(line_end.join([b"GET / HTTP/1.1", b"Host: a", b"", b""]))
    assert [name for name in Request.__slots__ if not hasattr(request, name)] == []
