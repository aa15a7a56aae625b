"""What is fuzzed. A target reads bytes of any kind, and raises if the product is at fault."""

import gzip
import io
import json
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import invariants
from extracting import MULTIPART, multipart, part, upload
from fragments import ATTACKS, ENCODINGS, HARMLESS, PLACES, SYNTAX, to_bytes
from support import ROOT

from xssguard import Guard, Request
from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import read_records
from xssguard.inputs.extract import extract_value
from xssguard.limits import WORK_SLICE, Budget, Limits, pacer
from xssguard.text.octets import to_text
from xssguard.verdict import Context, GapKind

guard = cache(Guard)

_PLACES = [Request.parse, *PLACES.values()]
_ENCODINGS = [str] * 5 + [*ENCODINGS.values()]
_CONTEXTS = [None] * 5 + [*Context]
_FORMATS = [*InputFormat]
_HTTP_WORDS = [
    *("GET / HTTP/1.1\r\n", "\r\n\r\n", "Cookie: ", "Referer: ", "Content-Type: ", "--cut"),
    *("Content-Encoding: ", "Transfer-Encoding: chunked", "gzip", "br", "zstd", "aws-chunked"),
    *("; charset=", "utf-16", "cp037", "iso2022_jp", "; boundary=", "; filename*=utf-8''"),
    *("Content-Transfer-Encoding: ", "base64", "quoted-printable", "<![CDATA[", "]]>", "<?xml "),
]
WORDS = [*map(to_bytes, (*ATTACKS, *HARMLESS, *SYNTAX, *_HTTP_WORDS))]


class Target(NamedTuple):
    """`run` does what the product would, and returns the work that it counted.

    `check` compares the product's paths. Steps that count no work may take `work_per_byte`.
    """

    run: Callable[[bytes], int]
    check: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]
    work_per_byte: int


def _choose(options, data):
    """The first byte picks an option, and the rest is the input."""
    return options[data[0] % len(options)] if data else options[0], data[1:]


def _as_request(data):
    place, rest = _choose(_PLACES, data)
    return place(rest)


def _run_request(data):
    work = []
    # A pacer is told of all the work but the last slice of each budget.
    token = pacer.set(work.append)
    try:
        verdict = guard().inspect(_as_request(data))
    finally:
        pacer.reset(token)
    assert all(gap.kind is not GapKind.FAILURE for gap in verdict.gaps)
    return sum(work) + WORK_SLICE


def _check_request(data):
    request = _as_request(data)
    invariants.check_parsing(data[1:])
    invariants.check_screen_of_request(request)
    invariants.check_verdict(guard(), request, invariants.judge_in_full(guard(), request)[0])


def _request_seeds():
    bodies = [
        ("Content-Type: application/x-www-form-urlencoded; charset=gbk", b"a=b+c&d[]=%3Cb%3E;e=f"),
        ("Content-Type: application/json", b'{"a": [1, [2.5], {"name": "b\\n"}], "c": null}'),
        ("Content-Type: text/xml", b'<!DOCTYPE a [<!ENTITY e "b">]><a c="&e;"><!--d-->e</a>'),
        ("Content-Type: text/plain", '["tea"]'.encode("utf-16")),
        (f"Content-Type: {MULTIPART}", upload("tea", "Content-Transfer-Encoding: base64")),
        (f"Content-Type: {MULTIPART}", multipart(part("a", "name*0=b; name*1*=%63"), part("d"))),
        ("Content-Encoding: gzip", gzip.compress(b"a=b", mtime=0)),
        ("Transfer-Encoding: chunked", b"3;a\r\nb=c\r\n0\r\nD: e\r\n\r\n"),
        ('Cookie: a=b; c="\\074d"\r\nReferer: https://app.example/a;b=c?d=e#f', b""),
    ]
    saved = [b"\0POST /a?b=c HTTP/1.1\r\n%s\r\n\r\n%s" % (h.encode(), body) for h, body in bodies]
    texts = [b"a=green+tea&b=%2Fc", b'{"a":["PGI+dGVhPC9iPg=="]}', *map(to_bytes, ATTACKS[::6])]
    return saved + [bytes([n]) + text for n in range(1, len(_PLACES)) for text in texts]


def _as_value(data):
    encode, rest = _choose(_ENCODINGS, data)
    context, rest = _choose(_CONTEXTS, rest)
    return encode(to_text(rest)), context


def _run_value(data):
    text, context = _as_value(data)
    fields, _, work = extract_value(text, Limits())
    judgement = invariants.judge_fields(guard(), fields, budget := Budget(work), context)
    for finding in judgement.findings:
        assert 0 <= finding.span[0] <= finding.span[1] <= len(finding.reading)
    return work - budget.left


def _check_value(data):
    text, _ = _as_value(data)
    invariants.check_hints(text)
    invariants.check_screen_of_text(text)
    _run_value(data)


def _value_seeds():
    near_misses = [
        *('<meta http-equiv=a content="0; url=a">', "<a href='javascript:void( a )'>&amp;</a>"),
        *("<script type=a>a b<!--&a--></script>", "<a srcdoc='<b onload=a>'>", "<p>alert(a)</p>"),
        *("eval(a[b.c], [d => e], `${f}`) // g", "'); a({b: /c/ @", "{{ a('}') b }}", "a=b(&c=d"),
    ]
    plain = [b"\0\0" + to_bytes(text) for text in (*ATTACKS, *near_misses)]
    return plain + [bytes([n, 0]) + b"<b>tea</b> & cake" for n in range(len(_ENCODINGS))]


_WORK_PER_PACKED_LINE = 5000


def _run_log(data):
    wanted, rest = _choose(_FORMATS, data)
    last_line = 0
    for record in read_records(io.BytesIO(rest).read1, "", wanted):
        assert record.line >= 0
        last_line = max(last_line, record.line)
    # A gzipped log may hold more lines than it has bytes.
    return _WORK_PER_PACKED_LINE * last_line if rest.startswith(b"\x1f\x8b") else 0


def _log_seeds():
    files = [path.read_bytes()[:1500] for path in sorted((ROOT / "examples/traffic").iterdir())]
    request = {"method": "POST", "url": "https://app.example/?a=b", "postData": {"text": "c=d"}}
    documents = [
        {"log": {"entries": [{"request": request | {"headers": [{"name": "A", "value": "b"}]}}]}},
        {"csp-report": {"document-uri": "/a", "script-sample": "b()", "blocked-uri": "inline"}},
        {"RequestPath": "/a", "ClientAddr": "192.0.2.1:80", "request_User-Agent": "b"},
    ]
    files += [json.dumps(document).encode() for document in documents]
    files += [
        b'192.0.2.1:80 [14/Mar/2026:10:15:00.000] a b/c 0/0/0/0/0 200 5 - - ---- 1 0 {d} "GET /"',
        b'h2 2026-03-14T10:15:00Z a/b 192.0.2.1:80 - 0 0 0 200 200 1 1 "GET /a HTTP/1.1" "b"',
        b'<!DOCTYPE html><html><body onload="a()"><script>b(1)</script><a href="/c">d</a></html>',
        gzip.compress(files[0], mtime=0),
    ]
    return [b"\0" + file for file in files] + [bytes([n]) + files[1] for n in range(len(_FORMATS))]


TARGETS = {
    "requests": Target(_run_request, _check_request, _request_seeds, work_per_byte=30),
    "values": Target(_run_value, _check_value, _value_seeds, work_per_byte=5),
    "logs": Target(_run_log, _run_log, _log_seeds, work_per_byte=500),
}
