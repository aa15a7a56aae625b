"""Judge fields as their route asks: the model, then the operator's rules and lists."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote, quote_plus

from xssguard.detect.detector import Detector, Judgement, has_secret_name
from xssguard.inputs.fields import Field
from xssguard.limits import Budget, OutOfWorkError
from xssguard.policy.exceptions import judge_behind
from xssguard.policy.field_types import USUAL, FieldType, Treatment
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.state import State
from xssguard.text.decoding import iter_readings
from xssguard.verdict import Context, Finding, Gap, GapKind, field_label

_MARKUP_TYPES = (FieldType.HTML, FieldType.CODE)
_ESCAPED_TAG = re.compile(r"&(?=(?:amp;)*+(?:[lg]t|#0*+6[02]|#x0*+3[ce]))", re.IGNORECASE)
_MOST_SECRETS = 32
_SECRET_START = 16


def judge(
    state: State,
    route: RoutePolicy,
    fields: Sequence[Field],
    budget: Budget,
    context: Context | None = None,
) -> Judgement:
    # The operator's rules and lists must not starve the model, or be starved by it.
    matching = Budget(budget.left) if state.rules or state.intelligence else budget
    if not route.field_types and not route.exemptions:
        judgement = state.detector.judge(fields, budget, context)
        if state.rules is None and state.intelligence is None:
            return judgement
        return _join([judgement, _match(state, (f for f in fields if not _is_secret(f)), matching)])

    today = datetime.now(UTC).date()
    groups: dict[Treatment, list[Field]] = {}
    for field in fields:
        # The sender chooses names freely, and pages echo them whatever the value is for.
        label = field_label(field.place, field.name)
        treatment = USUAL if field.in_name else route.treatment(label, today)
        if treatment.type is not FieldType.IGNORE:
            groups.setdefault(treatment, []).append(field)

    parts = []
    secrets: set[str] = set()
    for treatment, group in groups.items():
        own = [
            *_judge_group(state.detector, group, treatment, budget, context),
            _match(state, (f for f in group if not _is_secret(f, treatment)), matching),
        ]
        if treatment.withholds_text:
            secrets.update(field.text[:_SECRET_START] for field in group if field.text)
            own = [part._replace(findings=[*map(_without_text, part.findings)]) for part in own]
        parts += own
    judgement = _join(parts)
    return judgement._replace(findings=_hide(judgement.findings, secrets))


def _is_secret(field: Field, treatment: Treatment = USUAL) -> bool:
    return treatment.type is FieldType.SECRET if treatment.type else has_secret_name(field)


def _judge_group(
    detector: Detector,
    fields: list[Field],
    treatment: Treatment,
    budget: Budget,
    context: Context | None,
) -> Iterator[Judgement]:
    is_secret = partial(_is_secret, treatment=treatment)
    if treatment.type in _MARKUP_TYPES:
        context = Context.HTML
    elif not treatment.excused:
        yield detector.judge(fields, budget, context, is_secret)
        return
    for field in fields:
        findings, score, gaps = detector.judge([field], budget, context, is_secret)
        if findings and findings[0].steps and treatment.type in _MARKUP_TYPES:
            # `&lt;script&gt;` is how HTML shows code. Where a browser would undo it, as in
            # srcdoc, the undecoded reading has already given the finding.
            shown = field._replace(text=_ESCAPED_TAG.sub("_", field.text))
            findings, score, gaps = detector.judge([shown], budget, context, is_secret)
            findings = [f if f.steps else replace(f, reading=field.text) for f in findings]
        if treatment.type is FieldType.CODE and not any(f.conclusive for f in findings):
            findings, score = [], 0.0
        if findings and findings[0].context in treatment.excused:
            findings, score, gaps = (
                Judgement([], 0.0, gaps)
                if context
                else judge_behind(field, treatment.excused, budget)
            )
            if is_secret(field):
                findings = [*map(_without_text, findings)]
        yield Judgement(findings, score, gaps)
        if budget.left < 0 and gaps:
            return


def _match(state: State, fields: Iterable[Field], budget: Budget) -> Judgement:
    matchers = [matcher for matcher in (state.rules, state.intelligence) if matcher]
    if not matchers:
        return Judgement([], 0.0, [])
    findings: list[Finding] = []
    gaps = []
    try:
        decoded = [(field, [*iter_readings(field.text, budget)]) for field in fields]
        for matcher in matchers:
            matcher.find(decoded, budget, findings)
    except OutOfWorkError:
        reason = "the work budget ran out before rules and lists were finished"
        gaps.append(
            Gap(kind=GapKind.TOO_MUCH_WORK, field="request", reason=reason, setting="limits.work")
        )
    return Judgement(findings, float(bool(findings)), gaps)


def _join(parts: Sequence[Judgement]) -> Judgement:
    """A hit counts as 1, so the score is the larger of the lists' and the model's."""
    return Judgement(
        [finding for part in parts for finding in part.findings],
        max((part.score for part in parts), default=0.0),
        list(dict.fromkeys(gap for part in parts for gap in part.gaps)),
    )


def _without_text(finding: Finding) -> Finding:
    return replace(finding, reading="")


def _hide(findings: list[Finding], secrets: set[str]) -> list[Finding]:
    """A damaged body is also read whole, and redaction cannot know the operator's secrets."""
    if len(secrets) > _MOST_SECRETS:
        return [*map(_without_text, findings)]
    spellings = {
        spelling
        for secret in (secrets if findings else ())
        for spelling in (secret, quote(secret), quote_plus(secret), json.dumps(secret)[1:-1])
    }
    return [_without_text(f) if any(s in f.reading for s in spellings) else f for f in findings]
