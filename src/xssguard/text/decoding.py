"""Every reading of a value that could reach a page."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from xssguard.limits import Budget
from xssguard.text.containers import CONTAINERS
from xssguard.text.escapes import DECODERS
from xssguard.text.patterns import PatternSet

MAX_LAYERS = 16
_SHORT_TEXT = 2048
_READING_COST = 400
_DECODING_COST_PER_CHARACTER = 3
_TRIGGERS = PatternSet(
    [*(decoder.trigger for decoder in DECODERS), *(box.trigger for box in CONTAINERS)], latin1=False
)


class Reading(NamedTuple):
    """`unfinished` marks a reading that still has layers after `MAX_LAYERS` were undone."""

    text: str
    steps: tuple[str, ...] = ()
    unfinished: bool = False


def readings(text: str, budget: Budget) -> list[Reading]:
    """The undecoded reading first, then ever deeper ones, without repeats."""
    return list(iter_readings(text, budget))


def iter_readings(text: str, budget: Budget) -> Iterator[Reading]:
    seen = {text}
    waiting = deque([Reading(text)])
    while waiting:
        reading = waiting.popleft()
        if len(reading.steps) == MAX_LAYERS:
            yield reading._replace(unfinished=any(_next_layer(reading, budget)))
            continue
        yield reading
        for step, decoded in _next_layer(reading, budget):
            if decoded not in seen:
                budget.spend(_READING_COST)
                seen.add(decoded)
                waiting.append(Reading(decoded, (*reading.steps, step)))


def _next_layer(reading: Reading, budget: Budget) -> Iterator[tuple[str, str]]:
    text = reading.text
    # Trying every order of decoders is exponential. Applications stack few of them, so a short
    # text's first layers branch, and all else follows a single order to the end.
    branching = len(reading.steps) < 3 and len(text) <= _SHORT_TEXT
    decoded_once = False
    for index in _TRIGGERS.matches(text.encode("utf-8", "replace")):
        if index >= len(DECODERS):
            budget.spend(len(text) * _DECODING_COST_PER_CHARACTER)
            container = CONTAINERS[index - len(DECODERS)]
            for value in container.unpack(text):
                yield container.name, value
        elif branching or not decoded_once or (DECODERS[index].rival and len(reading.steps) < 2):
            budget.spend(len(text) * _DECODING_COST_PER_CHARACTER)
            decoder = DECODERS[index]
            if (decoded := decoder.decode(text)) != text:
                decoded_once = True
                yield decoder.name, decoded
