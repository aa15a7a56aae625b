"""A reading placed in a script's template literal, or in a client-side template."""

import re
from collections.abc import Iterable, Iterator

from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.evidence import Evidence, Sign
from xssguard.limits import Budget
from xssguard.verdict import Context

_LONGEST_EXPRESSION = 2048
_CLOSINGS_TRIED = 8
_SEARCH_COST = 400
_EXPRESSION_COST = 400
# Strings, and all from where only a parser could tell code from a template, comment or pattern.
_NOT_CODE = re.compile(
    r"""\\.|"(?:[^"\\]++|\\.)*+"?|'(?:[^'\\]++|\\.)*+'?|(?:[`/]|<!--|-->).*""", re.DOTALL
)
# What a client sends when its author wrote quotes in place of backticks.
_PLACEHOLDER = re.compile(r"\$\{(?:\w++\.\w++|\([\w. +-]++\))(?:\.\w++)++\(\)\}")


def template_expressions(
    text: str, spans: Iterable[tuple[int, int]], budget: Budget
) -> Iterator[Evidence]:
    first_backtick = text.find("`")
    whole_parsed = False
    for start, _ in spans:
        if text[start] == "{":
            if end := _expression_end(text, start, "}}", budget):
                yield Evidence(Sign.TEMPLATE_EXPRESSION, Context.CLIENT_TEMPLATE, start, end)
        # After a backtick the page's literal has ended, and the expression is the sender's own.
        elif not 0 <= first_backtick < start and (end := _expression_end(text, start, "}", budget)):
            certain = False
            if not whole_parsed and not _PLACEHOLDER.match(text, start):
                certain, whole_parsed = _runs_in_literal(text, start, budget), True
            sign = Sign.SUBSTITUTION if certain else Sign.POSSIBLE_SUBSTITUTION
            yield Evidence(sign, Context.TEMPLATE_LITERAL, start, end)


def _runs_in_literal(text: str, start: int, budget: Budget) -> bool:
    # Shell, Kotlin, Terraform and JSP write their own substitutions between quotes or tags.
    line = text[text.rfind("\n", 0, start) + 1 : start]
    if line.count('"') % 2 or line.endswith((">", "'")):
        return False
    return judge_code(f"`{text[start:]}`", budget) is not Code.INVALID


def _could_be_whole(expression: str) -> bool:
    """Brackets pair up, unless a string, comment or pattern holds some."""
    paired = all(expression.count(a) == expression.count(b) for a, b in ("()", "[]", "{}"))
    return paired or any(mark in expression for mark in "\"'`/")


def _closes_early(expression: str) -> bool:
    """Whether it surely closes a brace that it never opened."""
    code = _NOT_CODE.sub("", expression)
    return "}" in code.partition("{")[0] or code.count("}") > code.count("{")


def _expression_end(text: str, start: int, closing: str, budget: Budget) -> int | None:
    budget.spend(_SEARCH_COST)
    end = start
    for tried in range(_CLOSINGS_TRIED):
        if (end := text.find(closing, end + 1, start + _LONGEST_EXPRESSION)) < 0:
            break
        expression = text[start + 2 : end]
        budget.spend(_EXPRESSION_COST + len(expression) * (8 if tried else 1))
        if not _could_be_whole(expression) or (tried and _closes_early(expression)):
            continue
        if (code := judge_code(f"({expression})", budget)) is not Code.INVALID:
            return end + len(closing) if code is Code.WORKING else None
    return None
