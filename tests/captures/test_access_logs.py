import json

import pytest
from scan_helpers import ATTACK, counted, log_line, records, values

from xssguard.captures.records import address, split_request_line

HAPROXY = (
    "Mar 14 10:15:00 lb haproxy[812]: 192.0.2.1:50516 [14/Mar/2026:10:15:00.766] web~ app/s1 "
    "0/0/1/2/3 200 379 {cookie} - ---- 1/1/0/0/0 0/0 {rest}\n"
)
AWS = (
    "2026-03-14T10:15:00.186641Z {name} 192.0.2.1:2817 198.51.100.5:80 0.001 0.002 -1 200 - 0 57 "
    r'"GET https://shop.example:443/a?q=\x22b HTTP/1.1" "curl/8.5.0" ECDHE-RSA-AES128-SHA TLSv1.2'
)
CADDY = {
    "logger": "http.log.access",
    "request": {
        "remote_ip": "192.0.2.1",
        "method": "GET",
        "uri": '/a?q="b',
        "headers": {"User-Agent": ["curl/8.5.0"], "Cookie": []},
    },
    "resp_headers": {"Link": ["</a.js>; rel=preload"]},
}
TRAEFIK = {
    "ClientAddr": "192.0.2.1:4123",
    "ClientHost": "192.0.2.1",
    "RequestMethod": "GET",
    "RequestPath": '/a?q="b',
    "request_User-Agent": "curl/8.5.0",
}
NGINX = '{"remote_addr":"192.0.2.1",%s,"status":200,"http_user_agent":"curl/8.5.0"}'


@pytest.mark.parametrize(
    ("kind", "line"),
    [
        ("nginx or Apache log", log_line(r"/a?q=\x22b")),
        ("nginx or Apache log", log_line(r"/a?q=\"b")),
        ("nginx or Apache log", "shop.example:443 " + log_line(r"/a?q=\"b")),
        ("nginx or Apache log", "web-1  | " + log_line(r"/a?q=\x22b", extra=" rt=0.004")),
        ("nginx or Apache log", json.dumps({"log": log_line(r"/a?q=\x22b"), "stream": "stdout"})),
        ("AWS load balancer log", "h2 " + AWS.format(name="app/shop/1a2b") + ' "Root=1-2" "-"'),
        ("AWS load balancer log", AWS.format(name="classic")),
        ("Caddy log", json.dumps(CADDY)),
        ("Caddy log", "Mar 14 10:15:00 web caddy[7]: " + json.dumps(CADDY)),
        ("Traefik log", json.dumps(TRAEFIK)),
        ("nginx JSON log", NGINX % r'"request":"GET /a?q=\"b HTTP/1.1"'),
        ("nginx JSON log", NGINX % r'"request_method":"GET","uri":"/a","args":"q=\x22b"'),
    ],
)
def test_each_log_gives_the_request_that_was_sent(kind, line):
    (record,) = records(line)
    (request,) = record.requests
    assert (record.kind, record.unread, record.uncut) == (kind, None, None)
    assert (request.method, request.client) == ("GET", "192.0.2.1")
    assert request.target.endswith(b'/a?q="b')
    assert request.header("user-agent") == "curl/8.5.0"
    assert "bodies" in record.lacks
    assert "query strings" not in record.lacks


def test_escapes_are_undone_once():
    (record,) = records(log_line(r"/\xC3\xA9\x5Cx22\\x22", agent=r"a\tb"))
    assert record.requests[0].target.decode() == r"/é\x22\x22"
    assert record.requests[0].header("user-agent") == "a\tb"


def test_haproxy_captures_and_escapes():
    rest = '{shop.example|a#7Cb#22} {text/html} "GET /a?q=#22#2322 HTTP/1.1"'
    (record,) = records(HAPROXY.format(cookie="sid=abc", rest=rest))
    assert (record.requests[0].target, record.requests[0].client) == (b'/a?q="#22', "192.0.2.1")
    assert ("captured header", 'a|b"') in values(record)
    assert [v.text for v in record.values if v.hidden] == ["sid=abc -"]


def test_a_line_that_haproxy_cut_short_is_inspected_and_unread():
    (record,) = records(HAPROXY.format(cookie="-", rest='"GET /aaaa'))
    assert record.requests[0].target == b"/aaaa"
    assert "cut the line short" in record.unread


def test_the_common_format_says_that_it_lacks_headers():
    (record,) = records('2001:db8::1 - - [14/Mar/2026:10:15:00 +0000] "GET / HTTP/1.0" 200 -\n')
    assert record.requests[0].client == "2001:db8::1"
    assert record.lacks == ("Referer", "User-Agent", "other headers", "cookies", "bodies")


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("user", log_line(user=ATTACK)),
        ("user", log_line(peer=ATTACK)),
        ("prefix", ATTACK + " " + log_line()),
        ("extra", log_line(extra=f' "{ATTACK}"')),
        ("extra", log_line(extra=f" 0.004 {ATTACK}")),
        ("host", log_line(extra=f' rt=0.004 host="{ATTACK}"')),
        ("request line", log_line().replace("GET / HTTP/1.1", ATTACK)),
        ("remote_user", NGINX % f'"request":"GET / HTTP/1.1","remote_user":"{ATTACK}"'),
        ("request", NGINX % f'"request":"GET / HTTP/1.1","request":"{ATTACK}"'),
        ("(key)", NGINX % f'"request":"GET / HTTP/1.1","{ATTACK}":1'),
    ],
)
def test_every_part_that_the_sender_controls_is_kept(name, line):
    (record,) = records(line)
    assert any(found == name and ATTACK in text for found, text in values(record))


def test_a_user_name_cannot_forge_the_sender():
    (record,) = records(
        log_line("/real", user=r"198.51.100.9 - - [14/Mar/2026:10:15:00 +0000] \x22GET")
    )
    assert (record.requests[0].client, record.requests[0].target) == ("192.0.2.1", b"/real")


@pytest.mark.parametrize(
    "forged",
    [
        log_line(f'/?q=">{ATTACK}'),
        log_line(agent=f'a"{ATTACK}'),
        log_line(f'/ HTTP/1.1" 200 1 "a" "{ATTACK}'),
        f"{ATTACK}\n",
    ],
)
@pytest.mark.parametrize("honest_lines", [(0, 1), (1, 0), (100, 0)])
def test_a_forged_line_is_unread_and_kept_whole(forged, honest_lines):
    before, after = honest_lines
    found = records(log_line() * before + forged + log_line() * after)
    record = found[before]
    assert [r.line for r in found if r.unread] == [before + 1]
    assert (record.uncut or record.values[0]).text == forged.strip()


def test_a_tag_that_spans_two_fields_is_kept_whole():
    (record,) = records(log_line(referer="<img title=", agent="onerror=alert(1) src>"))
    assert '<img title=" "onerror=alert(1) src>' in record.uncut.text


def test_an_address_has_four_plain_octets():
    valid = [f"{number}.0.2.{number}" for number in range(256)]
    invalid = [f"192.0.2.{end}" for end in ("", "01", "256", "300", "1.1", "1\n", "\u0663")]
    assert list(map(address, valid + invalid)) == valid + [None] * len(invalid)


@pytest.mark.parametrize("target", ["/", "/a b", "/a HTTP/1.1 b", "/a HTTP/1.1.1"])
@pytest.mark.parametrize("version", ["", " HTTP/1.1", " HTTP/2"])
def test_only_a_last_version_is_cut_from_a_request_line(target, version):
    assert split_request_line(f"GET {target}{version}") == ("GET", target)


def test_a_haproxy_line_cannot_pass_for_the_common_format():
    capture = '[14/Mar/2026:10:15:00 +0000] "GET /honest HTTP/1.1" 200 1'
    (record,) = counted(
        "192.0.2.1:4000 [14/Mar/2026:10:15:00.123] web app/one 0/0/0/1/1 200 5 - - ---- "
        f'1/1/0/0/0 0/0 {{a {capture} }} "GET /real HTTP/1.1"\n'
    )
    assert (record.kind, record.requests[0].target) == ("HAProxy log", b"/real")


def test_joined_logs_are_read_line_by_line():
    found = counted(log_line() + "\n" + json.dumps(CADDY) + "\n\ufeff" + log_line())
    assert [(r.line, r.kind[:5], r.unread) for r in found] == [
        (1, "nginx", None),
        (3, "Caddy", None),
        (4, "nginx", None),
    ]
