"""How many of browsers' reports the console keeps, whichever way they came."""

import threading
import time
from collections.abc import Callable, Sequence

from xssguard.alerts import metrics
from xssguard.alerts.browser.describing import BROWSER
from xssguard.alerts.browser.limits import DailyLimit
from xssguard.alerts.notices import notice
from xssguard.console.store import alerts, tallies
from xssguard.console.store.database import Database
from xssguard.console.store.entries import Entry
from xssguard.records.alerts import Alert

MOST_STORED = 100_000
# No instance can have this name.
THE_CONSOLE = "The console"


class Quota:
    """New reports are refused, and none is deleted for them: a forger must not erase evidence."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        self._daily = DailyLimit(clock)
        self._dropped_and_saved = metrics.totals(metrics.REPORTS_DROPPED).total()

    def store(self, database: Database, entries: Sequence[Entry]) -> tuple[int, bool]:
        """How many were new, and whether there was room for all that are no repeats."""
        if not entries:
            return 0, True
        by_id = {entry.incident: entry for entry in entries}
        reports = [Alert.from_json(e.alert).model_copy(update={"id": n}) for n, e in by_id.items()]
        with self._lock:
            with database.reading() as connection:
                room = max(0, MOST_STORED - tallies.total(connection, "instance", BROWSER))
            kept, is_all = self._daily.admit(reports[:room])
            new = alerts.add(database, [by_id[alert.id] for alert in kept])
        if len(reports) > room:
            metrics.REPORTS_DROPPED.inc(len(reports) - room)
            notice(
                f"Browsers' reports are being dropped: the console holds {MOST_STORED:,}. "
                "A shorter --retention-days makes room."
            )
        return new, is_all and len(reports) <= room

    def save_dropped(self, database: Database) -> None:
        """Now and then, and not for each refusal: a flood must not become a flood of writes."""
        if new := metrics.totals(metrics.REPORTS_DROPPED).total() - self._dropped_and_saved:
            with database.writing() as connection:
                tallies.count_dropped_reports(database, connection, THE_CONSOLE, new)
            self._dropped_and_saved += new
