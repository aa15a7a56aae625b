"""Syntax trees, for the scripts that have no carrier and are judged by what they do."""

import re

from tree_sitter import Node

from xssguard import costs
from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.limits import Budget
from xssguard.text.syntax import syntax_tree

# Parsing costs as much as scoring three times over, so it gets less once spare work is used up.
_LONGEST_PARSED, _LONGEST_WITHOUT_SPARE = 16 * 1024, 512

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
# The grammar ends its input at NUL, and lacks some of the language's spaces and line ends.
_ODD_SPACE = re.compile("[\v\f\xa0\u1680\u2000-\u200a\u202f\u205f\u3000\ufeff]")
_FOR_THE_GRAMMAR = (("\r", "\n"), ("\u2028", "\n"), ("\u2029", "\n"), ("\0", "\x01"))


def parse(code: str, budget: Budget) -> Node | None:
    """None for code that is broken, or too long to be worth it: the network judges that alone."""
    longest = _LONGEST_PARSED if budget.has_spare else _LONGEST_WITHOUT_SPARE
    if len(code) > longest or judge_code(code, budget) < Code.IDLE:
        return None
    if not code.isascii() or not code.isprintable():
        code = _ODD_SPACE.sub(" ", code)
        for character, known in _FOR_THE_GRAMMAR:
            code = code.replace(character, known)
    if (root := syntax_tree(code, budget)) is not None:
        budget.spend(root.descendant_count * costs.TREE_NODE)
    return root


def has_effect(root: Node, budget: Budget) -> bool:
    waiting = [root]
    while waiting:
        kind = (node := waiting.pop()).type
        if kind in _EFFECTS:
            return True
        if kind not in _UNCALLED and not kind.startswith("jsx"):
            budget.spend(node.child_count * costs.TREE_NODE)
            waiting += node.children
    return False
