"""Each log holds the same request, whose attack shows only once its query is taken apart."""

import bz2
import json
import lzma

import pytest
from scan_helpers import counted, records

PATH, QUERY, SENDER = "/find", "next=javascript%3Ago(1)", "203.0.113.7"
TARGET, AGENT, TIME = f"{PATH}?{QUERY}", "Mozilla/5.0 (X11; Linux)", "2030-01-05T10:00:00.000Z"
HEAD = f"GET {TARGET} HTTP/1.1"

TEXT = {
    "Envoy": f'[{TIME}] "{HEAD}" 200 - 0 512 9 8 "10.1.1.1, {SENDER}" "{AGENT}" "7d" "a" "b:80"',
    "Istio": f'[{TIME}] "{HEAD}" 200 - via_upstream - "-" 0 512 9 8 "-" "{AGENT}" "7d" "a" "b:80" '
    f"inbound|80|| 127.0.0.6:4 10.0.0.5:80 {SENDER}:4711 - default",
    "Squid": f"1893837600.123     45 {SENDER} TCP_MISS/200 512 GET http://a.example{TARGET} - "
    "HIER_DIRECT/10.0.0.5 text/html",
    "Nginx Proxy Manager": f'[05/Jan/2030:10:00:00 +0000] - 200 200 - GET https a "{TARGET}"'
    f' [Client {SENDER}] [Length 512] [Gzip -] [Sent-to 10.0.0.5] "{AGENT}" "-"',
}
OWN_SCRIPT = "<script src=/app.js></script>"
OBJECTS = {
    "Cloudflare": {"ClientIP": SENDER, "ClientRequestMethod": "GET", "ClientRequestURI": TARGET},
    "Google Cloud": {
        "httpRequest": {
            "requestMethod": "GET",
            "requestUrl": f"https://a{TARGET}",
            "remoteIp": SENDER,
        }
    },
    "Azure": {
        "properties": {"clientIP": SENDER, "httpMethod": "GET", "requestUri": PATH}
        | {"requestQuery": QUERY}
    },
    "AWS WAF": {
        "httpRequest": {"clientIp": SENDER, "httpMethod": "GET", "uri": PATH, "args": QUERY}
        | {"headers": [{"name": "User-Agent", "value": AGENT}]}
    },
    "Istio JSON": {"method": "GET", "path": TARGET, "downstream_remote_address": f"{SENDER}:4711"},
    "ModSecurity JSON log": {
        "transaction": {"client_ip": SENDER, "unique_id": "1", "response": {"body": OWN_SCRIPT}}
        | {"request": {"method": "GET", "uri": TARGET}}
    },
    "ModSecurity JSON": {
        "transaction": {"remote_address": SENDER, "transaction_id": "1"},
        "request": {"request_line": HEAD},
        "response": {"body": OWN_SCRIPT},
    },
}
LINES = TEXT | {name: json.dumps(each) for name, each in OBJECTS.items()}
WRAPPERS = {
    "bare": str,
    "docker": lambda line: json.dumps({"log": line + "\n", "stream": "stdout", "time": TIME}),
    "compose": "proxy-1  | {}".format,
    "cri": f"{TIME} stdout F {{}}".format,
    "syslog": "Jan  5 10:00:00 edge proxy[12]: {}".format,
}
FIELDS = "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query cs(User-Agent)"


def audit_entry(boundary, body="a=b"):
    sections = {
        "A": f"[05/Jan/2030:10:00:00 +0000] 17 {SENDER} 4711 10.0.0.5 443",
        "B": f"{HEAD}\nUser-Agent: {AGENT}\n",
        "C": body,
        "E": OWN_SCRIPT,
        "Z": "",
    }
    return "".join(f"{boundary.format(name)}\n{text}\n" for name, text in sections.items())


FILES = {
    "IIS": f"#Software: IIS\r\n{FIELDS}\r\n2030-01-05 10:00:00 {SENDER} GET {PATH} {QUERY} "
    f"{AGENT.replace(' ', '+')}\r\n",
    "CloudFront": f"#Version: 1.0\n{FIELDS} x-edge-location\n2030-01-05\t10:00:00\t{SENDER}\tGET\t"
    f"{PATH}\t{QUERY.replace('%', '%25')}\t{AGENT.replace(' ', '%20')}\tAAA1\n",
    "ModSecurity audit": audit_entry("--a1b2c3d4-{}--"),
    "ModSecurity": audit_entry("---aB3dE5fG---{}--"),
    "CSV": f"ip, method, url\n{SENDER}, GET, {TARGET}\n",
}


def check(content, kind):
    [record] = counted(content, "log.csv" if kind == "CSV" else "")
    [request] = record.requests
    assert (kind in record.kind, record.unread) == (True, None)
    assert (request.method, request.client) == ("GET", SENDER)
    assert request.target.decode().endswith(TARGET)
    assert request.header("user-agent") == (AGENT if "Mozilla" in content else None)
    assert not any("app.js" in value.text for value in record.values)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", LINES)
def test_a_line_gives_its_request_in_any_wrapper(kind, wrapper):
    check(WRAPPERS[wrapper](LINES[kind]) + "\n", kind)


@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_its_request(kind):
    check(FILES[kind], kind)


def test_a_body_cannot_hide_behind_a_forged_boundary():
    body = "a=\n--ffffffff-E--\n<svg onload=go(1)>"
    [record] = counted(audit_entry("--a1b2c3d4-{}--", body))
    assert record.requests[0].body == body.encode()


def test_a_log_in_an_unknown_format_is_unread():
    found = records(f"{TIME} | {SENDER} | GET {TARGET} | 200\n" * 3)
    assert [record.unread for record in found] == ["it is not a line of a known access log"] * 3


def test_a_servers_own_messages_are_not_unread():
    lines = ["Jan  5 10:00:00 edge haproxy[7]: Proxy web started.", 'web | {"msg":"serving"}']
    assert not any(record.unread for record in records("\n".join([*lines, TEXT["Envoy"]])))


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_rotated_logs(compress):
    packed = compress(f"{TEXT['Envoy']}\n".encode() * 3)
    assert [len(record.requests) for record in records(packed)] == [1, 1, 1]
    assert "cut short" in records(packed[:-8])[-1].unread
