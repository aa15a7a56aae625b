"""An exception for one context must not hide an attack in another."""

from xssguard.detect.analysis import analyse
from xssguard.detect.detector import Judgement
from xssguard.detect.evidence import Evidence
from xssguard.inputs.fields import Field
from xssguard.limits import Budget, OutOfWorkError
from xssguard.text.decoding import MAX_LAYERS, Reading, iter_readings
from xssguard.verdict import Context, Finding, Gap, GapKind, field_label


def judge_behind(field: Field, excused: frozenset[Context], budget: Budget) -> Judgement:
    """The detector stops at a field's first finding, so look behind one that is excused.

    Only the parsers are asked: the network gives one score for all contexts.
    """
    label = field_label(field.place, field.name)
    gaps: list[Gap] = []
    try:
        for reading in iter_readings(field.text, budget):
            if evidence := _unexcused_evidence(reading.text, excused, budget):
                return Judgement([_finding(field, reading, evidence)], 1.0, gaps)
            if reading.unfinished:
                reason = f"more than {MAX_LAYERS} layers of encoding"
                gaps = [Gap(kind=GapKind.TOO_DEEP, field=label, reason=reason)]
    except OutOfWorkError:
        reason = "the work budget ran out behind an excepted finding"
        gaps = [Gap(kind=GapKind.TOO_MUCH_WORK, field=label, reason=reason, setting="limits.work")]
    return Judgement([], 0.0, gaps)


def _unexcused_evidence(text: str, excused: frozenset[Context], budget: Budget) -> Evidence | None:
    for context in (context for context in Context if context not in excused):
        while (analysis := analyse(text, budget, context)) and (found := analysis.conclusive):
            if found.context not in excused:
                return found
            # An excused tag counts in every context, so it is blanked to see past it.
            text = text[: found.start] + " " * (found.end - found.start) + text[found.end :]
    return None


def _finding(field: Field, reading: Reading, evidence: Evidence) -> Finding:
    return Finding(
        place=field.place,
        name=field.name,
        steps=reading.steps,
        span=(evidence.start, evidence.end),
        context=evidence.context,
        reason=evidence.sign.value,
        score=1.0,
        conclusive=True,
        reading=reading.text,
    )
