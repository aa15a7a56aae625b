"""`--log-format`, on what nginx itself writes."""

import io
import json
import subprocess

import pytest
from runtime_servers import exchange, free_port, is_listening, wait_for
from scan_helpers import run
from support import need_program

from xssguard.captures.nginx_formats import nginx_format
from xssguard.captures.reader import Reading, read_in_runs, records_of
from xssguard.captures.streams import Source
from xssguard.errors import InputError

TARGET, AGENT = "/find?next=javascript%3Ago(1)", 'Odd/1 "a" | b\\c é'
FORMATS = {
    "bars": "'$time_iso8601 | $remote_addr | $request | $status | $http_user_agent'",
    "tabs": r"'$msec\t$request_method\t$uri\t$args\t$http_user_agent\t${remote_addr}:$remote_port'",
    "several": """'[$time_local] ua="$http_user_agent" '
        'type="$sent_http_x_own" $remote_addr '
        "\\"$request_method $scheme://$host$request_uri\\" $upstream_addr" """,
    "json": """escape=json '{"at":"$time_local","a":"$remote_addr","r":"$request",'
        '"b":"$http_user_agent"}'""",
    "none": """escape=none '$time_local "$http_user_agent" $remote_addr $request'""",
}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    port, temporary = free_port(), ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {} http {"
        + "".join(f"{name}_temp_path {name};" for name in temporary)
        + "".join(f"log_format {n} {text}; access_log {n} {n};" for n, text in FORMATS.items())
        + f"server {{ listen 127.0.0.1:{port}; add_header X-Own '<script>a()</script>';"
        + "return 204; } }"
    )
    command = [need_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_for(lambda: is_listening(port))
            exchange(port, f"GET {TARGET} HTTP/1.1\nHost: a\nUser-Agent: {AGENT}\n\n".encode())
            wait_for(lambda: all((folder / name).stat().st_size for name in FORMATS))
        finally:
            nginx.terminate()
    return folder


@pytest.mark.parametrize("prefix", [b"", b"web-1  | "])
@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_the_request_that_was_sent(logs, name, prefix):
    source = Source(io.BytesIO(prefix + (logs / name).read_bytes()).read1)
    reading = Reading(log_format=f"log_format {name} {FORMATS[name]};")
    record = next(iter(records_of(next(read_in_runs(source, name, reading)))))
    [request] = record.requests
    assert (request.method, request.target.decode(), request.client) == ("GET", TARGET, "127.0.0.1")
    assert (request.header("user-agent"), record.unread) == (AGENT, None)
    assert record.time
    assert not any("script" in value.text for value in record.values)


def test_the_command_takes_the_bare_format_and_calls_other_lines_unread(logs):
    stdin = (logs / "bars").read_text().splitlines()[0] + "\nsomething else\n"
    options = ["--format=jsonl", "--log-format", FORMATS["bars"].strip("'")]
    code, out, err = run("scan", "-", *options, stdin=stdin)
    found = json.loads(out)
    assert (code, found["route"], found["findings"][0]["field"]) == (1, "GET /find", "query:next")
    assert found["time"].endswith(".000Z")
    assert "1 flagged, 1 line unread" in err


@pytest.mark.parametrize("text", [" -  [] ", "$remote_addr $status", "escape=xml '$request'"])
def test_a_format_that_cannot_be_used_is_refused(text):
    with pytest.raises(InputError, match="--log-format"):
        nginx_format(text)
