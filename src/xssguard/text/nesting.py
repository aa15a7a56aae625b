"""A page's tags and their depth, without parsing it: a parser's time grows with depth squared."""

import re
from collections import Counter
from collections.abc import Iterator

MAX_DEPTH = 1024

_TOKEN = re.compile(
    r"""<!--.*?(?:-->|\Z)|<(?P<raw>script|style|textarea|title)\b.*?(?:</(?P=raw)|\Z)"""
    r"""|<(?P<end>/?)(?P<name>[a-z][^\s/>]*+)(?:"[^"]*+"|'[^']*+'|[^>])*+""",
    re.I | re.S,
)
_NEVER_NESTS = re.compile(
    r"area|base|br|col|dd|dt|embed|hr|img|input|li|link|meta|option|p|source|t[dhr]|track|wbr"
    r"|circle|ellipse|line|path|poly(?:gon|line)|rect|stop|use"
)


def tags(source: str) -> Iterator[tuple[int, str, int]]:
    """Each start tag's position and name, and about how deep it stands."""
    open_tags: Counter[str] = Counter()
    depth = 0
    for token in _TOKEN.finditer(source):
        name = (token["name"] or token["raw"] or "").lower()
        if token["name"] and not _NEVER_NESTS.fullmatch(name):
            step = -min(open_tags[name], 1) if token["end"] else 1
            open_tags[name] += step
            depth += step
        if not token["end"]:
            yield token.start(), name, depth


def nests_too_deep(source: str) -> bool:
    return source.count("<") > MAX_DEPTH and any(depth > MAX_DEPTH for *_, depth in tags(source))
