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
_PARSE_COST_PER_CHARACTER = 200

_LANGUAGE = Language(tree_sitter_javascript.language())
_parsers = threading.local()

_EFFECTS = frozenset(
    {
        "assignment_expression",
        "augmented_assignment_expression",
        "call_expression",
        "import_statement",
        "new_expression",
        "throw_statement",
    }
)
_UNCALLED = frozenset({"arrow_function", "function_declaration", "function_expression"})
# Conversions call these methods with no call in sight.
_IMPLICIT_CALL = re.compile(r"valueOf|toString|toPrimitive|hasInstance|\bthen\b")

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
    # The grammar ends its input at NUL, and does not know these two line ends.
    source = code.replace("\0", "\x01").replace("\u2028", "\n").replace("\u2029", "\n")
    root = _parsers.parser.parse(source.replace("\r", "\n").encode("utf-8", "replace")).root_node
    if root.has_error:
        return Code.INVALID
    return Code.WORKING if _has_effect(root) or _IMPLICIT_CALL.search(code) else Code.IDLE


def _has_effect(root: Node) -> bool:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type in _EFFECTS:
            return True
        if node.type not in _UNCALLED and not node.type.startswith("jsx"):
            waiting.extend(node.named_children)
    return False
