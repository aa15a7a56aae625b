"""Every reading of a value that could reach a page."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from xssguard import costs
from xssguard.limits import Budget
from xssguard.text.containers import CONTAINERS, JSON, PUNCTUATED, Container
from xssguard.text.escapes import DECODERS, ESCAPES, Decoder
from xssguard.text.json_strings import strings_of_json
from xssguard.text.patterns import PatternSet

MAX_LAYERS = 16
_BRANCHING_LAYERS = 3
# How closely the orders of decoders are followed, by length: always, and with work to spare.
_ALWAYS_BRANCHED, _LONGEST_BRANCHED = 256, 2048
_LONGEST_STEPPED = 16 * 1024
# A decoder that saves this share of a text is taken to undo a layer round all of it.
_WHOLE_LAYER = 1 / 16
# Which of a JSON document's strings have readings of their own. Decoding it whole frees the quotes
# in them, so it is cut only once. With all taken, it is decoded only for what spans several.
_NONE_TAKEN, _SOME_TAKEN, _ALL_TAKEN = range(3)
BACKSLASHES = ("script-escapes", "css-escapes")
# Other decoders also change strings that are too plain to be taken out of JSON.
_MARKED = frozenset({"percent", "entities"})
_TRIGGERS = PatternSet([each.trigger for each in (*DECODERS, *CONTAINERS)], latin1=False)

Steps = tuple[str, ...]


class Reading(NamedTuple):
    """`unfinished` marks a reading that still has layers after `MAX_LAYERS` were undone."""

    text: str
    steps: Steps = ()
    unfinished: bool = False


def readings(text: str, budget: Budget) -> list[Reading]:
    """The undecoded reading first, then ever deeper ones, without repeats."""
    return list(iter_readings(text, budget))


def is_closely_read(text: str, budget: Budget) -> bool:
    """If not, `text` was decoded the cheaper way, and must not pass on that account later."""
    return len(text) <= _ALWAYS_BRANCHED or budget.has_spare


def iter_readings(
    text: str, budget: Budget, wanted: Callable[[list[str], Budget], list[str]] | None = None
) -> Iterator[Reading]:
    """Of the values packed in a reading, `wanted` may choose those that are worth reading on."""
    # Keyed hashes, so that a long text's earlier readings need not be kept.
    seen = {hash(text)}
    unpacked: set[tuple[object, object]] = set()
    waiting = deque([(Reading(text), 0, _NONE_TAKEN)])
    while waiting:
        reading, depth, taken_earlier = waiting.popleft()
        if depth < MAX_LAYERS:
            yield reading
        budget.spend(costs.READING + len(reading.text))
        decoders: list[Decoder] = []
        values: list[tuple[Steps, str]] = []
        taken = taken_earlier
        for index in _TRIGGERS.matches(reading.text.encode("utf-8", "replace")):
            if index < len(DECODERS):
                decoders.append(DECODERS[index])
            elif (container := CONTAINERS[index - len(DECODERS)]) is not JSON:
                if taken_earlier != _ALL_TAKEN:
                    values += _unpack(container, reading.text, unpacked, budget)
            elif taken == _NONE_TAKEN:
                values, taken = _take_strings(reading.text, decoders, unpacked, budget)
        if taken == _ALL_TAKEN:
            # Its backslashes are JSON's own, and were undone in its strings.
            decoders = [decoder for decoder in decoders if decoder.name not in BACKSLASHES]
        if wanted and values:
            kept = set(wanted([value for _, value in values], budget))
            values = [pair for pair in values if pair[1] in kept]
        rewritten = _rewrite(decoders, reading.text, depth, budget) if decoders else []
        if depth == MAX_LAYERS:
            yield reading._replace(unfinished=bool(values or rewritten))
            continue
        for layer, inherited in ((values, _NONE_TAKEN), (rewritten, taken)):
            for steps, decoded in layer:
                if hash(decoded) not in seen:
                    seen.add(hash(decoded))
                    kind = inherited if _MARKED.issuperset(steps) else min(inherited, _SOME_TAKEN)
                    waiting.append((Reading(decoded, reading.steps + steps), depth + 1, kind))


def _unpack(
    container: Container, text: str, unpacked: set[tuple[object, object]], budget: Budget
) -> list[tuple[Steps, str]]:
    """A value's readings mostly hold the same tokens, so `unpacked` has those already done."""
    budget.spend(costs.UNPACKING + len(text) * container.cost)
    values: list[tuple[Steps, str]] = []
    for packed in container.cut(text):
        if (container.unpack, packed) not in unpacked:
            unpacked.add((container.unpack, packed))
            budget.spend(costs.UNPACKING + len(packed) * costs.UNPACKING_BYTE)
            for step, value in container.unpack(packed, budget):
                values.append(((step,), value))
    return values


def _take_strings(
    text: str, decoders: list[Decoder], unpacked: set[tuple[object, object]], budget: Budget
) -> tuple[list[tuple[Steps, str]], int]:
    """Those strings of JSON, whole or damaged, that a reading of their own could show more of."""
    budget.spend(costs.VALIDATING + len(text) * JSON.cost)
    is_escaped = "\\" in text
    if not decoders and not is_escaped:
        strings, taken = [*dict.fromkeys(text.split('"')[1::2])], _SOME_TAKEN
    elif (whole := strings_of_json(text.encode("utf-8", "replace"))) is not None:
        strings, taken = [*dict.fromkeys(whole)], _ALL_TAKEN
    else:
        values = _unpack(JSON, text, unpacked, budget)
        return values, _SOME_TAKEN if values else _NONE_TAKEN
    budget.spend(len(strings) * costs.JSON_STRING)
    if is_escaped:
        # No reading of the whole shows what an escape stood for, such as a token's "/".
        as_written = set(text.split('"'))
        strings = [s for s in strings if s not in as_written or PUNCTUATED.search(s)]
    else:
        strings = [*filter(PUNCTUATED.search, strings)]
    return [(("json",), string) for string in strings], taken


def _rewrite(
    decoders: Sequence[Decoder], text: str, depth: int, budget: Budget
) -> list[tuple[Steps, str]]:
    """Trying every order of decoders is exponential, so only a short text's first layers branch."""
    size, spare = len(text), budget.has_spare
    if depth < _BRANCHING_LAYERS and size <= (_LONGEST_BRANCHED if spare else _ALWAYS_BRANCHED):
        return [((d.name,), decoded) for d, decoded in _changes(decoders, text, budget).items()]

    stepped = size <= (_LONGEST_STEPPED if spare else _ALWAYS_BRANCHED)
    escapes = [d for d in decoders if d.name in ESCAPES]
    if not (changes := _changes([d for d in escapes if d.name != "form"], text, budget)):
        others = [d for d in decoders if d.name not in ESCAPES]
        return _in_turn(others, text, budget, stepped=stepped)
    # An outer layer escapes the marks of those inside it, so undoing it saves the most.
    outermost, *inner = sorted(changes, key=lambda decoder: len(changes[decoder]))
    layer = [((outermost.name,), changes[outermost])]
    is_whole_layer = len(changes[outermost]) <= size * (1 - _WHOLE_LAYER)
    if is_whole_layer and stepped and depth < _BRANCHING_LAYERS:
        # Unless the outer one left them standing: then any of these may be the outer layer.
        layer += [((decoder.name,), changes[decoder]) for decoder in inner]
    if not stepped and not is_whole_layer:
        # Scattered escapes, as code and markup have them, are not worth a reading for each kind.
        for steps, decoded in _in_turn(inner, changes[outermost], budget, stepped=False):
            return [((outermost.name, *steps), decoded)]
    elif outermost.name == "percent" and depth < _BRANCHING_LAYERS:
        layer += [(("form",), d.run(text, budget)) for d in escapes if d.name == "form"]
    return list(layer)


def _in_turn(
    decoders: Sequence[Decoder], text: str, budget: Budget, *, stepped: bool
) -> list[tuple[Steps, str]]:
    """One reading: after the first decoder that changes the text if `stepped`, else after all."""
    steps: Steps = ()
    for decoder in decoders:
        # What only looks like a comment may hold the attack, so it is judged before it goes.
        if steps and (stepped or decoder.name == "comments"):
            break
        if (decoded := decoder.run(text, budget)) != text:
            steps, text = (*steps, decoder.name), decoded
    return [(steps, text)] if steps else []


def _changes(decoders: Sequence[Decoder], text: str, budget: Budget) -> dict[Decoder, str]:
    return {d: decoded for d in decoders if (decoded := d.run(text, budget)) != text}
