"""From fields to findings: decode, gate, place, score and decide."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from xssguard.detect.analysis import Window, analyse
from xssguard.detect.bundle import Bundle
from xssguard.detect.evidence import Evidence
from xssguard.detect.gate import Signal
from xssguard.detect.scorer import NetworkInput, Scorer
from xssguard.inputs.fields import Field
from xssguard.limits import Budget, OutOfWorkError
from xssguard.text.decoding import MAX_LAYERS, Reading, iter_readings
from xssguard.text.secrets import is_secret_name
from xssguard.text.windows import WINDOW
from xssguard.verdict import Context, Finding, Gap, GapKind, field_label

# Too short to hold encoded text, and with no character that any signal or decoder needs.
_PLAIN = re.compile(r"[A-Za-z0-9_.,/ -]{0,10}")
_LONGEST_REMEMBERED = 512
_MOST_REMEMBERED = 8192
_WINDOWS_AT_ONCE = 256
_WINDOW_COST = 3000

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


class Judgement(NamedTuple):
    """At most one finding for each field. `score` is the highest of any field, from 0 to 1."""

    findings: list[Finding]
    score: float
    gaps: list[Gap]


class _Suspect(NamedTuple):
    position: int
    field: Field
    reading: Reading
    window: Window


def has_secret_name(field: Field) -> bool:
    return not field.in_name and is_secret_name(field.name)


class Detector:
    """Safe to share between threads."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self._scorer = Scorer(bundle)
        # Headers and names repeat from one request to the next.
        self._known_inert: set[str] = set()

    def judge(
        self,
        fields: Iterable[Field],
        budget: Budget,
        context: Context | None = None,
        is_secret: Callable[[Field], bool] = has_secret_name,
    ) -> Judgement:
        """A secret field counts only on conclusive evidence, and its finding carries no text."""
        run = _Run(self._scorer, self.bundle.manifest.threshold, budget, context, is_secret)
        known = self._known_inert
        for index, field in enumerate(fields):
            text = field.text
            if text in known or _PLAIN.fullmatch(text):
                continue
            try:
                inert = run.inspect(index, field)
            except OutOfWorkError:
                reason = "the work budget ran out; this field and those after it were not finished"
                run.add_gap(GapKind.TOO_MUCH_WORK, field, reason, "limits.work")
                break
            if inert and len(text) <= _LONGEST_REMEMBERED:
                if len(known) >= _MOST_REMEMBERED:
                    known.clear()
                known.add(text)
        return run.finish()


class _Run:
    """One call of `Detector.judge`. Windows wait here so that the network scores them together."""

    def __init__(
        self,
        scorer: Scorer,
        threshold: float,
        budget: Budget,
        context: Context | None,
        is_secret: Callable[[Field], bool],
    ) -> None:
        self._scorer, self._threshold, self._budget = scorer, threshold, budget
        self._context, self._is_secret = context, is_secret
        self._findings: dict[int, Finding] = {}
        self._gaps: list[Gap] = []
        self._waiting: list[_Suspect] = []
        self._score = 0.0

    def inspect(self, index: int, field: Field) -> bool:
        """Returns whether the gate passed every reading."""
        inert = True
        # Readings of a long value differ in few places, so most of their windows repeat.
        asked: set[NetworkInput] = set()
        for reading in iter_readings(field.text, self._budget):
            if reading.unfinished:
                inert = False
                self.add_gap(GapKind.TOO_DEEP, field, f"more than {MAX_LAYERS} layers of encoding")
            if (analysis := analyse(reading.text, self._budget, self._context)) is None:
                continue
            inert = False
            if analysis.conclusive:
                self._conclude(index, field, reading, analysis.conclusive)
                break
            for window in () if self._is_secret(field) else analysis.windows():
                if (window.tokens, window.signs) not in asked:
                    self._budget.spend(_WINDOW_COST)
                    asked.add((window.tokens, window.signs))
                    self._waiting.append(_Suspect(index, field, reading, window))
                if len(self._waiting) >= _WINDOWS_AT_ONCE:
                    self._score_waiting()
        return inert

    def add_gap(self, kind: GapKind, field: Field, reason: str, setting: str | None = None) -> None:
        label = field_label(field.place, field.name)
        gap = Gap(kind=kind, field=label, reason=reason, setting=setting)
        if gap not in self._gaps[-1:]:
            self._gaps.append(gap)

    def finish(self) -> Judgement:
        self._score_waiting()
        findings = [self._findings[index] for index in sorted(self._findings)]
        return Judgement(findings, self._score, self._gaps)

    def _conclude(self, index: int, field: Field, reading: Reading, evidence: Evidence) -> None:
        self._score = 1.0
        self._findings[index] = Finding(
            place=field.place,
            name=field.name,
            in_name=field.in_name,
            steps=reading.steps,
            span=(evidence.start, evidence.end),
            context=self._context or evidence.context,
            reason=evidence.sign.value,
            score=1.0,
            conclusive=True,
            reading="" if self._is_secret(field) else reading.text,
        )

    def _score_waiting(self) -> None:
        suspects, self._waiting = self._waiting, []
        if not suspects:
            return
        inputs = list(dict.fromkeys((s.window.tokens, s.window.signs) for s in suspects))
        scores = dict(zip(inputs, self._scorer.score(inputs), strict=True))
        for suspect in suspects:
            score = scores[suspect.window.tokens, suspect.window.signs]
            self._score = max(self._score, score)
            earlier = self._findings.get(suspect.position)
            if score >= self._threshold and (earlier is None or _rank(earlier) < (False, score)):
                self._findings[suspect.position] = self._suspicion(suspect, score)

    def _suspicion(self, suspect: _Suspect, score: float) -> Finding:
        _, field, reading, window = suspect
        span = (max(window.start, 0), min(window.start + WINDOW, len(reading.text)))
        if evidence := window.evidence:
            span = (evidence.start, evidence.end)
            context, reason = evidence.context, evidence.sign.value
        else:
            context, reason = _SUSPICION[window.signal or Signal.ACTIVE_ELEMENT]
        return Finding(
            place=field.place,
            name=field.name,
            in_name=field.in_name,
            steps=reading.steps,
            span=span,
            context=self._context or context,
            reason=reason,
            score=score,
            reading=reading.text,
        )


def _rank(finding: Finding) -> tuple[bool, float]:
    return finding.conclusive, finding.score
