"""What a Markdown document may put into a page, as texts for the detector."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from xssguard import costs
from xssguard.detect.detector import Offence
from xssguard.limits import Budget
from xssguard.text.markdown_code import Span, find_code, render
from xssguard.verdict import Context

# A link, an image, a reference's definition or an autolink. Escapes may hide the scheme's colon.
_DESTINATION = re.compile(
    r"(?:\][(:](?:[\s>]|&[#\w]++;)*+<?|<)(?=(?!https?://)([\w\s\x00-\x1f]{0,80}+[:&\\%]))"
)
_SCRIPT_SCHEME = re.compile(r"(?:javascript|vbscript|data):", re.IGNORECASE)
_DROPPED_FROM_URL = re.compile(r"[\x00-\x20\\]++")
_PUNCTUATION_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_QUOTE_MARKS = re.compile(r"^[ \t]*+>[ \t>]*+", re.MULTILINE)
_TAG_GOES_ON = re.compile(r"<[A-Za-z][^<\n]*+\n")
_JOINED_BY_RENDERING = re.compile(r"[\x02\x03]|(?<![A-Za-z])[Oo][Nn][A-Za-z]{3,}+[\s>]*+=")
_URL_EDGE = re.compile(r"[()\n]")
_LONGEST_URL = 4096
# Python-Markdown removes these, which joins what they stood between.
_PLACEHOLDER_MARKS = str.maketrans("", "", "\x02\x03")


class Rendering(NamedTuple):
    """`start` is where `text` stands in the document, or None if it has no such place."""

    text: str
    context: Context
    start: int | None = 0

    def place(self, offence: Offence, document: str) -> Offence:
        """As an offence in the document, if it stands there as it is."""
        if self.start is None or offence.reading.steps:
            return offence
        start, end = (min(self.start + edge, len(document)) for edge in offence.span)
        return offence._replace(reading=offence.reading._replace(text=document), span=(start, end))


def renderings(document: str, budget: Budget) -> list[Rendering]:
    """The first is the document without its code."""
    code = find_code(document, budget)
    text = _without(document, code.spans)
    start = 0 if len(joined := text.translate(_PLACEHOLDER_MARKS)) == len(text) else None
    found = [Rendering(text, Context.HTML), Rendering(joined, Context.HTML, start)]
    if _TAG_GOES_ON.search(joined):
        # In a quotation, the `>` that starts a line does not end the tag.
        joined = _QUOTE_MARKS.sub(lambda marks: " " * len(marks[0]), joined)
        found.append(Rendering(joined, Context.HTML, start))
    if code.has_odd_tag:
        found.append(Rendering(joined, Context.BARE_ATTRIBUTE, start))
        found.append(Rendering(render(document, budget), Context.HTML, None))
    found += (
        Rendering(url, Context.URL, None if start is None else at)
        for at, url in _script_urls(joined, budget)
    )
    return [*dict.fromkeys(found)]


def may_gain_signals(document: str, budget: Budget) -> bool:
    """Whether rendering could make a handler or a script URL of what is none yet."""
    return bool(_JOINED_BY_RENDERING.search(document)) or any(_script_urls(document, budget))


def _without(document: str, spans: list[Span]) -> str:
    """Positions are kept, so that a finding's span holds for the document."""
    pieces, position = list[str](), 0
    for start, end in spans:
        pieces += document[position:start], " " * (end - start)
        position = end
    return "".join(pieces) + document[position:]


def _script_urls(text: str, budget: Budget) -> Iterator[tuple[int, str]]:
    for destination in _DESTINATION.finditer(text):
        budget.spend(costs.MARKDOWN_LINK)
        rest = text[destination.end() : destination.end() + _LONGEST_URL]
        budget.spend(rest.count("&") * costs.MARKDOWN_ENTITY + len(rest) * costs.MARKDOWN_BYTE)
        rest = html.unescape(_PUNCTUATION_ESCAPE.sub(r"\1", rest))
        if scheme := _SCRIPT_SCHEME.match(_DROPPED_FROM_URL.sub("", rest)):
            # Renderers end the address in different places, so each ending is judged.
            code = rest.partition(":")[2]
            ends = [code, _until_closed(code), code.partition(">")[0], *code.split(None, 1)[:1]]
            for each in dict.fromkeys(ends):
                yield destination.end(), scheme[0] + each


def _until_closed(code: str) -> str:
    depth = 0
    for edge in _URL_EDGE.finditer(code):
        depth += 1 if edge[0] == "(" else -1
        if depth < 0 or edge[0] == "\n":
            return code[: edge.start()]
    return code
