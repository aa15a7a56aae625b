"""Requests of a given size, built to be dear: each aims at one reader, decoder or parser."""

import base64
import json
import random
from collections.abc import Callable
from urllib.parse import quote

from xssguard import Request

Shape = Callable[[int], Request]

_FORM = "application/x-www-form-urlencoded"
_MULTIPART = "multipart/form-data; boundary=b"
_PROSE = "It's item §, and the committee (see page §) met again on Tuesday to discuss it. "
_RICH = '<p class="a§">Read <a href="/b?c=§&amp;d=%20">this</a>, <b>then</b> confirm (§).</p>\n'
# Wakes the markup and script parsers, and five decoders, for whatever stands between.
_BEFORE, _AFTER = '<svg "-alert(1 ', '"><a %41&lt;\\n\\g:/**/'


def fill(unit: str, size: int, numbers: random.Random | None = None) -> str:
    """Each § becomes a number of its own, so that no memory answers for the guard."""
    numbers = numbers or random.Random(size)
    pieces = (unit * (size // len(unit) + 1)).split("§")
    return "".join(f"{piece}{numbers.getrandbits(20):x}" for piece in pieces)[:size]


def post(body: str, content_type: str) -> Request:
    return Request("POST", "/", {"Content-Type": content_type}, body)


def body(unit: str, content_type: str, before: str = "", after: str = "") -> Shape:
    return lambda size: post(before + fill(unit, size) + after, content_type)


def value(unit: str, before: str = "a ", after: str = "") -> Shape:
    return body(unit, "text/plain", before, after)


def values(unit: str, length: int) -> Shape:
    def build(size: int) -> Request:
        numbers = random.Random(size)
        count = size // (len(json.dumps(fill(unit, length))) + 2)
        texts = [fill(unit, length, numbers) for _ in range(count)]
        return post(json.dumps(texts), "application/json")

    return build


def nested_encodings(size: int) -> Request:
    inner = json.dumps({"html": fill(_RICH, size // 3)})
    return post("a=" + quote(base64.b64encode(quote(inner).encode()))[:size], _FORM)


def screened_in_vain(size: int) -> Request:
    """Inert strings use up the screen's work. Then come arrays to take apart, and tags to parse."""
    inert = values("§'%41&lt;\\n+", 20)(size // 8).body.decode()
    return post(
        f'[{inert},{"[]," * (size // 8)}"{fill("<svg §>", size // 2)}"]', "application/json"
    )


GROWING: dict[str, Shape] = {
    "prose": value(_PROSE),
    "rich HTML": value(_RICH, before=""),
    "nested tags": value("<div><svg><b §>"),
    "quotes and brackets": value("\"'`([{§"),
    "nested encodings": nested_encodings,
    # 165 bytes a field, so that 16 MB has nearly the most fields allowed.
    "many small fields": body("field_§=" + "some+words+§+" * 9 + "&", _FORM),
    "many small JSON strings": values("It's some words § ", 165),
}

HOSTILE: dict[str, Shape] = GROWING | {
    "unfinished tags": value("<a", _BEFORE, _AFTER),
    "active tags": value("<svg §"),
    "idle handlers": value('<a onload="§ §">'),
    "idle scripts": value("<script>§</script>"),
    "nested documents": value("<a srcdoc=\"<a srcdoc='<a onload=§><b><c>'>\">"),
    "script URLs": value('<a href="javascript:§">'),
    "open templates": value("{{(§", _BEFORE, _AFTER),
    "open comments": value("top/* eval( "),
    "open calls": value("alert(§", _BEFORE, _AFTER),
    "escaped slashes": value("/\\", _BEFORE, _AFTER),
    "escapes of every kind": value("\\u§\\n:\\g%41&lt;/**/"),
    "base64 tokens": value("QUFBQUFBQUFB§ ", _BEFORE, _AFTER),
    "short tags": values("<svg §", 12),
    "short break-outs": values('")}]-§(@', 16),
    "long break-outs": values('")}]-§(@', 2000),
    "short escapes": values("§%3C&lt;\\n:\\g+/**/", 20),
    "scripts": values('eval(x["§"]);', 200),
    "screened in vain": screened_in_vain,
    "tiny fields": body("(§=<&", _FORM),
    "charsets": body("§=%41§&", _FORM + ";charset=utf-7;charset=cp037;charset=gbk;charset=big5"),
    "empty arrays": body("[],", "application/json", "[", "1]"),
    "XML attributes": body('<a§ b="c"/>', "text/xml", "<r>", "</r>"),
    "tiny parts": body("--b\r\nx§\r\n", _MULTIPART),
    "odd parts": body(
        "--b\r\ncontent-disposition:a;name=\"\\§\";filename*=a''b\n\n§\r\n\r\n", _MULTIPART
    ),
    "islands in binary": body("\x01\x02\x03\x04 onload=§", "image/png"),
}
