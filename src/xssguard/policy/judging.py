"""From suspect texts to findings, as the route asks: the model, then the rules and lists."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import NamedTuple

from xssguard.detect.detector import Assessment, Offence, assess_behind
from xssguard.inputs.fields import Field, Privacy
from xssguard.limits import Budget, OutOfWorkError
from xssguard.policy.field_types import USUAL, CureInForce, FieldType, Treatment
from xssguard.policy.markdown import may_gain_signals, renderings
from xssguard.policy.referers import without_values
from xssguard.policy.routes import REFERER, RoutePolicy
from xssguard.policy.state import State
from xssguard.text.decoding import MAX_LAYERS, iter_readings
from xssguard.text.secrets import is_private_name
from xssguard.verdict import REDACTED, Context, Finding, Gap, GapKind, Place, field_label

_MARKUP_TYPES = (FieldType.HTML, FieldType.CODE, FieldType.MARKDOWN)
_WATCHED_TYPES = (FieldType.WATCH, FieldType.MARKDOWN)
_ESCAPED_TAG = re.compile(r"&(?=(?:amp;)*+(?:[lg]t|#0*+6[02]|#x0*+3[ce]))", re.IGNORECASE)
_SHORT = 16 * 1024
_TOO_DEEP = f"more than {MAX_LAYERS} layers of encoding"


class Judgement(NamedTuple):
    """The model gives at most one finding for each field. `score` is the highest of any field."""

    findings: list[Finding]
    score: float
    gaps: list[Gap]
    watched: tuple[Finding, ...] = ()
    cured: tuple[str, ...] = ()


def judge(
    state: State,
    route: RoutePolicy,
    suspects: list[str],
    fields_of: Callable[[list[str]], list[Field]],
    budget: Budget,
    context: Context | None = None,
    cures: Collection[CureInForce] = (),
) -> Judgement:
    """`fields_of` is dear, so where names change nothing it is called only for offending texts."""
    judging = _Judging(state, budget, context)
    if not route.field_types and not route.exemptions and not route.referring:
        known = judging.assess(suspects, context)
        suspects = [text for text in suspects if not known[text].is_harmless]
        judging.score = max((a.score for a in known.values() if a.is_harmless), default=0.0)
    return judging.judge(route, fields_of(suspects) if suspects else [], cures)


class _Judging:
    def __init__(self, state: State, budget: Budget, context: Context | None) -> None:
        self._state, self._budget, self._context = state, budget, context
        # The operator's rules and lists must not starve the model, or be starved by it.
        self._matching = Budget(budget.left)
        self._known: dict[Context | None, dict[str, Assessment]] = {}
        self._findings: list[Finding] = []
        self._gaps: dict[Gap, None] = {}
        self._to_watch: list[tuple[Field, Treatment]] = []
        self._has_run_out = False
        self.score = 0.0

    def assess(self, texts: list[str], context: Context | None) -> dict[str, Assessment]:
        known = self._known.setdefault(context, {})
        if new := [text for text in texts if text not in known]:
            known |= self._state.detector.assess(new, self._budget, context)
        return known

    def judge(
        self, route: RoutePolicy, fields: Sequence[Field], cures: Collection[CureInForce]
    ) -> Judgement:
        today = datetime.now(UTC).date()
        groups: dict[Treatment, list[Field]] = {}
        for field in self._without_echoes_of_pieces(fields):
            # The sender chooses names freely, and pages echo them whatever the value is for.
            treatment = USUAL if field.in_name else route.treatment(field.label, today)
            if field.joined and route.names_secrets:
                # Redaction cannot know the operator's secrets, and this field may hold one.
                treatment = treatment._replace(hidden=True)
            if route.referring and field.joined and field.label == REFERER:
                field = _without_typed_parameters(field, route, today)
            groups.setdefault(treatment, []).append(field)
        for treatment, group in groups.items():
            if treatment.type is FieldType.WATCH or treatment.excused:
                self._to_watch += [(field, treatment) for field in group]
            if treatment.type is FieldType.MARKDOWN:
                self._match([self._judge_markdown(field, treatment) for field in group], treatment)
            elif treatment.type not in (FieldType.IGNORE, FieldType.WATCH):
                self._judge_group(group, treatment)
                self._match([f for f in group if not _is_secret(f, treatment)], treatment)
        watched = self._watch()
        cured = self._cured(groups, cures) if cures else ()
        return Judgement(self._findings, self.score, [*self._gaps], watched, cured)

    def _cured(
        self, groups: dict[Treatment, list[Field]], cures: Collection[CureInForce]
    ) -> tuple[str, ...]:
        """The cures that spared a field a finding. Like watching, it comes last."""
        found = {finding.field for finding in self._findings}
        needed = (
            cure.id
            for treatment, group in groups.items()
            for cure in cures
            if (cure.type is treatment.type if cure.type else cure.context in treatment.excused)
            and any(
                self._is_suspect(
                    field.text, frozenset() if cure.type else treatment.excused - {cure.context}
                )
                for field in group
                if cure.field.matches(field.label) and field.label not in found
            )
        )
        return tuple(dict.fromkeys(needed))

    def _is_suspect(self, text: str, excused: frozenset[Context]) -> bool:
        """So it is if the work runs out: a cure that is needed must never look unused."""
        result = self.assess([text], self._context)[text]
        return not self._as_treated(text, result, Treatment(None, excused), None).is_harmless

    def _watch(self) -> tuple[Finding, ...]:
        """It comes last and leaves no gap, so it can neither starve a field nor refuse one."""
        if not self._to_watch:
            return ()
        known = self.assess([field.text for field, _ in self._to_watch], self._context)
        return tuple(
            _finding(field, offence, treatment)
            for field, treatment in self._to_watch
            if (offence := known[field.text].offence)
            and (treatment.type in _WATCHED_TYPES or offence.context in treatment.excused)
            and (offence.conclusive or not field.needs_proof)
        )

    def _without_echoes_of_pieces(self, fields: Sequence[Field]) -> Sequence[Field]:
        """XML text that is an attack by itself is its own field's finding, or is excepted there."""
        if not any(map(_is_joined_xml, fields)):
            return fields
        pieces = [f.text for f in fields if f.place is Place.XML and not f.joined]
        known = self.assess(pieces, self._context)
        if all(known[text].score < 1 for text in pieces):
            return fields
        return [field for field in fields if not _is_joined_xml(field)]

    def _judge_group(self, group: list[Field], treatment: Treatment) -> None:
        context = Context.HTML if treatment.type in _MARKUP_TYPES else self._context
        known = self.assess([field.text for field in group], context)
        for field in group:
            result = self._as_treated(field.text, known[field.text], treatment, context)
            self._record(field, result, treatment)

    def _judge_markdown(self, field: Field, treatment: Treatment) -> Field:
        """Returns the field without its code, which is only watched."""
        try:
            if len(field.text) <= _SHORT and self._budget.has_spare:
                # Watching needs this anyway, and a document with no signal need not be parsed.
                whole = self.assess([field.text], None)[field.text]
                is_inert = whole.is_harmless and not whole.has_signal
                if is_inert and not may_gain_signals(field.text, self._budget):
                    return field
            texts = renderings(field.text, self._budget)
        except OutOfWorkError:
            self._record(field, Assessment(), treatment)
            return field
        for rendering in texts:
            text, context, _ = rendering
            result = self._as_treated(text, self.assess([text], context)[text], treatment, context)
            if result.offence:
                result = replace(result, offence=rendering.place(result.offence, field.text))
            self._record(field, result, treatment)
            if result.offence:
                break
        else:
            if texts[0].text != field.text:
                self._to_watch.append((field, treatment))
        return field._replace(text=texts[0].text)

    def _record(self, field: Field, result: Assessment, treatment: Treatment) -> None:
        label = _shown_label(field)
        if result.is_too_deep:
            self._gaps[Gap(kind=GapKind.TOO_DEEP, field=label, reason=_TOO_DEEP)] = None
        if not result.is_finished:
            self._run_out(label, "this field and those after it were finished")
        is_secret = _is_secret(field, treatment)
        offence = result.offence
        if is_secret or field.needs_proof or treatment.type is FieldType.CODE:
            offence = offence if offence and offence.conclusive else None
        else:
            self.score = max(self.score, 0.0 if offence else result.score)
        if offence:
            self._add(field, offence, treatment)

    def _as_treated(
        self, text: str, result: Assessment, treatment: Treatment, context: Context | None
    ) -> Assessment:
        if result.offence and result.offence.reading.steps and treatment.type in _MARKUP_TYPES:
            # `&lt;script&gt;` is how HTML shows code. Where a browser would undo it, as in
            # srcdoc, the undecoded reading has already given the finding.
            shown = _ESCAPED_TAG.sub("_", text)
            result = self.assess([shown], context)[shown]
            if (offence := result.offence) and not offence.reading.steps:
                as_sent = offence._replace(reading=offence.reading._replace(text=text))
                result = replace(result, offence=as_sent)
        if not result.offence or result.offence.context not in treatment.excused:
            return result
        if context:
            return replace(result, offence=None, score=0.0)
        return assess_behind(text, treatment.excused, self._budget)

    def _add(self, field: Field, offence: Offence, treatment: Treatment) -> None:
        self.score = max(self.score, offence.score)
        self._findings.append(_finding(field, offence, treatment))

    def _match(self, fields: list[Field], treatment: Treatment) -> None:
        matchers = [matcher for matcher in (self._state.rules, self._state.intelligence) if matcher]
        if not matchers or not fields:
            return
        budget, findings = self._matching, list[Finding]()
        # Matchers take many fields at once, and a finding must meet its own field's privacy.
        most_private = {(f.label, f.in_name): f for f in sorted(fields, key=lambda f: f.privacy)}
        try:
            decoded = [(field, [*iter_readings(field.text, budget)]) for field in fields]
            for matcher in matchers:
                matcher.find(decoded, budget, findings)
        except OutOfWorkError:
            self._run_out("request", "rules and lists were finished")
        self._findings += [
            _withhold(each, most_private[each.field, each.in_name], treatment) for each in findings
        ]
        # A hit counts as 1, so the score is the larger of the lists' and the model's.
        self.score = max(self.score, float(bool(findings)))

    def _run_out(self, label: str, what: str) -> None:
        if not self._has_run_out:
            reason = f"the work budget ran out before {what}"
            gap = Gap(kind=GapKind.TOO_MUCH_WORK, field=label, reason=reason, setting="limits.work")
            self._gaps[gap], self._has_run_out = None, True


def _finding(field: Field, offence: Offence, treatment: Treatment) -> Finding:
    finding = Finding(
        place=field.place,
        name=field.name,
        in_name=field.in_name,
        steps=offence.reading.steps,
        span=offence.span,
        context=offence.context,
        reason=offence.reason,
        score=offence.score,
        conclusive=offence.conclusive,
        reading=offence.reading.text,
        origin=field.origin,
    )
    return _withhold(finding, field, treatment)


def _without_typed_parameters(referer: Field, route: RoutePolicy, today: date) -> Field:
    """Each is a field of its own too, and is judged there as its page's policy says."""

    def is_typed(name: str) -> bool:
        treatment = route.treatment(f"{REFERER}.{name}", today)
        return bool(treatment.excused) or treatment.type not in (None, FieldType.TEXT)

    return referer._replace(text=without_values(referer.text, is_typed))


def _is_joined_xml(field: Field) -> bool:
    return field.joined and field.place is Place.XML


def _is_secret(field: Field, treatment: Treatment) -> bool:
    return treatment.type is FieldType.SECRET if treatment.type else field.has_secret_name


def _withhold(finding: Finding, field: Field, treatment: Treatment) -> Finding:
    """The finding, less whatever may be a secret or part of one."""
    if field.privacy is Privacy.NAMED_PIECE and finding.conclusive:
        # Or a sender could blind every alert by putting a password first.
        attack = finding.reading[slice(*finding.span)]
        finding = replace(finding, reading=attack, span=(0, len(attack)))
    elif field.privacy >= Privacy.NAMED_PIECE:
        finding = replace(finding, name=REDACTED, reading="")
    elif field.privacy and not (treatment.type is FieldType.TEXT and is_private_name(field.name)):
        # `text` is how an operator says that a name only looks secret.
        finding = replace(finding, reading="")
    if _is_secret(field, treatment) or field.needs_proof or treatment.withholds_text:
        return replace(finding, reading="", origin=None)
    return finding


def _shown_label(field: Field) -> str:
    is_piece = field.privacy >= Privacy.NAMED_PIECE
    return field_label(field.place, REDACTED if is_piece else field.name)
