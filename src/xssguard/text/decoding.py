"""Every reading of a value that could reach a page."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from xssguard.limits import Budget
from xssguard.text.containers import CONTAINERS
from xssguard.text.escapes import DECODERS, ESCAPES
from xssguard.text.patterns import PatternSet

MAX_LAYERS = 16
_SHORT_TEXT = 2048
_BRANCHING_LAYERS = 3
_READING_COST = 400
_DECODING_COST_PER_CHARACTER = 3
_CONTAINER_NAMES = frozenset(container.name for container in CONTAINERS)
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
    waiting = deque([(Reading(text), False)])
    while waiting:
        reading, strings_taken = waiting.popleft()
        layer = _next_layer(reading, budget, strings_taken)
        if len(reading.steps) == MAX_LAYERS:
            yield reading._replace(unfinished=any(layer))
            continue
        yield reading
        found = list(layer)
        strings_taken = strings_taken or any(step == "json" for step, _ in found)
        for step, decoded in found:
            if decoded not in seen:
                budget.spend(_READING_COST)
                seen.add(decoded)
                same_document = step not in _CONTAINER_NAMES
                child = Reading(decoded, (*reading.steps, step))
                waiting.append((child, strings_taken and same_document))


def _next_layer(reading: Reading, budget: Budget, strings_taken: bool) -> Iterator[tuple[str, str]]:
    text = reading.text
    rewritten: dict[str, str] = {}
    for index in _TRIGGERS.matches(text.encode("utf-8", "replace")):
        budget.spend(len(text) * _DECODING_COST_PER_CHARACTER)
        if index >= len(DECODERS):
            container = CONTAINERS[index - len(DECODERS)]
            # Decoding JSON as a whole frees the quotes in its strings, which would cut it wrongly.
            if not (strings_taken and container.name == "json"):
                yield from ((container.name, value) for value in container.unpack(text))
        elif (decoded := DECODERS[index].decode(text)) != text:
            rewritten[DECODERS[index].name] = decoded
    # Trying every order of decoders is exponential, so only a short text's first layers branch.
    shallow = len(reading.steps) < _BRANCHING_LAYERS
    if len(rewritten) < 2 or (shallow and len(text) <= _SHORT_TEXT):
        yield from rewritten.items()
        return
    # An outer layer escapes the marks of those inside it, so undoing it saves the most.
    escapes = [name for name in rewritten if name in ESCAPES] or [*rewritten][:1]
    outermost = min(escapes, key=lambda name: len(rewritten[name]))
    yield outermost, rewritten[outermost]
    if outermost == "percent" and "form" in rewritten and len(reading.steps) < 2:
        yield "form", rewritten["form"]
