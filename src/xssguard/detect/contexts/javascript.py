"""Whether a text is JavaScript, and whether running it would do anything."""

import re
import threading
from enum import Enum, auto

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from xssguard.limits import Budget

LONGEST_PARSED = 16 * 1024
_ALWAYS_PARSED = 256
_PARSE_COST = 3000
_PARSE_COST_PER_CHARACTER = 80
_RECOVERY_COST_PER_CHARACTER = 500

_LANGUAGE = Language(tree_sitter_javascript.language())
_parsers = threading.local()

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
_AS_THE_GRAMMAR_KNOWS = (
    dict.fromkeys((0xB, 0xC, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000), " ")
    | dict.fromkeys((0xD, 0x2028, 0x2029), "\n")
    | {0xFEFF: " ", 0: "\x01"}
)

_KEYWORD = (
    "(?:as|async|await|break|case|class|const|continue|default|delete|do|else|export|extends|for"
    "|from|function|get|import|in|instanceof|let|new|of|return|set|static|throw|typeof|using|var"
    r"|void|yield)\b"
)
_WORD = r"[\w$\\]"
_UNTIL_PROSE = re.compile(
    rf"""(?:
        /\*.*?(?:\*/|\Z) | (?://|<!--|-->)[^\n]*+
      | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' | `(?:[^`\\]|\\.)*+`
      | /(?:[^/\\\n]|\\.)*+/
      | {_KEYWORD} | {_WORD}++(?![ \t]++(?!{_KEYWORD}){_WORD})
      | [^\w$\\"'`]
    )*+""",
    re.VERBOSE | re.DOTALL,
)


class Code(Enum):
    INVALID = auto()
    IDLE = auto()
    WORKING = auto()
    # Reads like code, but is longer than we parse.
    OVERSIZED = auto()


def judge_code(code: str, budget: Budget) -> Code:
    parsed = parse(code, budget)
    if isinstance(parsed, Code):
        return parsed
    return Code.WORKING if has_effect(parsed) or _IMPLICIT_CALL.search(code) else Code.IDLE


def parse(code: str, budget: Budget) -> Node | Code:
    """The syntax tree, or the reason that there is none."""
    if not code.isascii() or not code.isprintable():
        code = code.translate(_AS_THE_GRAMMAR_KNOWS)
    # Tree-sitter recovers from errors slowly, so long prose is turned away by its adjacent words.
    if len(code) > _ALWAYS_PARSED:
        budget.spend(len(code) * 5)
        if _UNTIL_PROSE.fullmatch(code) is None:
            return Code.INVALID
        if len(code) > LONGEST_PARSED:
            return Code.OVERSIZED
    budget.spend(_PARSE_COST + len(code) * _PARSE_COST_PER_CHARACTER)
    if not hasattr(_parsers, "parser"):
        _parsers.parser = Parser(_LANGUAGE)
    root: Node = _parsers.parser.parse(code.encode("utf-8", "replace")).root_node
    if root.has_error:
        budget.spend(len(code) * _RECOVERY_COST_PER_CHARACTER)
        return Code.INVALID
    return root


def has_effect(root: Node) -> bool:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _EFFECTS:
            return True
        if node.type not in _UNCALLED and not node.type.startswith("jsx"):
            waiting.extend(node.children)
    return False
