"""A script without its data. A page's own scripts differ in their data from visit to visit."""

from typing import NamedTuple

from xssguard.limits import SPARE_WORK, Budget, OutOfWorkError
from xssguard.text.syntax import syntax_tree

# Enough for any honest script. One that needs more is compared as it stands, data and all.
_WORK_PER_BYTE = 5000
_DATA = frozenset({"string", "number", "true", "false", "null"})


class Shape(NamedTuple):
    code: bytes
    strings: tuple[str, ...]


def shape_of(script: str) -> Shape:
    source = script.strip().encode("utf-8", "replace")
    try:
        root = syntax_tree(source.decode(), Budget(SPARE_WORK + _WORK_PER_BYTE * len(source)))
    except OutOfWorkError:
        root = None
    if root is None:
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
