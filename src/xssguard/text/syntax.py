"""Tree-sitter as a parser that refuses broken JavaScript, where it would rather repair it.

Repair takes quadratic time and memory, in steps that cannot be interrupted, and has no switch.
Only the parser's log tells when it begins. So all but short code is first read with the log on, as
far as its first error, although that is ten times slower than parsing.
"""

import re
import threading

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from xssguard import costs
from xssguard.limits import Budget

_LONGEST_REPAIRED = 256
_REPAIR_BEGINS, _ACCEPTED = "resume version", "accept"
# Whole characters only: the parser crashes if it asks for the rest of one and gets nothing.
_CHUNK = re.compile(rb"(?s).{0,8}[\x80-\xbf]*+")

_LANGUAGE = Language(tree_sitter_javascript.language())
_parsers = threading.local()


def syntax_tree(code: str, budget: Budget) -> Node | None:
    source = code.encode("utf-8", "replace")
    size = len(source)
    # The grammar keeps both readings of each `await +`, so a valid chain of them is quadratic too.
    budget.spend(source.count(b"await") ** 2 * costs.PAIR_OF_AWAITS)
    if size > _LONGEST_REPAIRED and _has_error(source, budget):
        return None
    budget.spend(costs.TREE + size * costs.TREE_BYTE)
    if not hasattr(_parsers, "parser"):
        _parsers.parser = Parser(_LANGUAGE)
    root: Node = _parsers.parser.parse(source).root_node
    if not root.has_error:
        return root
    per_byte = costs.REPAIR_BYTE + size * costs.REPAIR_BYTE_SQUARED
    budget.spend(costs.REPAIR + size * per_byte)
    return None


def _has_error(source: bytes, budget: Budget) -> bool:
    messages, has_error, is_accepted = 0, False, False

    def log(_: object, message: str) -> None:
        nonlocal messages, has_error, is_accepted
        messages += 1
        # Of two ways to read ambiguous code, one may be repaired after the other has succeeded.
        is_accepted = is_accepted or message == _ACCEPTED
        has_error = has_error or (not is_accepted and message.startswith(_REPAIR_BEGINS))

    def read(offset: int, _: object) -> bytes:
        chunk = None if has_error or messages > affordable else _CHUNK.match(source, offset)
        return chunk[0] if chunk else b""

    # A callback must not raise, so one that is out of work only ends the text.
    affordable = budget.left // costs.PARSER_MESSAGE
    Parser(_LANGUAGE, logger=log).parse(read)
    budget.spend(costs.TREE + messages * costs.PARSER_MESSAGE)
    return has_error
