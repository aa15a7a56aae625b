"""The logs of clouds and meshes, in each form that their makers give, as `scan` reports them."""

import csv
import io
import json
from urllib.parse import quote, urlsplit

import pytest
from scan_helpers import ATTACK, counted, records, run

from xssguard.captures.times import iso_time

HOST, PATH, TIME, SECONDS = "shop.example.com", "/find", "2030-01-05T22:00:00.000Z", 1893880800
PROXY, EDGE = "198.51.100.9", "d1.cdn.example.com"
HONEST = {
    "ip": "203.0.113.7",
    "query": "q=fish%20%26%20chips&off=5%25",
    "referer": "https://example.com/?q=c%2B%2B",
    "agent": "Mozilla/5.0 (X11; Linux) Bot/1.0 (+https://example.com/bot)",
}
# The first shows only once the query is taken apart.
ATTACKS = {
    "query:next": {"query": "next=javascript%3Ago(1)", "ip": "2001:db8::7"},
    "header:referer": {"referer": f"https://example.com/{quote(ATTACK)}"},
    "header:user-agent": {"agent": f'a">{ATTACK}'},
}
RULE = 'Pattern match "(?i)<script[^>]*>" at ARGS:q.'


def with_port(ip):
    return f"[{ip}]:4711" if ":" in ip else f"{ip}:4711"


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_pages(rows):
    return "".join(json.dumps(row, indent=2) + "\n" for row in rows)


def as_array(rows):
    return json.dumps(rows, indent=2)


def as_batches(rows):
    return as_lines([{"records": rows[:1]}, {"records": rows[1:]}])


def as_array_of_batches(rows):
    return as_array([{"records": rows[:1]}, rows[1], {"records": rows[2:]}])


def as_query_result(rows):
    columns = [{"name": name, "type": "string"} for name in rows[0]]
    table = {"name": "PrimaryResult", "columns": columns, "rows": [[*r.values()] for r in rows]}
    return json.dumps({"tables": [table]})


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()


def as_lower_case_csv(rows):
    return as_csv([{name.lower(): cell for name, cell in row.items()} for row in rows])


def as_cells(rows, between="\t"):
    return "".join(between.join(row.values()) + "\n" for row in rows)


def as_spaced_cells(rows):
    return as_cells(rows, " ")


def as_titled_cells(rows):
    return "\t".join(rows[0]) + "\n" + as_cells(rows)


def as_w3c(rows):
    return f"#Version: 1.0\n#Fields: {' '.join(rows[0])}\n{as_cells(rows)}"


def as_text(rows):
    return "\n".join([*rows, ""])


def escaped(fields):
    return {name: quote(text, safe="!$&()*+,/:;=?@") for name, text in fields.items()}


def cloudfront(ip, query, referer, agent):
    return escaped(
        {"date": "2030-01-05", "time": "22:00:00", "x-edge-location": "AAA1-C1", "sc-bytes": "9"}
        | {"c-ip": ip, "cs-method": "GET", "cs(Host)": EDGE, "cs-uri-stem": PATH}
        | {"sc-status": "200", "cs(Referer)": referer, "cs(User-Agent)": agent}
        | {"cs-uri-query": query, "cs(Cookie)": "-", "x-edge-result-type": "Miss"}
        | {"x-edge-request-id": "aB_1==", "x-host-header": HOST, "cs-protocol": "https"}
        | {"cs-bytes": "9", "time-taken": "0.002", "x-forwarded-for": "-"}
        | {"ssl-protocol": "TLSv1.3", "sc-content-type": "text/html", "sc-range-end": "-"}
    )


def cloudfront_chosen(**sent):
    unchosen = ("date", "time", "x-edge", "cs(Host)")
    chosen = {k: v for k, v in cloudfront(**sent).items() if not k.startswith(unchosen)}
    return {"timestamp(ms)": f"{SECONDS}000"} | chosen


def real_time(ip, query, referer, agent, more=""):
    headers = f"host:{HOST}\nuser-agent:{agent}\nreferer:{referer}\naccept:*/*\n{more}"
    return escaped(
        {"timestamp": f"{SECONDS}.000", "c-ip": ip, "time-to-first-byte": "0.001"}
        | {"sc-status": "200", "sc-bytes": "9", "cs-method": "GET", "cs-protocol": "https"}
        | {"cs-host": HOST, "cs-uri-stem": f"{PATH}?{query}", "cs-bytes": "9"}
        | {"x-edge-location": "AAA1-C1", "x-edge-request-id": "aB_1==", "x-host-header": EDGE}
        | {"time-taken": "0.002", "cs-protocol-version": "HTTP/2.0", "c-ip-version": "IPv4"}
        | {"cs-user-agent": agent, "cs-referer": referer, "cs-cookie": "-", "cs-uri-query": query}
        | {"x-edge-response-result-type": "Miss", "x-forwarded-for": "-", "ssl-protocol": "TLSv1.3"}
        | {f"field-{number}": "-" for number in range(24, 35)}
        | {"cs-accept-encoding": "gzip", "cs-accept": "*/*", "cache-behavior-path-pattern": "*"}
        | {"cs-headers": headers, "cs-header-names": "host\naccept\n", "cs-headers-count": "4"}
    )


def real_time_with_server(**sent):
    time, peer, *rest = real_time(**sent).items()
    return dict([time, peer, ("s-ip", PROXY), *rest, ("asn", "64496")])


def front_door(ip, query, referer, agent):
    return {
        "time": "2030-01-05T22:00:00.0000123Z",
        "category": "FrontDoorAccessLog",
        "properties": {"httpMethod": "GET", "requestUri": f"https://{HOST}:443{PATH}?{query}"}
        | {"userAgent": agent, "referer": referer, "clientIp": PROXY, "socketIp": ip}
        | {"hostName": HOST, "originUrl": f"https://{EDGE}:443{PATH}?{query}"}
        | {"rulesEngineMatchNames": ["a", "b"]},
    }


def gateway_v1(ip, query, referer, agent):
    return {
        "time": "2030-01-05T22:00:00Z",
        "properties": {"clientIP": ip, "httpMethod": "GET", "requestUri": PATH, "userAgent": agent}
        | {"requestQuery": f"{query}&SERVER-STATUS=200", "host": EDGE, "originalHost": HOST},
    }


def gateway_v2(ip, query, referer, agent):
    return {
        "timeStamp": "2030-01-05T22:00:00+00:00",
        "properties": {"clientIP": ip, "clientPort": 4711, "httpMethod": "GET", "userAgent": agent}
        | {"originalRequestUriWithArgs": f"{PATH}?{query}", "requestUri": "/rewritten"}
        | {"requestQuery": query, "host": EDGE, "originalHost": HOST},
    }


def gateway_firewall(ip, query, referer, agent):
    return {
        "timeStamp": "2030-01-05T22:00:00+00:00",
        "properties": {"clientIp": ip, "requestUri": f"{PATH}?{query}", "hostname": "vm1"}
        | {"message": "A rule's title", "details": {"message": RULE, "data": ""}},
    }


def diagnostics(log, time=("TimeGenerated", TIME)):
    """All of a workspace's logs share this table, so many of a row's cells are empty."""

    def row(**sent):
        cells = log(**sent)["properties"]
        cells |= {f"details_{k}": v for k, v in cells.pop("details", {}).items()}
        empty = dict.fromkeys(["socketIp", "clientIP", "clientIp", "originalHost"], "")
        return dict([time]) | {f"{k}_s": v for k, v in (empty | cells).items() if type(v) is str}

    return row


def firewall_table(ip, query, referer, agent):
    row = {"TimeGenerated": TIME, "ClientIp": ip, "RequestUri": f"{PATH}?{query}"}
    return row | {"DetailedMessage": RULE}


def google(ip, query, referer, agent):
    return {
        "httpRequest": {"requestMethod": "GET", "requestUrl": f"https://{HOST}{PATH}?{query}"}
        | {"userAgent": agent, "referer": referer, "remoteIp": with_port(ip), "serverIp": PROXY},
        "jsonPayload": {"statusDetails": "response_sent_by_backend", "cacheDecision": ["A", "B"]},
        "receiveTimestamp": "2030-01-05T22:00:09.123456789Z",
        "timestamp": "2030-01-05T22:00:00.000123Z",
    }


def google_flat(**sent):
    request = google(**sent)["httpRequest"]
    return {f"httpRequest.{name}": text for name, text in request.items()} | {"timestamp": TIME}


def cloudflare(time):
    return lambda ip, query, referer, agent: (
        {"ClientIP": ip, "ClientRequestHost": HOST, "ClientRequestMethod": "GET"}
        | {"ClientRequestPath": PATH, "ClientRequestURI": f"{PATH}?{query}", "OriginIP": PROXY}
        | {"ClientRequestReferer": referer, "ClientRequestUserAgent": agent}
        | time
    )


def cloudflare_firewall(ip, query, referer, agent):
    page = urlsplit(referer)
    return (
        {"ClientIP": ip, "ClientRequestHost": HOST, "ClientRequestMethod": "GET", "Datetime": TIME}
        | {"ClientRequestPath": PATH, "ClientRequestQuery": f"?{query}"}
        | {"ClientRefererHost": page.netloc, "ClientRefererPath": page.path}
        | {"ClientRefererQuery": page.query and f"?{page.query}", "ClientRefererScheme": "https"}
        | {"ClientRequestUserAgent": agent}
    )


def aws_waf(ip, query, referer, agent):
    headers = {"Host": HOST, "User-Agent": agent, "referer": referer}
    return {
        "timestamp": SECONDS * 1000,
        "ruleGroupList": [{"ruleGroupId": "a", "terminatingRule": None}],
        "httpRequest": {"clientIp": ip, "uri": PATH, "args": query, "httpMethod": "GET"}
        | {"headers": [{"name": name, "value": value} for name, value in headers.items()]},
    }


def istio_json(ip, query, referer, agent):
    return (
        {"start_time": TIME, "method": "GET", "path": f"{PATH}?{query}", "response_flags": "-"}
        | {"user_agent": agent, "authority": HOST, "x_forwarded_for": None}
        | {"downstream_remote_address": with_port(ip), "upstream_host": with_port(PROXY)}
    )


def envoy_gateway(**sent):
    names = {"path": "x-envoy-origin-path", "authority": ":authority", "user_agent": "user-agent"}
    return {names.get(name, name): text for name, text in istio_json(**sent).items()}


def envoy(added="", is_istio=True):
    return lambda ip, query, referer, agent: (
        f'[{TIME}] "GET {PATH}?{query} HTTP/2" 503 UF,URX {added}0 9 2 - '
        f'"{PROXY},{PROXY if is_istio else ip}" "{agent}" "7d" "{HOST}" "192.0.2.5:80"'
        + is_istio
        * f" outbound|80||a - 192.0.2.5:80 {with_port(ip)} - default"
    )


def proxy_manager(statuses, server):
    return lambda ip, query, referer, agent: (
        f'[05/Jan/2030:23:00:00 +0100] {statuses} - GET https {HOST} "{PATH}?{query}" '
        f'[Client {ip}] [Length 9] [Gzip 2.50] {server}"{agent.replace(chr(34), chr(92) + "x22")}" '
        f'"{referer}"'
    )


PORTAL_TIME = ("TimeGenerated [UTC]", "1/5/2030, 10:00:00.000 PM")
ALL, NO_REFERER, QUERY = [*ATTACKS], ["query:next", "header:user-agent"], ["query:next"]
# What writes a record, which of `ATTACKS` it records, and the forms of its files.
LOGS = {
    "CloudFront": (cloudfront, ALL, [as_w3c, as_lines, as_cells, as_spaced_cells, as_titled_cells]),
    "CloudFront, chosen fields": (cloudfront_chosen, ALL, [as_w3c, as_lines, as_titled_cells]),
    "CloudFront, real-time": (real_time, ALL, [as_cells, as_w3c, as_lines]),
    "CloudFront, real-time with s-ip": (real_time_with_server, ALL, [as_cells]),
    "Azure, Front Door": (front_door, ALL, [as_lines, as_batches, as_pages]),
    "Azure, Front Door, slurped": (front_door, ALL, [as_array_of_batches]),
    "Azure, gateway v1": (gateway_v1, NO_REFERER, [as_lines]),
    "Azure, gateway v2": (gateway_v2, NO_REFERER, [as_lines, as_batches]),
    "Azure, firewall": (gateway_firewall, QUERY, [as_lines, as_pages]),
    "Azure, Front Door's table": (diagnostics(front_door), ALL, [as_array, as_query_result]),
    "Azure, gateway's table": (diagnostics(gateway_v2, PORTAL_TIME), NO_REFERER, [as_csv]),
    "Azure, firewall's table": (diagnostics(gateway_firewall), QUERY, [as_csv, as_lower_case_csv]),
    "Azure, AGWFirewallLogs": (firewall_table, QUERY, [as_lines, as_csv]),
    "Google Cloud": (google, ALL, [as_lines, as_array, as_pages]),
    "Google Cloud, flat": (google_flat, ALL, [as_csv, as_lower_case_csv]),
    "Cloudflare, unix": (cloudflare({"EdgeStartTimestamp": SECONDS}), ALL, [as_lines, as_csv]),
    "Cloudflare, unixnano": (cloudflare({"EdgeStartTimestamp": SECONDS * 10**9}), ALL, [as_array]),
    "Cloudflare, end only": (cloudflare({"EdgeEndTimestamp": SECONDS}), ALL, [as_lines]),
    "Cloudflare, rfc3339": (cloudflare({"EdgeStartTimestamp": TIME}), ALL, [as_lines]),
    "Cloudflare, firewall": (cloudflare_firewall, ALL, [as_lines, as_csv, as_lower_case_csv]),
    "AWS WAF": (aws_waf, ALL, [as_lines, as_array, as_pages]),
    "Envoy or Istio, JSON": (istio_json, NO_REFERER, [as_lines]),
    "Envoy or Istio, Envoy Gateway": (envoy_gateway, NO_REFERER, [as_lines]),
    "Envoy or Istio, Envoy": (envoy(is_istio=False), NO_REFERER, [as_text]),
    "Envoy or Istio, one reason": (envoy('"TLS error: 1" '), NO_REFERER, [as_text]),
    "Envoy or Istio, two reasons": (envoy('"-" "-" '), NO_REFERER, [as_text]),
    "Envoy or Istio, details": (envoy('reset{a,b} - "c d" '), NO_REFERER, [as_text]),
    "Nginx Proxy Manager": (proxy_manager("301", ""), ALL, [as_text]),
    "Nginx Proxy Manager, IPv6 server": (
        proxy_manager("MISS 502, 200 200", "[Sent-to [2001:db8::5]] "),
        ALL,
        [as_text],
    ),
}
FILES = {
    f"{name} {form.__name__}": (
        form([log(**HONEST | sent) for sent in [{}, *map(ATTACKS.get, fields)]]),
        fields,
    )
    for name, (log, fields, forms) in LOGS.items()
    for form in forms
}


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for name, (content, _) in FILES.items():
        (folder / name).write_text(content)
    _, out, _ = run("scan", *FILES, "--format", "jsonl", cwd=folder)
    return [*map(json.loads, out.splitlines())]


@pytest.mark.parametrize("name", FILES)
def test_each_attack_is_reported_with_its_route_sender_and_time(name, reported):
    # Application Gateway's firewall logs no method.
    route = PATH if name.startswith("Azure") and FILES[name][1] is QUERY else f"GET {PATH}"
    assert [
        ({f["field"].lower() for f in r["findings"]}, r["route"], r["sender"], r["time"])
        for r in reported
        if r["file"] == name
    ] == [({field}, route, (HONEST | ATTACKS[field])["ip"], TIME) for field in FILES[name][1]]


@pytest.mark.parametrize("name", FILES)
def test_an_honest_request_is_read_as_it_was_sent(name):
    content, fields = FILES[name]
    found = counted(content)
    assert [(len(r.requests), r.unread) for r in found] == [(1, None)] * (len(fields) + 1)
    assert found[0].kind.startswith(name.partition(" as_")[0].partition(",")[0])
    [request] = found[0].requests
    assert f"{PATH}?{HONEST['query']}" in request.target.decode()
    assert request.header("user-agent") == (None if fields is QUERY else HONEST["agent"])
    assert request.header("referer") == (HONEST["referer"] if fields is ALL else None)
    hosts = [value.decode() for key, value in request.headers if key.lower() == b"host"]
    assert hosts == ([] if fields is QUERY or request.target.startswith(b"https") else [HOST])


def test_front_doors_client_is_only_what_the_peer_claimed():
    [record] = counted(as_lines([front_door(**HONEST)]))
    assert record.requests[0].header("x-forwarded-for") == PROXY
    [record] = counted(as_lines([front_door(**HONEST | {"ip": PROXY})]))
    assert record.requests[0].header("x-forwarded-for") is None


def test_what_a_firewall_matched_is_inspected():
    row = gateway_firewall(**HONEST)
    row["properties"]["details"]["data"] = ATTACK
    assert ATTACK in [value.text for value in counted(as_lines([row]))[0].values]


def test_a_senders_key_cannot_choose_the_format():
    [record] = counted(as_lines([{"url": "/?a=%26", "form": {"a\nx-edge-1\ncs-a": "b"}}]))
    assert record.requests[0].target == b"/?a=%26"


def test_an_indented_record_is_reported_at_its_first_line():
    first, second = counted(as_pages([aws_waf(**HONEST)] * 2))
    assert (first.line, second.line) == (1, as_pages([aws_waf(**HONEST)]).count("\n") + 1)


def test_a_real_time_log_gives_each_header_once():
    # The list is cut at 800 bytes, so it may end with the start of a header that has a field.
    more = f"authorization:Bearer a\nreferer:{ATTACK}\nuser-agent:Mozi"
    [record] = counted(as_cells([real_time(**HONEST, more=more)]))
    assert sorted((k.decode(), v.decode()) for k, v in record.requests[0].headers) == [
        ("accept", "*/*"),
        ("accept-encoding", "gzip"),
        ("authorization", "Bearer a"),
        ("host", HOST),
        ("referer", ATTACK),
        ("referer", HONEST["referer"]),
        ("user-agent", HONEST["agent"]),
    ]
    assert not any("Bearer" in value.text for value in record.values)


@pytest.mark.parametrize(
    ("log", "unchosen"),
    [(real_time, "cs-cookie"), (real_time, "c-ip"), (cloudfront, "cs(Referer)")],
)
def test_cloudfronts_fields_are_not_guessed_at(log, unchosen):
    row = log(**HONEST)
    del row[unchosen]
    assert [bool(record.unread) for record in records(as_cells([row] * 3))] == [True] * 3


def test_cloudflares_csv_without_names_is_unread():
    line = f'"203.0.113.7","GET","{PATH}?a=b",{SECONDS * 10**9}\n'
    assert all(record.unread for record in records(line * 3))


@pytest.mark.parametrize("word", ["REDACTED", "XXX"])
def test_a_query_that_aws_waf_redacted_is_not_recorded(word):
    [record] = counted(as_lines([aws_waf(**HONEST | {"query": word})]))
    assert record.lacks == ("query strings", "bodies")


@pytest.mark.parametrize(
    "line",
    [
        f'[{TIME}] "- - -" 0 - - - "-" 9 9 2 - "-" "-" "-" "-" "-" a - - {PROXY}:1 - -',
        f'[{TIME}] "- - -" - - 9 9 2 - "-" "-" "-" "-" "192.0.2.5:80"',
        f'[{TIME}] "- - HTTP/1.1" 400 DPE 0 9 0 - "-" "-" "-" "-" "-"',
        "2030-01-05T22:00:00.000123Z\tinfo\tcache\tthe certificate is ready\tttl=24h",
        "2030-01-05T22:00:00.000123Z\twarning\tenvoy config\tthe stream was closed",
        f'[05/Jan/2030:22:00:00 +0000] - - 400 - - http a "-" [Client {PROXY}] [Length 0] "-" "-"',
        f"[05/Jan/2030:22:00:00 +0000] [Client {PROXY}:4711] TCP 200 9 9 0.002 "
        "[Sent-to [2001:db8::5]:22] [Sent 9] [Received 9] [Time 0.001] - -",
    ],
)
def test_a_proxys_lines_without_a_request_are_not_unread(line):
    assert not any(record.unread for record in records(as_text([line, envoy()(**HONEST), line])))


@pytest.mark.parametrize(
    ("text", "time"),
    [
        ("1/5/2030, 12:30:00.250 AM", "2030-01-05T00:30:00.250"),
        ("11/25/2030, 12:30:00\u202fPM UTC", "2030-11-25T12:30:00.000Z"),
        # Elsewhere the day comes first.
        ("05/01/2030, 1:30:00.000 pm", None),
        ("05/01/2030, 13:30:00.000", None),
    ],
)
def test_the_times_of_azures_portal(text, time):
    assert iso_time(text) == time
