"""Judge fields as their route asks."""

from collections.abc import Sequence

from xssguard.inputs.fields import Field
from xssguard.limits import Budget
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.state import State
from xssguard.verdict import Context, Finding, Gap


def judge(
    state: State, route: RoutePolicy, fields: Sequence[Field], context: Context | None
) -> tuple[list[Finding], float, list[Gap]]:
    judgement = state.detector.judge(fields, Budget(route.limits.work), context)
    return list(judgement.findings), judgement.score, list(judgement.gaps)
