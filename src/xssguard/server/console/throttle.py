"""A rate limit for browsers' reports, which anybody can send."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from ipaddress import ip_network

EACH_A_MINUTE = 30
ALL_A_MINUTE = 300


class Throttle:
    """Only what is let through is counted, so the total also bounds the memory."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._since = clock()

    def allows(self, address: str) -> bool:
        sender = _network(address)
        with self._lock:
            if self._clock() - self._since >= 60:
                self._counts, self._since = Counter(), self._clock()
            if self._counts[sender] >= EACH_A_MINUTE or self._counts.total() >= ALL_A_MINUTE:
                return False
            self._counts[sender] += 1
            return True


def _network(address: str) -> str:
    """One subscriber has a whole /64 of IPv6 addresses."""
    if "." in address:
        return address
    try:
        return str(ip_network(f"{address}/64", strict=False))
    except ValueError:
        return address
