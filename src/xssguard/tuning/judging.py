"""The workers' share of `tune`: each request is judged and examined where it is read."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from xssguard.guard import Guard
from xssguard.tuning.examining import Examiner
from xssguard.tuning.reading import Gathering, Item, Judged, Sample


class Judging(Gathering):
    def do(self, guard: Guard, name: str, parts: list[Any]) -> Iterator[Item]:
        for item in super().do(guard, name, parts):
            yield _judged(guard, item) if isinstance(item, Sample) else item

    def moved(self, result: Item, lines: int) -> Item:
        if not isinstance(result, Judged):
            return super().moved(result, lines)
        sample, verdict, case = result
        position = sample.position.moved(lines)
        case = case and replace(case, position=position)
        return Judged(sample._replace(position=position), verdict, case)


def _judged(guard: Guard, sample: Sample) -> Judged:
    verdict = sample.judge(guard)
    case = None if verdict.is_clean else _examiner(guard).examine(sample, verdict)
    return Judged(sample, verdict, case)


@lru_cache(maxsize=2)
def _examiner(guard: Guard) -> Examiner:
    """Its guards take a while to load, so it outlives a task."""
    return Examiner(guard, None)
