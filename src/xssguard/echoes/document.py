"""A page as lexbor parses it: the place of a marker, and all the script that would run."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser, LexborNode

from xssguard.detect.vocabulary import EVENTS
from xssguard.text.names import RAW_TEXT_ELEMENTS

_DEEPEST_FRAME = 3
_RUNS = re.compile(r"|module|(?:text|application)/(?:x-)?(?:java|ecma|j|live)script[\d.]*", re.I)
_SCRIPT_URL = re.compile(r"[\x00- ]*+javascript:", re.IGNORECASE)
_IGNORED_IN_URL = re.compile(r"[\t\r\n]")
_OTHER_HOST = re.compile(r"[\x00- ]*+(?:data:.*|(?:https?:)?[/\\]{2,}+[^/\\?#]*+)", re.I | re.S)
# Lexbor parses as a browser with scripts off would.
_NOSCRIPT = re.compile(r"(</?)noscript\b", re.IGNORECASE)
_TEMPLATE = re.compile(r"(</?)template\b", re.IGNORECASE)

# The addresses that a browser goes to, where a script URL would run.
FOLLOWED = frozenset(
    {("a", "href"), ("a", "xlink:href"), ("area", "href"), ("form", "action")}
    | {("button", "formaction"), ("input", "formaction"), ("iframe", "src"), ("frame", "src")}
    | {("animate", "to"), ("animate", "values"), ("set", "to")}
)
SCRIPT_SOURCES = frozenset({("script", "src"), ("script", "href"), ("script", "xlink:href")})


class Spot(NamedTuple):
    """`text` is the text, comment, attribute name or attribute value that holds a marker."""

    element: str
    attribute: str | None
    text: str
    is_name: bool = False
    is_comment: bool = False
    is_code: bool = False

    @property
    def is_raw_text(self) -> bool:
        return self.attribute is None and self.element in (*RAW_TEXT_ELEMENTS, "plaintext")


class Scripts(NamedTuple):
    """`inline` is what a Content Security Policy without 'unsafe-inline' would stop."""

    inline: Counter[str]
    trusted: Counter[str]
    sources: Counter[str]


def script_url_code(address: str) -> str | None:
    scheme = _SCRIPT_URL.match(address := _IGNORED_IN_URL.sub("", address))
    return unquote(address[scheme.end() :]) if scheme else None


def spots(page: str, marker: str) -> Iterator[Spot]:
    """A template's content is inert, but a value can leave it, so it is searched too."""
    for node in _nodes(_TEMPLATE.sub(r"\1x-template", page)):
        if node.is_element_node:
            element = node.tag or ""
            if marker in element:
                yield Spot(element, element, element, is_name=True)
            for name, value in node.attributes.items():
                if marker in name:
                    yield Spot(element, name, name, is_name=True)
                if value and marker in value:
                    yield Spot(element, name, value, is_code=name in EVENTS)
        elif node.is_comment_node:
            if marker in (text := node.comment_content or ""):
                yield Spot("", None, text, is_comment=True)
        elif marker in (text := node.text_content or "") and (parent := node.parent):
            yield Spot(parent.tag or "", None, text, is_code=_is_script(parent))


def scripts(page: str, depth: int = 0) -> Scripts:
    found = Scripts(Counter(), Counter(), Counter())
    for node in filter(lambda node: node.is_element_node, _nodes(page)):
        element, attributes = node.tag or "", node.attributes
        for name, value in attributes.items():
            if not value:
                continue
            if name in EVENTS:
                found.inline[value] += 1
            elif (element, name) in FOLLOWED and (code := script_url_code(value)):
                found.inline[code] += 1
            elif (element, name) in SCRIPT_SOURCES and _is_script(node):
                host = _OTHER_HOST.match(value)
                found.sources[host[0] if host else ""] += 1
            elif name == "srcdoc" and depth < _DEEPEST_FRAME and _allows_scripts(node):
                for outer, inner in zip(found, scripts(value, depth + 1), strict=True):
                    outer.update(inner)
        if _is_script(node) and "src" not in attributes:
            (found.trusted if "nonce" in attributes else found.inline)[node.text(deep=False)] += 1
    return found


def _nodes(page: str) -> Iterator[LexborNode]:
    root = LexborHTMLParser(_NOSCRIPT.sub(r"\1noembed", page)).root
    # Comments may stand before the root element.
    return (root.parent or root).traverse(include_text=True) if root else iter(())


def _is_script(node: LexborNode) -> bool:
    if (node.tag or "").rpartition(":")[2] != "script":
        return False
    return _RUNS.fullmatch((node.attributes.get("type") or "").strip()) is not None


def _allows_scripts(frame: LexborNode) -> bool:
    return "allow-scripts" in (frame.attributes.get("sandbox", "allow-scripts") or "")
