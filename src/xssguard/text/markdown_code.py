"""Finds the code in a Markdown document that all usual renderers escape.

CommonMark is only one reading. Python-Markdown has its own fences and raw blocks, GitHub's dialect
has tables and bare links, and an unfinished tag makes attributes of whatever follows. Code counts
only where none of that is in play.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from xssguard import costs
from xssguard.limits import Budget

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

Span = tuple[int, int]

# Renderers drop these, or differ on whether they end a line.
_DISPUTED = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x85\u2028\u2029\ufeff]|\r(?!\n)")
_FENCE_LINE = re.compile(r"^(`{3,}+|~{3,}+)([^\r\n]*+)\r?$", re.MULTILINE)
_FENCE_MARK = re.compile(r"```++|~~~++")
_LONG_RAW_BLOCK = re.compile(r"<(?<!`<)(?:[!?]|pre|script|style|textarea)", re.IGNORECASE)
_LANGUAGE = re.compile(r"[ \t]*+[\w#.+-]*+[ \t]*+")
_OPTIONS = re.compile(r"^\s*+\{|hl_lines")
_BLANK_LINE = re.compile(r"\n[ \t]*+\r?\n")
_TABLE_RULE = re.compile(r"^[ \t>|:]*+-[ \t|:-]*+\r?$", re.MULTILINE)
_BARE_LINK = re.compile(r"://|www\.|@|mailto:|xmpp:", re.IGNORECASE)
_SPACE = r"(?:[ \t]++|[ \t]*+\r?\n(?![ \t]*+\r?\n)[ \t]*+)"
_VALUE = r"""(?:"[^"<>`\n]*+"|'[^'<>`\n]*+'|[^\s"'=<>`]++)"""
_TOKEN = re.compile(
    rf"""(?P<blank>{_BLANK_LINE.pattern})
    | (?<![`\\])(?P<ticks>`++)(?P<code>[^\n]{{1,1000}}?)(?<![`\\])(?P=ticks)(?!`)
    | <(?P<closes>/)?(?P<tag>[A-Za-z][A-Za-z0-9-]*+)
        (?:{_SPACE}++[\w:@.\#-]++(?:={_VALUE})?+)*+{_SPACE}*+/?>
    | (?P<comment><!--(?!-?>)(?:[^<>-]|-(?!-))*+-->)
    | <[A-Za-z][\w.+-]*+[:@][^\s<>`"']*+>
    | \]\([^\s()<>`"'\\]*+(?:[ ]"[^"`<>\\\n]*+")?\) | \]\[[^\[\]`<\\\n]*+\]
    | (?P<odd_tag><[A-Za-z/!?])
    | (?P<doubt>`++|\][(\[:]|\\[\[\]])
    | (?P<opens>\[) | \]""",
    re.VERBOSE | re.ASCII,
)
_BEFORE_BLOCK = re.compile(r"[\s>*+.)\d-]*+(?:<|\Z)")
# Python-Markdown copies these as they are, across blank lines, until their end tags.
_RAW_BLOCK = re.compile(
    "address|article|aside|blockquote|body|canvas|center|colgroup|d[dlt]|details|div|fieldset"
    "|figcaption|figure|footer|form|h?group|h[1-6]|header|html|iframe|legend|li|main|map|math|menu"
    "|nav|noscript|object|[ou]l|option|output|p|pre|progress|section|summary|table|tbody|t[dhr]"
    "|textarea|tfoot|thead|video"
    # In these, a parser sees no end tag but their own.
    "|noembed|noframes|plaintext|title|xmp"
)
_QUOTED = re.compile(
    r"^[ \t>]*+(?:```|~~~)(?s:.*?)(?:\n[ \t>]*+(?:```|~~~)|\Z)|(?<!\S)`[^`\n]++`", re.MULTILINE
)
_LOOKED_BACK = 2000


class Code(NamedTuple):
    """After an odd tag, rendering may put any text inside a tag or a script."""

    spans: list[Span]
    has_odd_tag: bool


def find_code(text: str, budget: Budget) -> Code:
    budget.spend(len(text) * costs.MARKDOWN_BYTE)
    scan = _Scan(text, budget)
    if _DISPUTED.search(text):
        return Code([], "<" in text)
    fences = [*_python_markdown_fences(text)]
    agreed = _commonmark_fences(text, budget) if _may_differ(text, fences) else fences
    position, starts = 0, [start for start, _ in agreed]
    for start, end in fences:
        # The last that starts within it: a fence that only CommonMark opened may have ended here.
        index = bisect_right(starts, end) - 1
        if index < 0 or agreed[index][1] != end:
            scan.read(position, position := start)
            scan.trusts_spans = False
            continue
        scan.read(position, start)
        if starts[index] != start:
            scan.trusts_spans = False
            scan.read(start, start := max(start, starts[index]))
        if scan.is_sure and not scan.has_odd_tag:
            scan.spans.append((text.find("\n", start) + 1 or end, text.rindex("\n", 0, end)))
            position = end
        else:
            position, scan.trusts_spans = start, False
    scan.read(position, len(text))
    return Code([span for span in scan.spans if span[0] < span[1]], scan.has_odd_tag)


def quoted_code(text: str) -> list[str]:
    """What its author seems to mean as code, whatever renderers make of it."""
    return _QUOTED.findall(text.replace("\r\n", "\n"))


def render(text: str, budget: Budget) -> str:
    """As CommonMark, with raw HTML."""
    budget.spend(len(text) * costs.RENDERED_BYTE + text.count("[") * costs.RENDERED_BRACKET)
    html: str = _parser(inline=True).render(text, {"budget": budget})
    return html


class _Scan:
    """Reads what lies between fences. A doubt lasts until the next blank line."""

    def __init__(self, text: str, budget: Budget) -> None:
        self._text, self._budget = text, budget
        self.spans: list[Span] = []
        self.has_odd_tag, self.trusts_spans, self.is_sure = False, True, True
        self._open_blocks: list[str] = []
        self._last_tag_end = text.rfind(">")

    def read(self, start: int, end: int) -> None:
        text, brackets, is_doubtful = self._text, 0, False
        may_be_table = text.find("|", start, end) >= 0 and _TABLE_RULE.search(text, start, end)
        self.is_sure = True
        while not self.has_odd_tag and (token := _TOKEN.search(text, start, end)):
            self._budget.spend(costs.MARKDOWN_TOKEN)
            start = token.end()
            if token["blank"]:
                brackets, is_doubtful, self.is_sure = 0, False, True
            elif code := token["code"]:
                is_doubtful = (
                    is_doubtful
                    or bool(may_be_table and "|" in code)
                    or bool(brackets and ("]" in code or "[" in code))
                    or self._follows_link(token.start())
                )
                if is_doubtful or self._open_blocks or not self.trusts_spans:
                    start = token.start("code")
                else:
                    self.spans.append(token.span("code"))
            elif token["tag"] or token["comment"] or token["odd_tag"]:
                if self._read_tag(token, end):
                    is_doubtful, self.is_sure = True, bool(token["comment"]) and self.is_sure
                is_doubtful |= not token["tag"] and ("`" in token[0] or not token["comment"])
            elif token["doubt"]:
                self._budget.spend(costs.UNPAIRED_BACKTICK)
                is_doubtful = True
            elif token[0][0] != "<":
                brackets = brackets + 1 if token["opens"] else max(brackets - 1, 0)

    def _read_tag(self, token: re.Match[str], end: int) -> bool:
        """Returns whether it may be part of a block of raw HTML."""
        text, start = self._text, token.start()
        line = text[max(0, start - _LOOKED_BACK) : start].rpartition("\n")[2]
        is_block = bool(self._open_blocks or len(line) == _LOOKED_BACK or _BEFORE_BLOCK.match(line))
        if token["odd_tag"]:
            # Within a paragraph, `a<b` is escaped unless it can pass for a tag.
            blank = _BLANK_LINE.search(text, start, end)
            rest = text[start : blank.start() if blank else end]
            self._budget.spend(len(rest))
            is_harmless = rest[1].isalpha() and "'" not in rest and '"' not in rest
            self.has_odd_tag = is_block or not is_harmless
            self.trusts_spans &= ">" in rest or self._last_tag_end < start
        elif (name := (token["tag"] or "").lower()) in ("script", "style"):
            # Escaped text is still code to these.
            self.has_odd_tag = not token["closes"]
        elif _RAW_BLOCK.fullmatch(name):
            if token["closes"]:
                if self._open_blocks[-1:] == [name]:
                    self._open_blocks.pop()
            elif is_block or name in ("textarea", "pre"):
                self._open_blocks.append(name)
        return is_block

    def _follows_link(self, position: int) -> bool:
        """A bare link runs on to the next space, and takes a backtick with it."""
        if not position or self._text[position - 1] in " \n":
            return False
        before = self._text[max(0, position - _LOOKED_BACK) : position]
        word = before.rpartition(" ")[2].rpartition("\n")[2]
        self._budget.spend(len(word))
        return len(word) == _LOOKED_BACK or _BARE_LINK.search(word) is not None


def _python_markdown_fences(text: str) -> Iterator[Span]:
    """They start in the first column with a plain language, and end with the very same mark."""
    opening = None
    for line in _FENCE_LINE.finditer(text):
        if opening is None:
            if _OPTIONS.search(line[2]):
                return
            opening = line if _LANGUAGE.fullmatch(line[2]) else None
        elif line[1] == opening[1] and not line[2].strip(" \t"):
            yield opening.start(), line.end()
            opening = None


def _may_differ(text: str, fences: list[Span]) -> bool:
    """Only another fence, or raw HTML that outlasts a blank line, can move CommonMark's."""
    edges = [0, *(edge for fence in fences for edge in fence), len(text)]
    return bool(fences) and (
        len(_FENCE_MARK.findall(text)) != 2 * len(fences)
        or any(map(partial(_LONG_RAW_BLOCK.search, text), edges[::2], edges[1::2]))
    )


def _commonmark_fences(text: str, budget: Budget) -> list[Span]:
    budget.spend(len(text) * costs.MARKDOWN_BLOCK_BYTE + text.count("\n") * costs.MARKDOWN_LINE)
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    return [
        (starts[token.map[0]], starts[token.map[1]] - 1)
        for token in _parser(inline=False).parse(text, {"budget": budget})
        if token.type == "fence" and token.map and not token.level
    ]


@cache
def _parser(*, inline: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark")
    # Quotes and lists look ahead, which can be quadratic, so each look is charged.
    everywhere = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "charge", _charge, {"alt": everywhere})
    if not inline:
        parser.disable(["inline", "text_join"])
    parser.render("a")  # It compiles its rules on first use, which threads must not share.
    return parser


def _charge(state: "StateBlock", *_: object) -> bool:
    if budget := state.env.get("budget"):
        budget.spend(costs.MARKDOWN_BLOCK)
    return False
