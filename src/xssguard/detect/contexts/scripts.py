"""A reading that leaves a script's string or template literal."""

import re
from collections.abc import Iterator

from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.evidence import Evidence, Sign
from xssguard.limits import Budget
from xssguard.verdict import Context

_BREAKOUT_COST = 2500
_STRING_BODY = {q: re.compile(rf"(?:[^{q}\\]++|\\.)*+(?={q})", re.DOTALL) for q in "\"'`"}
_STATEMENT_END = re.compile(r"[\s)\]}]*+;")
# Not a backtick: a string is no template tag, and Markdown's fences would all count.
_CONTINUES = re.compile(r"[\s\ufeff]*?(?:[-+*/%;,|&^<>=?:.!()\[\]}\r\n\u2028\u2029]|in)")
_TOKEN = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//[^\n]*+|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|`[^`]*+`|[()\[\]{}]""",
    re.DOTALL,
)
_OPENER = {")": "(", "]": "[", "}": "{"}
_CLOSER = {"(": ")", "[": "]", "{": "}"}
# What else a bracket may have been in the page's script, and what closes the addition.
_OTHER_READINGS = (
    (re.compile(r"\{$"), "({a:", ")"),
    (re.compile(r"\(\{"), "(()=>{", ""),
    (re.compile(r"^\{"), "try{", ""),
    (re.compile(r"\($"), "if(", ""),
    (re.compile(r"^$"), "({a:", "})"),
)
_DEEPEST_BREAKOUT = 12
_BRACKETS_READ = 4096
_BEFORE_A_VALUE = ("=", ":", "(", "[", ",", ": ", ", ", "= ")
_PROBE = re.compile(r"\b(?:alert|confirm|prompt|eval)\s*[(`]|document\.(?:cookie|domain)")
_OPENS_ARGUMENT = re.compile(r"(?:[\w$\s]\(|[=~] |\s-\w+ |\b(?:LIKE|like|grep|sed|awk) )[rR]?.\Z")
# A break-out's first piece is a statement, or holds a bracket and goes on after it.
_INLINE_CODE = re.compile(r"[^;(]*+(?:\(.*\))?", re.DOTALL)
_REOPENS = re.compile(r"[)`](?:[\s\ufeff]|/\*\w*+\*/){0,4}[-+*%,|&^]{1,2}\s?`[^`]*+\Z")


def string_breakouts(text: str, budget: Budget) -> Iterator[Evidence]:
    for quote, body in _STRING_BODY.items():
        if (first := text.find(quote)) < 0:
            continue
        # A page that escapes quotes but not backslashes ends its string at the first quote.
        unescaped = body.match(text)
        budget.spend(2 * unescaped.end() if unescaped else 2 * len(text))
        for end in sorted({first, unescaped.end() if unescaped else first}):
            if _CONTINUES.match(text, end + 1) and (sign := _breakout_sign(text, end, budget)):
                context = Context.TEMPLATE_LITERAL if quote == "`" else Context.SCRIPT_STRING
                yield Evidence(sign, context, end, len(text))


def _breakout_sign(text: str, opening: int, budget: Budget) -> Sign | None:
    quote, rest = text[opening], text[opening + 1 :]
    budget.spend(_BREAKOUT_COST + 12 * min(len(rest), _BRACKETS_READ))
    code = _judge_tail(rest, quote, budget)
    if code is Code.WORKING:
        return _unless_quotation(text, opening)
    # Markup and JSON also run on without prose, but their first quote opens a value.
    too_long = code is Code.OVERSIZED and not text.endswith(_BEFORE_A_VALUE, 0, opening)
    return Sign.POSSIBLE_BREAKOUT if too_long or _is_unfinished(rest, budget) else None


def _is_unfinished(rest: str, budget: Budget) -> bool:
    """Working statements follow the string, but leave the page's own quote to spoil them."""
    ended = _STATEMENT_END.match(rest)
    return ended is not None and judge_code(rest[ended.end() :], budget) is Code.WORKING


def _unless_quotation(text: str, opening: int) -> Sign | None:
    """Honest text quotes paths, patterns and inline code, and some of those parse by chance."""
    quote = text[opening]
    quoted = text[opening + 1 :].partition(quote)[0]
    if _PROBE.search(quoted) and not quoted.endswith(")"):
        return Sign.STRING_BREAKOUT
    if quote == "`":
        inline = _INLINE_CODE.fullmatch(quoted) or not quoted.strip(");}\r\n\t ")
        substitutes = text.startswith("`${", opening + 1 + len(quoted))
        if inline and not substitutes and not _REOPENS.search(text[-256:]):
            return None
        doubtful = quoted.startswith((".", "[", "\n"))
    else:
        argument = _OPENS_ARGUMENT.search(text, max(0, opening - 8), opening + 1)
        if quoted == "(" or (argument and quoted.startswith(("/", "(", "[", "^"))):
            return None
        doubtful = argument is not None or not quoted.strip("-+")
    return Sign.POSSIBLE_BREAKOUT if doubtful else Sign.STRING_BREAKOUT


def _judge_tail(rest: str, quote: str, budget: Budget) -> Code | None:
    """Build the script that `rest` was written for: one that has open what `rest` closes."""
    opened, closing = _surroundings(rest)
    heads = [(opened, closing)] + [
        (pattern.sub(other, opened), closing + extra)
        for pattern, other, extra in _OTHER_READINGS
        if pattern.search(opened) and (opened or rest.lstrip().startswith(","))
    ]
    for head, tail in heads:
        # A comment swallows the rest of the page's line, but not its next one.
        gap = "\n" if tail and "//" in rest else ""
        code = judge_code(f"{head}{quote * 2}{rest}{quote}{gap}{tail}", budget)
        if code is not Code.INVALID:
            return None if code is Code.IDLE else code
    return None


def _surroundings(rest: str) -> tuple[str, str]:
    opened = ""
    still_open: list[str] = []
    for token in _TOKEN.findall(rest, 0, _BRACKETS_READ):
        if token in _CLOSER:
            still_open.append(_CLOSER[token])
        elif token in _OPENER and still_open:
            still_open.pop()
        elif token in _OPENER and len(opened) < _DEEPEST_BREAKOUT:
            opened = _OPENER[token] + opened
    return opened, "" if len(rest) > _BRACKETS_READ else "".join(reversed(still_open))
