"""A reading placed inside a script: in a string, a template or bare."""

import re
from collections.abc import Iterable, Iterator

from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.evidence import Evidence, Sign
from xssguard.limits import Budget
from xssguard.verdict import Context

_STRING_BODY = {q: re.compile(rf"(?:[^{q}\\]++|\\.)*+(?={q})", re.DOTALL) for q in "\"'`"}
_CONTINUES = re.compile(r"[\s\ufeff]*?(?:[-+*/%;,|&^<>=?:.!()\[\]}`\r\n\u2028\u2029]|in)")
_TOKEN = re.compile(
    r"""/\*.*?(?:\*/|\Z)|//[^\n]*+|"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?|[()\[\]{}]""", re.DOTALL
)
_OPENER = {")": "f(", "]": "[", "}": "{"}
_CLOSER = {"(": ")", "[": "]", "{": "}"}
_DEEPEST_BREAKOUT = 12
_BRACKETS_READ = 4096
_CALL = re.compile(r"[\w$\])](?:\?\.|/\*.*?\*/){0,3}[(`]|\blocation\b|\bthrow\b")
_FRAGMENT = re.compile(r"[(\[{=]")


def string_breakouts(text: str, budget: Budget) -> Iterator[Evidence]:
    for quote, body in _STRING_BODY.items():
        if (first := text.find(quote)) < 0:
            continue
        # A page that escapes quotes but not backslashes ends its string at the first quote.
        unescaped = body.match(text)
        for end in sorted({first, unescaped.end() if unescaped else first}):
            rest = text[end + 1 :]
            if _CONTINUES.match(rest) and (code := _judge_tail(rest, quote, budget)):
                # A piece of honest source code also has quotes and calls, but it opens a
                # bracket before its first quote, and prose puts a space before its brackets.
                certain = (
                    code is Code.WORKING
                    and quote != "`"
                    and not _FRAGMENT.search(text, 0, end)
                    and _CALL.search(rest, 0, _BRACKETS_READ)
                    and not rest.startswith(("/", ".", "(", "[", "%", "*.", "<"))
                )
                yield Evidence(
                    Sign.STRING_BREAKOUT if certain else Sign.POSSIBLE_BREAKOUT,
                    Context.TEMPLATE_LITERAL if quote == "`" else Context.SCRIPT_STRING,
                    end,
                    len(text),
                )


def _judge_tail(rest: str, quote: str, budget: Budget) -> Code | None:
    """Build the script that `rest` was written for: one that has open what `rest` closes."""
    opened, closing = _surroundings(rest)
    innermost = {"{": ("{", "({a:")}.get(opened[-1:], (opened[-1:],))
    for last in innermost:
        head = opened[:-1] + last + quote * 2
        extra = ")" if last == "({a:" else ""
        tails = [quote + closing + extra]
        # A comment swallows the rest of the page's line, but not its next one.
        if (closing or extra) and "//" in rest:
            tails.append(f"{quote}\n{closing}{extra}")
        for tail in tails:
            code = judge_code(head + rest + tail, budget)
            if code is Code.OVERSIZED or (code is Code.WORKING and _acts(rest)):
                return code
    return None


def _acts(rest: str) -> bool:
    """Our own `f(` is a call too; the sender's part must hold the effect."""
    return re.search(r"[(`={]|\b(?:new|throw|instanceof)\b", rest) is not None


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
    closing = "" if len(rest) > _BRACKETS_READ else "".join(reversed(still_open))
    return opened.replace("f({", "f(function(){") if ";" in rest else opened, closing


_LONGEST_EXPRESSION = 1024
_CLOSINGS_TRIED = 4


def template_expressions(
    text: str, spans: Iterable[tuple[int, int]], budget: Budget
) -> Iterator[Evidence]:
    in_literal, counted = False, 0
    for start, _ in spans:
        # Between backticks the expression belongs to the sender's own code, not to the page's.
        in_literal ^= text.count("`", counted, start) % 2 == 1
        counted = start
        literal = text[start] == "$"
        if literal and in_literal:
            continue
        end = start
        for _ in range(_CLOSINGS_TRIED):
            end = text.find("}" if literal else "}}", end + 1, start + _LONGEST_EXPRESSION)
            if end < 0:
                break
            code = judge_code(text[start + 2 : end], budget)
            if code is Code.WORKING and literal:
                yield Evidence(Sign.SUBSTITUTION, Context.TEMPLATE_LITERAL, start, end + 1)
            elif code is Code.WORKING:
                yield Evidence(Sign.TEMPLATE_EXPRESSION, Context.CLIENT_TEMPLATE, start, end + 2)
            if code is not Code.INVALID:
                break


_LONGEST_BARE_SCRIPT = 1024


def bare_script(text: str, budget: Budget) -> Iterator[Evidence]:
    if len(text) <= _LONGEST_BARE_SCRIPT and judge_code(text, budget) is Code.WORKING:
        yield Evidence(Sign.WORKING_SCRIPT, Context.SCRIPT, 0, len(text))
