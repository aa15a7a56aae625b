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
    counted = quotes_on_line = 0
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
        if (line := text.rfind("\n", counted, start)) >= 0:
            counted, quotes_on_line = line, 0
        counted, quotes_on_line = start, quotes_on_line + text.count('"', counted, start)
        # Shell, Kotlin, Terraform and JSP write their own substitutions between quotes or tags.
        is_foreign = quotes_on_line % 2 or text.endswith((">", "'"), 0, start)
        is_script = code is Code.PROGRAM or not (is_foreign or _PLACEHOLDER.match(text, start))
        if is_script and runs is None:
            runs = judge_code(f"`{text[start:]}`", budget, inside_script=True) > Code.BROKEN
        sign = Sign.SUBSTITUTION if is_script and runs else Sign.POSSIBLE_SUBSTITUTION
        yield Evidence(sign, Context.TEMPLATE_LITERAL, start, end)
