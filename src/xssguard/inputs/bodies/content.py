"""A body, or one part of it, that is waiting to be read."""

from typing import NamedTuple

from xssguard.inputs.request import Body
from xssguard.verdict import Place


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


class Content(NamedTuple):
    """`place` is BODY, FORM for a multipart field, or UPLOAD. `codecs` come from outside it."""

    span: Span
    place: Place = Place.BODY
    name: str = ""
    content_types: tuple[bytes, ...] = ()
    codecs: tuple[str, ...] = ()
    depth: int = 0
