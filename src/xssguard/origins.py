"""Where in a request a value was written, so that it can be replaced without parsing again."""

from bisect import bisect_left
from enum import Enum, auto
from typing import NamedTuple

TARGET, BODY = -1, -2


class Spelling(Enum):
    PLAIN = auto()
    FORM = auto()
    COOKIE = auto()
    JSON = auto()


class Origin(NamedTuple):
    """Bytes `start` to `end` of `container`: `TARGET`, `BODY`, or a header's value by its index.

    `boundary` is that of the multipart body round the value. `cuts` are for text from which media
    was cut: each is an offset in that text, and the bytes that are missing up to and at it.
    """

    container: int
    start: int
    end: int
    spelling: Spelling = Spelling.PLAIN
    boundary: bytes = b""
    cuts: tuple[tuple[int, int], ...] = ()

    def inner(self, start: int, end: int, spelling: Spelling = Spelling.PLAIN) -> "Origin":
        """The origin of a stretch of this one's text."""
        return Origin(self.container, self._at(start), self._at(end), spelling, self.boundary)

    def _at(self, offset: int) -> int:
        before = bisect_left(self.cuts, (offset, 0))
        return self.start + offset + (self.cuts[before - 1][1] if before else 0)
