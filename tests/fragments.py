"""Pieces of syntax, encodings and places, from which property tests and fuzzers build input."""

import base64
import gzip
import html
import json
import zlib
from urllib.parse import quote, quote_plus

from extracting import FORM, MULTIPART, multipart, part, upload
from hypothesis import strategies as st

from xssguard import Request

# Each needs as little syntax as its context allows, so that one lapse lets it through.
ATTACKS = [
    *("<script>f()</script>", "<svg/onload=f()>", "x onfocus=a=1", "onclick=f()", "@click=f()"),
    *("javascript:f()", "java\tscript:f()", "alert(1)", "eval/**/(name)", "top[a+b]()"),
    *("'-f()-'", '"-f()-"', "`;f();`", "'&f()&'", "1);f();//", "1}f({", "1;f(1)//", "*/f()/*"),
    *("${f()}", "{{f()}}", '"><h1>', "--><h1>", "a:expression(f())", "＜script＞f（）"),
]
HARMLESS = [
    *("a", "Z", "7", "tea", "camelCaseWords", " ", "\t", "\n", "é", "中", "😀", "\u212a", "\xa0"),
    *"/?&=;#+%.,:-_([{$@*!|~",
    *("%20", "%2F", "%26", "%3D", "%2B", "%25", "%c3", "%a9", "://", "; ", "a=", "AAA", "41"),
]
SYNTAX = [
    *"<>\"'`\\)]}\0\x01\x0b\r\x7f\x85\u2019\u2028\u200b＜ａſ",
    *("<a ", "</", "<p>", "</p>", "<!--", "-->", "<script>", "</script>", "</title>", "<svg "),
    *("<meta http-equiv=a content=", "<a href=", " srcdoc=", " onload=", " values=", " type="),
    *("/*", "*/", "//", "${", "{{", "}}", "()", "[]", "=>", "?.", "new ", "void(", "async "),
    *("await +", " & a=", "a:", "(a,"),
    *("alert", "eval", "top", "document", ".cookie", "location", "print", "javascript:", "data:"),
    *("&lt;", "&amp;", "&#", "&#x3c;", "&colon;", "%3C", "%22", "%27", "%u003c", "%c0%bc", "%00"),
    *("\\u0061", "\\x3c", "\\74", "\\3c ", "\\n", '\\"', "\\\\", "\\ud83d", "+ADw-", "PHN2Zy8+"),
    *('["', '","', '"]', '{"a":', "style", "expression(", "o<b>n"),
]


def to_bytes(text):
    return text.encode("utf-8", "replace")


def _base64(text):
    return base64.b64encode(to_bytes(text)).decode()


def _escaped_in_json(text):
    return '["' + "".join(f"\\u{ord(c):04x}" if ord(c) < 0x7F else c for c in text) + '"]'


ENCODINGS = {
    "percent": lambda text: quote(to_bytes(text), safe=""),
    "form": lambda text: quote_plus(to_bytes(text)),
    "entities": html.escape,
    "decimal": lambda text: "".join(f"&#{ord(c)};" for c in text),
    "escapes": lambda text: "".join(f"\\x{byte:02x}" for byte in to_bytes(text)),
    "base64": _base64,
    "base64url": lambda text: base64.urlsafe_b64encode(to_bytes(text)).decode().rstrip("="),
    "deflate": lambda text: base64.b64encode(zlib.compress(to_bytes(text), wbits=-15)).decode(),
    "hex": lambda text: to_bytes(text).hex(),
    "json": lambda text: json.dumps({"a": [1, text]}),
    "escaped json": _escaped_in_json,
    "url": lambda text: "https://app.example/go?a=1&next=" + quote_plus(to_bytes(text)),
}


def _header(name, prefix=b""):
    return lambda data: Request("GET", "/", {name: prefix + data})


def _body(content_type, wrap=bytes, **more):
    return lambda data: Request("POST", "/", {"Content-Type": content_type, **more}, wrap(data))


def _as_json(data):
    return json.dumps({"a": [1, data.decode("utf-8", "replace")]}, ensure_ascii=False)


# Each takes bytes. Most leave them unescaped, so that separators among them cut fields.
PLACES = {
    "target": lambda data: Request("GET", data),
    "path": lambda data: Request("GET", b"/" + data),
    "query": lambda data: Request("GET", b"/?" + data),
    "parameter": lambda data: Request("GET", "/?a=1&b=" + quote_plus(data)),
    "header": _header("X-Note"),
    "header name": lambda data: Request("GET", "/", {data: b"1"}),
    "repeated header": lambda data: Request("GET", "/", [("A", v) for v in data.split(b",")]),
    "entity tag": lambda data: Request("GET", "/", {"If-None-Match": b'W/"%s"' % data}),
    "cookie": _header("Cookie", b"a=1; b="),
    "referer": _header("Referer", b"https://app.example/"),
    "credentials": lambda data: _header("Authorization", b"Basic ")(base64.b64encode(data)),
    "content type": lambda data: Request("POST", "/?a=%41", {"Content-Type": data}, "b=%42"),
    "body": _body("text/plain"),
    "form": _body(FORM),
    "form value": _body(FORM, lambda data: "a=1&b=" + quote_plus(data)),
    "json": _body("application/json"),
    "json value": _body("application/json", _as_json),
    "json scalar": _body("application/json", lambda data: b'{"a":%s}' % data),
    "xml": _body("text/xml", lambda data: b"<a>%s</a>" % data),
    "multipart": _body(MULTIPART),
    "part": _body(MULTIPART, lambda data: multipart(part(data))),
    "json lines": _body(
        "text/plain", lambda data: b'{"a":1}\n{"b":%s}\n' % _as_json(data).encode()
    ),
    "json in json": _body("application/json", lambda data: _as_json(_as_json(data).encode())),
    "upload": _body(MULTIPART, upload),
    "utf-7 form": _body(FORM + "; charset=utf-7"),
    "gzip": _body("text/plain", gzip.compress, **{"Content-Encoding": "gzip"}),
}


def soup(pieces, most=8):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def _encode(text, names):
    for name in names:
        text = ENCODINGS[name](text)
    return text


def _joined(*parts):
    return st.tuples(*parts).map("".join)


_CORES = st.sampled_from(ATTACKS) | soup(HARMLESS) | soup(HARMLESS + SYNTAX)
_STACKS = st.lists(st.sampled_from(sorted(ENCODINGS)), max_size=2)
values = _joined(soup(HARMLESS, 3), st.builds(_encode, _CORES, _STACKS), soup(HARMLESS, 2))
requests = st.builds(
    lambda place, text: PLACES[place](to_bytes(text)), st.sampled_from(sorted(PLACES)), values
)
