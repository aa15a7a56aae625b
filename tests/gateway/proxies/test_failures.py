"""The operator chooses what follows a failure of ours, and no sender can bring one about."""

import contextlib
import os
import signal
import socket

import pytest
from proxy_servers import proxy
from runtime_servers import ATTACK_QUERY, PNG, connect, message, read_reply, wait_for

EACH_PROXY = pytest.mark.parametrize("name", ["nginx", "haproxy", "traefik"])


@EACH_PROXY
@pytest.mark.parametrize(("fail_open", "status"), [(False, 503), (True, 200)])
def test_service_is_down(tmp_path, upstream, name, fail_open, status):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with proxy(
            name, tmp_path, closed.getsockname()[1], upstream.port, fail_open=fail_open
        ) as front:
            wait_for(lambda: name != "haproxy" or "is DOWN" in front.log())
            upstream.reset()
            assert front.ask("POST", "/a", body="a=b").status == status
    assert [request.body for request in upstream.received] == [b"a=b"] * fail_open


@EACH_PROXY
def test_service_is_silent(tmp_path, upstream, name):
    edits = {
        "2000, 30000": "2000, 50",
        "check 10s": "check 50ms",
        "30 * time.Second": "50 * time.Millisecond",
    }
    with socket.create_server(("127.0.0.1", 0)) as silent:
        ports = silent.getsockname()[1], upstream.port
        with proxy(name, tmp_path, *ports, fail_open=True, edits=edits) as front:
            wait_for(lambda: name != "haproxy" or "is DOWN" in front.log())
            assert front.ask("GET", "/a").body == b"ok"


@EACH_PROXY
def test_hanging_up_during_the_inspection_is_no_failure(tmp_path, strained_decider, upstream, name):
    with (
        proxy(name, tmp_path, strained_decider.port, upstream.port, fail_open=True) as front,
        connect(front.port) as client,
    ):
        upstream.reset()
        client.sendall(message("GET", "/endless"))
        client.shutdown(socket.SHUT_WR)
        assert client.recv(12) in (b"", b"HTTP/1.1 429")
    assert upstream.received == []


def test_haproxys_timeout_is_no_failure_while_the_service_is_up(tmp_path, decider, upstream):
    edits = {"processing 30s": "processing 50ms"}
    with proxy(
        "haproxy", tmp_path, decider.port, upstream.port, fail_open=True, edits=edits
    ) as front:
        assert front.ask("GET", "/endless").status == 429


@EACH_PROXY
def test_connection_to_a_lost_worker_is_no_failure(tmp_path, decider, upstream, name):
    with proxy(name, tmp_path, decider.port, upstream.port, fail_open=True) as front:
        assert front.ask("GET", "/a").status == 200
        [worker] = decider.workers()
        os.kill(worker, signal.SIGKILL)
        wait_for(lambda: set(decider.workers()) - {worker})
        assert front.ask("GET", f"/?{ATTACK_QUERY}").status == 403


@EACH_PROXY
def test_fault_in_the_inspection_is_refused_by_default(tmp_path, decider, upstream, name):
    with proxy(name, tmp_path, decider.port, upstream.port) as front:
        assert front.ask("GET", "/a").status == 200
        reply = front.ask("GET", "/crash")
    assert (reply.status, b"could not be checked" in reply.body) == (500, True)
    assert decider.alert_for(reply)["xssguard"]["gaps"][0]["kind"] == "failure"


@EACH_PROXY
def test_what_a_sender_can_cause_is_refused_even_when_failing_open(
    tmp_path, strained_decider, upstream, name
):
    with proxy(name, tmp_path, strained_decider.port, upstream.port, fail_open=True) as front:
        assert front.ask("GET", "/monitor/endless").status == 200
        upstream.reset()
        late = front.ask("GET", "/lenient/endless")
        unspooled = front.ask("PUT", "/a", body=PNG + bytes(500_000))
    assert (late.status, late.headers["retry-after"], unspooled.status) == (429, "1", 429)
    gaps = [strained_decider.alert_for(reply)["xssguard"]["gaps"][0] for reply in (late, unspooled)]
    assert gaps[0]["setting"] == "server.decision_seconds"
    assert gaps[1]["kind"] == "failure"
    assert upstream.received == []


@EACH_PROXY
def test_missing_token_does_not_switch_inspection_off(tmp_path, decider, upstream, name):
    with proxy(name, tmp_path, decider.port, upstream.port, fail_open=True, env={}) as front:
        reply = front.ask("GET", "/a")
    assert (reply.status, b"token" in reply.body, upstream.received) == (401, True, [])


def test_using_up_nginxs_connections_is_no_failure_of_ours(tmp_path, decider, upstream):
    # The script keeps no connection, and so needs one when there is none to be had.
    edits = {"socket:setkeepalive(IDLE_MS)": "socket:close()"}
    with (
        proxy("nginx", tmp_path, decider.port, upstream.port, fail_open=True, edits=edits) as front,
        contextlib.ExitStack() as crowd,
    ):
        statuses = set()
        while "not enough" not in front.log():
            client = crowd.enter_context(connect(front.port))
            client.sendall(
                message("GET", f"/?{ATTACK_QUERY}") + message("PUT", "/", body="ab")[:-1]
            )
            statuses.add(read_reply(client).status)
    assert statuses == {403, 503}
