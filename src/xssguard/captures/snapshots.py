"""DOM snapshots: what can run in a page, less what also stands in a known-good snapshot of it."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode

from xssguard.captures.records import Record, Value
from xssguard.captures.script_shapes import shape_of
from xssguard.errors import InputError
from xssguard.limits import MIB
from xssguard.text.nesting import MAX_DEPTH, tags
from xssguard.verdict import Context

KIND = "DOM snapshot"
MAX_BYTES = 16 * MIB
_MAX_TEMPLATE_DEPTH = 16
_PATH_STEPS = 6
_GOOD = ".good"

_START = re.compile(r"\s*+(?:<!--.*?-->\s*+){0,8}+<(?:!doctype\s++html|html)\b", re.I | re.S)
_RUNS = re.compile(r"|module|importmap|.*(?:script|script1\.\d)(?:;.*)?", re.I | re.S)
_SCRIPT_URL = re.compile(r"[\x00- ]*+(?:(?:java|vb)script:|data:(?!image/(?!svg)))", re.I)
_ADDRESSES = {"href", "xlink:href", "src", "action", "formaction", "data", "to", "from", "values"}
_LOADS = {"iframe": "src", "frame": "src", "embed": "src", "object": "data", "base": "href"}
_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{|\}\}).)*+\}\}", re.S)


class _Part(NamedTuple):
    """Two parts with one `identity` are the same but for their `strings`."""

    identity: Hashable
    text: str
    context: Context
    evidence: str = ""
    strings: tuple[str, ...] = ()


def is_snapshot(head: str, name: str, baseline: Path | None) -> bool:
    """A list of attacks may start like a page, so content alone never makes a snapshot."""
    starts_as_page = _START.match(head) is not None
    if name.lower().removesuffix(".gz").endswith((".html", ".htm")):
        return starts_as_page or baseline is not None or baseline_beside(name).is_file()
    return starts_as_page and baseline is not None


def baseline_beside(snapshot: str) -> Path:
    """`cart.good.html` for `cart.html`. A known-good snapshot is its own."""
    path = Path(snapshot.removesuffix(".gz") or "snapshot.html")
    return path if path.stem.endswith(_GOOD) else path.with_stem(path.stem + _GOOD)


def read_snapshot(file: BinaryIO, baseline: Path) -> list[Record]:
    """One record for each element with something new. Raises `InputError` with a clause."""
    if not baseline.is_file():
        raise InputError(
            f"it is a DOM snapshot, and there is no known-good one at {baseline}; save one there "
            "(`scan` also takes --baseline, and with `--input-format lines` reads it as values)"
        )
    with baseline.open("rb") as good:
        own = [part for *_, parts in _elements(good, str(baseline)) for part in parts]
    identities = {part.identity for part in own}
    strings = {string for part in own for string in part.strings}
    records = []
    for line, path, parts in _elements(file, "it"):
        values: list[Value] = []
        for part in parts:
            if part.identity in identities:
                values += (Value(path, text) for text in part.strings if text not in strings)
            else:
                values.append(Value(path, part.text, False, part.context, part.evidence))
        if values:
            records.append(Record(line=line, kind=KIND, values=values))
    return records or [Record(line=1, kind=KIND)]


def _elements(file: BinaryIO, subject: str) -> Iterator[tuple[int, str, list[_Part]]]:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{subject} is over {MAX_BYTES // MIB} MiB")
    try:
        source = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{subject} is not UTF-8; save it as UTF-8") from None
    lines = _lines_of_tags(source, subject)
    root = LexborHTMLParser(source).root
    waiting: list[tuple[LexborNode, tuple[str, ...], int]] = [(root, ("html",), 0)] if root else []
    while waiting:
        node, path, templates = waiting.pop()
        line = next(lines.get(_tag(node), iter(())), 1)
        if parts := list(_parts(node)):
            yield line, " > ".join(path), parts
        if _tag(node) == "template":
            if (templates := templates + 1) > _MAX_TEMPLATE_DEPTH:
                raise InputError(f"{subject} nests over {_MAX_TEMPLATE_DEPTH} templates")
            # A template's content is outside the tree. In a table, even a lone cell is kept.
            content = (node.html or "").partition(">")[2]
            node = LexborHTMLParser(f"<table>{content}").body or node
        children = [(child, (*path, step)[-_PATH_STEPS:]) for child, step in _children(node)]
        waiting += ((child, steps, templates) for child, steps in reversed(children))


def _lines_of_tags(source: str, subject: str) -> dict[str, Iterator[int]]:
    """The parser keeps no positions, so an element gets the line of the next tag of its name."""
    lines: dict[str, list[int]] = defaultdict(list)
    line, position = 1, 0
    for start, name, depth in tags(source):
        if depth > MAX_DEPTH:
            raise InputError(f"{subject} nests elements over {MAX_DEPTH:,} deep")
        line, position = line + source.count("\n", position, start), start
        lines[name].append(line)
    return {name: iter(numbers) for name, numbers in lines.items()}


def _tag(node: LexborNode) -> str:
    return (node.tag or "").lower()


def _children(node: LexborNode) -> Iterator[tuple[LexborNode, str]]:
    children = [child for child in node.iter() if child.is_element_node]
    totals, seen = Counter(map(_tag, children)), Counter[str]()
    for child in children:
        tag = _tag(child)
        seen[tag] += 1
        if name := child.attributes.get("id"):
            yield child, f"{tag[:32]}#{name[:32]}"
        else:
            yield child, tag[:32] + (f":nth-of-type({seen[tag]})" if totals[tag] > 1 else "")


def _parts(node: LexborNode) -> Iterator[_Part]:
    tag = _tag(node)
    attributes = {name: value or "" for name, value in node.attributes.items()}
    for name, value in attributes.items():
        alone = f'<{tag} {name}="{html.escape(value, False).replace(chr(34), "&quot;")}">'
        if name.startswith("on") and value:
            code, strings = shape_of(value)
            yield _Part((tag, name, code), alone, Context.HTML, "", strings)
        elif name == "srcdoc":
            yield _Part((name, value), value, Context.HTML)
        elif name in _ADDRESSES and _SCRIPT_URL.match(re.sub(r"[\t\r\n]", "", value)):
            code, strings = shape_of(value)
            yield _Part((tag, name, code), alone, Context.HTML, "", strings)
        elif _LOADS.get(tag) == name:
            yield _Part((tag, "/".join(value.split("/", 3)[:3])), alone, Context.HTML)
    if tag == "script":
        if _RUNS.fullmatch(attributes.get("type", "").strip()):
            address = next(filter(None, map(attributes.get, ("src", "href", "xlink:href"))), "")
            code, strings = shape_of(node.text())
            # A version in the query is no new script, but a JSONP callback there is.
            address = re.sub(r"\?\w+=[\da-f.]+\Z", "", address)
            evidence = "a script that the known-good snapshot lacks"
            yield _Part((tag, address, code), node.html or "", Context.HTML, evidence, strings)
    elif tag != "style":
        for expression in _EXPRESSION.findall(node.text(deep=False)):
            yield _Part(expression, expression, Context.CLIENT_TEMPLATE)
