import multiprocessing
import os
import tempfile
import threading
from collections import Counter

import pytest
from consoles import COMMAND, alert_for, console, copies, request_with
from runtime_servers import Server, serve, wait_for

from xssguard.alerts import backlog, courier
from xssguard.alerts.dispatch import Dispatcher
from xssguard.alerts.outlet import flush_all
from xssguard.alerts.sinks import SinkError
from xssguard.console.store import alerts as stored
from xssguard.console.store.database import Database
from xssguard.policy.runtime_settings import AlertSettings
from xssguard.records.alerts import Alert

ALERT = alert_for(request_with())
pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


class Sink:
    name, destination, takes_batches = "test", "test", True

    def __init__(self, is_up=True, refused="no such text"):
        self.is_up, self.refused, self.alerts = is_up, refused, []

    def send(self, lines):
        if not self.is_up:
            raise ConnectionRefusedError
        if self.refused in lines:
            raise SinkError("it answered 400")
        self.alerts += map(Alert.from_json, lines.splitlines())


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(courier, "LONGEST_PAUSE_SECONDS", 0.05)


def publish(sink, alerts, **settings):
    dispatcher = Dispatcher([sink], AlertSettings(**settings), "shop")
    dispatcher.resume()
    for alert in alerts:
        dispatcher.publish(alert)
    flush_all(30)
    return dispatcher


def ids(alerts):
    return sorted(alert.id for alert in alerts)


def expect(sink, alerts):
    wait_for(lambda: len(sink.alerts) >= len(alerts))
    assert ids(sink.alerts) == ids(alerts)


@pytest.mark.parametrize("destination", ["on disk", None])
def test_a_burst_loses_nothing(destination):
    sink, burst = Sink(), copies(ALERT, 2000)
    sink.destination = destination
    publish(sink, burst)
    expect(sink, burst)


def test_what_killed_workers_held_is_delivered_by_the_next(tmp_path, monkeypatch):
    def work(share):
        stuck, sending = Sink(), threading.Event()
        stuck.send = lambda _: (sending.set(), threading.Event().wait())
        dispatcher = Dispatcher([stuck], AlertSettings(spool_directory=folder))
        for alert in share:
            dispatcher.publish(alert)
        flush_all(0)
        sending.wait(30)
        os._exit(0)

    folder, shares = tmp_path / "spool", [copies(ALERT, 450) for _ in range(3)]
    workers = [multiprocessing.get_context("fork").Process(target=work, args=[s]) for s in shares]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.glob("*.sqlite"))] == [
        0o700,
        0o600,
    ]
    monkeypatch.setattr(backlog, "LEASE_SECONDS", 0)
    publish(sink := Sink(), [], spool_directory=folder)
    expect(sink, [alert for share in shares for alert in share])


@pytest.mark.parametrize("senders", [1, 600])
def test_a_floods_repeats_go_first_and_their_count_arrives(senders):
    flood = [copies(ALERT, 1, sender=f"2001:db8::{n % senders}")[0] for n in range(600)]
    honest = [copies(ALERT, 1, sender=f"192.0.2.{n}", path=f"/{n}")[0] for n in range(3)]
    alerts = [honest[0], *flood[:300], honest[1], *flood[300:], honest[2]]
    sink = Sink(is_up=False)
    dispatcher = publish(sink, alerts, spool_bytes=50_000, queue_size=40)
    sink.is_up = True
    dispatcher.resume()
    wait_for(lambda: sum(alert.dropped or 1 for alert in sink.alerts) == len(alerts))
    assert set(ids(honest)) <= set(ids(sink.alerts))
    assert {alert.observer for alert in sink.alerts} == {"shop"}
    assert sum(len(alert.to_json()) for alert in sink.alerts if not alert.dropped) <= 50_000


def test_a_refused_alert_holds_up_no_other_and_is_not_lost():
    alerts = copies(ALERT, 50)
    sink = Sink(refused=alerts[0].id)
    dispatcher = publish(sink, alerts)
    expect(sink, alerts[1:])
    sink.refused = "no such text"
    dispatcher.resume()
    expect(sink, alerts)


def test_a_damaged_spool_is_named_and_alerts_still_arrive(tmp_path, caplog):
    publish(Sink(), [ALERT], spool_directory=tmp_path)
    [path] = tmp_path.glob("*.sqlite")
    path.write_bytes(b"not a database" * 100)
    publish(sink := Sink(), [ALERT], spool_directory=tmp_path)
    expect(sink, [ALERT])
    wait_for(lambda: f"{path} cannot be used" in caplog.text)


def test_without_a_home_only_a_private_temporary_folder_is_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", os.devnull)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = backlog.default_folder()
    assert folder.parent == tmp_path
    folder.chmod(0o777)
    assert backlog.default_folder() is None
    folder.rmdir()
    folder.symlink_to(tmp_path)
    assert backlog.default_folder() is None
    publish(sink := Sink(), [ALERT])
    expect(sink, [ALERT])


def outage(folder, count, wait=lambda: None):
    """The incidents that clients saw while the console was down, and those that it has later."""

    def kept():
        return [row.alert.id for rows in stored.stream(database, stored.Filter()) for row in rows]

    with console(folder) as first:
        token = {"XSSGUARD_CONSOLE_TOKEN": first.token}
    config, incidents = f'[alerts]\nconsole = "{first.url}"', []
    for _ in range(2):
        with serve(folder, "http://127.0.0.1:1", "--workers", 2, config=config, env=token) as site:
            replies = (site.ask("GET", "/?q=%3Csvg/onload=f()%3E") for _ in range(count // 2))
            incidents += (reply.headers["x-incident-id"] for reply in replies)
    wait()
    home = {"XDG_CONFIG_HOME": str(folder), "XSSGUARD_DATABASE": ""}
    database = Database(folder / "xssguard/console.db")
    with (
        serve(folder, "http://127.0.0.1:1", "--workers", 2, config=config, env=token),
        Server(folder, [*COMMAND, "--port", first.port], first.port, home),
    ):
        wait_for(lambda: len(kept()) >= count)
    found = kept()
    database.close()
    return incidents, found


def test_every_incident_survives_a_stopped_console_and_a_restarted_gateway(tmp_path):
    incidents, found = outage(tmp_path, 300)
    assert Counter(found) == Counter(set(incidents))
