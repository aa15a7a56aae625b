"""A body, or one part of it, that is waiting to be read."""

import mmap
from typing import NamedTuple

from xssguard.inputs.request import Body
from xssguard.origins import Origin
from xssguard.verdict import Place

# A long body is passed over in steps of this size, and its pages are released after each.
STEP = 1024 * 1024


def release_pages(data: Body) -> None:
    """The pages of a mapped file count as the process's own memory until it lets go of them."""
    if isinstance(data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        with memoryview(data) as view:
            if view.readonly:  # Any other map may hold changes that exist nowhere else.
                data.madvise(mmap.MADV_DONTNEED)


class Span(NamedTuple):
    """Bytes by position. A memoryview would stop the caller from closing a mapped body."""

    data: Body
    start: int
    end: int

    @classmethod
    def of(cls, data: Body) -> "Span":
        return cls(data, 0, len(data))

    @property
    def size(self) -> int:
        return self.end - self.start

    def read(self, most: int | None = None) -> bytes:
        stop = self.end if most is None else min(self.end, self.start + most)
        return self.data[self.start : stop]

    def find(self, wanted: bytes, position: int) -> int:
        while (stop := position - position % STEP + STEP) < self.end:
            found = self.data.find(wanted, position, min(self.end, stop + len(wanted) - 1))
            if found >= 0:
                return found
            release_pages(self.data)
            position = stop
        return self.data.find(wanted, position, self.end)


class Content(NamedTuple):
    """`place` is BODY, FORM for a multipart field, or UPLOAD. `codecs` come from outside it.

    It has an `origin` if it stands in the request as it was sent.
    """

    span: Span
    place: Place = Place.BODY
    name: str = ""
    content_types: tuple[bytes, ...] = ()
    codecs: tuple[str, ...] = ()
    depth: int = 0
    origin: Origin | None = None
    filenames: tuple[str, ...] = ()
