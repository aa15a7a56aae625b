"""An exception for one context must not hide an attack in another."""

from xssguard.detect.analysis import analyse
from xssguard.detect.evidence import Evidence
from xssguard.inputs.fields import Field
from xssguard.limits import Budget
from xssguard.text.decoding import iter_readings
from xssguard.verdict import Context, Finding


def unexcused_finding(field: Field, excused: frozenset[Context], budget: Budget) -> Finding | None:
    """The detector stops at a field's first finding, so look behind one that is excused.

    Only the parsers are asked: the network gives one score for all contexts.
    """
    for reading in iter_readings(field.text, budget):
        if evidence := _unexcused_evidence(reading.text, excused, budget):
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
    return None


def _unexcused_evidence(text: str, excused: frozenset[Context], budget: Budget) -> Evidence | None:
    for context in (context for context in Context if context not in excused):
        while (analysis := analyse(text, budget, context)) and (found := analysis.conclusive):
            if found.context not in excused:
                return found
            # An excused tag counts in every context, so it is blanked to see past it.
            text = text[: found.start] + " " * (found.end - found.start) + text[found.end :]
    return None
