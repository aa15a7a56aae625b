"""Anybody can send a browser's report. These limit how fast they come and how many are kept."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from ipaddress import ip_network

from xssguard.alerts.notices import notice
from xssguard.console.intake import BROWSER
from xssguard.console.store import alerts, tallies
from xssguard.console.store.database import Database
from xssguard.console.store.entries import Entry
from xssguard.records.alerts import Alert

EACH_A_MINUTE = 30
ALL_A_MINUTE = 300
EACH_A_DAY = 50
# Twice this a day stays under MOST_STORED for the default retention, so a flood costs a day's
# reports and not the quarter's.
ALL_A_DAY = 500
MOST_STORED = 100_000

_DAY_SECONDS = 24 * 3600


class Throttle:
    """Only what is let through is counted, so the total also bounds the memory."""

    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        each: int = EACH_A_MINUTE,
        everybody: int = ALL_A_MINUTE,
        seconds: float = 60,
    ) -> None:
        self._clock, self._each, self._everybody, self._seconds = clock, each, everybody, seconds
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._since = clock()

    def allows(self, address: str) -> bool:
        sender = _network(address)
        with self._lock:
            if self._clock() - self._since >= self._seconds:
                self._counts, self._since = Counter(), self._clock()
            if self._counts[sender] >= self._each or self._counts.total() >= self._everybody:
                return False
            self._counts[sender] += 1
            return True


class Quota:
    """New reports are refused, and none is deleted for them: a forger must not erase evidence."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._lock = threading.Lock()
        # Apart, so that a noisy policy's harmless violations leave room for attacks.
        self._daily = {
            is_attack: Throttle(clock, EACH_A_DAY, ALL_A_DAY, _DAY_SECONDS)
            for is_attack in (False, True)
        }

    def store(self, database: Database, entries: Sequence[Entry]) -> bool:
        """Store those that there is room for, and say whether that was all."""
        with self._lock:
            with database.reading() as connection:
                room = max(0, MOST_STORED - tallies.total(connection, "instance", BROWSER))
            kept = [entry for entry in entries[:room] if self._allows(entry)]
            alerts.add(database, kept)
        if len(entries) > room:
            notice(
                f"Browsers' reports are being dropped: the console holds {MOST_STORED:,}. "
                "A shorter --retention-days makes room."
            )
        elif len(kept) < len(entries):
            notice("Browsers' reports are being dropped: a daily limit is reached.")
        return len(kept) == len(entries)

    def _allows(self, entry: Entry) -> bool:
        return self._daily[Alert.from_json(entry.alert).is_attack].allows(entry.sender)


def _network(address: str) -> str:
    """One subscriber has a whole /64 of IPv6 addresses."""
    if "." in address:
        return address
    try:
        return str(ip_network(f"{address}/64", strict=False))
    except ValueError:
        return address
