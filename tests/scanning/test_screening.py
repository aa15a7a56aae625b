"""Clearing records in batches changes nothing but the time that a scan takes."""

import base64
import gzip
import io
import json
import re
import zlib
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scan_helpers import ATTACK, ENCODED, log_line, records
from support import CASES, need_corpus

from xssguard import Guard, Request
from xssguard.captures.lines import read_structured
from xssguard.captures.plain_lines import read_plain_lines
from xssguard.captures.reader import Reading
from xssguard.captures.records import address
from xssguard.captures.streams import Source
from xssguard.inputs.extract import extract
from xssguard.limits import Limits
from xssguard.scanning.judging import Scan, judge
from xssguard.scanning.simple_urls import find_plain_urls, is_simple, texts_in
from xssguard.scanning.summary import Summary

POLICY = """version = 1
trusted_proxies = ["192.0.2.9"]
[rules]
starter = true
files = ["rules.yar"]
[intelligence]
files = ["list.txt"]
[[routes]]
path = "/small/*"
limits = { fields = 150 }
[[routes]]
path = "/wiki/*"
fields = { "query:q" = "html" }
"""
RULES = """rule canary { strings: $a = "canary-word" condition: $a }
rule deleting { strings: $a = "DELETE" condition: $a and place == "method" }"""
BOMB = quote(base64.b64encode(zlib.compress(b"a" * 2_000_000)), safe="")
WORDS = [
    *("a", "a=b", "&", "?", "/", "=", ";", "#", ":", "+", " ", "%", "%3C", "%22", "'", "(", "<b"),
    *('"', r"\x22", "\\", "é", "\t", "\r", "-", "java", "script:go(1)", "on", "load=", "${a()}"),
    *(ATTACK, ENCODED, quote(ENCODED), base64.b64encode(ATTACK.encode()).decode()),
    *("canary-", "word", "canary-word", "https://bad.example/a", "//", "a&" * 160, BOMB),
]
PREFIXES = ["web-1  | ", "a:443 ", "2030-01-05T10:00:00Z ", "10.0.0.1 ", "- ", "[a] ", "a[1]: "]
PREFIXES += ["javascript:go ", "canary-word ", "1893837600.123 4 ", "a/200 "]
texts = st.lists(st.sampled_from(WORDS), max_size=3).map("".join)
lines = st.builds(
    lambda prefix, method, *parts: prefix + log_line(*parts).replace("GET", method, 1),
    st.just("") | st.lists(st.sampled_from(PREFIXES), max_size=3).map("".join),
    st.sampled_from(["GET", "GET", "DELETE", "PROPFIND"]),
    st.tuples(st.sampled_from(["/", "/?q=", "/wiki/a?q=", "/small/a?", "http://a/"]), texts).map(
        "".join
    ),
    st.sampled_from(["-"] * 6 + ["sam", ATTACK]),
    st.just("-") | texts | texts.map("https://a.example/?q={}".format),
    st.sampled_from(["curl/8.5.0", "-", ""]) | texts,
    st.sampled_from([""] * 5 + [' "-"', ' "203.0.113.7"', ' "1.1, x"', f' "{ENCODED}"', "\r"])
    | texts.map(" 80 [web-80] [] {}".format),
    st.sampled_from(["192.0.2.1", "192.0.2.9", "203.0.113.7", "::ffff:cb00:7107", "1.2.3", "a"]),
)
balanced = st.builds(
    'h2 2030-01-05T10:00:00.1Z app/a/1 {}:4711 - -1 -1 -1 200 - 9 5 "GET http://a/?q={} HTTP/2.0" '
    '"{}" A-B TLSv1.2 "Root={}" "-" {}\n'.format,
    st.sampled_from(["192.0.2.1", "203.0.113.7", "::1"]),
    *[st.just("a") | texts] * 3,
    st.sampled_from(["1 a", '"" 1', '"HTTP/1.1" 200 a', 'a="b"', '"a b"', "a  b"]) | texts,
)


@pytest.fixture(scope="module", params=["default", "configured"])
def guards(request, tmp_path_factory):
    """Two, so that neither remembers what the other has cleared."""
    folder = tmp_path_factory.mktemp("policy")
    (folder / "rules.yar").write_text(RULES)
    (folder / "list.txt").write_text("203.0.113.7\nbad.example\n")
    (folder / "xssguard.toml").write_text(POLICY)
    config = folder / "xssguard.toml" if request.param == "configured" else None
    return Guard(config), Guard(config)


def told(outcomes):
    summary = Summary(1)
    for outcome in outcomes:
        summary.add(outcome)
    shown = [each for each in outcomes if each.findings or each.gaps or each.unread]
    return shown, summary.records, summary.kinds, summary.lacks, summary.problems


def check(guards, text):
    """Returns the share of records that were cleared together."""
    work = Scan(Reading())
    parts = [*work.read(Source(io.BytesIO(text.encode()).read1), "a")]
    together = [*work.do(guards[0], "a", parts)]
    alone = [judge(guards[1], "a", record) for record in records(text)]
    assert told(together) == told(alone)
    return sum(each.records for each in together if not each.line) / len(alone)


@settings(max_examples=300)
@given(lines | lines.map(lambda line: re.sub(' 512 ".*', " 512", line)) | balanced)
def test_a_plain_line_is_read_as_the_general_reader_reads_it(line):
    if not (plain := read_plain_lines(line.encode())):
        return
    lacks, peer, method, target, extras, *values = (each[0] if each else b"" for each in plain[2:])
    named = zip(["User-Agent", "Referer", "X-Forwarded-For"], values, strict=True)
    headers = {(name.encode(), value) for name, value in named if value not in (b"", b"-")}
    record = read_structured(1, line.strip())
    [request] = record.requests
    assert (request.method, request.target, {*request.headers}) == (
        method.decode(),
        target,
        headers,
    )
    assert (request.client, record.kind) == (address(peer.decode()), plain.kind)
    assert (record.lacks, record.uncut, record.unread) == (lacks, None, None)
    assert {value.text for value in record.values} <= {*extras.decode().split('"')}


@settings(max_examples=200)
@given(
    st.sampled_from(["/", "/?", "https://a.example:8443/"]),
    st.lists(st.sampled_from([*"/?&=ab.,-_~@:;#+%", "%41", "_charset_", "http://c"]), max_size=6),
)
def test_a_simple_url_has_the_texts_that_the_general_reader_finds(start, rest):
    if is_simple(url := "".join([start, *rest]).encode()):
        fields = extract(Request("GET", url), Limits()).fields
        assert {*texts_in([url])} == {field.text for field in fields} - {"", "GET"}


@pytest.mark.parametrize("hostile", [1, 40])
def test_a_simple_url_with_a_suspect_text_is_not_plain(guards, hostile):
    tokens = (base64.urlsafe_b64encode(f"{ATTACK}{n:03}".encode()) for n in range(hostile))
    urls = [b"/a?b=c", *(b"/a?b=" + token for token in tokens)]
    assert all(map(is_simple, urls))
    assert find_plain_urls(guards[0], urls, False) == ({urls[0]} if hostile == 1 else set())


@settings(max_examples=40)
@given(st.lists(balanced, min_size=1))
def test_a_load_balancers_lines_give_the_same_findings_and_counts(guards, some):
    check(guards, "".join(some))


@settings(max_examples=80)
@given(st.lists(lines | texts.map(lambda text: json.dumps({"ip": "::1", "a": text}) + "\n")))
def test_any_lines_give_the_same_findings_and_counts(guards, some):
    check(guards, log_line() + "".join(some).removesuffix("\n"))


def from_docker(line):
    wrapped = {"log": line, "stream": "stdout", "time": "2030-01-05T10:00:00.1Z"}
    return json.dumps(wrapped, separators=(",", ":")).replace("&", r"\u0026") + "\n"


@settings(max_examples=60)
@given(st.lists(lines | balanced, min_size=1))
def test_dockers_lines_give_the_same_findings_and_counts(guards, some):
    check(guards, "".join(map(from_docker, some)))


def test_the_lines_of_docker_and_of_an_ingress_are_plain():
    line = log_line("/?a=1&b=2").replace("\n", " 80 0.001 [web-80] [] 10.0.0.5:80 200 7d1f\n")
    for text in (line, from_docker(line)):
        plain = read_plain_lines(text.encode())
        assert (plain.others, [*plain.targets]) == (set(), [b"/?a=1&b=2"])


def as_logged(requests):
    def escaped(data):
        return re.sub(rb'[^ -~]|["\\]', lambda found: b"\\x%02X" % ord(found[0]), data).decode()

    for request in requests:
        referer, agent = (request.header(name) or "-" for name in ("referer", "user-agent"))
        yield log_line(
            escaped(request.target), "-", *map(escaped, map(str.encode, (referer, agent)))
        )


def test_the_cases_give_the_same_findings(guards):
    requests = (Request.parse(case.raw) for case in CASES if len(case.raw) < 2000)
    check(guards, "".join(as_logged(requests)))


def test_real_requests_give_the_same_findings_and_most_are_cleared_together(guards):
    rows = gzip.decompress((need_corpus() / "requests/blazehttp.jsonl.gz").read_bytes())
    raws = (json.loads(row).get("raw", "GET / HTTP/1.1") for row in rows.splitlines()[::8])
    assert check(guards, "".join(as_logged(map(Request.parse, raws)))) > 0.9
