"""Count the bytes that a process holds for its requests, up to a limit."""

import threading
from collections import deque


class Quota:
    """Each of `shares` workers gets its part of the total."""

    def __init__(self) -> None:
        self.shares = 1
        self._lock, self._used, self._returned = threading.Lock(), 0, deque[int]()

    @property
    def used(self) -> int:
        with self._lock:
            return self._settle()

    def take(self, count: int, total: int) -> bool:
        with self._lock:
            if fits := self._settle() + count <= total // self.shares:
                self._used += count
            return fits

    def give_back(self, count: int) -> None:
        """Never waits: the garbage collector calls it, on a thread that may hold any lock."""
        if count:
            self._returned.append(count)

    def _settle(self) -> int:
        while self._returned:
            self._used -= self._returned.pop()
        return self._used
