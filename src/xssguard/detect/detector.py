"""From texts to assessments: decode, gate, place and score. It knows no field's name or policy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from xssguard import costs
from xssguard.detect.analysis import Analysis, Window, analyse
from xssguard.detect.bundle import Bundle
from xssguard.detect.evidence import Evidence
from xssguard.detect.model.scorer import NetworkInput, Scorer
from xssguard.detect.screen import Screen
from xssguard.detect.signals import Signal
from xssguard.limits import MIB, Budget, OutOfWorkError
from xssguard.memo import Memo
from xssguard.text.decoding import Reading, is_closely_read, iter_readings
from xssguard.text.windows import WINDOW
from xssguard.verdict import Context

_LONGEST_REMEMBERED = 4096
_WINDOWS_AT_ONCE = 256

_SUSPICION = {
    Signal.ACTIVE_ELEMENT: (Context.HTML, "an attempt at an element that runs or loads code"),
    Signal.HANDLER: (Context.BARE_ATTRIBUTE, "an attempt at an attribute that runs code"),
    Signal.SCRIPT_URL: (Context.URL, "an attempt at a script or document URL"),
    Signal.SCRIPT: (Context.SCRIPT, "script that probes, hides names or reads data"),
    Signal.COMMON_CALL: (Context.SCRIPT, "script that probes or loads code"),
    Signal.CSS: (Context.CSS, "a style that runs or loads code"),
    Signal.TEMPLATE: (Context.CLIENT_TEMPLATE, "an attempt at template injection"),
    Signal.LEAVES_MARKUP: (Context.ATTRIBUTE, "breaks out of an attribute or element"),
    Signal.LEAVES_BRACKETS: (Context.SCRIPT, "an attempt to break out of a script's brackets"),
}


class Offence(NamedTuple):
    """Why a text is an attack. Conclusive evidence has the score 1."""

    reading: Reading
    span: tuple[int, int]
    context: Context
    reason: str
    score: float
    conclusive: bool


@dataclass(slots=True)
class Assessment:
    """`may_be_listed` says that an operator's rule or list has to be asked."""

    offence: Offence | None = None
    score: float = 0.0
    has_signal: bool = False
    is_too_deep: bool = False
    may_be_listed: bool = False
    is_finished: bool = False

    @property
    def is_harmless(self) -> bool:
        return self.is_finished and not (self.offence or self.is_too_deep or self.may_be_listed)


def analyse_value(
    text: str, budget: Budget, context: Context | None = None, screen: Screen | None = None
) -> Iterator[tuple[Reading, Analysis | None]]:
    """Each reading, with its analysis unless the gate passed it.

    Serving, exceptions, training and explaining all come through here. A `screen` spares the values
    inside the text that it clears.
    """
    for reading in iter_readings(text, budget, screen.suspects if screen else None):
        yield reading, analyse(reading.text, budget, context)


class Detector:
    """Safe to share between threads."""

    def __init__(self, bundle: Bundle, screen: Screen | None = None) -> None:
        self.bundle, self.screen = bundle, screen or Screen()
        self._scorer = Scorer(bundle)
        # A cookie or a Referer with a harmless signal comes with every request of its sender.
        self._scores: Memo[str, float] = Memo(MIB)

    def assess(
        self, texts: Iterable[str], budget: Budget, context: Context | None = None
    ) -> dict[str, Assessment]:
        """If the work runs out, some are not finished."""
        results = {text: Assessment() for text in texts}
        windows = _Windows(self._scorer, self.bundle.manifest.threshold, budget, context)
        closely_read = []
        try:
            for text, result in results.items():
                if context is None and (score := self._scores.get(text)) is not None:
                    result.score, result.has_signal = score, True
                else:
                    self._analyse(text, result, windows, budget, context)
                    if len(text) <= _LONGEST_REMEMBERED and is_closely_read(text, budget):
                        closely_read.append(text)
                result.is_finished = True
        except OutOfWorkError:
            pass
        windows.score()
        for text in closely_read if context is None else ():
            if (result := results[text]).is_harmless and result.has_signal:
                self._scores.keep(text, result.score, 2 * len(text))
            elif result.is_harmless:
                self.screen.harmless.keep((text,), len(text))
        return results

    def _analyse(
        self,
        text: str,
        result: Assessment,
        windows: "_Windows",
        budget: Budget,
        context: Context | None,
    ) -> None:
        screen = self.screen
        for reading, analysis in analyse_value(text, budget, context, screen):
            if screen.conditions and not result.may_be_listed:
                result.may_be_listed = any(c(reading.text, budget) for c in screen.conditions)
            # Nothing hides in text that the screen clears, however deep it goes.
            if reading.unfinished and screen.suspects([reading.text], budget):
                result.is_too_deep = True
            result.has_signal |= analysis is not None
            if analysis and analysis.conclusive:
                result.offence, result.score = _proven(reading, analysis.conclusive, context), 1.0
                return
            for window in analysis.windows() if analysis else ():
                windows.ask(result, reading, window)


def assess_behind(text: str, excused: frozenset[Context], budget: Budget) -> Assessment:
    """An assessment stops at the first offence, so look behind one in an excused context.

    Only the parsers are asked: the network gives one score for all contexts.
    """
    result = Assessment()
    try:
        for reading, analysis in analyse_value(text, budget):
            result.is_too_deep |= reading.unfinished
            if analysis and (evidence := _unexcused(reading.text, excused, budget)):
                result.offence, result.score = _proven(reading, evidence, None), 1.0
                break
        result.is_finished = True
    except OutOfWorkError:
        pass
    return result


def _unexcused(text: str, excused: frozenset[Context], budget: Budget) -> Evidence | None:
    for context in (context for context in Context if context not in excused):
        while (analysis := analyse(text, budget, context)) and (found := analysis.conclusive):
            if found.context not in excused:
                return found
            # An excused tag counts in every context, so it is blanked to see past it.
            text = text[: found.start] + " " * (found.end - found.start) + text[found.end :]
    return None


def _proven(reading: Reading, evidence: Evidence, context: Context | None) -> Offence:
    span = (evidence.start, evidence.end)
    return Offence(reading, span, context or evidence.context, evidence.sign.value, 1.0, True)


class _Windows:
    """Windows wait here, so that the network scores them together."""

    def __init__(
        self, scorer: Scorer, threshold: float, budget: Budget, context: Context | None
    ) -> None:
        self._scorer, self._threshold = scorer, threshold
        self._budget, self._context = budget, context
        self._waiting: list[tuple[Assessment, Reading, Window]] = []
        # Readings of a long value differ in few places, so most of their windows repeat.
        self._scores: dict[NetworkInput, float] = {}
        self._unscored: dict[NetworkInput, None] = {}

    def ask(self, result: Assessment, reading: Reading, window: Window) -> None:
        asked = (window.tokens, window.signs)
        is_new = asked not in self._scores and asked not in self._unscored
        work = costs.WINDOW * self._scorer.relative_cost if is_new else 0
        self._budget.spend(costs.WAITING_WINDOW + work)
        if is_new:
            self._unscored[asked] = None
        self._waiting.append((result, reading, window))
        if len(self._waiting) >= _WINDOWS_AT_ONCE:
            self.score()

    def score(self) -> None:
        # No score can add to conclusive evidence.
        waiting = [each for each in self._waiting if each[0].score < 1]
        asked = dict.fromkeys((window.tokens, window.signs) for _, _, window in waiting)
        if inputs := [each for each in asked if each in self._unscored]:
            self._scores.update(zip(inputs, self._scorer.score(inputs), strict=True))
        self._waiting, self._unscored = [], {}
        for result, reading, window in waiting:
            if (score := self._scores[window.tokens, window.signs]) > result.score:
                result.score = score
                if score >= self._threshold:
                    result.offence = self._suspicion(reading, window, score)

    def _suspicion(self, reading: Reading, window: Window, score: float) -> Offence:
        if evidence := window.evidence:
            span = (evidence.start, evidence.end)
            context, reason = evidence.context, evidence.sign.value
        else:
            span = (max(window.start, 0), min(window.start + WINDOW, len(reading.text)))
            context, reason = _SUSPICION[window.signal or Signal.ACTIVE_ELEMENT]
        return Offence(reading, span, self._context or context, reason, score, False)
