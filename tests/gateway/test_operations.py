"""`xssguard serve` as an operator meets it: workers, signals, TLS, reloads and failures."""

import json
import os
import resource
import select
import signal
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from runtime_servers import (
    ATTACK_QUERY,
    OK,
    Recorder,
    connect,
    exchange,
    is_listening,
    message,
    read_reply,
    serve,
    wait_for,
    write_config,
)
from typer.testing import CliRunner

from xssguard.cli.main import build_app
from xssguard.errors import ConfigError

ATTACKED = f"/?{ATTACK_QUERY}"
MONITOR = 'mode = "monitor"'
QUICK_RELOAD = "[server]\nreload_seconds = 0.05\n"


def admin_status(server, path):
    return exchange(server.admin_port, message("GET", path)).status


def test_defaults_block_alert_visibly_and_listen_on_loopback_only(tmp_path, upstream):
    with serve(tmp_path, upstream.url, admin=False) as server:
        reply = server.ask("GET", ATTACKED)
        assert server.alert_for(reply) == json.loads(server.out.read_text())
        assert server.ask("GET", "/metrics").body == b"ok"
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        bound = [s[1] for s in sockets if s[3] == "0A" and s[1].endswith(f":{server.port:04X}")]
        assert bound == [f"0100007F:{server.port:04X}"]


def test_killed_workers_are_replaced_and_their_counts_are_kept(tmp_path, upstream):
    with serve(tmp_path, upstream.url, "--workers", 2) as server:
        for _ in range(2):
            with ThreadPoolExecutor(8) as pool:
                replies = pool.map(lambda t: server.ask("GET", t), ["/", "/", ATTACKED] * 10)
                assert [reply.status for reply in replies] == [200, 200, 403] * 10
            killed = server.workers()
            for worker in killed:
                os.kill(worker, signal.SIGKILL)
            wait_for(lambda killed=killed: len(set(server.workers()) - set(killed)) == 2)
        assert server.metric("xssguard_requests_total", action="allow") == 40
        assert server.metric("xssguard_requests_total", action="block", route="default") == 20
        assert server.metric("xssguard_inspection_seconds_count") == 60
        assert server.log().count("ended with -9; replacing it") == 4


def test_reload_drops_no_request_and_a_bad_file_changes_nothing(tmp_path, upstream):
    with serve(tmp_path, upstream.url, config=QUICK_RELOAD) as server:
        statuses = [server.ask("GET", ATTACKED).status]
        write_config(tmp_path, f'mode = "monitor"\n{QUICK_RELOAD}[alerts]\nfile = "alerts.jsonl"')
        wait_for(lambda: statuses.append(server.ask("GET", ATTACKED).status) or 200 in statuses)
        assert set(statuses) == {403, 200}
        wait_for(lambda: server.ask("GET", ATTACKED) and (tmp_path / "alerts.jsonl").exists())

        wait_for(lambda: server.log().count("Reloaded") == 2)
        write_config(tmp_path, 'mode = "blok"')
        wait_for(lambda: server.log().count("previous policy") >= 2)
        assert server.metric("xssguard_reloads_total") == 1
        assert server.ask("GET", ATTACKED).status == 200
        [worker] = server.workers()
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: worker not in server.workers())
        assert server.ask("GET", ATTACKED).status == 200


def test_dead_upstream_gives_502_until_it_is_back(tmp_path):
    with Recorder() as stopped:
        pass
    with serve(tmp_path, stopped.url) as server:
        assert server.ask("GET", "/?token=hush").status == 502
        assert server.ask("GET", ATTACKED).status == 403
        assert (admin_status(server, "/healthz"), admin_status(server, "/readyz")) == (200, 503)
        with Recorder(stopped.port):
            assert server.ask("GET", "/").status == 200
            assert admin_status(server, "/readyz") == 200
        assert admin_status(server, "/") == 404
        assert server.metric("xssguard_upstream_errors_total", reason="unreachable") == 1
        wait_for(lambda: "(unreachable): Connection refused" in server.log())
        assert "hush" not in server.log()


def test_upload_that_the_upstream_drops_is_not_sent_again_in_part(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serve(tmp_path, f"http://127.0.0.1:{listener.getsockname()[1]}", config=MONITOR) as server,
        connect(server.port) as client,
    ):
        client.sendall(message("PUT", "/", [("Transfer-Encoding", "chunked")], b"5\r\nfirst\r\n"))
        with listener.accept()[0] as dropped, dropped.makefile("rb") as lines:
            assert b"first\r\n" in lines
        assert select.select([client, listener], [], [], 30)[0] == [client]
        assert read_reply(client).status == 502


def test_full_disk_loses_no_alert_and_no_request(tmp_path, upstream):
    alerts = tmp_path / "alerts.jsonl"
    alerts.write_text("{}\n" * 100_000)
    config = '[alerts]\nlogging = false\nfile = "alerts.jsonl"'
    with serve(tmp_path, upstream.url, config=config) as server:
        [worker] = wait_for(server.workers)
        # To the worker this is a disk with room for half an alert.
        resource.prlimit(worker, resource.RLIMIT_FSIZE, (300_200, resource.RLIM_INFINITY))
        assert [server.ask("GET", t).status for t in [ATTACKED, "/"] * 3] == [403, 200] * 3
        wait_for(lambda: server.metric("xssguard_alert_failures_total", sink="file"))
        wait_for(lambda: "its alerts are waiting: the disk is full" in server.log())

        spooled = server.ask("PUT", "/", [], bytes(1_000_000))
        assert spooled.status == 503

        resource.prlimit(worker, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        incident = server.ask("GET", ATTACKED).headers["x-incident-id"]
        wait_for(lambda: server.metric("xssguard_alerts_sent_total", sink="file") == 5)
    ids = [json.loads(line)["event"]["id"] for line in alerts.read_text().splitlines()[100_000:]]
    assert (len(set(ids)), incident in ids) == (5, True)


def test_shutdown_finishes_requests_in_flight_and_takes_no_new_ones(tmp_path, upstream):
    release = threading.Event()
    upstream.answer = lambda connection: (release.wait(30), connection.sendall(OK))
    with serve(tmp_path, upstream.url) as server, connect(server.port) as connection:
        connection.sendall(message("GET", "/"))
        wait_for(lambda: upstream.received)
        server.process.terminate()
        wait_for(lambda: not is_listening(server.port))
        release.set()
        assert read_reply(connection).body == b"ok"
        assert server.process.wait(30) == 0
        assert "ERROR" not in server.log()


def test_workers_do_not_outlive_a_killed_supervisor(tmp_path, upstream):
    with serve(tmp_path, upstream.url, env={"TMPDIR": str(tmp_path)}) as server:
        assert server.ask("GET", "/").status == 200
        server.process.kill()
        assert wait_for(lambda: not is_listening(server.port))


@pytest.fixture
def certificate(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now = datetime.now(UTC)
    signed = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1)
        )
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    path = tmp_path / "site.pem"
    path.write_bytes(
        signed.public_bytes(pem) + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return path


@pytest.mark.parametrize(("trust", "status"), [('upstream_ca = "site.pem"', 200), ("", 502)])
def test_tls_on_both_sides_with_the_upstream_verified(tmp_path, certificate, trust, status):
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(certificate)
    client = ssl.create_default_context(cafile=certificate)
    with Recorder(tls=serving) as upstream:
        url, options = f"https://127.0.0.1:{upstream.port}", ["--tls-certificate", certificate]
        with (
            serve(tmp_path, url, *options, config=f"[server]\n{trust}") as server,
            client.wrap_socket(connect(server.port), server_hostname="127.0.0.1") as connection,
        ):
            connection.sendall(message("GET", "/", [("Host", "shop.example")]))
            assert read_reply(connection).status == status
            # Left open, a TLS connection would hold up the shutdown.
            connection.close()
            assert trust or wait_for(lambda: "certificate is not trusted" in server.log())
    schemes = [request.values(b"x-forwarded-proto") for request in upstream.received]
    assert schemes == ([[b"https"]] if trust else [])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--upstream", "localhost:8000"], "--upstream must start with http://"),
        (["--upstream", "http://a:hush@127.0.0.1/"], "--upstream must be only a scheme, host"),
        (["--workers", "0"], "--workers should be greater than 0"),
        (["--tls-certificate", "missing.pem"], "must be a readable PEM certificate"),
    ],
)
def test_bad_options_get_one_clear_line(options, complaint):
    with pytest.raises(ConfigError, match=rf"\A.*{complaint}.*\Z") as raised:
        CliRunner().invoke(
            build_app(("serve", "check")), ["serve", *options], catch_exceptions=False
        )
    assert "hush" not in str(raised.value)


def test_busy_port_gets_one_clear_line(upstream):
    command = [sys.executable, "-m", "xssguard", "serve", "--port", str(upstream.port)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "Address already in use" in result.stderr
