"""From a flagged request or an alert to its case: what it needs, and what would cure that."""

import re
import zlib
from dataclasses import asdict, replace
from datetime import date, datetime
from functools import cache

from xssguard.alerts.describe import describe_finding
from xssguard.alerts.redaction import redact_field, redact_target
from xssguard.guard import Guard
from xssguard.inputs.request import Request
from xssguard.limits import Limits
from xssguard.policy.config import LimitSettings
from xssguard.policy.facts import Facts, Vouching
from xssguard.policy.field_types import FieldType
from xssguard.policy.paths import path_forms
from xssguard.policy.referers import referring_request
from xssguard.policy.routes import REFERER, RoutePolicy
from xssguard.records.alerts import Alert, AlertFinding, AlertGap
from xssguard.text.names import DIALOGS, any_of
from xssguard.tuning.cases import LADDER, LIMIT, Case, Endpoint, Need, Position, rank
from xssguard.tuning.reading import Sample
from xssguard.tuning.selectors import ANY_METHOD, UnwritableError, selector_of, template_of
from xssguard.verdict import Context, Finding, FindingKind, Gap, Place, Verdict

LIMIT_FACTORS = (2, 4, 8, 16)
_MOST_NEEDS = 200
_PROBE = re.compile(rf"(?i)\b{any_of(*DIALOGS)}\s*+[(`]|document\s*+\.\s*+(?:cookie|domain)")
_MARKDOWN = re.compile(r"(?m)^(?:```|~~~|#{1,6} \w)|(?:^|\s)`[^`\n]++`|\]\(https?://")
_EVERY_FIELD = ("body", "json", *(f"{place}:*" for place in Place if place is not Place.SENDER))
_IN_BODY = (Place.FORM, Place.JSON, Place.UPLOAD, Place.FILENAME)
_NO_PLACE_FOR_CODE = (Place.PATH, Place.METHOD, Place.HEADER, Place.SENDER)


class Examiner:
    """Asks guards that differ from the operator's only in one type, or in their limits."""

    def __init__(self, guard: Guard, saved: datetime | None) -> None:
        self._guard, self._saved = guard, saved
        self._routing_limits = guard.config.router().default.limits
        self._trial = cache(self._make_trial)

    def _make_trial(self, field_type: FieldType | None, limits: Limits) -> Guard:
        config, settings = self._guard.config, LimitSettings(**asdict(limits))
        changes: dict[str, object]
        if field_type:
            fields = dict.fromkeys(_EVERY_FIELD, field_type)
            changes = {"fields": fields, "routes": (), "exceptions": (), "profiles": ()}
        else:
            routes = [route.model_copy(update={"limits": settings}) for route in config.routes]
            changes = {"routes": tuple(routes)}
        return Guard(config.model_copy(update={**changes, "limits": settings}))

    def examine(self, sample: Sample, verdict: Verdict) -> Case:
        request, policy = sample.request, self._guard.route(sample.request)
        endpoint = endpoint_of(request, self._routing_limits)
        limits, verdict, needs = self._raise_limits(sample, verdict, policy.limits, endpoint)
        needs += (_gap_need(gap, endpoint) for gap in verdict.gaps[:_MOST_NEEDS])
        findings = verdict.findings[:_MOST_NEEDS]
        trials = {
            field_type: sample.judge(self._trial(field_type, limits))
            for field_type in (LADDER[:-1] if findings else ())
        }
        still = {
            t: {f.field for f in v.findings} | {g.field for g in v.gaps} for t, v in trials.items()
        }
        page = referring_request(request)
        is_echo = page and any(f.field.startswith(REFERER + ".") for f in findings)
        for finding in findings:
            cures = [t for t in LADDER if finding.field not in still.get(t, ())]
            if page and finding.field.startswith(REFERER + "."):
                own = replace(finding, place=Place.QUERY, name=finding.name.partition(".")[2])
                needs.append(_need(own, endpoint_of(page, limits), self._guard.route(page), cures))
            elif not (is_echo and finding.field == REFERER):
                needs.append(_need(finding, endpoint, policy, cures))
        return Case(
            position=sample.position,
            sender=self._guard.sender(request),
            method=request.method,
            shown_path=redact_target(request.raw_path),
            needs=needs,
            excerpts=[_excerpt(describe_finding(finding)) for finding in findings],
            is_hostile=any(map(_is_hostile, findings)),
        )

    def _raise_limits(
        self, sample: Sample, verdict: Verdict, limits: Limits, endpoint: Endpoint
    ) -> tuple[Limits, Verdict, list[Need]]:
        """Limits under which all is read, and the verdict there. Unchanged if there are none."""
        usual, raised, latest = asdict(limits), dict[str, int](), verdict
        while names := {g.setting.removeprefix(LIMIT) for g in latest.gaps if g.setting} & {*usual}:
            raised |= {name: 2 * raised.get(name, usual[name]) for name in names}
            if any(raised[name] > usual[name] * LIMIT_FACTORS[-1] for name in names):
                return limits, verdict, []
            latest = sample.judge(self._trial(None, replace(limits, **raised)))
        needs = [
            Need(
                subject=LIMIT + name,
                endpoint=endpoint,
                reason="more than the limit allows",
                cures=tuple(usual[name] * n for n in LIMIT_FACTORS if usual[name] * n >= least),
                wording=sample.request.size,
            )
            for name, least in raised.items()
        ]
        return replace(limits, **raised), latest, needs

    def examine_alert(self, position: Position, alert: Alert) -> Case:
        request = Request(alert.method or "", alert.path or "/")
        policy = self._guard.route(request)
        endpoint = endpoint_of(request, self._routing_limits)
        # Only an alert that was raised under a type shows that the type is not enough.
        is_current = alert.route == policy.name and bool(self._saved and alert.time > self._saved)
        needs = [_gap_need(gap, endpoint) for gap in alert.gaps]
        for finding in alert.findings:
            cures = _likely_cures(finding)
            treatment = policy.treatment(finding.field, alert.time.date())
            is_lifted = treatment.type in (FieldType.WATCH, FieldType.IGNORE) or (
                finding.context in treatment.excused or (treatment.type in cures and not is_current)
            )
            if not is_lifted or finding.in_name or finding.kind is not FindingKind.XSS:
                where = _as_alerted(endpoint, alert, finding)
                needs.append(_need(finding, where, policy, cures))
        return Case(
            position=position,
            sender=alert.sender,
            method=request.method,
            shown_path=alert.path or "",
            needs=needs,
            excerpts=[*map(_excerpt, alert.findings)],
            is_hostile=any(map(_is_hostile, alert.findings)),
            incident=alert.id,
        )


def endpoint_of(request: Request, limits: Limits) -> Endpoint:
    overrides = Facts(request, limits, Vouching()).overrides()
    # What the router cannot read may hold a `_method`.
    methods = [ANY_METHOD] if overrides is None else sorted({request.method.upper(), *overrides})
    return Endpoint(tuple(methods), tuple(sorted(path_forms(request.target) or ())))


def _as_alerted(endpoint: Endpoint, alert: Alert, finding: AlertFinding) -> Endpoint:
    """An alert does not say whether a POST had a `_method` field."""
    may_be_overridden = finding.place in _IN_BODY or alert.channel == "forward-auth"
    is_open = alert.method == "POST" and may_be_overridden
    return endpoint._replace(methods=(ANY_METHOD,)) if is_open else endpoint


def _likely_cures(finding: AlertFinding) -> list[FieldType]:
    """An excerpt seldom shows whether the match stood in a code block, so assume that it did."""
    if finding.context is not Context.HTML or finding.steps == ("entities",):
        return [*LADDER]
    is_file = finding.place in (Place.UPLOAD, Place.BODY)
    if is_file or (finding.excerpt and finding.span[0] == 0 and not finding.excerpt.before):
        return [FieldType.WATCH]
    return [FieldType.MARKDOWN, FieldType.WATCH]


def _need(
    finding: Finding | AlertFinding, endpoint: Endpoint, policy: RoutePolicy, cures: list[FieldType]
) -> Need:
    if isinstance(finding, Finding):
        shown, text = redact_field(finding), finding.reading
        payload = text[slice(*finding.span)]
    else:
        shown, payload = _excerpt(finding)
        text = payload
    need = Need(subject=shown, endpoint=endpoint, reason=finding.reason)
    current = policy.treatment(finding.field, date.max).type
    try:
        _check_can_be_typed(finding, current)
        _check_routable(endpoint)
        # A cookie's or a password's piece may have a name that only `shown` hides.
        subject = selector_of(finding.field if selector_of(shown) else shown)
    except UnwritableError as error:
        return replace(need, obstacle=str(error))
    if current in LADDER:
        cures = [cure for cure in cures if rank(cure) > rank(current)]
    is_guess = isinstance(finding, AlertFinding) and cures[0] is not FieldType.WATCH
    return replace(
        need,
        subject=subject,
        cures=tuple(cures),
        # Scanners number their probes. Where the text is private, all count as one.
        wording=zlib.crc32(re.sub(r"[\W\d]++", "", payload).lower().encode()),
        is_probe=_PROBE.search(payload) is not None,
        is_markdown=_MARKDOWN.search(text) is not None,
        is_guess=is_guess,
    )


def _check_can_be_typed(finding: Finding | AlertFinding, current: FieldType | None) -> None:
    if finding.kind is not FindingKind.XSS:
        raise UnwritableError("one of your rules or lists matched")
    if finding.in_name:
        raise UnwritableError("the finding is in a name, and names are always judged")
    if current in (FieldType.TEXT, FieldType.SECRET, FieldType.WATCH):
        raise UnwritableError(f"your policy gives it the type {current}")


def _check_routable(endpoint: Endpoint) -> None:
    if not endpoint.paths:
        raise UnwritableError("its path can be read in too many ways")
    for method in endpoint.methods:
        for path in endpoint.paths:
            template_of(method, path)


def _gap_need(gap: Gap | AlertGap, endpoint: Endpoint) -> Need:
    if isinstance(gap, AlertGap) and gap.setting:
        obstacle = "an alert does not say by how much; tune on a capture, or raise it yourself"
    elif gap.setting:
        obstacle = f"even {LIMIT_FACTORS[-1]} times the limit is too little"
    else:
        obstacle = "it was not inspected, and only `on_gap` lets that pass"
    return Need(subject=gap.setting or "on_gap", endpoint=endpoint, reason="", obstacle=obstacle)


def _excerpt(finding: AlertFinding) -> tuple[str, str]:
    shown = finding.excerpt
    return finding.field, shown.before + shown.match + shown.after if shown else ""


def _is_hostile(finding: Finding | AlertFinding) -> bool:
    if finding.kind is not FindingKind.XSS:
        return True
    is_out_of_place = finding.place in _NO_PLACE_FOR_CODE and not finding.field.startswith(REFERER)
    return finding.conclusive and is_out_of_place
