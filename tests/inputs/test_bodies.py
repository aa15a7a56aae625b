import base64
import gzip
import html
import json
import zlib
from urllib.parse import quote

import brotli
import pytest
import zstandard
from extracting import FORM, MULTIPART, PAYLOAD, holds, multipart, names, part, post, upload, values

from xssguard import Guard, Request
from xssguard.policy.config import Config
from xssguard.verdict import GapKind

JSON = "application/json"
XML = "application/xml"
DOCUMENT = json.dumps({"a": PAYLOAD})


def test_json_paths_keys_and_duplicates():
    found = post(r'{"a": [{"b": "1", "b": "\u003c\ud800"}, "x"], "n": 5, "v": [1, 2]}', JSON)
    assert values(found) == [
        ("json:a[].b", "1"),
        ("json:a[].b", "<\ufffd"),
        ("json:a[]", "x"),
        ("json:n", "5"),
        ("json:v[]", "1, 2"),
    ]
    assert names(found) == ["a", "b", "n", "v"]


@pytest.mark.parametrize("content_type", [JSON, "text/plain", "image/png", FORM, None])
@pytest.mark.parametrize(
    "codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le"]
)
def test_json_is_read_under_any_label_and_encoding(content_type, codec):
    assert values(post(DOCUMENT.encode(codec), content_type)) == [("json:a", PAYLOAD)]


def test_json_lines():
    assert values(post('{"a": "1"}\r\n{"a": "2"}\n')) == [("json:a", "1"), ("json:a", "2")]


@pytest.mark.parametrize(
    "text", ['{"a": "1", "b": "<b', '{"a": "1"} <b>', '{"a": "1"]', '{"a": "1"']
)
def test_malformed_json_is_read_as_far_as_it_goes_and_as_text(text):
    found = post(text, JSON)
    assert (values(found), found.gaps) == ([("json:a", "1"), ("body", text)], [])


def test_json_labelled_as_a_form_is_also_a_form():
    assert ("form:q", "<svg>") in values(post('{"a": "&q=%3Csvg%3E&"}', FORM))


def test_long_json_paths_keep_their_end():
    body = ('{"' + "k" * 1000 + '":') * 200 + '{"password": "x"}' + "}" * 200
    [(label, _)] = values(post(body, JSON))
    assert len(label) < 300
    assert label.endswith("k.password")


@pytest.mark.parametrize("content_type", [FORM, "text/plain", None])
def test_forms(content_type):
    assert values(post("a=%3Cb+c&a=2", content_type)) == [("form:a", "<b c"), ("form:a", "2")]


@pytest.mark.parametrize("text", ['"-f()-"', "<b>x</b>", "javascript:a=b", "[a](b)", "<br>" * 300])
def test_plain_text_is_one_field(text):
    found = post(text, "text/plain")
    assert ("body", text) in values(found)
    assert not found.gaps


def test_xml_data_gives_its_text_and_attributes():
    found = post('<a b="&lt;1"><c>&lt;s<![CDATA[vg>]]></c>tail<!--note--></a>', XML)
    assert values(found) == [
        ("xml:a.@b", "<1"),
        ("xml:a.c", "<svg>"),
        ("xml:a", "note"),
        ("xml:a", "tail"),
        ("xml:a", "<svg>tail"),
    ]


def test_internal_entities_are_expanded_and_external_ones_are_not(tmp_path):
    (tmp_path / "private").write_text("contents")
    body = f"""<!DOCTYPE a [<!ENTITY s "&lt;s"><!ENTITY v "&s;vg">
        <!ENTITY e SYSTEM "{(tmp_path / "private").as_uri()}">]><a>&v;&e;</a>"""
    assert ("xml:a", "<svg") in values(post(body, XML))
    assert not holds(post(body, XML), "contents")


@pytest.mark.parametrize(
    "text",
    [
        '<svg xmlns="http://www.w3.org/2000/svg"/>',
        '<a><x:b xmlns:x="http://www.w3.org/1999/&#120;html"/></a>',
        '<a><img src="x" onerror="f()"/></a>',
        "<a><SCRIPT>f()</SCRIPT></a>",
        "<a>unclosed <b",
    ],
)
def test_renderable_or_malformed_xml_is_also_passed_whole(text):
    assert ("body", text) in values(post(text, XML))


def test_malformed_xml_keeps_the_text_before_the_fault():
    assert ("xml:a", "<svg") in values(post("<a>&lt;svg</b>", XML))


@pytest.mark.parametrize("codec", ["utf-16", "cp037", "utf-7", "shift_jis"])
def test_xml_in_its_declared_encoding(codec):
    text = f'<?xml version="1.0" encoding="{codec}"?><a>&lt;svg~</a>'
    assert ("xml:a", "<svg~") in values(post(text.encode(codec), XML))


@pytest.mark.parametrize("charset", ["utf-16le", "UTF-32BE", "IBM037", "cp500", "utf-7", "gbk"])
def test_declared_charsets(charset):
    data = f"é {PAYLOAD}\t\n".encode(charset)
    for found in (
        post(data, f"text/plain; charset={charset}"),
        post(b"a=" + b"".join(b"%%%02x" % byte for byte in data), f'{FORM};charset="{charset}"'),
        post(multipart(part(data)), f"{MULTIPART}; charset={charset}"),
        post(upload(data, f"Content-Type: text/plain; charset={charset}"), MULTIPART),
    ):
        assert holds(found, f"é {PAYLOAD}")


@pytest.mark.parametrize("charset", ["zlib", "base64", "rot13", "undefined", "made-up", "a\0"])
def test_any_other_charset_is_a_gap(charset):
    found = post("a b", f"text/plain; charset={charset}")
    assert values(found) == [("body", "a b")]
    assert [gap.kind for gap in found.gaps] == ["unreadable"]


@pytest.mark.parametrize(
    ("label", "codec"),
    [
        *[("IBM-037", "cp037"), ("ebcdic-cp-us", "cp037"), ("x-sjis", "shift_jis")],
        *[("Windows-31J", "cp932"), ("x-gbk", "gbk"), ("UTF-16", "utf-16-be"), ("u_t_f7", "utf-7")],
        *[("utf8mb4", "utf-8"), ("unicode-1-1-utf-8", "utf-8"), ("'utf-8'", "utf-8")],
    ],
)
def test_the_webs_and_javas_labels_are_read(label, codec):
    found = post(b"q=" + quote(PAYLOAD.encode(codec)).encode(), f"{FORM}; charset={label}")
    assert (("form:q", PAYLOAD) in values(found), found.gaps) == (True, [])


def test_a_charset_field_holds_for_the_whole_form_wherever_it_stands():
    hidden = PAYLOAD.encode("cp037")
    parts = [part(hidden, 'name="q"'), part("ibm037", 'name="_charset_"')]
    for body in (multipart(*parts), multipart(*parts[::-1])):
        assert PAYLOAD in [text for _, text in values(post(body, MULTIPART))]
    assert ("form:q", PAYLOAD) in values(post(f"q={quote(hidden)}&_charset_=ibm037", FORM))
    assert post("q=1&_charset_=made-up", FORM).gaps
    assert not post("q=1&_charset_=UTF-8", FORM).gaps


PADDING = bytes([1, 2, 3, 4]) * 40
BREAKOUT = "';top['al'+'ert'](1);'"


@pytest.mark.parametrize(
    "name", [b" q", b"a:b", b"q\0x", "名前".encode(), b"\xe9t\xe9", b"a b(c)", b"a*~"]
)
@pytest.mark.parametrize("value", [BREAKOUT.encode(), BREAKOUT.encode() + PADDING])
def test_padding_hides_no_field_of_a_form(guard, name, value):
    body = b"x=" + PADDING + b"&" + name + b"=" + value.replace(b"+", b"%2B")
    assert guard.inspect(Request("POST", "/", {"Content-Type": FORM}, body)).is_attack


@pytest.mark.parametrize(
    "disposition",
    ["name=\"q\"; filename*=utf-8''a", 'name="q"; filename*0="a"', "name='q; filename=a'"],
)
def test_a_part_that_php_takes_for_a_field_is_read_as_one(guard, disposition):
    body = multipart(part(BREAKOUT.encode() + PADDING, disposition))
    assert guard.inspect(Request("POST", "/", {"Content-Type": MULTIPART}, body)).is_attack


@pytest.mark.parametrize(
    "document",
    [
        "<a>&lt;img src=x one<b/>rror=al<b/>ert(1)&gt;</a>",
        "<a>&lt;img src=x one<b>noise </b>rror=f(1)&gt;</a>",
        "<a><b>&lt;img src=x one</b><c><d>rror=f(1)&gt;</d></c></a>",
        "<r><x>it's</x><a>'-f<b>(</b>)-'</a></r>",
        "<a>java<password>scr</password>ipt:f(1)</a>",
    ],
)
def test_xml_text_is_read_across_child_elements(guard, document):
    assert guard.inspect(Request("POST", "/", {"Content-Type": XML}, document)).is_attack


def test_joined_xml_text_keeps_a_fields_exception():
    guard = Guard(Config(fields={"xml:post.body": "ignore"}))
    document = f"<post><title>Tea</title><body>{html.escape(PAYLOAD)}</body></post>"
    assert guard.inspect(Request("POST", "/", {"Content-Type": XML}, document)).is_clean


@pytest.mark.parametrize("charset", ["punycode", "idna", "unicode_escape"])
def test_codecs_that_only_django_would_run_are_a_gap(charset):
    found = post("a b", f"text/plain; charset={charset}")
    assert [gap.kind for gap in found.gaps] == [GapKind.UNREADABLE]


@pytest.mark.parametrize("line_break", [b"\r\n", b"\n"])
@pytest.mark.parametrize("boundary", ["cut", '"a b;c"', "--=_Part/1"])
def test_multipart(line_break, boundary):
    parts = part("1"), part("<p>", 'name="g"; filename="a.html"', "Content-Type: text/html")
    body = multipart(*parts, boundary=boundary.strip('"').encode()).replace(b"\r\n", line_break)
    found = post(body, f"multipart/form-data; boundary={boundary}")
    assert values(found) == [
        ("form:f", "1"),
        ("header:part.content-type", "text/html"),
        ("filename:g", "a.html"),
        ("upload:g", "<p>"),
    ]
    assert names(found) == ["f", "g"]


@pytest.mark.parametrize(
    "body",
    [
        multipart(part("", "name=f; filename=a; filename*=UTF-8''%3Csvg%3E")),
        multipart(part("", "name=f; filename*=utf-16be''%00%3C%00s%00v%00g%00%3E")),
        multipart(part("", 'name=f; filename*1="g>"; filename*0="<sv"')),
        multipart(part("", 'name=f; filename="<s\x01vg>"')),
        multipart(part("", 'name="<svg>"')),
        multipart(part("", "name=f; filename*=UTF-8''%3Csvg%3E")[:-2]),
        multipart(part("", "name=f", "X-Note: <svg>")),
        multipart(part("PHN2\r\nZz4", "name=f", "Content-Transfer-Encoding: BASE64")),
        multipart(part("=3Cs=\r\nvg>", "name=f", "Content-Transfer-Encoding: quoted-printable")),
        multipart(part("<svg>"))[:-11],
        multipart(part("1")) + b"<svg>",
        b"<svg>\r\n" + multipart(part("1")),
        multipart(b"<svg>"),
        b"no boundary <svg>",
        upload(
            multipart(
                part("PHN2Zz4=", "name=g", "Content-Transfer-Encoding: base64"), boundary=b"in"
            ),
            "Content-Type: multipart/mixed; boundary=in",
        ),
    ],
)
def test_nothing_hides_in_multipart(body):
    found = post(body, MULTIPART)
    assert holds(found, "<svg>")
    assert not found.gaps


def test_an_svg_upload_is_whole_with_its_entities_expanded():
    text = '<!DOCTYPE svg [<!ENTITY j "java">]><svg><a href="&j;script:f()"/></svg>'
    found = values(post(upload(text), MULTIPART))
    assert ("upload:f", text) in found
    assert ("xml:svg.a.@href", "javascript:f()") in found


def raw_deflate(data):
    return zlib.compress(data, wbits=-15)


def in_two(compress):
    return lambda data: compress(data[:12]) + compress(data[12:])


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("X-GZIP", gzip.compress),
        ("gzip", in_two(gzip.compress)),
        ("gzip", lambda data: gzip.compress(data) + bytes(10)),
        ("gzip", lambda data: gzip.compress(data)[:-8]),
        ("deflate", zlib.compress),
        ("deflate", raw_deflate),
        ("br", brotli.compress),
        ("zstd", zstandard.compress),
        ("zstd", in_two(zstandard.compress)),
        ("gzip, identity,br", lambda data: brotli.compress(gzip.compress(data))),
        *((label, bytes) for label in ("gzip", "deflate", "br", "zstd", "identity", "UTF-8")),
    ],
)
@pytest.mark.parametrize("padding", [0, 300_000])
def test_content_encodings(encoding, compress, padding):
    found = post(compress(DOCUMENT.encode() + b" " * padding), JSON, encoding)
    assert (set(values(found)), found.gaps) == ({("json:a", PAYLOAD)}, [])


def test_an_unknown_encoding_is_a_gap_that_does_not_quote_it():
    found = post(DOCUMENT, JSON, "mystery")
    assert values(found) == [("json:a", PAYLOAD)]
    assert [gap.kind for gap in found.gaps] == [GapKind.UNREADABLE]
    assert "mystery" not in repr(found.gaps)


def test_damaged_compression_is_a_gap():
    packed = gzip.compress(DOCUMENT.encode())
    found = post(packed[:-8] + bytes(8), JSON, "gzip")
    assert [gap.kind for gap in found.gaps] == [GapKind.UNREADABLE]


def test_a_form_in_a_gzip_header_is_read_as_frameworks_would():
    packed = gzip.compress(b"a=1")
    packed = packed[:3] + b"\x08" + packed[4:10] + b"&q=%27-f()-%27&\0" + packed[10:]
    assert values(post(packed, FORM, "gzip")) == [("form:q", "'-f()-'"), ("form:a", "1")]


def test_base64_inside_a_value_is_left_to_the_detector():
    text = base64.b64encode(PAYLOAD.encode() * 1000).decode()
    assert values(post(json.dumps({"a": text}), JSON)) == [("json:a", text)]


def test_a_part_in_a_charset_is_not_compared_with_all_earlier_parts():
    # That would drop the repeats, and take quadratic time.
    form = f"Content-Type: {FORM}; charset=cp1251\r\n\r\na=%FF".encode()
    assert values(post(multipart(form, form, form), MULTIPART)).count(("form:a", "я")) == 3
