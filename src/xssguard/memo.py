"""Bounded memories for what repeats from one request to the next.

Each forgets everything when it is full, so that a lookup is a plain dictionary's or set's. They are
safe to share between threads: a race only makes one forget a little early or late.
"""

import time
from collections.abc import Collection, Hashable
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")
Text = TypeVar("Text", str, bytes)

_ENTRY_BYTES = 100
# More text than this at once seldom comes again, and would push out what does.
_MOST_AT_ONCE = 8192


class Memo(dict[Key, Value]):
    __slots__ = ("_capacity", "_used")

    def __init__(self, capacity: int) -> None:
        self._capacity, self._used = capacity, 0

    def keep(self, key: Key, value: Value, size: int) -> None:
        """`size` is roughly the bytes that the key and the value hold."""
        if size > self._capacity // 4:
            return
        if self._used > self._capacity:
            self._used = 0
            self.clear()
        self._used += size + _ENTRY_BYTES
        self[key] = value


class OnceIn:
    """Lets each key through once in so many seconds."""

    def __init__(self, seconds: float, capacity: int) -> None:
        self._seconds = seconds
        self._until: Memo[int, float] = Memo(capacity)

    def is_due(self, key: Hashable) -> bool:
        digest, now = hash(key), time.monotonic()
        if is_due := now >= self._until.get(digest, now):
            self._until.keep(digest, now + self._seconds, 0)
        return is_due


class Seen(set[Text]):
    __slots__ = ("_capacity", "_used")

    def __init__(self, capacity: int) -> None:
        self._capacity, self._used = capacity, 0

    def keep(self, items: Collection[Text], length: int) -> None:
        """`length` is about that of them all."""
        if length > _MOST_AT_ONCE:
            return
        if self._used > self._capacity:
            self._used = 0
            self.clear()
        self._used += 2 * length + _ENTRY_BYTES * len(items)
        self.update(items)
