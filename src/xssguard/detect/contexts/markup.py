"""A reading placed in HTML: as text, in an attribute, a comment or a raw-text element."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain

from xssguard import costs
from xssguard.detect.contexts.gadgets import is_gadget, uses_own_document
from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.contexts.tags import (
    ATTRIBUTES,
    TAG,
    URL_ATTRIBUTES,
    VALUE,
    Tag,
    read_attributes,
    read_tag,
)
from xssguard.detect.contexts.urls import judge_url
from xssguard.detect.evidence import Evidence, Sign
from xssguard.detect.vocabulary import EVENTS
from xssguard.limits import Budget, OutOfWorkError
from xssguard.text.escapes import ENTITIES
from xssguard.text.names import RAW_TEXT_ELEMENT
from xssguard.verdict import Context

_LOADERS = frozenset({"applet", "base", "embed", "frame", "iframe", "isindex", "object", "portal"})
_LOADING_ATTRIBUTES = URL_ATTRIBUTES | {"classid", "type"}
_SCRIPT_TYPE = re.compile(r"|module|importmap|.{0,24}script(?:1\.\d)?", re.IGNORECASE)
_SCRIPT_END = re.compile(r"</(?:\w{1,16}:)?script", re.IGNORECASE)
_PLAIN_SCRIPT_END = re.compile(r"</script[\t\n\f\r />]", re.IGNORECASE)
# Inside SVG a script's text is markup: comments and child elements are not part of its code.
_NOT_SVG_TEXT = re.compile(
    r"<!\[CDATA\[|\]\]>|<!--.*?(?:-->|\Z)"
    r"""|<[a-zA-Z](?:"[^"]*+"?|'[^']*+'?|[^>])*+>?(?:(?<!/>)[^<]*+</[^<>]*+>)?"""
    r"|<[/!?][^<>]*+>",
    re.DOTALL,
)
_REFRESH = re.compile(r"""\s*+[\d.]*+\s*+[;,]\s*(?:url\s*=\s*)?["']?""", re.IGNORECASE)
_TAG_START = re.compile(r"<[a-zA-Z]")
_VALUE_WITH_BRACKET = re.compile(r"""=[\t\n\f\r ]*+(?:"[^">]*+|'[^'>]*+)>""")
_LEAVES = re.compile(
    r"""(?P<attribute>["'])[\s/]{0,16}+>|(?P<comment>--!?>)|(?P<bare>>)"""
    rf"|<(?P<raw>/{RAW_TEXT_ELEMENT})?",
    re.IGNORECASE,
)
_LEFT_CONTEXT = {
    "attribute": Context.ATTRIBUTE,
    "comment": Context.COMMENT,
    "bare": Context.BARE_ATTRIBUTE,
    "raw": Context.RAW_TEXT,
}
_HOSTS = (
    ('a="', Context.ATTRIBUTE),
    ("a='", Context.ATTRIBUTE),
    ("a=", Context.BARE_ATTRIBUTE),
    ("", Context.BARE_ATTRIBUTE),
)
_INNER_STARTS_TRIED = 2
_SCRIPT_ENDS_TRIED = 4
_DEEPEST_DOCUMENT = 8


def markup_evidence(
    text: str, points: list[int], budget: Budget, depth: int = 0
) -> Iterator[Evidence]:
    """Read only the tags that hold one of the sorted `points`, which the gate chose."""
    budget.spend(costs.MARKUP + len(text) // 2)
    context = _left_context(text)
    for tag in _tags_at(text, points, budget):
        for sign, end in _tag_signs(tag, text, budget, depth):
            yield Evidence(sign, context, tag.start, end, portable=True)
    if depth == 0:
        yield from _attribute_breakouts(text, points, budget)


def _holds(points: list[int], start: int, end: int) -> bool:
    index = bisect_left(points, start)
    return index < len(points) and points[index] < end


def _tags_at(text: str, points: list[int], budget: Budget) -> Iterator[Tag]:
    """Whatever came before it, a tag is the first to start after some `>`.

    So a tag inside another's attribute is found too, as it is once the page ends the outer one.
    """
    # Only a quoted `>` lets a tag reach a point from farther back.
    quoted = _VALUE_WITH_BRACKET.finditer(text, 0, points[-1] + 1 if points else 0)
    starts: list[int] = []
    tried: set[int] = set()
    position = 0
    for mark in sorted({*points, *map(re.Match.start, quoted)}):
        if (bracket := text.rfind(">", position, mark)) >= 0:
            starts, position = [], bracket
        budget.spend(costs.MARKUP_POINT + text.count("<", position, mark) * costs.PASSED_TAG)
        starts += map(re.Match.start, _TAG_START.finditer(text, position, mark + 2))
        position = mark
        # A filter or a reparse may also bring the nearest ones to life.
        for start in sorted({*starts[:1], *starts[-_INNER_STARTS_TRIED:]} - tried):
            tried.add(start)
            if tag := TAG.match(text, start):
                budget.spend((tag.end() - start) * 5)
                if _holds(points, *tag.span()):
                    yield read_tag(tag, budget)


def _attribute_breakouts(text: str, points: list[int], budget: Budget) -> Iterator[Evidence]:
    """The reading goes on inside a tag of the page's own."""
    for opening, context in _HOSTS:
        if (start := text.find(quote := opening[2:])) < 0:
            continue
        value = VALUE.match(text) if opening and not quote else None
        host = ATTRIBUTES.match(text, value.end() if value else start + len(quote))
        end = host.end() if host else 0
        budget.spend(end * 2)
        if not _holds(points, 0, end):
            continue
        attributes = read_attributes(opening + text[:end], budget)
        for sign in _attribute_signs(attributes, budget, 0):
            yield Evidence(sign, context, start, end)


def _tag_signs(tag: Tag, text: str, budget: Budget, depth: int) -> Iterator[tuple[Sign, int]]:
    if tag.name == "script":
        yield _script_sign(tag, text, budget)
    for sign in _attribute_signs(tag.attributes, budget, depth):
        yield sign, tag.end
    if uses_own_document(tag):
        yield Sign.GADGET, tag.end
    content = tag.attributes.get("content", "")
    if tag.name == "meta" and "http-equiv" in tag.attributes and (delay := _REFRESH.match(content)):
        yield judge_url(content[delay.end() :], budget) or Sign.REMOTE_CONTENT, tag.end
    elif tag.name in _LOADERS and not _LOADING_ATTRIBUTES.isdisjoint(tag.attributes):
        yield Sign.REMOTE_CONTENT, tag.end


def _script_sign(tag: Tag, text: str, budget: Budget) -> tuple[Sign, int]:
    ends = (match.start() for match in _SCRIPT_END.finditer(text, tag.end))
    code_end = next(ends, len(text))
    budget.spend(code_end - tag.end)
    end = text.find(">", code_end, code_end + 32) + 1 or code_end
    runs = _SCRIPT_TYPE.fullmatch(tag.attributes.get("type", "").strip()) and (
        any(tag.attributes.get(name, "").strip() for name in ("src", "href", "xlink:href"))
        or _holds_code(text, tag.end, chain([code_end], ends, [len(text)]), budget)
    )
    return (Sign.SCRIPT_ELEMENT if runs else Sign.IDLE_SCRIPT_ELEMENT), end


def _holds_code(text: str, start: int, ends: Iterable[int], budget: Budget) -> bool:
    """What looks like the end tag may be part of a string, a comment or a child's attribute."""
    for tried, end in enumerate(ends):
        if tried == _SCRIPT_ENDS_TRIED:
            return True
        code = text[start:end]
        budget.spend(len(code) * 2 + code.count("<") * costs.PASSED_TAG)
        # With no end tag, a lone word after the start tag is a sentence about the element.
        least = Code.IDLE if end < len(text) else Code.CALLING
        if judge_code(code, budget) >= least:
            return True
        in_svg = ENTITIES.run(_NOT_SVG_TEXT.sub("", code), budget)
        if in_svg != code and judge_code(in_svg, budget) >= least:
            return True
        if "<" not in code and _PLAIN_SCRIPT_END.match(text, end):
            break
    return False


def _works(code: str, budget: Budget) -> bool:
    return judge_code(code, budget) >= Code.CALLING


def _attribute_signs(attributes: dict[str, str], budget: Budget, depth: int) -> Iterator[Sign]:
    for name, value in attributes.items():
        if name in EVENTS:
            yield Sign.HANDLER if _works(value, budget) else Sign.IDLE_HANDLER
        elif name in URL_ATTRIBUTES:
            for address in value.split(";") if name == "values" else (value,):
                budget.spend(costs.ADDRESS)
                if sign := judge_url(address, budget):
                    yield sign
        elif name == "srcdoc":
            if depth == _DEEPEST_DOCUMENT:
                raise OutOfWorkError
            every_tag = [match.start() for match in _TAG_START.finditer(value)]
            for evidence in markup_evidence(value, every_tag, budget, depth + 1):
                yield evidence.sign
        elif is_gadget(name, value, budget):
            yield Sign.GADGET


# No `<` comes first, and no `="` that would make the quote the end of the sender's own attribute.
_BREAKOUT = re.compile(
    r"""(?:[^<>"'=]++|=(?!["'][^>"'])|(?<=\w)'(?=\w))*+"""
    r"""(?P<exit>["'][\s"'`\\/;)]*+>|(?<!-)--!?>|(?<![=-])/?>(?=[\s>]*+<)"""
    rf"|</{RAW_TEXT_ELEMENT}\s*+>)[^<]{{0,64}}+</?[a-z]",
    re.IGNORECASE,
)
# Prose and cut-off markup have words before their next tag; passwords seldom finish one.
_TIGHT_BREAKOUT = re.compile(r"""["']{1,4}\s?/?>{1,4}\s?</?[a-zA-Z]\w*+(?:[\s/][^<>]*+)?>""")


def markup_breakouts(text: str, budget: Budget) -> Iterator[Evidence]:
    budget.spend(len(text))
    if found := _BREAKOUT.match(text):
        start = found.start("exit")
        if tight := _TIGHT_BREAKOUT.match(text, start):
            yield Evidence(Sign.ATTRIBUTE_BREAKOUT, Context.ATTRIBUTE, *tight.span())
        yield Evidence(Sign.MARKUP_BREAKOUT, _left_context(text), start, found.end())


def _left_context(text: str) -> Context:
    """The context that the reading's first piece of syntax was written to leave."""
    left = _LEAVES.search(text)
    return _LEFT_CONTEXT.get(left.lastgroup or "", Context.HTML) if left else Context.HTML


_LONGEST_STRAY = 256


def stray_handlers(text: str, spans: list[tuple[int, int]], budget: Budget) -> Iterator[Evidence]:
    """Handlers that no context above makes an attribute, such as those behind a broken tag."""
    for start, _ in spans:
        piece = text[start : start + _LONGEST_STRAY].lstrip("\"'`/ \t\r\n").partition(">")[0]
        name, value = next(iter(read_attributes(piece, budget).items()), ("", ""))
        if name in EVENTS and _works(value, budget):
            yield Evidence(Sign.STRAY_HANDLER, Context.BARE_ATTRIBUTE, start, start + len(piece))
