"""Clean each offending value where it stands. The guard inspects the result again."""

from datetime import UTC, datetime

from xssguard.inputs.bodies.json_text import read_json
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.inputs.request import Request
from xssguard.limits import Budget, PastLimitError
from xssguard.origins import BODY, Origin
from xssguard.policy.field_types import FieldType
from xssguard.policy.judging import judge
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.state import State
from xssguard.sanitise import cleaning
from xssguard.sanitise.markdown import disarm
from xssguard.sanitise.splicing import splice, splice_request
from xssguard.text.markdown_code import quoted_code
from xssguard.verdict import Finding, Verdict


def clean_request(state: State, route: RoutePolicy, request: Request, verdict: Verdict) -> Request:
    """Raises OutOfWorkError if cleaning would cost too much."""
    today = datetime.now(UTC).date()
    judging, parsing = Budget(route.limits.work_for(request.size)), Budget(cleaning.WORK)
    offenders = {
        finding.origin: finding
        for finding in verdict.findings
        if finding.origin and route.treatment(finding.field, today).type is not FieldType.CODE
    }

    def offence_in(text: str, like: Finding) -> Finding | None:
        field = Field(like.place, like.name, text)
        found = judge(state, route, [text], lambda _: [field], judging).findings
        return found[0] if found else None

    def clean(text: str, finding: Finding) -> str:
        if route.treatment(finding.field, today).type is FieldType.MARKDOWN:
            return disarm(text, lambda rest: offence_in(rest, finding))
        if (strings := _strings_of_document(text, route, judging)) is None:
            parsing.spend(cleaning.cost(text))
            cleaned = cleaning.clean(text)
            # A refused author still has the text. One whose code block was emptied has not.
            return cleaned if quoted_code(cleaned) == quoted_code(text) else text
        # Cleaning JSON whole would break its quoting. Its strings are judged as their field is.
        named = [each._replace(place=finding.place, name=finding.name) for each in strings]
        found = judge(state, route, [each.text for each in named], lambda _: named, judging)
        inner = {each.origin for each in found.findings if each.origin}
        return splice(text.encode(), inner, lambda string, _: clean(string, finding)).decode()

    return splice_request(request, offenders, lambda text, at: clean(text, offenders[at]))


def _strings_of_document(text: str, route: RoutePolicy, budget: Budget) -> list[Field] | None:
    """The values that may be cleaned, if `text` is a JSON object or array."""
    out = Collector(route.limits, 0, budget=budget)
    try:
        if not text.lstrip().startswith(("{", "[")) or not read_json(text, out, Origin(BODY, 0, 0)):
            return None
    except PastLimitError:
        return None
    return [field for field in out.fields if field.origin and not field.has_secret_name]
