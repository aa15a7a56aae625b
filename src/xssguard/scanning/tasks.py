"""What a worker is asked to do. It is the same in this process, in another, and on a cluster."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from xssguard.captures.pieces import Mark, Piece, PieceReader
from xssguard.captures.records import WHOLE_FILE, Record, unread_file
from xssguard.captures.runs import RUN_BYTES, Layout, LineRun
from xssguard.captures.streams import Source
from xssguard.guard import Guard
from xssguard.scanning.files import File, cannot_open, open_file, read_sources

# A task stops at about this many results, so that memory does not grow with a file.
MOST_RESULTS = 30_000
_BATCH_PARTS = 256
# A piece's last record runs past its end, and should not take another request to the store.
_OVERHANG = 64 * 1024

Result = TypeVar("Result")


class Work(Protocol[Result]):
    """A command's share: how it reads a file, and what it makes of the parts. It is pickled."""

    def read(self, source: Source, name: str) -> Iterator[Any]: ...

    def layout_of_pieces(self, source: Source, name: str) -> Layout | None: ...

    def do(self, guard: Guard, name: str, parts: list[Any]) -> Iterable[Result]: ...

    def moved(self, result: Result, lines: int) -> Result:
        """As if that many more lines came before it."""


@dataclass(slots=True)
class Done:
    """The rest is for pieces. One that failed has not `ended`."""

    results: list[Any] = field(default_factory=list)
    began: Mark | None = None
    ended: Mark | None = None
    lines: int = 0


@dataclass(frozen=True, slots=True)
class Batch:
    """Parts that have been read already."""

    name: str
    parts: list[Any]

    def run(self, work: Work[Any], guard: Guard) -> Done:
        return Done([*work.do(guard, self.name, self.parts)])


@dataclass(frozen=True, slots=True)
class WholeFile:
    file: File

    def run(self, work: Work[Any], guard: Guard) -> Done | None:
        """None if there are too many results to hold."""
        done = Done()
        for name, source in read_sources(self.file):
            for parts in in_batches(work.read(source, name)):
                done.results += work.do(guard, name, parts)
                if len(done.results) > MOST_RESULTS:
                    return None
        return done


@dataclass(frozen=True, slots=True)
class PieceOfFile:
    file: File
    piece: Piece

    def run(self, work: Work[Any], guard: Guard) -> Done:
        name, size = self.file.name, self.piece.end - self.piece.start.offset
        try:
            with closing(open_file(self.file, size + _OVERHANG, as_listed=True)) as stream:
                reader = PieceReader(stream, self.piece)
                done = Done(began=reader.began)
                for parts in in_batches(reader):
                    done.results += work.do(guard, name, parts)
                    if len(done.results) > MOST_RESULTS:
                        reader.end_early()
                    if isinstance(parts[-1], Record) and parts[-1].line == WHOLE_FILE:
                        return done
        except OSError as error:
            failure = unread_file(cannot_open(error))
            return Done([*work.do(guard, name, [failure])], self.piece.start)
        done.ended, done.lines = reader.ended, reader.lines
        return done


Task = Batch | WholeFile | PieceOfFile


def in_batches(parts: Iterable[Any], most: int = _BATCH_PARTS) -> Iterator[list[Any]]:
    batch, size = [], 0
    for part in parts:
        batch.append(part)
        size += part.size if isinstance(part, Record | LineRun) else RUN_BYTES // _BATCH_PARTS
        if len(batch) == most or size >= RUN_BYTES // 2:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
