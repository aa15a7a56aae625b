"""The gate: cheap necessary conditions for a reading to be an attack in some page context.

A reading with no signal is inert everywhere and passes at once. Each signal also says where
the parsers and the network should look. Patterns run on `to_classes(text)`.
"""

from collections.abc import Iterator
from enum import Enum
from functools import cache
from typing import Any

import re2

from xssguard.detect.vocabulary import EVENTS
from xssguard.text.patterns import PatternSet, options
from xssguard.text.windows import to_classes

_SPACE = r"[\s\x0b\x81]"
_QUOTE = r"""["'`\x82]"""


def _any(*patterns: str) -> str:
    return "(?:" + "|".join(patterns) + ")"


def _scheme(name: str) -> str:
    return r"[\x00-\x20]*".join(name + ":")


_ACTIVE_ELEMENT = _any(
    r"<[\s\x00/]*(?:[a-z0-9]+:)?(?:scr(?:i|\b)|i?frame)",
    r"<(?:[a-z0-9]+:)?(?:object|embed|applet|svg|math|meta|link|base|style|form|xml|import|isindex"
    r"|i?layer|bgsound|marquee|body|portal|fencedframe|vmlframe|event-source|handler|animate|set"
    r"|use|listener|plaintext)(?:[^\w.@-]|$)",
    r"<xss|<\?(?:import|xml-stylesheet|xml:|\s)|<!entity|<!\[(?:endif\])?(?:cdata\[)?<",
    r"<[a-z][^<>]*(?:\.(?:js|htc|sct|swf)\b|datasrc\W{1,3}#)",
    r"<[a-z]+<|\bscript>",
)
_HANDLER = _any(
    r"(?:^|[^a-z0-9._])" + _any(*sorted(EVENTS)) + r"(?:\s*|[^\w\s=][^a-z0-9=]*)=",
    # Browsers gain events every year.
    r"""(?:[\s"'`]|<[a-z/][^>]*/)on[a-z]{3,}\s*=\s*[^=\s]""",
    r"<[a-z][^<>]*" + _any(*sorted(EVENTS)) + r"\s*=",
    r"(?:srcdoc|formaction|attributename)\s*=",
    r"(?:^|[\s/\x22'])(?:(?:data-)?(?:ng|v|x|hx)-[a-z:.-]+|[@:][a-z.]+)=[^\s<>]*[(`]",
)
_SCRIPT_URL = _any(
    *map(_scheme, ("javascript", "vbscript", "livescript")),
    r"\b(?:mocha|vbs|jscript|ecmascript|view-source|mhtml):[^\s]",
    _scheme("data") + r"\s*(?:[,;]|[a-z]+/[\w.+-]*(?:html|xml|xsl|script))",
)
# The browser undoes these references after it has found the attribute's end, which no reading does.
_ENCODED_URL = (
    r"""(?:href|src|action|data|to|from|values)\s*=\s*["']?"""
    r"[\x00-\x20javscript]*&(?:#|Tab;|NewLine;|colon;)"
)
_LEAVES_MARKUP = _any(
    rf"^[^<]*{_QUOTE}[\s/\\;)]*(?:>|</?[a-z])",
    r"^[^<>]*>[\s>]*<[a-z/]",
    r"^[^<]*(?:</[a-z]|--!?>[^<]*<[a-z])",
    r"""^[^<"]*"[\s/]*[a-z:@][\w:.-]*\s*=""",
    r"""^[^<']*'[\s/]*[a-z:@][\w:.-]*\s*=""",
)

_EFFECT = r"(?s:.*)(?:[(`={]|\+\+|--|\b(?:new|throw|instanceof|delete)\b)"
_OPERATOR = rf"{_SPACE}*(?:[-+*/%;,|&^<>=?:.!()\[\]}}`\r\n\x81]|in\b|instanceof\b)"
_LEAVES_STRING = _any(
    *(rf"^(?:[^{q}]*|(?:[^{q}\\]|\\(?s:.))*){q}{_OPERATOR}{_EFFECT}" for q in "\"'`"),
    *(rf"^(?:[^{q}]*|(?:[^{q}\\]|\\(?s:.))*){q}{_SPACE}*[(`]" for q in "\"'`"),
    *(rf"^[^{q}]*{q}{_SPACE}*(?:[-+]{{3}}|instanceof\b|[)\]}}]*\s*;.*//)" for q in "\"'`"),
)
_LEAVES_BRACKETS = _any(
    r"^[\w.\s-]*(?:[)\]}][)\]}\s]*[-+*/%;,|&^\w]|\*/)" + _EFFECT,
    r"^[\w.-]*;[\w.$]+[(`].*//",
)

_PROBE = r"(?:alert|confirm|prompt|eval)"
_GAP = rf"(?:{_SPACE}|/\*(?s:.*?)\*/|//[^\n]*\n)*"
_CALLED = rf"{_GAP}(?:[(`]|\?\.|\.{_GAP}(?:call|apply|bind|valueOf|constructor)\b)"
_GLOBAL = r"(?:window|self|top|parent|frames|globalThis|this|document|opener|location)"
_SCRIPT = _any(
    _any(
        rf"(?:^|[^a-z_]|script)(?:alert|confirm|prompt)|(?:^|[^.a-z_]|{_GLOBAL}\.)eval",
        r"execScript|\b(?:(?-i:Function)|constructor|atob|unescape)",
        "from(?:CharCode|CodePoint)|importScripts|getScript|msgbox|sendBeacon",
    )
    + _CALLED,
    rf"\]\.\w+\({_PROBE}\)|\({_PROBE}\)+[(`]|\[{_QUOTE}{_PROBE}{_QUOTE}\][(`]|\bnew\s+Image\b",
    rf"\bnew\s+{_PROBE}\b|onerror{_GAP}={_GAP}{_PROBE}",
    rf"\b{_GLOBAL}\)*{_GAP}(?:\[{_SPACE}*(?:[^\w\s\]]|\w+\s*[^\w\s\]])|\?\.)",
    rf"[(,]{_GLOBAL}(?:[,)]\s*[.\[(\x22'`/]|\)\s*\))",
    rf"document{_GAP}\.{_GAP}(?:cookie|domain|write|location|body|head|title|forms|URL"
    r"|referrer|create|getElement|querySelector|documentElement|vulnerable|baseURI)",
    rf"\blocation{_GAP}(?:=|\.{_GAP}(?:href|assign|replace|hash))|\bwindow\.name\b",
    r"(?:local|session)Storage\W|(?:inner|outer)HTML|new\s+XMLHttpRequest|__proto__|\bReflect\.",
    r"\.constructor\b|console\.\w+[(`]|\.src\s*=|\.on[a-z]{4,}\s*=\s*[\w$.]+\s*[;,]",
    rf"{_PROBE}{_GAP}\[|\d\.{_GAP}\.{_GAP}toString",
    r"\.toString\(3\d\)|\.source\b\s*[+\])]|\bdebugger\s*;|\\u(?:00|\{)[0-9a-f}]{2,3}\w*[(`]",
    rf"[!+~]{_SPACE}*\[{_SPACE}*\]|\[\]\s*\+",
)
_COMMON_CALL = (
    r"\b(?:print|import|fetch|open|write|writeln|with|WebSocket|set(?:Timeout|Interval|Immediate))"
    + _CALLED
)
_COMPUTED_CALL = _any(
    r"\\u(?:00|\{0*)[4-7][0-9a-f]",
    rf"(?:{_QUOTE}|[)\]]|source){_SPACE}*\]{_SPACE}*[(`]|\[\]\s*\[",
    rf"[(,=:]{_GAP}{_PROBE}{_GAP}(?:[;,)}}\n]|//)|\[{_QUOTE}?{_PROBE}{_QUOTE}?\]",
)
_CSS = _any(
    r"(?:^|[^a-z_])expression\s*\(|(?:^|[^-])behaviou?r\s*:\s*url|binding\s*:\s*url|-o-link|@im\W*port|&\{",
    r":\s*e[xpresion]*/\*|expression/\*",
)
_TEMPLATE = _any(
    r"""\$\{[^}]*(?:[(`=*/{\["']|\+\+|--|\b(?:new|instanceof|delete)\b)""",
    r"""\{\{[^}]*(?:[(`=*\["']|\d[-+]\d|\$)""",
)


class Signal(Enum):
    """Each value is a pattern, and whether it describes how the whole reading begins."""

    ACTIVE_ELEMENT = (_ACTIVE_ELEMENT, False)
    HANDLER = (_HANDLER, False)
    SCRIPT_URL = (_SCRIPT_URL, False)
    ENCODED_URL = (_ENCODED_URL, False)
    SCRIPT = (_SCRIPT, False)
    COMMON_CALL = (_COMMON_CALL, False)
    COMPUTED_CALL = (_COMPUTED_CALL, False)
    CSS = (_CSS, False)
    TEMPLATE = (_TEMPLATE, False)
    LEAVES_MARKUP = (_LEAVES_MARKUP, True)
    LEAVES_STRING = (_LEAVES_STRING, True)
    LEAVES_BRACKETS = (_LEAVES_BRACKETS, True)


# Markdown and quotations are full of these. They count only if a parser finds evidence too.
NEEDS_EVIDENCE = frozenset({Signal.COMPUTED_CALL, Signal.LEAVES_STRING})
_SIGNALS = tuple(Signal)
_ALL = PatternSet((f"(?i){signal.value[0]}" for signal in _SIGNALS), latin1=True)


def signals_in(classes: bytes) -> list[Signal]:
    return [_SIGNALS[index] for index in _ALL.matches(classes)]


def is_inert(text: str) -> bool:
    return not signals_in(to_classes(text))


@cache
def _locator(signal: Signal) -> Any:
    # Laziness ends each match where its first sufficient condition does.
    return re2.compile(
        f"(?iU){signal.value[0]}".replace(".*?", ".*").encode(), options(latin1=True)
    )


def locate(signal: Signal, classes: bytes) -> Iterator[tuple[int, int]]:
    """The spans of a signal, in order."""
    for match in _locator(signal).finditer(classes):
        yield match.span()
        if signal.value[1]:
            return
