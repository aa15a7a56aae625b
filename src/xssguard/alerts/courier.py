"""Take one sink's alerts to its backlog, and from there to the sink, until it accepts them."""

import hashlib
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

from xssguard.alerts import metrics
from xssguard.alerts.backlog import LEASE_SECONDS, SPOOL_VERSION, Backlog, Waiting
from xssguard.alerts.notices import cause, notice
from xssguard.alerts.outlet import register
from xssguard.alerts.sinks import Sink, SinkError
from xssguard.policy.runtime_settings import AlertSettings
from xssguard.records.alerts import loss_report

# So many of the largest alerts still fit in one request to the console.
_BATCH = 200
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.25, 5.0
# Each write to the spool waits for the disk, so alerts that come close together share one.
_GATHER_SECONDS = 0.02


class Courier:
    """One thread saves and another sends, so a stuck sink does not keep alerts off the disk."""

    def __init__(
        self, sink: Sink, folder: Path | None, settings: AlertSettings, observer: str | None
    ) -> None:
        self._sink, self._settings, self._path = sink, settings, None
        if folder and sink.destination:
            name = hashlib.sha256(sink.destination.encode()).hexdigest()[:16]
            self._path = folder / f"{name}.v{SPOOL_VERSION}.sqlite"
        self._observer, self._retired = observer, False
        self.reset()
        register(self)
        # A series that starts at zero lets `increase()` see the first one.
        metrics.ALERTS_DROPPED.labels(sink.name, "queue-full")
        metrics.ALERT_FAILURES.labels(sink.name)

    def reset(self) -> None:
        # The one in memory takes what the disk cannot.
        paths = [self._path, None] if self._path else [None]
        self._backlogs = [Backlog(path, self._settings.spool_bytes) for path in paths]
        self._changed, self._saving = threading.Condition(), threading.Lock()
        self._unsaved: list[Waiting] = []
        self._running: set[Callable[[], None]] = set()
        self._has_news = self._is_failing = False

    def offer(self, alert: Waiting) -> None:
        with self._changed:
            self._unsaved.append(alert)
            is_full = len(self._unsaved) >= self._settings.queue_size
            self._start(self._keep_saving)
        if is_full:
            self.save()

    def save(self) -> None:
        with self._saving:
            with self._changed:
                alerts, self._unsaved = self._unsaved, []
            if not alerts:
                return
            for backlog in self._backlogs:
                try:
                    dropped = backlog.add(alerts)
                except (OSError, sqlite3.Error) as error:
                    self._complain(error)
                    continue
                if dropped:
                    metrics.ALERTS_DROPPED.labels(self._sink.name, "queue-full").inc(dropped)
                    notice(f"The {self._sink.name} sink is losing alerts (see alerts.spool_bytes).")
                break
            self.wake()

    def wake(self) -> None:
        with self._changed:
            self._has_news = True
            self._start(self._keep_sending)

    def flush(self, seconds: float) -> bool:
        """A sink that fails is not awaited: its alerts are in the spool."""
        self.save()
        with self._changed:
            self._changed.wait_for(lambda: not self._running or self._is_failing, seconds)
            return not self._running

    def retire(self) -> None:
        """Stop at the next failure. Whoever has this destination next takes over the spool."""
        self._retired = True

    def _start(self, work: Callable[[], None]) -> None:
        if work not in self._running:
            try:
                threading.Thread(target=work, name="xssguard-alerts", daemon=True).start()
            except RuntimeError:
                return  # Python is exiting, or has no thread left. A later call tries again.
            self._running.add(work)

    def _stop(self, work: Callable[[], None]) -> None:
        self._running.discard(work)
        self._changed.notify_all()

    def _keep_saving(self) -> None:
        while True:
            self.save()
            time.sleep(_GATHER_SECONDS)
            with self._changed:
                if not self._unsaved:
                    return self._stop(self._keep_saving)

    def _keep_sending(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            self._has_news = False
            outcomes = [self._send_batch(backlog) for backlog in self._backlogs]
            sent, failed = map(sum, zip(*outcomes, strict=True))
            with self._changed:
                self._is_failing = bool(failed)
                self._changed.notify_all()
                if self._retired if failed else not (sent or self._has_news):
                    return self._stop(self._keep_sending)
            if sent:
                pause = FIRST_PAUSE_SECONDS
            elif failed:
                time.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _send_batch(self, backlog: Backlog) -> tuple[int, int]:
        try:
            taken = backlog.take(_BATCH, self._describe_loss) if backlog.exists() else {}
            if not taken:
                return 0, 0
            sent, failed = self._send(list(taken.values()))
            backlog.settle(list(taken), sent, failed)
        except (OSError, sqlite3.Error) as error:
            self._complain(error)
            return 0, 0
        return sent, failed

    def _send(self, lines: list[str]) -> tuple[int, int]:
        sink, sent, deadline = self._sink, 0, time.monotonic() + LEASE_SECONDS / 2
        step = len(lines) if sink.takes_batches else 1
        while sent < len(lines) and time.monotonic() < deadline:
            batch = lines[sent : sent + step]
            try:
                sink.send("\n".join(batch))
            except Exception as error:
                if isinstance(error, SinkError) and len(batch) > 1:
                    # It answered, so one line or the size may be all that it dislikes.
                    step = len(batch) // 2
                    continue
                metrics.ALERT_FAILURES.labels(sink.name).inc()
                why = str(error) if isinstance(error, SinkError) else cause(error)
                notice(f"The {sink.name} sink failed, and its alerts are waiting: {why}.")
                return sent, len(batch)
            sent += len(batch)
            metrics.ALERTS_SENT.labels(sink.name).inc(len(batch))
        return sent, 0

    def _complain(self, error: Exception) -> None:
        why = error if isinstance(error, sqlite3.Error) else cause(error)
        notice(f"The spool {self._path} cannot be used, so new alerts wait in memory: {why}.")

    def _describe_loss(self, count: int) -> str:
        return loss_report(count, self._observer).to_json()
