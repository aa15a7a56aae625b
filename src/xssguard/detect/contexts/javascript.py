"""Whether a text is JavaScript, and whether running it would do anything."""

import re
from enum import Enum, auto
from typing import cast

from tree_sitter import Node

from xssguard.limits import Budget
from xssguard.text.escapes import SCRIPT_ESCAPES
from xssguard.text.syntax import syntax_tree

# Parsing costs as much as scoring three times over, so it gets less once spare work is used up.
_LONGEST_PARSED, _LONGEST_WITHOUT_SPARE = 16 * 1024, 512
_LONGEST_SHORT = 256
_RECALL_COST = 150
_SCAN_COST = 400
_COST_PER_NODE = 80

_EFFECTS = frozenset(
    {
        "assignment_expression",
        "augmented_assignment_expression",
        "call_expression",
        "delete",
        "import_statement",
        "instanceof",
        "new_expression",
        "throw_statement",
        "update_expression",
    }
)
_UNCALLED = frozenset({"arrow_function", "function_declaration", "function_expression"})
# Conversions call these methods with no call in sight.
_IMPLICIT_CALL = re.compile(r"valueOf|toString|toPrimitive|hasInstance|\bthen\b")

# The grammar ends its input at NUL, and lacks some of the language's spaces and line ends.
_ODD_SPACE = re.compile("[\v\f\xa0\u1680\u2000-\u200a\u202f\u205f\u3000\ufeff]")
_FOR_THE_GRAMMAR = (("\r", "\n"), ("\u2028", "\n"), ("\u2029", "\n"), ("\0", "\x01"))

_KEYWORD = (
    "(?:as|async|await|break|case|class|const|continue|default|delete|do|else|export|extends|for"
    "|from|function|get|import|in|instanceof|let|new|of|return|set|static|throw|typeof|using|var"
    r"|void|yield)\b"
)
_LINE_END = r"\n\r\u2028\u2029"
# Any token but a word that another word follows, as in prose.
_TOKEN = rf"""(?>
    [^\w$\\"'`/<-]++
  | {_KEYWORD} | (?:[\w$]++|\\/?)++(?![ \t]++(?!{_KEYWORD})[\w$\\])
  | /\*(?:[^*]++|\*(?!/))*+(?:\*/|\Z) | (?://|<!--|-->)[^{_LINE_END}]*+
  | "(?:[^"\\\n]++|\\\r?.)*+" | '(?:[^'\\\n]++|\\\r?.)*+' | `(?:[^`\\]++|\\.)*+`
  | /(?:[^/\\{_LINE_END}]++|\\.)*+/ | [/<-]
)"""
_MOST_TOKENS_READ = 4096
_UNSURE = re.compile("[/`#]")
_UNTIL_PROSE = re.compile(rf"{_TOKEN}{{,{_MOST_TOKENS_READ}}}+", re.VERBOSE | re.DOTALL)
_ONE_TOKEN = re.compile(_TOKEN, re.VERBOSE | re.DOTALL)


class Code(Enum):
    INVALID = auto()
    IDLE = auto()
    WORKING = auto()
    # Reads like code, but is longer than we parse.
    OVERSIZED = auto()


def judge_code(code: str, budget: Budget) -> Code:
    if (known := budget.paid.get(code)) is not None:
        budget.spend(_RECALL_COST + len(code) // 4)
        return cast(Code, known)
    judged = parse(code, budget)
    if not isinstance(judged, Code):
        works = has_effect(judged, budget) or _may_be_converted(code, budget)
        judged = Code.WORKING if works else Code.IDLE
    if len(code) <= _LONGEST_PARSED:
        budget.paid.keep(code, judged, len(code))
    return judged


def _may_be_converted(code: str, budget: Budget) -> bool:
    plain = SCRIPT_ESCAPES.run(code, budget) if "\\" in code else code
    return _IMPLICIT_CALL.search(plain) is not None


def parse(code: str, budget: Budget) -> Node | Code:
    """The syntax tree, or the reason that there is none."""
    if _is_prose(code, budget):
        return Code.INVALID
    if is_oversized(code, budget):
        return Code.OVERSIZED
    if not code.isascii() or not code.isprintable():
        code = _ODD_SPACE.sub(" ", code)
        for character, known in _FOR_THE_GRAMMAR:
            code = code.replace(character, known)
    if (root := syntax_tree(code, budget)) is None:
        return Code.INVALID
    budget.spend(root.descendant_count * _COST_PER_NODE)
    return root


def is_oversized(code: str, budget: Budget) -> bool:
    return len(code) > (_LONGEST_PARSED if budget.has_spare else _LONGEST_WITHOUT_SPARE)


def _is_prose(code: str, budget: Budget) -> bool:
    """Tree-sitter recovers from errors slowly, so prose is turned away by its adjacent words."""
    end = cast(re.Match[str], _UNTIL_PROSE.match(code)).end()
    budget.spend(_SCAN_COST + len(code) // 2 + 2 * end + 8 * min(end, _MOST_TOKENS_READ))
    if end == len(code) or _ONE_TOKEN.match(code, end):
        return False
    # After these, only a parser can tell code from text. Short code is worth asking it about.
    return len(code) > _LONGEST_SHORT or not _UNSURE.search(code, 0, end + 1)


def has_effect(root: Node, budget: Budget) -> bool:
    waiting = [root]
    while waiting:
        kind = (node := waiting.pop()).type
        if kind in _EFFECTS:
            return True
        if kind not in _UNCALLED and not kind.startswith("jsx"):
            budget.spend(node.child_count * _COST_PER_NODE)
            waiting += node.children
    return False
