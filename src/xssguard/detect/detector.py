"""From fields to findings: decode, gate, place, score and decide."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xssguard.detect.analysis import Window, analyse
from xssguard.detect.bundle import Bundle
from xssguard.detect.evidence import Evidence
from xssguard.detect.model.scorer import NetworkInput, Scorer
from xssguard.detect.signals import Signal
from xssguard.detect.skim import Skimmer
from xssguard.detect.tame import TAMED_AT_ONCE, is_tame, untamed
from xssguard.inputs.fields import Field
from xssguard.limits import MIB, Budget, OutOfWorkError
from xssguard.memo import Seen
from xssguard.text.decoding import (
    ALWAYS_BRANCHED,
    MAX_LAYERS,
    Reading,
    is_closely_read,
    iter_readings,
)
from xssguard.text.secrets import is_secret_name
from xssguard.text.windows import WINDOW
from xssguard.verdict import Context, Finding, Gap, GapKind, field_label

# Too short to hold encoded text, and with no character that code or a decoder needs.
_PLAIN = re.compile(r"[A-Za-z0-9_.,/ -]{0,10}")
_LONGEST_REMEMBERED = 2048
_FEWEST_TAMED = 32
_WINDOWS_AT_ONCE = 256
_WINDOW_COST = 5000
_SUSPECT_COST = 500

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
        self._inert: Seen[str] = Seen(4 * MIB)
        self.skimmer = Skimmer(self._inert)

    def judge(
        self,
        fields: Sequence[Field],
        budget: Budget,
        context: Context | None = None,
        is_secret: Callable[[Field], bool] = has_secret_name,
    ) -> Judgement:
        """A secret field counts only on conclusive evidence, and its finding carries no text."""
        run = _Run(self._scorer, self.bundle.manifest.threshold, budget, context, is_secret)
        index = 0
        try:
            for start in range(0, len(fields), TAMED_AT_ONCE):
                batch = fields[(index := start) : start + TAMED_AT_ONCE]
                doubtful = self._doubtful([field.text for field in batch], budget)
                for index, field in enumerate(batch, start):
                    text = field.text
                    if text in doubtful and text not in self._inert and run.inspect(index, field):
                        self._remember(text, budget)
        except OutOfWorkError:
            reason = "the work budget ran out; this field and those after it were not finished"
            run.add_gap(GapKind.TOO_MUCH_WORK, fields[index], reason, "limits.work")
        return run.finish()

    def _doubtful(self, texts: list[str], budget: Budget) -> set[str]:
        new = set(texts).difference(self._inert, budget.inert)
        doubtful = [text for text in texts if text in new and not _PLAIN.fullmatch(text)]
        if len(doubtful) < _FEWEST_TAMED:
            return set(doubtful)
        short = [text for text in doubtful if len(text) <= ALWAYS_BRANCHED]
        return set(doubtful).difference(short).union(untamed(short, budget))

    def _remember(self, text: str, budget: Budget) -> None:
        if len(text) <= _LONGEST_REMEMBERED and is_closely_read(text, budget):
            self._inert.keep((text,))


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
        # Readings of a long value differ in few places, so most of their windows repeat.
        self._scores: dict[NetworkInput, float] = {}
        self._unscored: dict[NetworkInput, None] = {}
        self._score = 0.0

    def inspect(self, index: int, field: Field) -> bool:
        """Returns whether the gate passed every reading."""
        inert = True
        for reading in iter_readings(field.text, self._budget):
            # Nothing hides in tame text, however deep it goes, and the skimmer clears it unread.
            if reading.unfinished and not is_tame(reading.text, self._budget):
                inert = False
                self.add_gap(GapKind.TOO_DEEP, field, f"more than {MAX_LAYERS} layers of encoding")
            if (analysis := analyse(reading.text, self._budget, self._context)) is None:
                continue
            inert = False
            if analysis.conclusive:
                self._conclude(index, field, reading, analysis.conclusive)
                break
            for window in () if self._is_secret(field) else analysis.windows():
                self._ask(_Suspect(index, field, reading, window))
        return inert

    def _ask(self, suspect: _Suspect) -> None:
        asked = (suspect.window.tokens, suspect.window.signs)
        is_new = asked not in self._scores and asked not in self._unscored
        self._budget.spend(_SUSPECT_COST + _WINDOW_COST * self._scorer.relative_cost * is_new)
        if is_new:
            self._unscored[asked] = None
        self._waiting.append(suspect)
        if len(self._waiting) >= _WINDOWS_AT_ONCE:
            self._score_waiting()

    def add_gap(self, kind: GapKind, field: Field, reason: str, setting: str | None = None) -> None:
        label = field_label(field.place, field.name)
        gap = Gap(kind=kind, field=label, reason=reason, setting=setting)
        if gap not in self._gaps[-1:]:
            self._gaps.append(gap)

    def finish(self) -> Judgement:
        if self._waiting:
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
        if inputs := list(self._unscored):
            self._scores.update(zip(inputs, self._scorer.score(inputs), strict=True))
            self._unscored.clear()
        for suspect in suspects:
            score = self._scores[suspect.window.tokens, suspect.window.signs]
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
