"""Each fast reader beside the general one, or the standard library's."""

import json
from unittest.mock import patch
from urllib.parse import unquote_to_bytes

import pytest
from extracting import FORM, MULTIPART, get, multipart, part, post, upload
from fragments import HARMLESS, SYNTAX, soup, to_bytes
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import ample, check_parsing, check_skimming

from xssguard import Request
from xssguard.inputs.texts import texts_of_body, texts_of_query
from xssguard.limits import MIB
from xssguard.text import json_strings
from xssguard.text.decoding import readings
from xssguard.text.json_strings import strings_of_json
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


def quick_texts(body, content_type=None):
    return texts_of_body(body, (content_type or "").encode(), 1000, 256)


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
    check_skimming(Request.parse(raw))


@settings(max_examples=300)
@given(soup(PAIR_PIECES, 10).map(to_bytes))
def test_pairs_give_every_text_that_extraction_does(data):
    if (texts := texts_of_query(data)) is not None:
        assert texts_in(get(b"/?" + data), Place.QUERY) <= set(texts)
    for content_type in (FORM, None) if data else ():
        if (texts := quick_texts(data, content_type)) is not None:
            assert texts_in(post(data, content_type), Place.FORM, Place.BODY) <= set(texts)


def test_regular_pairs_take_the_fast_path():
    assert texts_of_query(b"a=b+c&d[]=%3C%26") == ["a", "b c", "d[]", "<&"]
    assert texts_of_query(b'a|{"b":1}+%3C') == ['a|{"b":1} <']


@settings(max_examples=300)
@given(st.lists(soup(PART_PIECES, 4).map(to_bytes), min_size=1, max_size=3), soup(PART_PIECES, 1))
def test_parts_give_every_text_that_extraction_does(values, end):
    body = multipart(*map(part, values)) + end.encode()
    if (texts := quick_texts(body, MULTIPART)) is not None:
        found = post(body, MULTIPART)
        assert found.gaps == []
        assert texts_in(found, *Place) - texts_in(post(b"", MULTIPART), *Place) <= set(texts)


def test_a_browsers_form_takes_the_fast_path_unless_it_has_a_file():
    assert quick_texts(multipart(part("a\r\nb"), part("")), MULTIPART) == ["f", "a\r\nb", "f", ""]
    assert quick_texts(upload("a"), MULTIPART) is None


@given(st.lists(documents, min_size=2, max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_json_lines_give_the_strings_of_every_line(lines, line_end):
    text = "".join(json.dumps({"a": line}) + line_end for line in lines)
    expected = {"a"} | strings_in(json.loads(json.dumps(lines)))
    assert expected <= set(quick_texts(text.encode()))
    assert quick_texts(text.encode() + b"{") is None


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
    assert expected <= set(quick_texts(text.encode()))


def test_json_keeps_the_values_of_repeated_keys():
    assert [*strings_of_json(r'{"a": "b\\", "a": "\"c"}')] == ["a", "b\\", '"c']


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
    padding = "a" * (MIB - offset)
    texts = quick_texts(f"{padding}&b=%c3%a9+c&d".encode(), FORM)
    assert set(texts) - {""} == {padding, "b", "é c", "d"}


@pytest.mark.parametrize(
    "text",
    ['["a"', '["a"] x', '["\x01"]', '["\\x41"]', '["\\ud83d"]', '["\ud83d"]', "[" * 5000],
    ids=range(7),
)
def test_malformed_json_is_left_to_the_general_reader(text):
    assert strings_of_json(text) is None


@pytest.mark.parametrize("odd", ["NaN", "-Infinity", r'"\ud83d"'])
def test_json_that_only_lax_parsers_take_is_still_read(odd):
    text = rf'["a", {odd}, "\u003cb"]'
    assert quick_texts(text.encode()) is None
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
