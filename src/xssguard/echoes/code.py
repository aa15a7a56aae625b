"""What a place in a script is, and what the script would do."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.contexts.lexer import (
    KEYWORDS,
    OPERATOR_WORDS,
    PATTERN_REST,
    TEMPLATE_PIECE,
    TOKEN,
)
from xssguard.echo import EchoContext
from xssguard.limits import Budget

_OPEN_BLOCK = re.compile(r"(?:\s|//[^\n]*+\n|/\*.*?\*/)*+/\*.*", re.DOTALL)
_BEFORE_A_VALUE = frozenset({"", "opener", "separator", "prefix", "assignment", "operator"})
_ACTING_WORDS = frozenset(
    {"class", "const", "delete", "function", "import", "let", "new", "throw", "var"}
)


class Token(NamedTuple):
    """`kind` is the lexer's, or `comment`, `pattern` or `template`."""

    kind: str
    text: str
    end: int


class ScriptPlace(NamedTuple):
    """`ends` has the characters with which a value could leave it."""

    context: EchoContext
    ends: str


def tokens(code: str) -> Iterator[Token]:
    """As far as the code can be read. A slash starts a pattern wherever a value has to come."""
    position, last, substitutions = 0, Token("", "", 0), list[bool]()
    while (match := TOKEN.match(code, position)) and (kind := match.lastgroup):
        start, position = match.span(kind)
        if start > match.start():
            yield Token("comment", code[match.start() : start], start)
        text = match[kind]
        if text == "{":
            substitutions.append(False)
        resumes = text == "}" and bool(substitutions) and substitutions.pop()
        if (kind == "backtick" or resumes) and (piece := TEMPLATE_PIECE.match(code, position)):
            kind, position = "template", piece.end()
            substitutions += [True] * (piece[1] != "`")
        elif (
            kind == "slash" and _wants_value(last) and (rest := PATTERN_REST.match(code, position))
        ):
            kind, position = "pattern", rest.end()
        if kind == "end":
            return
        yield (last := Token(kind, code[start:position], position))


def _wants_value(last: Token) -> bool:
    return last.kind in _BEFORE_A_VALUE or last.text in OPERATOR_WORDS or last.text.endswith("${")


def place_in_script(code: str, position: int) -> ScriptPlace | None:
    """None if the script cannot be read so far."""
    token = next((token for token in tokens(code) if token.end > position), None)
    if token is None:
        return None
    if token.kind == "comment":
        before = token.text[: position - token.end]
        is_block = _OPEN_BLOCK.fullmatch(before) is not None
        return ScriptPlace(EchoContext.SCRIPT_COMMENT, "*/" if is_block else "\n\r\u2028\u2029")
    if token.kind == "template":
        return ScriptPlace(EchoContext.TEMPLATE_LITERAL, "`$")
    if token.kind == "pattern":
        return ScriptPlace(EchoContext.SCRIPT_REGEX, "/")
    if token.text[0] in "\"'":
        return ScriptPlace(EchoContext.SCRIPT_STRING, token.text[0])
    return ScriptPlace(EchoContext.SCRIPT, "")


def acts(code: str, budget: Budget) -> Counter[str]:
    """What the script calls, assigns and declares. A broken one does nothing."""
    found = Counter[str]()
    if judge_code(code, budget) is Code.BROKEN:
        return found
    last = Token("", "", 0)
    for token in tokens(code):
        if token.kind == "comment":
            continue
        is_callee = last.kind == "closer" or (last.kind == "word" and last.text not in KEYWORDS)
        if token.kind in ("assignment", "step") or (is_callee and token.text[0] in "(`"):
            found[last.text + token.text[0]] += 1
        elif token.text in _ACTING_WORDS:
            found[token.text] += 1
        last = token
    return found
