"""Cut single tags out of a text and have lexbor read them.

A whole-document parse is quadratic in nesting, gives no offsets, and hides tags that come alive
when markup is reparsed or lands in another element. Single tags have none of these faults.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from xssguard.limits import Budget

_SPACE = r"\t\n\f\r "
_ATTRIBUTE = (
    rf"[{_SPACE}/]*+[^{_SPACE}/>][^{_SPACE}/>=]*+"
    rf"""(?:[{_SPACE}]*+=[{_SPACE}]*+(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+))?+"""
)
ATTRIBUTES = re.compile(rf"(?:{_ATTRIBUTE})*+[{_SPACE}/]*+>?")
TAG = re.compile(rf"<([a-zA-Z][^{_SPACE}/>]*+)({ATTRIBUTES.pattern})")
# Lexbor compares each attribute with all before it.
_ATTRIBUTE_BATCH = re.compile(rf"(?:{_ATTRIBUTE}){{1,64}}+")
_PARSE_COST = 6000
_PARSE_COST_PER_CHARACTER = 10


class Tag(NamedTuple):
    name: str
    attributes: dict[str, str]
    start: int
    end: int


def read_attributes(source: str, budget: Budget) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for batch in _ATTRIBUTE_BATCH.findall(source):
        budget.spend(_PARSE_COST + len(batch) * _PARSE_COST_PER_CHARACTER)
        # The page's next quote would close a value that the sender left open.
        for closing in ("", '"', "'"):
            page = f"<p {batch}{closing} >".encode("utf-8", "replace")
            if (element := LexborHTMLParser(page).css_first("p")) is not None:
                for name, value in element.attributes.items():
                    attributes.setdefault(name, value or "")
                break
    return attributes


def read_tag(match: re.Match[str], budget: Budget) -> Tag:
    name = match[1].lower().rpartition(":")[2]
    return Tag(name, read_attributes(match[2], budget), *match.span())
