"""Bounded memories for what repeats from one request to the next.

Each forgets everything when it is full, so that a lookup is a plain dictionary's or set's. They are
safe to share between threads: a race only makes one forget a little early or late.
"""

from collections.abc import Collection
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
