"""A script without its data. A page's own scripts differ in their data from visit to visit."""

from typing import NamedTuple

import tree_sitter_javascript
from tree_sitter import Language, Parser

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_DATA = frozenset({"string", "number", "true", "false", "null"})


class Shape(NamedTuple):
    code: bytes
    strings: tuple[str, ...]


def shape_of(script: str) -> Shape:
    source = script.strip().encode("utf-8", "replace")
    root = Parser(_JAVASCRIPT).parse(source).root_node
    if root.has_error:
        return Shape(source, ())
    pieces, strings, position = [], [], 0
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.type not in _DATA:
            waiting += reversed(node.children)
            continue
        pieces.append(source[position : node.start_byte])
        position = node.end_byte
        if node.type == "string":
            strings.append(source[node.start_byte + 1 : position - 1].decode())
    return Shape(b"\0".join([*pieces, source[position:]]), tuple(strings))
