"""Choose which values to clean. The guard inspects the result again."""

import json
from datetime import UTC, datetime

from xssguard.detect.detector import has_secret_name
from xssguard.inputs.fields import Field
from xssguard.inputs.request import Request
from xssguard.limits import Budget
from xssguard.policy.field_types import FieldType
from xssguard.policy.judging import judge
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.state import State
from xssguard.sanitise import cleaning
from xssguard.sanitise.rewriting import rewrite, rewrite_json
from xssguard.verdict import Verdict, field_label


def clean_request(state: State, route: RoutePolicy, request: Request, verdict: Verdict) -> Request:
    """Raises OutOfWorkError if cleaning would cost too much."""
    offenders = {(finding.place, finding.name) for finding in verdict.findings}
    judging = Budget(route.limits.work_for(min(request.size, route.limits.text_bytes)))
    parsing = Budget(cleaning.WORK)
    today = datetime.now(UTC).date()

    def replace(field: Field) -> str | None:
        if (field.place, field.name) not in offenders:
            return None
        if route.treatment(field_label(field.place, field.name), today).type is FieldType.CODE:
            return None
        # Several values can share a name, and a finding with no text is a secret's.
        findings = judge(state, route, [field], judging).findings
        if not findings or not all(finding.reading for finding in findings):
            return None
        if _is_json(field.text):
            # Cleaning the document whole would break its quoting.
            return rewrite_json(
                field.text.encode(), lambda inner: replace_inside(field, inner)
            ).decode()
        parsing.spend(cleaning.cost(field.text))
        return cleaning.clean(field.text)

    def replace_inside(outer: Field, inner: Field) -> str | None:
        return None if has_secret_name(inner) else replace(outer._replace(text=inner.text))

    return rewrite(request, {place for place, _ in offenders}, replace)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict | list)
    except (ValueError, RecursionError):
        return False
