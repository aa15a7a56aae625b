"""A reading placed in a script's template literal, or in a client-side template."""

import re
from collections.abc import Iterable, Iterator

from xssguard.detect.contexts.gadgets import leaves_scope
from xssguard.detect.contexts.javascript import Code, judge_code, judge_substitution
from xssguard.detect.contexts.scripts import string_end
from xssguard.detect.evidence import Evidence, Sign
from xssguard.limits import Budget
from xssguard.verdict import Context

# What a client sends when its author wrote quotes in place of backticks.
_PLACEHOLDER = re.compile(r"\$\{(?:\w++\.\w++|\([\w. +-]++\))(?:\.\w++)++\(\)\}")


def template_expressions(
    text: str, spans: Iterable[tuple[int, int]], budget: Budget
) -> Iterator[Evidence]:
    literal_end = string_end(text, "`", budget)
    runs: bool | None = None
    for start, _ in spans:
        # After a backtick the page's literal has ended, and the expression is the sender's own.
        if text[start] == "$" and 0 <= literal_end < start:
            continue
        code, end = judge_substitution(text, start + 2, budget)
        if code < Code.CALLING:
            continue
        if text[start] == "{":
            if text.startswith("}", end):
                is_gadget = leaves_scope(text[start:end], budget)
                sign = Sign.GADGET if is_gadget else Sign.TEMPLATE_EXPRESSION
                yield Evidence(sign, Context.CLIENT_TEMPLATE, start, end + 1)
            continue
        is_script = code is Code.PROGRAM or not _is_foreign(text, start, budget)
        if is_script and runs is None:
            runs = judge_code(f"`{text[start:]}`", budget, inside_script=True) > Code.BROKEN
        sign = Sign.SUBSTITUTION if is_script and runs else Sign.POSSIBLE_SUBSTITUTION
        yield Evidence(sign, Context.TEMPLATE_LITERAL, start, end)


def _is_foreign(text: str, start: int, budget: Budget) -> bool:
    """Shell, Kotlin, Terraform and JSP write their own substitutions between quotes or tags."""
    line = text[text.rfind("\n", 0, start) + 1 : start]
    budget.spend(len(line) // 8)
    return bool(line.count('"') % 2 or line.endswith((">", "'")) or _PLACEHOLDER.match(text, start))
