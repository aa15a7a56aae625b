"""A reading that leaves a script's string or template literal."""

import re
from collections.abc import Iterator

from xssguard import costs
from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.evidence import Evidence, Sign
from xssguard.limits import Budget
from xssguard.text.names import EVALUATORS, PROBES, TIMERS, any_of
from xssguard.verdict import Context

_STRING_BODY = {q: re.compile(rf"(?:[^{q}\\]++|\\.)*+(?={q})", re.DOTALL) for q in "\"'`"}
_STATEMENT_END = re.compile(r"[\s)\]}]*+;")
_SCRIPT_END = re.compile(r"</script[\s/>]", re.IGNORECASE)
# Not a backtick: a string is no template tag, and Markdown's fences would all count.
_CONTINUES = re.compile(r"[\s\ufeff]*?(?:[-+*/%;,|&^<>=?:.!()\[\]}\r\n\u2028\u2029]|in)")
_HOSTILE_NAME = re.compile(
    rf"\b{any_of(*PROBES, *EVALUATORS, *TIMERS, 'import')}\s*[(`]|document\.(?:cookie|domain)"
    r"|\\u"
)
# A quote opens a value after a space, a bracket or a sign, perhaps with a prefix such as Python's.
_OPENS_VALUE = re.compile(r"(?:\S |[\w$\s]\()[rR]?\Z")
_JOINS_BOTH_SIDES = re.compile(r"(?s)[-+*/%^|&<=,].*[)`][\s\ufeff]*+(?:[-+*/%^|&<=,]++|,\w++:)")
_SENTENCE_END = re.compile(r"\w[.!?。] \Z")
_SEARCH_PATTERN = re.compile(r"%[\w .()-]*%|[/*][\w ./-]*+\([a-zA-Z][\w |]*+\)[/*]")
_PATTERN_STARTS = ("/", "(", "[", "^")
# A break-out's first piece is a statement, holds a comment, or goes on after a bracket.
_INLINE_CODE = re.compile(r"(?!.*(?:/[/*]|<!--))[^;(]*+(?:\(.*\))?", re.DOTALL)
# Inline code such as `<p>`, then a fence. The fence calls a string, which throws before its code.
_BEFORE_FENCE = re.compile(r"(?:[\w<>. *+-]++(?<=[<>*+-])`(?:[^`\\$]++|\$(?!\{))*+`)++``")
_REOPENS = re.compile(r"[)`](?:[\s\ufeff]|/\*\w*+\*/){0,4}[-+*%,|&^]{1,2}\s?`[^`]*+\Z")


def string_end(text: str, quote: str, budget: Budget) -> int:
    """Where the first quote without a backslash stands, or -1."""
    if (first := text.find(quote)) <= 0 or text[first - 1] != "\\":
        return first
    body = _STRING_BODY[quote].match(text)
    budget.spend(2 * (body.end() if body else len(text)))
    return body.end() if body else -1


def string_breakouts(text: str, budget: Budget) -> Iterator[Evidence]:
    for quote in _STRING_BODY:
        # A page that escapes quotes but not backslashes ends its string at the first quote.
        for end in sorted({text.find(quote), string_end(text, quote, budget)} - {-1}):
            if _CONTINUES.match(text, end + 1) and (sign := _breakout_sign(text, end, budget)):
                context = Context.TEMPLATE_LITERAL if quote == "`" else Context.SCRIPT_STRING
                yield Evidence(sign, context, end, len(text))


def _breakout_sign(text: str, opening: int, budget: Budget) -> Sign | None:
    quote, rest = text[opening], text[opening + 1 :]
    budget.spend(costs.BREAKOUT + len(rest) // 4)
    if quote == "`" and _BEFORE_FENCE.match(rest):
        return None
    # The page's own quote follows, unless the sender ends the script first.
    script_end = _SCRIPT_END.search(rest)
    tail = rest[: script_end.start()] if script_end else rest + quote
    code = judge_code(quote * 2 + tail, budget, inside_script=True)
    if code is Code.PROGRAM:
        return Sign.STRING_BREAKOUT
    if code >= Code.CALLING:
        return _unless_quotation(text, opening, code, budget)
    # Working statements follow the string, but leave the page's own quote to spoil them.
    ended = _STATEMENT_END.match(rest)
    is_unfinished = ended and judge_code(rest[ended.end() :], budget) >= Code.CALLING
    return Sign.POSSIBLE_BREAKOUT if is_unfinished else None


def _unless_quotation(text: str, opening: int, code: Code, budget: Budget) -> Sign | None:
    """Honest text quotes paths, patterns and inline code, and some of those parse by chance."""
    quote = text[opening]
    budget.spend(2 * len(text))
    quoted, closed, after = text[opening + 1 :].partition(quote)
    if not closed or (_HOSTILE_NAME.search(quoted) and not quoted.endswith(")")):
        return Sign.STRING_BREAKOUT
    if quote == "`":
        inline = _INLINE_CODE.fullmatch(quoted) or not quoted.strip(");}\r\n\t ")
        if inline and not after.startswith("${") and not _REOPENS.search(text[-256:]):
            return None
        doubtful = quoted.startswith((".", "[", "\n"))
    else:
        is_value = _OPENS_VALUE.search(text, max(0, opening - 3), opening) is not None
        if text.endswith(quote) and _JOINS_BOTH_SIDES.fullmatch(text, opening + 1, len(text) - 1):
            # Of honest values only a search pattern is written so, and it starts no sentence.
            ends_sentence = _SENTENCE_END.search(text, max(0, opening - 3), opening)
            is_value &= bool(_SEARCH_PATTERN.fullmatch(quoted)) and not ends_sentence
        # No path or pattern calls from inside a template literal.
        is_plain = code is Code.CALLING and "`${" not in quoted
        harmless = is_value and is_plain and not _HOSTILE_NAME.search(text, opening)
        if harmless and quoted.startswith(_PATTERN_STARTS):
            return None
        doubtful = harmless or not quoted.strip("-+")
    return Sign.POSSIBLE_BREAKOUT if doubtful else Sign.STRING_BREAKOUT
