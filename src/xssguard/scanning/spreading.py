"""Share files among workers, and give their results in the order of the input.

Whatever this process does for a record limits the speed-up. So workers read for themselves where
they can: a large plain file in pieces, and any other file whole. The rest is read here, and sent.
"""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Generic, Protocol

from xssguard.captures.pieces import Mark, Piece
from xssguard.captures.records import unread_file
from xssguard.captures.runs import RUN_BYTES, Layout
from xssguard.captures.streams import Source
from xssguard.guard import Guard
from xssguard.limits import MIB
from xssguard.scanning.files import File, open_file, read_sources
from xssguard.scanning.tasks import Batch, PieceOfFile, Result, Task, WholeFile, Work, in_batches

LEAST_PIECE, MOST_PIECE = RUN_BYTES, 4 * MIB
# Only these are ever in flight, so memory does not grow with the input.
_TASKS_A_WORKER = 4


class Pending(Protocol):
    def done(self) -> bool: ...

    def result(self) -> Any: ...


class Pool(Protocol):
    @property
    def workers(self) -> int: ...

    def can_open(self, file: File) -> bool: ...

    def submit(self, task: Task) -> Pending: ...


@dataclass(slots=True)
class _Place:
    """How far a file's pieces have been given out as results. A fault leaves no `mark`."""

    mark: Mark | None
    lines: int = 0


class Spreader(Generic[Result]):
    """With no `pool`, all is done in this process."""

    def __init__(
        self, files: list[File], work: Work[Result], guard: Guard, pool: Pool | None
    ) -> None:
        self._files, self._work, self._guard, self._pool = files, work, guard, pool
        self._bytes_done = 0
        self._total = sum(file.size or 0 for file in files)
        self._is_total_known = all(file.size is not None for file in files)

    @property
    def share_done(self) -> float | None:
        is_known = self._is_total_known and self._total
        return min(1.0, self._bytes_done / self._total) if is_known else None

    def results(self) -> Generator[Result, None, None]:
        if pool := self._pool:
            ends = accumulate(file.size or 0 for file in self._files)
            tasks = (
                task
                for file, end in zip(self._files, ends, strict=True)
                for task in self._tasks(pool, file, self._total - end)
            )
            yield from self._in_order(pool, tasks)
            return
        for file in self._files:
            for name, source in read_sources(file, self._count):
                # A live log must not wait for a batch to fill.
                parts = self._work.read(source, name)
                for batch in in_batches(parts) if file.size else in_batches(parts, 1):
                    yield from self._work.do(self._guard, name, batch)

    def _count(self, size: int) -> None:
        self._bytes_done += size

    def _tasks(
        self, pool: Pool, file: File, bytes_after: int
    ) -> Iterator[tuple[Task, _Place | None]]:
        if file.size is None or file.problem or not pool.can_open(file):
            yield from self._batches(file)
            return
        share = self._total // (_TASKS_A_WORKER * pool.workers)
        step = min(max(share, LEAST_PIECE), MOST_PIECE)
        if file.size > step and (layout := self._layout_of_pieces(file)):
            place = _Place(Mark(0, layout))
            start = 0
            while start < file.size and place.mark:
                # The last pieces shrink, so that the workers finish together.
                last = max((file.size - start + bytes_after) // (2 * pool.workers), LEAST_PIECE)
                end = min(start + min(step, last), file.size)
                yield (
                    PieceOfFile(file, Piece(Mark(start, place.mark.layout), end, not start)),
                    place,
                )
                start = end
        elif file.size <= max(share, LEAST_PIECE // 8):
            yield WholeFile(file), None
        else:
            # It would keep one worker busy long after the others had finished.
            yield from self._batches(file)

    def _layout_of_pieces(self, file: File) -> Layout | None:
        try:
            with closing(open_file(file, RUN_BYTES)) as stream:
                return self._work.layout_of_pieces(Source(stream.read1), file.name)
        except OSError:
            return None

    def _batches(self, file: File) -> Iterator[tuple[Task, None]]:
        for name, source in read_sources(file, self._count):
            yield from ((Batch(name, b), None) for b in in_batches(self._work.read(source, name)))

    def _in_order(
        self, pool: Pool, tasks: Iterable[tuple[Task, _Place | None]]
    ) -> Iterator[Result]:
        waiting: deque[tuple[Task, _Place | None, Pending]] = deque()
        for task, place in tasks:
            waiting.append((task, place, pool.submit(task)))
            while waiting and (
                len(waiting) > _TASKS_A_WORKER * pool.workers or waiting[0][2].done()
            ):
                yield from self._finish(pool, *waiting.popleft())
        while waiting:
            yield from self._finish(pool, *waiting.popleft())

    def _finish(
        self, pool: Pool, task: Task, place: _Place | None, pending: Pending
    ) -> Iterator[Result]:
        done = pending.result()
        if isinstance(task, PieceOfFile) and place:
            yield from self._follow(pool, task, place, done)
            self._count(task.piece.end - task.piece.start.offset)
        elif isinstance(task, WholeFile) and done is None:
            yield from self._in_order(pool, self._batches(task.file))
        else:
            self._count(task.file.size or 0 if isinstance(task, WholeFile) else 0)
            yield from done.results

    def _follow(self, pool: Pool, task: PieceOfFile, place: _Place, done: Any) -> Iterator[Result]:
        """The records from `place` to the end of the task's piece, whatever it guessed."""
        file, end = task.file, task.piece.end
        while (mark := place.mark) and mark.offset < end:
            if done is None or done.began != mark:
                done = pool.submit(PieceOfFile(file, Piece(mark, end, is_exact=True))).result()
            yield from (self._work.moved(result, place.lines) for result in done.results)
            place.mark, place.lines, done = done.ended, place.lines + done.lines, None
            if place.mark == mark:
                place.mark = None
                fault = unread_file("it became shorter while it was being read")
                yield from self._work.do(self._guard, file.name, [fault])
