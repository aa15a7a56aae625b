from urllib.parse import quote, unquote_to_bytes

import pytest
from extracting import PAYLOAD, get, names, values
from hypothesis import given
from hypothesis import strategies as st

from xssguard.text.octets import percent_decode


def test_an_ordinary_request_gives_each_field_once():
    headers = {"Host": "app.example", "Cookie": "online=1; src=mail"}
    found = get("/a%20b?online=true&onsite=false&onsite=a+b&bare", headers)
    assert values(found) == [
        ("path", "/a b"),
        ("query:online", "true"),
        ("query:onsite", "false"),
        ("query:onsite", "a b"),
        ("header:host", "app.example"),
        ("cookie:online", "1"),
        ("cookie:src", "mail"),
    ]
    assert names(found) == ["online", "onsite", "onsite", "bare", "online", "src"]
    assert found.fields[0].text == "GET"


def test_encoded_markup_stays_in_its_own_field():
    found = get("/?html=%3Cp+id%3D%22a%22%3E&password=a%3Cb%22")
    assert values(found) == [("query:html", '<p id="a">'), ("query:password", 'a<b"')]


@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("/?" + PAYLOAD, PAYLOAD),
        ("/?" + quote(PAYLOAD, safe="="), PAYLOAD),
        ("/?x%20onfocus=name=1", "x onfocus=name=1"),
        ("/?javascript:location=name", "javascript:location=name"),
        ('/?a=1&q=<a b="&c=" onclick=f()>&password=x', '<a b="&c=" onclick=f()>'),
        ("/?q=%3Ca%20b=%22&c=%22%20onclick=f()%3E", '<a b="&c=" onclick=f()>'),
        ("/?q=&lt;svg onload=f()&gt;", "&lt;svg onload=f()&gt;"),
        ("/?u=javascript&colon;name", "javascript&colon;name"),
        ("/?u=javascript:1&&f()", "javascript:1&f()"),
        ("/?a=1;u=javascript:f()", "javascript:f()"),
        ("/a;u=javascript:f()", "javascript:f()"),
        ("/go/javascript:f(1/2)", "javascript:f(1/2)"),
        ("/?u=javascript:f()#'", "javascript:f()"),
        ("/a#" + quote(PAYLOAD), PAYLOAD),
        ("http://" + quote(PAYLOAD) + "/a", "http://" + PAYLOAD),
    ],
)
def test_a_payload_in_the_target_is_one_field(target, text):
    assert text in [text for _, text in values(get(target))]


@pytest.mark.parametrize(
    ("header", "text"),
    [
        (r'a="\074b\076\"\303\251"', '<b>"é'),
        ('a="x;<b>"; c=1', "x;<b>"),
        ('a="-f()-"', '"-f()-"'),
        ("x=1; a=<script>b=1;f()</script>; session=s", "<script>b=1;f()</script>"),
        (PAYLOAD, PAYLOAD),
    ],
)
def test_a_payload_in_a_cookie_is_one_field(header, text):
    assert text in [text for _, text in values(get("/", {"Cookie": header}))]


def test_json_cookies_are_not_joined_to_their_neighbours():
    found = get("/", {"Cookie": 'a={"b":"<"}; online="1"; t=x=='})
    assert values(found) == [("cookie:a", '{"b":"<"}'), ("cookie:online", "1"), ("cookie:t", "x==")]


def test_a_referer_has_its_own_path_and_query():
    referer = "https://s.example/a%3Cb?q=%22x+y"
    assert values(get("/", {"Referer": referer})) == [
        ("header:referer", referer),
        ("header:referer", "/a<b"),
        ("header:referer.q", '"x y'),
    ]


def test_only_odd_header_names_are_fields():
    assert names(get("/", {"X-Online": "1", "X-<Svg>": "1"})) == ["X-<Svg>"]


def test_repeated_headers_are_also_joined():
    found = get("/", [("X-A", "<a b='"), ("x_a", "' c>")])
    assert ("header:x-a", "<a b=',' c>") in values(found)


def test_basic_credentials_are_decoded():
    found = get("/", {"Authorization": "Basic PGI+OnB3"})
    assert [text for _, text in values(found)] == ["Basic PGI+OnB3", "<b>", "pw"]


def test_the_query_is_also_read_in_the_declared_charset():
    found = get("/?q=%2BADw-b", {"Content-Type": "text/plain; charset=UTF-7"})
    assert values(found) == [("query:q", "+ADw-b"), ("query:q", "<b")]


@pytest.mark.parametrize("offset", range(5))
def test_long_text_is_not_cut_inside_an_escape(offset):
    data = b"x" * offset + b"%3C%%" * 40_000
    assert percent_decode(data) == unquote_to_bytes(data)


@given(st.lists(st.sampled_from([b"%", b"=", b"3", b"c", b"D", b"\r", b"\n", b" ", b"_", b"\xff"])))
def test_percent_decoding_agrees_with_the_standard_library(pieces):
    assert percent_decode(b"".join(pieces)) == unquote_to_bytes(b"".join(pieces))
