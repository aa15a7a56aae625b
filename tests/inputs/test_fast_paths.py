"""A deferred part gives the texts that its fields would, and the standard library agrees."""

import json
from unittest.mock import patch
from urllib.parse import parse_qsl, unquote_to_bytes, urlencode

import pytest
from extracting import FORM, MULTIPART, multipart, part, post
from fragments import HARMLESS, SYNTAX, soup, to_bytes
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import NoScreen, ample, check_parsing, check_screen_of_request, screened

from xssguard import Request
from xssguard.inputs.extract import extract_marked
from xssguard.limits import Limits
from xssguard.text import json_strings
from xssguard.text.decoding import readings
from xssguard.text.octets import percent_decode, to_text
from xssguard.verdict import Place

HEAD_PIECES = ["\r\n", "\n", "\r", " ", "\t", "\x0b", ":", "-", "_", "A", "é", "\r\n\r\n"]
LINES = ["Host: a", "A:b ", "A :b", ":path: /", " folded", "Transfer-Encoding: Chunked", "a"]
FIRST_LINES = ["GET / HTTP/1.1", " GET  /a\tHTTP/1.1 ", "GET / a HTTP/1.1", "GET\n/ HTTP/1.1"]
PAIR_PIECES = ["a", "b[]", "=", "=", "&", "&", "+", "%", "%3C", "%26", "%3d", "%c3", "%a9", "%0"]
PAIR_PIECES += ["%00", "(", "}", ";", "<", "$", ":"]
PART_PIECES = ["a", "<", '"', "\r", "\n", "\r\n", "--", "--cut", "\r\n--cut", "\r\n--cut--", "\0"]
PART_PIECES += ['\r\n--cut\r\nContent-Disposition: form-data; name="', '"\r\n\r\n', '"; filename="']

strings = soup(HARMLESS + SYNTAX + ["\U0001f600", "\x02"], 4)
documents = st.recursive(
    strings | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=6,
)


def strings_of_json(text, deepest=None):
    return json_strings.strings_of_json(text.encode("utf-8", "surrogatepass"), deepest)


def bare_texts(body, content_type=None):
    """The texts of a body that was deferred, or None if it was read into fields at once."""
    headers = {"Content-Type": content_type} if content_type else {}
    out, texts = screened(Request("POST", "/", headers, body), NoScreen())
    if {field.place for field in out.fields} - {Place.PATH, Place.HEADER}:
        return None
    return set(texts) - {"", "/", content_type}


def check_deferring(request):
    """Putting names to the bare texts gives just the fields of a reading that defers nothing."""
    out, texts = screened(request, NoScreen())
    fields, gaps, _ = extract_marked(request, Limits())
    assert out.fields_of(texts) == [field for field in fields if field.place is not Place.METHOD]
    assert out.gaps == gaps


def texts_in(extraction, *places):
    return {field.text for field in extraction.fields if field.place in places}


@settings(max_examples=400)
@given(
    st.sampled_from(FIRST_LINES),
    st.lists(st.tuples(st.sampled_from(LINES), soup(HEAD_PIECES, 2)).map("".join), max_size=3),
    st.sampled_from(["", "\r\n", "\r\n\r\n", "\r\n\r\n1\r\na\r\n0\r\n\r\n", "\n\nb\r\n\r\nc"]),
)
def test_both_ways_of_parsing_a_request_agree(first, lines, end):
    check_parsing(raw := ("\r\n".join([first, *lines]) + end).encode())
    check_screen_of_request(Request.parse(raw))


@settings(max_examples=300)
@given(soup(PAIR_PIECES, 10).map(to_bytes))
def test_deferred_pairs_lose_no_field(data):
    check_deferring(Request("GET", b"/?" + data, {"Referer": b"https://app.example/?" + data}))
    check_deferring(Request("POST", "/", {"Content-Type": FORM}, data))


@settings(max_examples=300)
@given(soup(["a", "b=", "=", "; c=", ";", " ", '"', "(", "%3C", "#", "é", "\t", "\xa0"], 8))
def test_deferred_cookies_lose_no_field(cookies):
    check_deferring(Request("GET", "/", {"Cookie": cookies}))


@given(st.dictionaries(st.sampled_from(["a", "b[]", "c.d"]), strings, min_size=1))
def test_a_form_from_an_encoder_is_deferred_with_the_texts_that_a_server_reads(form):
    body = urlencode({name: value.replace("\0", "") for name, value in form.items()})
    assert bare_texts(body, FORM) == {t for pair in parse_qsl(body, True) for t in pair} - {"", "/"}


@settings(max_examples=300)
@given(st.lists(soup(PART_PIECES, 4).map(to_bytes), min_size=1, max_size=3), soup(PART_PIECES, 1))
def test_a_browsers_part_is_read_as_any_other(values, end):
    body = multipart(*map(part, values)) + end.encode()
    # Another letter case takes the general way.
    other = body.replace(b"Content-Disposition", b"Content-disposition")
    usual, general = (
        {(f.place, f.name, f.text.lower(), f.origin) for f in post(each, MULTIPART).fields}
        for each in (body, other)
    )
    assert usual == general


@given(st.lists(documents, min_size=2, max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_json_lines_give_the_strings_of_every_line(lines, line_end):
    text = "".join(json.dumps({"a": line}) + line_end for line in lines)
    expected = {"a"} | strings_in(json.loads(json.dumps(lines)))
    assert expected - {"", "/"} <= bare_texts(text)
    assert bare_texts(text + "{") is None


def strings_in(node):
    if isinstance(node, str):
        return {node}
    inside = [*node, *node.values()] if isinstance(node, dict) else node
    return set().union(*map(strings_in, inside)) if isinstance(inside, list) else set()


@given(documents, st.sampled_from([None, 1]))
def test_json_gives_its_keys_and_strings_on_both_paths(document, indent):
    text = json.dumps([document], indent=indent)
    expected = strings_in(json.loads(text))
    assert set(strings_of_json(text)) == expected
    assert expected <= texts_in(post(text), Place.JSON)
    assert expected - {"", "/"} <= bare_texts(text)


def test_json_keeps_the_values_of_repeated_keys():
    assert [*strings_of_json(r'{"a": "b\\", "a": "\"c"}')] == ["a", "b\\", "a", '"c']


@given(st.lists(documents, max_size=4), st.integers(1, 12), st.integers(1, 4))
def test_json_gives_the_same_in_steps_of_any_size(document, step, deepest):
    def read():
        strings = strings_of_json(json.dumps(document), deepest)
        return None if strings is None else set(strings) - {""}

    at_once = read()
    with patch.object(json_strings, "_STEP", step):
        assert read() == at_once


@pytest.mark.parametrize("offset", range(12))
def test_no_pair_is_cut_where_a_long_form_is_divided(offset):
    padding = "a" * (64 * 1024 - offset)
    texts = bare_texts(f"{padding}&b=%c3%a9+c&d".encode(), FORM)
    assert set(texts) - {""} == {padding, "b", "é c", "d"}


@pytest.mark.parametrize(
    "text",
    ['["a"', '["a"] x', '["\x01"]', '["\\x41"]', '["\\ud83d"]', "[" * 5000],
    ids=range(6),
)
def test_malformed_json_is_left_to_the_general_reader(text):
    assert strings_of_json(text) is None


@pytest.mark.parametrize("odd", ["NaN", "-Infinity", r'"\ud83d"'])
def test_json_that_only_lax_parsers_take_is_still_read(odd):
    text = rf'["a", {odd}, "\u003cb"]'
    assert bare_texts(text.encode()) is None
    assert "<b" in texts_in(post(text), Place.JSON)
    assert "<b" in {reading.text for reading in readings(text, ample())}


def test_only_brackets_outside_strings_count_as_depth():
    assert [*strings_of_json('[["[[[["], []]', deepest=2)] == ["[[[["]
    assert strings_of_json('[[["]]]]"]]]', deepest=2) is None


@settings(max_examples=200)
@given(soup([*"%%%=_ \t\r\n0aFg", "%3D", "%25", "=41", "=\n", "é"], 12).map(to_bytes))
def test_percent_decoding_equals_the_standard_librarys(data):
    assert percent_decode(data) == unquote_to_bytes(data)


@pytest.mark.parametrize("offset", range(6))
def test_no_escape_is_cut_where_long_text_is_divided(offset):
    data = b"a" * (64 * 1024 - offset) + b"%41%%42%4"
    assert percent_decode(data) == unquote_to_bytes(data)


@given(
    st.lists(st.sampled_from([b"a", b"\xed", b"\xb2", b"\x80", b"\xc3", b"\xff", "中".encode()]))
)
def test_a_byte_that_is_not_utf8_is_latin1(pieces):
    escaped = b"".join(pieces).decode("utf-8", "surrogateescape")
    expected = escaped.translate({0xDC00 + byte: byte for byte in range(128, 256)})
    assert to_text(b"".join(pieces)) == expected
