"""Each log holds the same request, whose attack shows only once its query is taken apart."""

import bz2
import gzip
import json
import lzma

import pytest
from scan_helpers import counted, log_line, records, run

from xssguard.captures.times import iso_time
from xssguard.inputs.request import Request

PATH, QUERY, SENDER = "/find", "next=javascript%3Ago(1)", "203.0.113.7"
TARGET, AGENT, TIME = f"{PATH}?{QUERY}", "Mozilla/5.0 (X11; Linux)", "2030-01-05T10:00:00.000Z"
SECONDS, LOCAL = 1893837600, "05/Jan/2030:05:00:00 -0500"
HEAD = f"GET {TARGET} HTTP/1.1"

TEXT = {
    "Envoy": f'[{TIME}] "{HEAD}" 200 - 0 512 9 8 "10.1.1.1, {SENDER}" "{AGENT}" "7d" "a" "b:80"',
    "Istio": f'[{TIME}] "{HEAD}" 200 - via_upstream - "-" 0 512 9 8 "-" "{AGENT}" "7d" "a" "b:80" '
    f"inbound|80|| 127.0.0.6:4 10.0.0.5:80 {SENDER}:4711 - default",
    "or Istio": f'[{TIME}] "{HEAD}" 200 - "-" "-" 0 512 9 8 "-" "{AGENT}" "7d" "a" "b:80" '
    f"inbound|80|| 127.0.0.6:4 10.0.0.5:80 {SENDER}:4711 - default",
    "nginx or Apache": f'{SENDER} - - [{LOCAL}] "{HEAD}" 200 512 "-" "{AGENT}"',
    "AWS load balancer": f"https {TIME} app/a/1 {SENDER}:4711 10.0.0.5:80 0.0 0.0 0.0 200 200 9 512"
    f' "GET https://a:443{TARGET} HTTP/1.1" "{AGENT}" - -',
    "Squid": f"{SECONDS}.000     45 {SENDER} TCP_MISS/200 512 GET http://a.example{TARGET} - "
    "HIER_DIRECT/10.0.0.5 text/html",
    "Amazon S3": f"7a site [{LOCAL}] {SENDER} - 3E WEBSITE.GET.OBJECT find "
    f'"{HEAD}" 200 - 512 512 7 6 "-" "{AGENT}" - aB+/= - - - site.example - - -',
    # The index of ModSecurity's concurrent log.
    "or Apache": f'a {SENDER} - - [05/Jan/2030:05:00:00.000123 --0500] "{HEAD}" 200 512 "-" '
    f'"{AGENT}" aZ_1 "-" /20300105/20300105-0500/20300105-050000-aZ_1 0 797 md5:14e8 ',
    "Nginx Proxy Manager": f'[{LOCAL}] - 200 200 - GET https a "{TARGET}"'
    f' [Client {SENDER}] [Length 512] [Gzip -] [Sent-to 10.0.0.5] "{AGENT}" "-"',
}
OWN_SCRIPT = "<script src=/app.js></script>"
OBJECTS = {
    "Cloudflare": {"ClientIP": SENDER, "ClientRequestMethod": "GET", "ClientRequestURI": TARGET}
    | {"EdgeStartTimestamp": SECONDS * 10**9, "EdgeEndTimestamp": (SECONDS + 1) * 10**9},
    "CloudFront": {"date": "2030-01-05", "time": "10:00:00", "x-edge-location": "AAA1"}
    | {"c-ip": SENDER, "cs-method": "GET", "cs-uri-stem": PATH}
    | {"cs-uri-query": QUERY.replace("%", "%25"), "cs(User-Agent)": AGENT.replace(" ", "%20")},
    "Caddy": {"ts": SECONDS + 0.0001, "logger": "http.log.access"}
    | {"request": {"remote_ip": SENDER, "method": "GET", "uri": TARGET}},
    "Traefik": {"ClientHost": SENDER, "RequestMethod": "GET", "RequestPath": TARGET}
    | {"StartUTC": "2030-01-05T10:00:00.000000123Z", "time": "2030-01-05T10:00:09Z"},
    "Azure log": {
        "time": "2030-01-05T10:00:00.0000764Z",
        "properties": {"clientIp": SENDER, "httpMethod": "GET", "userAgent": AGENT}
        | {"requestUri": f"https://a:443{TARGET}", "originUrl": f"https://b:443{TARGET}"},
    },
    "Google Cloud": {
        "httpRequest": {
            "requestMethod": "GET",
            "requestUrl": f"https://a{TARGET}",
            "remoteIp": SENDER,
        },
        "receiveTimestamp": "2030-01-05T10:00:09Z",
        "timestamp": TIME,
    },
    "Azure": {
        "properties": {"clientIP": SENDER, "httpMethod": "GET", "requestUri": PATH}
        | {"requestQuery": QUERY},
        "timeStamp": "2030-01-05T10:00:00+00:00",
    },
    "AWS WAF": {
        "httpRequest": {"clientIp": SENDER, "httpMethod": "GET", "uri": PATH, "args": QUERY}
        | {"headers": [{"name": "User-Agent", "value": AGENT}]},
        "timestamp": SECONDS * 1000,
    },
    "Istio JSON": {"method": "GET", "path": TARGET, "downstream_remote_address": f"{SENDER}:4711"}
    | {"start_time": TIME},
    "ModSecurity JSON log": {
        "transaction": {"client_ip": SENDER, "unique_id": "1", "response": {"body": OWN_SCRIPT}}
        | {"request": {"method": "GET", "uri": TARGET}, "time_stamp": "Sat Jan  5 10:00:00 2030"}
    },
    "ModSecurity JSON": {
        "transaction": {"remote_address": SENDER, "transaction_id": "1"}
        | {"time": "05/Jan/2030:05:00:00.000123 --0500"},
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
    "RFC 5424": f"<134>1 {TIME} edge proxy 12 - - {{}}".format,
    "kubectl": f"[pod/edge-1/proxy] {TIME} {{}}".format,
}
FIELDS = "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query cs(User-Agent)"


def audit_entry(boundary, body="a=b", headers="", **others):
    sections = {
        "A": f"[05/Jan/2030:10:00:00 +0000] 17 {SENDER} 4711 10.0.0.5 443",
        "B": f"{HEAD}\nUser-Agent: {AGENT}\n{headers}",
        **(others or {"C": body}),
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
    "CSV": f"ip, method, url, time\n{SENDER}, GET, {TARGET}, 2030-01-05 11:00:00+01\n",
    "Azure": json.dumps({"records": [OBJECTS["Azure"]]}),
    "HAProxy": f"{SENDER}:4711 [05/Jan/2030:10:00:00.000] web app/a 0/0/0/1/1 200 9 - - ---- "
    f'1/1/0/0/0 0/0 "{HEAD}"',
    "Apache": f'_raw,message\n1,"{TEXT["nginx or Apache"].replace(chr(34), 2 * chr(34))}"\n',
}


def check(content, kind):
    [record] = counted(content, "log.csv" if kind in ("CSV", "Apache") else "")
    [request] = record.requests
    assert (kind in record.kind, record.unread) == (True, None)
    assert (request.method, request.client) == ("GET", SENDER)
    assert request.target.decode().endswith(TARGET)
    assert request.header("name") is None
    assert request.header("user-agent") == (AGENT if "Mozilla" in content else None)
    assert not any("app.js" in value.text or "go(1)" in value.text for value in record.values)
    # These two write the server's own time, with no zone.
    is_local = kind in ("HAProxy", "ModSecurity JSON log")
    assert iso_time(record.time) == (TIME.removesuffix("Z") if is_local else TIME)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", LINES)
def test_a_line_gives_its_request_in_any_wrapper(kind, wrapper):
    check(WRAPPERS[wrapper](LINES[kind]) + "\n", kind)


@pytest.mark.parametrize("kind", FILES)
def test_a_file_gives_its_request(kind):
    check(FILES[kind], kind)


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", ["IIS", "CloudFront", "ModSecurity audit", "ModSecurity"])
def test_a_file_gives_its_request_in_any_wrapper(kind, wrapper):
    check("".join(WRAPPERS[wrapper](line) + "\n" for line in FILES[kind].splitlines()), kind)


@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_an_audit_log_with_other_line_ends(ending):
    check(FILES["ModSecurity"].replace("\n", ending), "ModSecurity")


def test_a_method_may_be_in_lower_case():
    check(FILES["CSV"].replace("GET", "get"), "CSV")


def test_a_containers_output_may_mix_audit_entries_with_other_lines():
    lines = ["/docker-entrypoint.sh: ready", *FILES["ModSecurity"].splitlines(), log_line("/a")]
    found = counted("".join(WRAPPERS["compose"](line.strip()) + "\n" for line in lines))
    assert [(r.line, r.requests[0].path, r.unread) for r in found] == [
        (2, PATH, None),
        (len(lines), "/a", None),
    ]


@pytest.mark.parametrize(
    "text", ["", "0.003", "12:00", "31/Feb/2030:10:00:00", "0001-01-01T00:00:00+05"]
)
def test_what_is_no_time_is_not_shown_as_one(text):
    assert iso_time(text) is None


def test_the_summary_does_not_deny_a_part_that_some_record_has():
    headers = {"Referer": "http://a/", "User-Agent": AGENT, "Cookie": "a=b", "Accept": "*/*"}
    bare = {"transaction": {"unique_id": "1", "request": {"uri": "/"}}}
    whole = {
        "transaction": {
            "unique_id": "2",
            "request": {"uri": TARGET, "headers": headers, "body": "a"},
        }
    }
    code, out, _ = run(
        "scan", "-", stdin="".join(f"waf | {json.dumps(each)}\n" for each in (bare, whole))
    )
    assert (code, "2  ModSecurity JSON log\n" in out) == (1, True)


def test_a_body_cannot_hide_behind_a_forged_boundary():
    body = "a=\n--ffffffff-E--\n<svg onload=go(1)>"
    [record] = counted(audit_entry("--a1b2c3d4-{}--", body))
    assert record.requests[0].body == body.encode()


def audited(is_json, headers, **parts):
    """Version 2's record of a request. JSON calls the sections C, I and J by other names."""
    if not is_json:
        head = "".join(f"{name}: {value}\n" for name, value in headers.items())
        text = audit_entry("--a1b2c3d4-{}--", "", head, **{k: "".join(v) for k, v in parts.items()})
        return counted(text.encode(errors="surrogateescape"))[0]
    sent = {{"C": "body", "I": "fake_body"}[name]: part for name, part in parts.items()}
    request = {"request": {"request_line": HEAD, "headers": headers} | sent}
    return counted(json.dumps(OBJECTS["ModSecurity JSON"] | request) + "\n")[0]


@pytest.mark.parametrize("is_json", [False, True])
def test_an_audit_logs_bodies(is_json):
    chunks = ["z=<svg on", "load=go(1)>"]
    whole = audited(is_json, {"Content-Length": "20"}, C=chunks)
    assert (whole.requests[0].body, whole.unread) == (b"z=<svg onload=go(1)>", None)
    cut = audited(is_json, {"Content-Length": "20"}, C=chunks[:1])
    assert cut.unread == "the log holds only the start of its body"
    multipart = {"Content-Type": "multipart/form-data; boundary=a", "Content-Length": "900"}
    reduced = audited(is_json, multipart, I="a=b")
    [request] = reduced.requests
    assert (request.body, reduced.unread) == (b"a=b", None)
    assert request.header("content-type") == "application/x-www-form-urlencoded"


@pytest.mark.parametrize("body", [gzip.compress(b"a=b", mtime=0), b"\xff\r\n\0\n"])
def test_a_binary_body_in_an_audit_log_is_kept_as_it_was_sent(body):
    text = body.decode(errors="surrogateescape")
    assert audited(False, {"Content-Length": len(body)}, C=text).requests[0].body == body


def test_the_names_of_uploads_in_an_audit_log():
    record = audited(False, {}, I="", J='1,4,"\\"><b>.png","image/png"\nTotal,4\n')
    assert [value.text for value in record.values] == ['"><b>.png', "image/png"]


def test_the_headers_and_quotes_of_a_w3c_log():
    fields = "#Fields: c-ip cs-uri-stem cs(Referrer) cs(Accept) X-Forwarded-For\n"
    rows = 'fe80::1%12 / http://a/ "b" ::2,+::3\nfe80::1\t/\t"http://a/"\t"""b"""\t"::2, ::3"\n'
    headers = {"referer": "http://a/", "accept": '"b"', "x-forwarded-for": "::2, ::3"}
    wanted = Request("", "/", headers, client="fe80::1")
    assert [record.requests for record in counted(fields + rows)] == [[wanted]] * 2


def test_cloudflares_cookies_are_part_of_the_request():
    [record] = counted(json.dumps(OBJECTS["Cloudflare"] | {"Cookies": {"a": "1", "b": "c"}}) + "\n")
    assert record.requests[0].headers == ((b"cookie", b"a=1"), (b"cookie", b"b=c"))
    assert "cookies" not in record.lacks


def test_iis_own_format():
    line = (
        f"{SENDER}, -, 1/5/2030, 7:00:00, W3SVC2, WEB, ::1, 4, 9, 512, 200, 0, GET, {PATH}, a=1,2,"
    )
    assert counted(line)[0].requests == [Request("GET", f"{PATH}?a=1,2", client=SENDER)]


def test_s3_logs_quotes_as_they_were_sent_and_work_that_had_no_request():
    quoting = TEXT["Amazon S3"].replace('"-"', '""a""').replace(AGENT, '" b="')
    expiry = f"7a site [{LOCAL}] - AmazonS3 3E S3.EXPIRE.OBJECT a - - - - 9 - - - - - aB= - -"
    first, second = counted(f"{quoting}\n{expiry}\n")
    assert first.requests[0].headers == ((b"referer", b'"a"'), (b"user-agent", b'" b="'))
    assert (second.kind, second.requests, second.unread) == ("Amazon S3 log", [], None)


def test_squid_records_no_query_by_default():
    whole, *stripped = (TEXT["Squid"].replace(f"?{QUERY}", end) for end in ("?a", "?", ""))
    found = counted("\n".join([whole, *stripped]))
    assert ["query strings" in record.lacks for record in found] == [False, True, True]


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_a_log_in_an_unknown_format_is_unread(wrapper):
    found = records((WRAPPERS[wrapper](f"{TIME} | {SENDER} | GET {TARGET} | 200") + "\n") * 3)
    assert [record.unread for record in found] == ["it is not a line of a known access log"] * 3


@pytest.mark.parametrize(
    "line",
    [
        f"GET {TARGET} 200 3.1 ms - 5",
        f"1/5/2030 7:00:00, GET, {TARGET}",
        f'{TIME} heroku[router]: at=info method=GET path="{TARGET}" status=200',
        f"time:[{LOCAL}]\thost:{SENDER}\tmethod:GET\turi:{TARGET}\tstatus:200",
        f'[GIN] 2030/01/05 - 10:00:00 | 200 | 1.2ms | {SENDER} | GET      "{TARGET}"',
        f'Started GET "{TARGET}" for {SENDER} at 2030-01-05 10:00:00\nProcessing\nCompleted',
        f"{TIME} stdout P {TEXT['nginx or Apache'][:70]}\n{TIME} stdout F 200 512",
        json.dumps({"level": "info", "message": f"GET {TARGET} 200"}),
    ],
)
def test_an_applications_own_log_is_never_clean(line):
    assert records(line + "\n")[0].unread == "it is not a line of a known access log"


@pytest.mark.parametrize(
    ("cells", "column"), [(f"GET,{SENDER},{TARGET}", "uri"), (f",{SENDER},GET {TARGET}", "request")]
)
def test_a_table_of_requests_is_unread_until_its_target_has_a_name(cells, column):
    def reasons(header):
        found = records(header + f"{cells},{TIME}\n" * 2, "log.csv")
        return [record.unread for record in found if record.unread]

    for header in ("", "verb,ip,where,when\n"):
        assert ["Add a header row" in reason for reason in reasons(header)] == [True, True]
    assert reasons(f"verb,ip,{column},when\n") == []


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_gclouds_default_output_names_the_option_that_gives_json(end):
    (record,) = records(end.join(["---", "httpRequest:", f"  requestUrl: {TARGET}", ""]))
    assert record.unread == "it is gcloud's YAML; give it --format=json"


def test_values_that_only_mention_a_request_are_read():
    assert not any(r.unread for r in records(f"tea at 10:00:00\nGET {TARGET}\nPUT it back, 200"))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize(
    ("line", "sender", "time"),
    [
        (f'INFO:     {SENDER}:4711 - "{HEAD}" 404 Not Found', SENDER, None),
        (f'{SENDER} - - [05/Jan/2030 10:00:00] "\x1b[33m{HEAD}\x1b[0m" 404 -', SENDER, TIME[:-1]),
        (f'[05/Jan/2030 10:00:00] "{HEAD}" 200 512', None, TIME[:-1]),
    ],
)
def test_the_logs_of_pythons_servers(line, sender, time, wrapper):
    [record] = counted(WRAPPERS[wrapper](line) + "\n")
    [request] = record.requests
    assert (request.method, request.target.decode(), request.client) == ("GET", TARGET, sender)
    assert record.unread is None
    assert time is None or iso_time(record.time) == time


@pytest.mark.parametrize("kind", ["nginx or Apache", "Envoy", "Cloudflare"])
def test_a_method_may_be_any_token(kind):
    [record] = counted(LINES[kind].replace("GET", "GET.2") + "\n")
    assert (record.requests[0].method, record.requests[0].path) == ("GET.2", PATH)


@pytest.mark.parametrize(
    "document",
    [
        {"req": {"url": TARGET, "remoteAddress": SENDER, "headers": {"user-agent": AGENT}}},
        {"url": {"original": TARGET}, "source": {"ip": SENDER}, "user_agent": {"original": AGENT}},
    ],
)
def test_the_names_that_pino_and_elastic_use(document):
    [request] = counted(json.dumps(document) + "\n")[0].requests
    assert (request.target.decode(), request.client) == (TARGET, SENDER)
    assert request.header("user-agent") == AGENT


def test_a_servers_own_messages_are_not_unread():
    lines = ["Jan  5 10:00:00 edge haproxy[7]: Proxy web started.", 'web | {"msg":"serving"}']
    lines += ["INFO:     Started server process [7]", " * Debug mode: off", "\x1b[33mPress CTRL+C"]
    assert not any(record.unread for record in records("\n".join([*lines, TEXT["Envoy"]])))


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_rotated_logs(compress):
    packed = compress(f"{TEXT['Envoy']}\n".encode() * 3)
    assert [len(record.requests) for record in records(packed)] == [1, 1, 1]
    assert "cut short" in records(packed[:-8])[-1].unread
