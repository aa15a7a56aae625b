"""What an attack needs in each page context, as RE2 patterns on `to_classes(text)`.

They are matched without regard to case, and every repetition is lazy.
"""

import re
from enum import Enum, auto
from typing import NamedTuple

from xssguard.detect.vocabulary import EVENTS


class Signal(Enum):
    ACTIVE_ELEMENT = auto()
    HANDLER = auto()
    SCRIPT_URL = auto()
    ENCODED_URL = auto()
    SCRIPT = auto()
    COMMON_CALL = auto()
    COMPUTED_CALL = auto()
    CSS = auto()
    TEMPLATE = auto()
    LEAVES_MARKUP = auto()
    LEAVES_STRING = auto()
    LEAVES_BRACKETS = auto()

    __hash__ = object.__hash__  # Enum's own runs in Python.


class Clue(NamedTuple):
    """`pattern` can only occur where `hint` does, or where another clue gives the same signal.

    A hint remembers no more than its last word.
    """

    signal: Signal
    hint: str
    pattern: str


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

_EFFECT = r"(?s:.*)(?:[(`={]|\+\+|--|\b(?:new|throw|instanceof|delete|let|var|import)\b)"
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
_GAP = rf"(?:{_SPACE}|/\*(?s:.*)\*/|//[^\n]*\n)*"
_CALLED = rf"{_GAP}(?:[(`]|\?\.|\.{_GAP}(?:call|apply|bind|valueOf|constructor)\b)"
_GLOBAL = r"(?:window|self|top|parent|frames|globalThis|this|document|opener|location)"
_DANGEROUS = _any(
    rf"(?:^|[^a-z_]|script)(?:alert|confirm|prompt)|(?:^|[^.a-z_]|{_GLOBAL}\.)eval",
    r"execScript|\b(?:(?-i:Function)|constructor|atob|unescape)",
    "from(?:CharCode|CodePoint)|importScripts|getScript|msgbox|sendBeacon",
)
# A name, and what follows it. A comment may stand wherever there is a gap.
_SCRIPT_WITH_GAPS = (
    (_DANGEROUS, _CALLED),
    ("onerror", rf"{_GAP}={_GAP}{_PROBE}"),
    (rf"\b{_GLOBAL}\)*", rf"{_GAP}(?:\[{_SPACE}*(?:[^\w\s\]]|\w+\s*[^\w\s\]])|\?\.)"),
    (
        "document",
        rf"{_GAP}\.{_GAP}(?:cookie|domain|write|location|body|head|title|forms|URL"
        r"|referrer|create|getElement|querySelector|documentElement|vulnerable|baseURI)",
    ),
    (r"\blocation", rf"{_GAP}(?:=|\.{_GAP}(?:href|assign|replace|hash))"),
    (_PROBE, rf"{_GAP}\["),
    (r"\d\.", rf"{_GAP}\.{_GAP}toString"),
)
_SCRIPT = _any(
    *(name + rest.replace(_GAP, _SPACE + "*") for name, rest in _SCRIPT_WITH_GAPS),
    rf"\]\.\w+\({_PROBE}\)|\({_PROBE}\)+[(`]|\[{_QUOTE}{_PROBE}{_QUOTE}\][(`]|\bnew\s+Image\b",
    rf"\bnew\s+{_PROBE}\b|[(,]{_GLOBAL}(?:[,)]\s*[.\[(\x22'`/]|\)\s*\))|\bwindow\.name\b",
    r"(?:local|session)Storage\W|(?:inner|outer)HTML|new\s+XMLHttpRequest|__proto__|\bReflect\.",
    r"\.constructor\b|console\.\w+[(`]|\.src\s*=|\.on[a-z]{4,}\s*=\s*[\w$.]+\s*[;,]",
    r"\.toString\(3\d\)|\.source\b\s*[+\])]|\bdebugger\s*;|\\u(?:00|\{)[0-9a-f}]{2,3}\w*[(`]",
    rf"[!+~]{_SPACE}*\[{_SPACE}*\]|\[\]\s*\+",
)
_COMMON = (
    r"\b(?:print|import|fetch|open|write|writeln|with|WebSocket|set(?:Timeout|Interval|Immediate))"
)
_COMPUTED_KEY = _any(
    r"\\u(?:00|\{0*)[4-7][0-9a-f]",
    rf"(?:{_QUOTE}|[)\]]|source){_SPACE}*\]{_SPACE}*[(`]|\[\]\s*\[|\[{_QUOTE}?{_PROBE}{_QUOTE}?\]",
)
_PASSED_PROBE = rf"[(,=:]{_GAP}{_PROBE}{_GAP}(?:[;,)}}\n]|//)"
_CSS = _any(
    r"(?:^|[^a-z_])expression\s*\(|(?:^|[^-])behaviou?r\s*:\s*url|binding\s*:\s*url|-o-link|@im\W*port|&\{",
    r":\s*e[xpresion]*/\*|expression/\*",
)
_TEMPLATE = _any(
    r"""\$\{[^}]*(?:[(`=*/{\["']|\+\+|--|\b(?:new|instanceof|delete)\b)""",
    r"""\{\{[^}]*(?:[(`=*\["']|\d[-+]\d|\$)""",
)


_HANDLER_HINT = _any(
    r"<[a-z/]|(?:^|[^a-z0-9._])on[a-z]{3,}[^a-z0-9=]*=|srcdoc|formaction|attributename",
    r"(?:^|[\s/\x22'])(?:(?:data-)?(?:ng|v|x|hx)-[a-z:.-]+|[@:][a-z.]+)=",
)
_COMMENT_NEXT = rf"(?:{_SPACE}|[.=])*/[/*]"
_BOUNDARY = re.compile(r"\\b|\(\?:\^\|(?:[^()]|\([^()]*\))*\)")


def _anywhere(pattern: str) -> str:
    """Also inside a word. Boundaries double the time that RE2 takes to build its automaton."""
    return _BOUNDARY.sub("", pattern)


CLUES = (
    Clue(Signal.ACTIVE_ELEMENT, r"<|script>", _ACTIVE_ELEMENT),
    Clue(Signal.HANDLER, _HANDLER_HINT, _HANDLER),
    Clue(Signal.SCRIPT_URL, _anywhere(_SCRIPT_URL), _SCRIPT_URL),
    Clue(Signal.ENCODED_URL, r"&(?:#|Tab;|NewLine;|colon;)", _ENCODED_URL),
    Clue(Signal.SCRIPT, _anywhere(_SCRIPT), _SCRIPT),
    *(
        Clue(Signal.SCRIPT, _anywhere(name) + _COMMENT_NEXT, name + rest)
        for name, rest in _SCRIPT_WITH_GAPS
    ),
    Clue(
        Signal.COMMON_CALL,
        _anywhere(_COMMON + _any(_COMMENT_NEXT, _CALLED.replace(_GAP, _SPACE + "*"))),
        _COMMON + _CALLED,
    ),
    Clue(Signal.COMPUTED_CALL, _COMPUTED_KEY, _COMPUTED_KEY),
    Clue(Signal.COMPUTED_CALL, rf"[(,=:/\n]{_SPACE}*{_PROBE}{_SPACE}*[;,)}}\n/]", _PASSED_PROBE),
    Clue(Signal.CSS, _anywhere(_CSS), _CSS),
    Clue(Signal.TEMPLATE, r"[${]\{", _TEMPLATE),
)

# These describe how the whole reading begins, and all need a character that ends something.
OPENINGS = {
    Signal.LEAVES_MARKUP: _LEAVES_MARKUP,
    Signal.LEAVES_STRING: _LEAVES_STRING,
    Signal.LEAVES_BRACKETS: _LEAVES_BRACKETS,
}
OPENING_HINT = rf"{_QUOTE}|[>)\]}};]|[<*]/"
