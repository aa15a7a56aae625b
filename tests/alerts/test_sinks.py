import multiprocessing
import re
import socket
import threading
from pathlib import Path

import pytest
from prometheus_client import REGISTRY
from pydantic import ValidationError
from runtime_servers import Recorder, wait_for

from xssguard import Action, Verdict
from xssguard.alerts.describe import describe
from xssguard.alerts.dispatch import Dispatcher
from xssguard.alerts.outlet import flush_all
from xssguard.alerts.sinks import build_sinks
from xssguard.errors import ConfigError
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.runtime_settings import AlertSettings

VERDICT = Verdict(action=Action.ALERT, score=0.5, findings=(), gaps=(), model_id="student-1")
ALERT = describe(VERDICT, None, RoutePolicy(), "api")
LINE = ALERT.to_json()


def dispatcher(**settings):
    settings = AlertSettings(**{"logging": False, **settings})
    return Dispatcher(build_sinks(settings), settings)


def publish(**settings):
    dispatcher(**settings).publish(ALERT)
    flush_all(30)


def failures(sink):
    return REGISTRY.get_sample_value("xssguard_alert_failures_total", {"sink": sink}) or 0


def test_logging(caplog):
    publish(logging=True)
    assert ("xssguard.alerts", 30, LINE) in caplog.record_tuples


def test_file_is_private_and_survives_rotation(tmp_path):
    path = tmp_path / "alerts.jsonl"
    alerts = dispatcher(file=path)
    for _ in range(2):
        alerts.publish(ALERT)
        flush_all(30)
        assert (path.read_text(), path.stat().st_mode & 0o777) == (f"{LINE}\n", 0o600)
        path.replace(tmp_path / "alerts.jsonl.1")


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_forked_workers_share_a_file_and_lose_or_repeat_nothing(tmp_path):
    def work():
        for _ in range(100):
            alerts.publish(ALERT)
        flush_all(30)

    alerts = dispatcher(file=tmp_path / "alerts.jsonl")
    work()
    workers = [multiprocessing.get_context("fork").Process(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert (tmp_path / "alerts.jsonl").read_text() == f"{LINE}\n" * 400


def test_full_disk_is_counted_and_explained(caplog):
    before = failures("file")
    publish(file=Path("/dev/full"))
    assert failures("file") > before
    wait_for(lambda: "alerts are waiting: No space left on device." in caplog.text)


RFC_5424 = r"<132>1 \d{4}-\d\d-\d\dT[\d:.]+\+00:00 \S+ xssguard \d+ - - " + re.escape(LINE)


def test_syslog_over_udp():
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(30)
        publish(syslog=f"udp://127.0.0.1:{server.getsockname()[1]}")
        assert re.fullmatch(RFC_5424, server.recv(65536).decode())


def test_syslog_over_tcp():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        publish(syslog=f"tcp://127.0.0.1:{server.getsockname()[1]}")
        with server.accept()[0] as connection:
            assert re.fullmatch(RFC_5424 + "\n", connection.makefile().read())


def test_syslog_over_a_local_socket(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "log")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(path)
        server.settimeout(30)
        publish(syslog=path)
        assert re.fullmatch(
            r"<132>xssguard\[\d+\]: " + re.escape(LINE), server.recv(65536).decode()
        )


def test_webhook_posts_the_alert_with_its_credential(monkeypatch):
    monkeypatch.setenv("HOOK_TOKEN", "Bearer hush\n")
    with Recorder() as hook:
        publish(webhooks=[{"url": f"{hook.url}/in?key=1", "authorization_env": "HOOK_TOKEN"}])
    [request] = hook.received
    assert (request.method, request.target, request.body) == ("POST", b"/in?key=1", LINE.encode())
    assert request.values(b"authorization") == [b"Bearer hush"]


def test_failing_webhooks_are_counted_and_their_addresses_stay_secret(caplog):
    with Recorder() as dead:
        pass
    before = [failures(f"webhook-{number}") for number in (1, 2, 3)]
    with Recorder() as moved, Recorder() as silent:
        moved.answer = b"HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n"
        silent.answer = lambda connection: connection.recv(1)
        hooks = [{"url": f"{hook.url}/hush"} for hook in (dead, moved)]
        publish(webhooks=[*hooks, {"url": f"{silent.url}/hush", "timeout_seconds": 0.2}])
    flush_all(30)
    assert all(failures(f"webhook-{n}") > before[n - 1] for n in (1, 2, 3))
    assert {request.target for request in moved.received} == {b"/hush"}
    wait_for(lambda: "2 sink failed, and its alerts are waiting: it answered 307" in caplog.text)
    assert "hush" not in caplog.text


def test_stuck_sink_delays_neither_the_caller_nor_another_sink():
    class Sink:
        def __init__(self, name, send):
            self.name, self.destination, self.send = name, name, send
            self.takes_batches = False

    release, arrived = threading.Event(), threading.Semaphore(0)
    sinks = [Sink("stuck", lambda _: release.wait(30)), Sink("well", lambda _: arrived.release())]
    alerts = Dispatcher(sinks, AlertSettings(queue_size=5))
    for _ in range(20):
        alerts.publish(ALERT)
        assert arrived.acquire(timeout=30)
    assert not flush_all(0.01)
    release.set()
    flush_all(30)
    assert REGISTRY.get_sample_value("xssguard_alerts_sent_total", {"sink": "stuck"}) == 20


def test_sink_that_can_never_work_is_refused_at_the_start(tmp_path):
    with pytest.raises(ConfigError, match="folder that exists"):
        dispatcher(file=tmp_path / "missing/alerts.jsonl")
    with pytest.raises(ConfigError, match="UNSET_TOKEN is not set"):
        dispatcher(webhooks=[{"url": "http://127.0.0.1/", "authorization_env": "UNSET_TOKEN"}])


@pytest.mark.parametrize(
    "settings",
    [
        {"syslog": "hush:514"},
        {"webhooks": [{"url": "file:///hush"}]},
        {"webhooks": [{"url": "https://me:hush@127.0.0.1/"}]},
        {"webhooks": [{"url": "https://me:hush/"}]},
        {"files": "hush"},
    ],
)
def test_bad_settings_are_refused_without_being_repeated(settings):
    with pytest.raises(ValidationError) as error:
        AlertSettings(**settings)
    assert "hush" not in str(error.value)
