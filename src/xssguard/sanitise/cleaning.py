"""nh3, behind a bound on what its parser may cost."""

import re

import nh3

# Steps of the parser for one request: a few tenths of a second.
WORK = 100_000_000

_CLEANER = nh3.Cleaner(
    attributes={**nh3.ALLOWED_ATTRIBUTES, "*": {"class", "dir", "lang", "title"}}, link_rel=None
)
_NAME = r"[a-z][a-z0-9-]*+"
_ATTRIBUTES = r"""(?:[ \t\r\n]++[\w:-]++(?:=(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]++))?+){0,64}+ *+/?"""
_VOID = re.compile(rf"<(?:br|hr|img|input|wbr)\b{_ATTRIBUTES}>", re.IGNORECASE)
_CLOSED = re.compile(rf"<({_NAME}){_ATTRIBUTES}>[^<]*+</\1>", re.IGNORECASE)
_ODD_TAG = re.compile(rf"</?(?=[a-z])(?!{_NAME}{_ATTRIBUTES}>)", re.IGNORECASE)
_FORMATTING = re.compile(
    r"<(?:a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?![a-z0-9-])"
    rf"(?:{_ATTRIBUTES}>|.*)",
    re.IGNORECASE | re.DOTALL,
)
_BEFORE_ATTRIBUTE = re.compile(r"""[\s/"']++""")
_MERGED = re.compile(r"<(?:html|body)", re.IGNORECASE)
_MERGE_COST = 256
_TAGS_PER_STEP = 40
_NESTING_PASSES = 12
_COPY_COST = 50


def clean(html: str) -> str:
    return _CLEANER.clean(html)


def cost(html: str) -> int:
    """An upper estimate. An HTML parser is quadratic in several ways, and a sender can use each."""
    tags = html.count("<")
    unclosed = _VOID.sub("", html)
    for _ in range(_NESTING_PASSES):
        unclosed = _CLOSED.sub("", unclosed)
    # Each tag searches the open elements, and each block gets a copy of the open formatting.
    searching = tags * unclosed.count("<")
    copying = tags * _COPY_COST * sum(map(len, _FORMATTING.findall(unclosed)))
    # Each attribute is compared with those before it, and an odd tag may never end.
    odd = _ODD_TAG.search(html)
    attributes = _BEFORE_ATTRIBUTE.subn("", html[odd.start() :])[1] if odd else 0
    # Every <html> and <body> adds its attributes to one element.
    attributes += _MERGE_COST * len(_MERGED.findall(html))
    # Content that a table pushes out is slow too, even when it is well formed.
    return len(html) + searching + copying + attributes**2 + tags**2 // _TAGS_PER_STEP
