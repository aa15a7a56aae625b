"""Cut single tags out of a text and have lexbor read them.

A whole-document parse is quadratic in nesting, gives no offsets, and hides tags that come alive
when markup is reparsed or lands in another element. Single tags have none of these faults.
"""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from xssguard import costs
from xssguard.detect.vocabulary import COMPUTED_DIRECTIVE, DIRECTIVE, EVENTS
from xssguard.limits import Budget

_SPACE = r"\t\n\f\r "
_NAME = rf"[^{_SPACE}/>][^{_SPACE}/>=]*+"
VALUE = re.compile(rf"""[{_SPACE}]*+(?:"[^"]*+"?|'[^']*+'?|[^{_SPACE}>]*+)""")
_VALUE = rf"(?:[{_SPACE}]*+={VALUE.pattern})?+"
_NAMED_ATTRIBUTE = re.compile(rf"({_NAME}){_VALUE}")
ATTRIBUTES = re.compile(rf"(?:[{_SPACE}/]*+{_NAME}{_VALUE})*+[{_SPACE}/]*+>?")
TAG = re.compile(rf"<([a-zA-Z][^{_SPACE}/>]*+)({ATTRIBUTES.pattern})")

URL_ATTRIBUTES = frozenset(
    {"action", "background", "code", "codebase", "data", "dynsrc", "formaction", "from", "href"}
    | {"lowsrc", "poster", "src", "to", "values", "xlink:href"}
)
_OF_INTEREST = (
    EVENTS | URL_ATTRIBUTES | {"classid", "content", "http-equiv", "is", "srcdoc", "type"}
)
is_directive = re.compile(f"{DIRECTIVE}|{COMPUTED_DIRECTIVE}.*").fullmatch


class Tag(NamedTuple):
    name: str
    attributes: dict[str, str]
    start: int
    end: int


def read_attributes(source: str, budget: Budget) -> dict[str, str]:
    """Only those that can run or load something: lexbor compares each with all before it."""
    budget.spend(costs.CUT_TAG + len(source) * costs.CUT_TAG_BYTE)
    kept: dict[str, str] = {}
    for attribute in _NAMED_ATTRIBUTE.finditer(source):
        budget.spend(costs.CUT_ATTRIBUTE + len(kept))
        if (name := attribute[1].lower()) in _OF_INTEREST or is_directive(name):
            kept.setdefault(name, attribute[0])
    if not kept:
        return {}
    tag = f"<p {' '.join(kept.values())}".encode("utf-8", "replace")
    if (parsed := budget.paid.get(tag)) is None:
        parsed = _parse_attributes(tag, budget)
        budget.paid.keep(tag, parsed, 4 * len(tag))
    return dict(parsed)


def _parse_attributes(tag: bytes, budget: Budget) -> dict[str, str]:
    # The page's next quote would close a value that the sender left open.
    for closing in (b" >", b'" >', b"' >"):
        budget.spend(costs.PARSED_TAG + len(tag) * costs.CUT_TAG_BYTE)
        if (element := LexborHTMLParser(tag + closing).css_first("p")) is not None:
            return {name: value or "" for name, value in element.attributes.items()}
    return {}


def read_tag(match: re.Match[str], budget: Budget) -> Tag:
    name = match[1].lower().rpartition(":")[2]
    return Tag(name, read_attributes(match[2], budget), *match.span())
