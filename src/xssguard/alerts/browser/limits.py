"""Anybody can send a browser's report. These limit how fast they come and how many are kept."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from ipaddress import ip_network

from xssguard.alerts import metrics
from xssguard.alerts.notices import notice
from xssguard.limits import MIB
from xssguard.records.alerts import Alert

# Chromium sends up to 100 reports at once, and each repeats the page's whole policy.
MOST_IN_A_BATCH = 100
MOST_BYTES = MIB
EACH_A_MINUTE = 200
ALL_A_MINUTE = 2000
EACH_A_DAY = 50
# Twice this a day fits in the console for the default retention, so a flood costs a day's
# reports and not the quarter's.
ALL_A_DAY = 500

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

    def allows(self, address: str, count: int = 1) -> bool:
        sender = _network(address)
        with self._lock:
            if self._clock() - self._since >= self._seconds:
                self._counts, self._since = Counter(), self._clock()
            room = min(self._each - self._counts[sender], self._everybody - self._counts.total())
            if count > room:
                return False
            self._counts[sender] += count
            return True


class DailyLimit:
    """A harmless violation is admitted once a day, and its repeats count for nothing."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._since = clock, clock()
        self._lock = threading.Lock()
        self._seen: set[Hashable] = set()
        # Apart, so that a noisy policy's harmless violations leave room for attacks.
        self._daily = {
            is_attack: Throttle(clock, EACH_A_DAY, ALL_A_DAY, _DAY_SECONDS)
            for is_attack in (False, True)
        }

    def admit(self, reports: Iterable[Alert]) -> tuple[list[Alert], bool]:
        """Those to keep, and whether there was room for all that are no repeats."""
        kept, is_all = [], True
        with self._lock:
            if self._clock() - self._since >= _DAY_SECONDS:
                self._seen, self._since = set(), self._clock()
            for alert in reports:
                violation = None if alert.is_attack else _violation(alert)
                if violation in self._seen:
                    continue
                if not self._daily[alert.is_attack].allows(alert.sender or ""):
                    is_all = False
                    metrics.REPORTS_DROPPED.inc()
                    continue
                kept.append(alert)
                if violation:
                    self._seen.add(violation)
        if not is_all:
            notice("Browsers' reports are being dropped: a daily limit is reached.")
        return kept, is_all


def _violation(alert: Alert) -> Hashable:
    """The same on every page of a site, and for every address of one blocked origin."""
    if alert.report is None:
        return None
    report = alert.report
    if "://" in report.blocked:
        return alert.host, report.directive, *report.blocked.split("/")[:3]
    is_in_page = report.source_file.endswith(alert.path or "/")
    place = None if is_in_page else (report.source_file, report.line)
    samples = ((finding.span, finding.excerpt) for finding in alert.findings)
    return alert.host, report.directive, place, *samples


def _network(address: str) -> str:
    """One subscriber has a whole /64 of IPv6 addresses."""
    if "." in address:
        return address
    try:
        return str(ip_network(f"{address}/64", strict=False))
    except ValueError:
        return address
