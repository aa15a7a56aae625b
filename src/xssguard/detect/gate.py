"""The gate: cheap necessary conditions for a reading to be an attack in some page context.

A reading with no signal is inert everywhere and passes at once. Each signal also says where
the parsers and the network should look. One pass finds hints, and only hinted patterns are sought.
"""

import sys

from xssguard import costs
from xssguard.detect.signals import CLUES, OPENING_HINT, OPENINGS, Signal
from xssguard.limits import Budget
from xssguard.text.patterns import Finder, PatternSet
from xssguard.text.windows import to_classes

Span = tuple[int, int]
Spans = dict[Signal, list[Span]]

# Markdown and quotations are full of these. They count only if a parser finds evidence too, so
# they are given no spans.
_NEEDS_EVIDENCE = frozenset({Signal.COMPUTED_CALL, Signal.LEAVES_STRING})

_HINTS = PatternSet(
    [*(["(?i)" + clue.hint] for clue in CLUES), ["(?i)" + OPENING_HINT]], latin1=True
)
_OPENINGS = PatternSet((["(?i)" + pattern] for pattern in OPENINGS.values()), latin1=True)
# Laziness ends each match where its first sufficient condition does.
_CLUE_FINDERS = [(clue.signal, Finder("(?iU)" + clue.pattern)) for clue in CLUES]
_OPENING_FINDERS = [(signal, Finder("(?iU)" + pattern)) for signal, pattern in OPENINGS.items()]


def find_signals(classes: bytes, budget: Budget) -> Spans:
    """Each signal that `to_classes(text)` holds, with its spans in order."""
    budget.spend(costs.GATE + 3 * len(classes) // 2)
    found: Spans = {}
    for index in _HINTS.matches(classes):
        if index == len(CLUES):
            _add_openings(found, classes, budget)
            continue
        signal, finder = _CLUE_FINDERS[index]
        if signal in _NEEDS_EVIDENCE:
            if signal not in found and finder.first(classes, budget):
                found[signal] = []
        elif spans := [*finder.spans(classes, budget)]:
            budget.spend(costs.SIGNAL_SPAN * len(spans))
            found[signal] = sorted({*found[signal], *spans}) if signal in found else spans
    return found


def has_hint(classes: bytes) -> bool:
    return any(index < len(CLUES) for index in _HINTS.matches(classes))


def has_opening(classes: bytes) -> bool:
    return bool(_OPENINGS.matches(classes))


def is_inert(text: str) -> bool:
    return not find_signals(to_classes(text), Budget(sys.maxsize))


def _add_openings(found: Spans, classes: bytes, budget: Budget) -> None:
    for index in _OPENINGS.matches(classes):
        signal, finder = _OPENING_FINDERS[index]
        span = None if signal in _NEEDS_EVIDENCE else finder.first(classes, budget)
        found[signal] = [span] if span else []
