"""What an attack needs in each page context, as RE2 patterns on `to_classes(text)`.

They are matched without regard to case, and every repetition is lazy.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from xssguard.detect.vocabulary import COMPUTED_DIRECTIVE, DIRECTIVE, EVENTS
from xssguard.text.names import DIALOGS, PROBE, TIMERS, WINDOWS, any_of


class Signal(Enum):
    ACTIVE_ELEMENT = auto()
    HANDLER = auto()
    SCRIPT_URL = auto()
    ENCODED_URL = auto()
    DIRECTIVE = auto()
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


# Wraps what a pattern asks of a word's edges, so that its hint can leave that out.
_Edge = Callable[[str], str]


def _at_edge(condition: str) -> str:
    return condition


def _anywhere(_: str) -> str:
    """Also inside a word. Boundaries double the time that RE2 takes to build its automaton."""
    return ""


def _scheme(name: str) -> str:
    return r"[\x00-\x20]*".join(name + ":")


_ACTIVE_ELEMENT = any_of(
    r"<[\s\x00/]*(?:[a-z0-9]+:)?(?:scr(?:i|\b)|i?frame)",
    r"<(?:[a-z0-9]+:)?(?:object|embed|applet|svg|math|meta|link|base|style|form|xml|import|isindex"
    r"|i?layer|bgsound|marquee|body|portal|fencedframe|vmlframe|event-source|handler|animate|set"
    r"|use|listener|plaintext)(?:[^\w.@-]|$)",
    r"<xss|<\?(?:import|xml-stylesheet|xml:|\s)|<!entity|<!\[(?:endif\])?(?:cdata\[)?<",
    r"<[a-z][^<>]*(?:\.(?:js|htc|sct|swf)\b|datasrc\W{1,3}#)",
    r"<[a-z]+<|\bscript>",
)
_BEFORE_ATTRIBUTE = r"(?:^|[\s/\x22'])"
_COMMON_DIRECTIVE = _BEFORE_ATTRIBUTE + r"(?:(?:data-)?(?:ng|v|x|hx)-[a-z:.-]+|[@:][a-z.]+)="
_HANDLER = any_of(
    r"(?:^|[^a-z0-9._])" + any_of(*sorted(EVENTS)) + r"(?:\s*|[^\w\s=][^a-z0-9=]*)=",
    # Browsers gain events every year.
    r"""(?:[\s"'`]|<[a-z/][^>]*/)on[a-z]{3,}\s*=\s*[^=\s]""",
    r"<[a-z][^<>]*" + any_of(*sorted(EVENTS)) + r"\s*=",
    r"(?:srcdoc|formaction|attributename)\s*=",
    _COMMON_DIRECTIVE + r"[^\s<>]*[(`]",
)


def _script_url(edge: _Edge) -> str:
    return any_of(
        *map(_scheme, ("javascript", "vbscript", "livescript")),
        edge(r"\b") + r"(?:mocha|vbs|jscript|ecmascript|view-source|mhtml):[^\s]",
        _scheme("data") + r"\s*(?:[,;]|[a-z]+/[\w.+-]*(?:html|xml|xsl|script))",
    )


_URL_REFERENCE = "&(?:#|Tab;|NewLine;|colon;)"
# The browser undoes these references after it has found the attribute's end, which no reading does.
_ENCODED_URL = (
    r"""(?:href|src|action|data|to|from|values)\s*=\s*["']?"""
    rf"[\x00-\x20javscript]*{_URL_REFERENCE}"
)
_SCRIPT_COMPONENT = r"""[\s/"':]is\s*=\s*["'`\s]*(?:vue:)?(?:script|&#)"""
_DIRECTIVE_HINT = any_of(
    rf"{_BEFORE_ATTRIBUTE}(?:{DIRECTIVE}\s*=|{COMPUTED_DIRECTIVE})", _SCRIPT_COMPONENT
)
_DIRECTIVE = any_of(
    _BEFORE_ATTRIBUTE + DIRECTIVE + r"""\s*=\s*(?:"[^"]*|'[^']*|[^\s>]*)[(`=&]""",
    _BEFORE_ATTRIBUTE + COMPUTED_DIRECTIVE + r"""[^\s>="']*[(`]""",
    _SCRIPT_COMPONENT,
)
_LEAVES_MARKUP = any_of(
    rf"^[^<]*{_QUOTE}[\s/\\;)]*(?:>|</?[a-z])",
    r"^[^<>]*>[\s>]*<[a-z/]",
    r"^[^<]*(?:</[a-z]|--!?>[^<]*<[a-z])",
    r"""^[^<"]*"[\s/]*[a-z:@][\w:.-]*\s*=""",
    r"""^[^<']*'[\s/]*[a-z:@][\w:.-]*\s*=""",
)

_EFFECT = r"(?s:.*)(?:[(`={]|\+\+|--|\b(?:new|throw|instanceof|delete|let|var|import)\b)"
_OPERATOR = rf"{_SPACE}*(?:[-+*/%;,|&^<>=?:.!()\[\]}}`\r\n\x81]|in\b|instanceof\b)"
_LEAVES_STRING = any_of(
    *(rf"^(?:[^{q}]*|(?:[^{q}\\]|\\(?s:.))*){q}{_OPERATOR}{_EFFECT}" for q in "\"'`"),
    *(rf"^(?:[^{q}]*|(?:[^{q}\\]|\\(?s:.))*){q}{_SPACE}*[(`]" for q in "\"'`"),
    *(rf"^[^{q}]*{q}{_SPACE}*(?:[-+]{{3}}|instanceof\b|[)\]}}]*\s*;.*//)" for q in "\"'`"),
)
_LEAVES_BRACKETS = any_of(
    r"^[\w.\s-]*(?:[)\]}][)\]}\s]*[-+*/%;,|&^\w]|\*/)" + _EFFECT,
    r"^[\w.-]*;[\w.$]+[(`].*//",
)

_SPACES = rf"{_SPACE}*"
_GAP = rf"(?:{_SPACE}|/\*(?s:.*)\*/|//[^\n]*\n)*"
_GLOBAL = any_of(*WINDOWS, "document", "opener", "location")


def _called(edge: _Edge, gap: str) -> str:
    b = edge(r"\b")
    return rf"{gap}(?:[(`]|\?\.|\.{gap}(?:call|apply|bind|valueOf|constructor){b})"


def _script_uses(edge: _Edge, gap: str) -> list[tuple[str, str]]:
    """A name, and what follows it."""
    b = edge(r"\b")
    dangerous = any_of(
        edge("(?:^|[^a-z_]|script)") + any_of(*DIALOGS),
        edge(rf"(?:^|[^.a-z_]|{_GLOBAL}\.)") + "eval",
        rf"execScript|{b}(?:(?-i:Function)|constructor|atob|unescape)",
        "from(?:CharCode|CodePoint)|importScripts|getScript|msgbox|sendBeacon",
    )
    return [
        (dangerous, _called(edge, gap)),
        ("onerror", rf"{gap}={gap}{PROBE}"),
        (rf"{b}{_GLOBAL}\)*", rf"{gap}(?:\[{_SPACE}*(?:[^\w\s\]]|\w+\s*[^\w\s\]])|\?\.)"),
        (
            "document",
            rf"{gap}\.{gap}(?:cookie|domain|write|location|body|head|title|forms|URL"
            r"|referrer|create|getElement|querySelector|documentElement|vulnerable|baseURI)",
        ),
        (rf"{b}location", rf"{gap}(?:=|\.{gap}(?:href|assign|replace|hash))"),
        (PROBE, rf"{gap}\["),
        (r"\d\.", rf"{gap}\.{gap}toString"),
    ]


def _script(edge: _Edge) -> str:
    """With no comment in any gap. Those that hold one have clues of their own."""
    b = edge(r"\b")
    return any_of(
        *(name + rest for name, rest in _script_uses(edge, _SPACES)),
        rf"\]\.\w+\({PROBE}\)|\({PROBE}\)+[(`]|\[{_QUOTE}{PROBE}{_QUOTE}\][(`]|{b}new\s+Image{b}",
        rf"{b}new\s+{PROBE}{b}|[(,]{_GLOBAL}(?:[,)]\s*[.\[(\x22'`/]|\)\s*\))|{b}window\.name{b}",
        r"(?:local|session)Storage\W|(?:inner|outer)HTML|new\s+XMLHttpRequest|__proto__",
        rf"{b}Reflect\.|\.constructor{b}|console\.\w+[(`]|\.src\s*=",
        r"\.on[a-z]{4,}\s*=\s*[\w$.]+\s*[;,]",
        rf"\.toString\(3\d\)|\.source{b}\s*[+\])]|{b}debugger\s*;",
        r"\\u(?:00|\{)[0-9a-f}]{2,3}\w*[(`]",
        rf"[!+~]{_SPACE}*\[{_SPACE}*\]|\[\]\s*\+",
    )


_COMMON = any_of("print|import|fetch|open|write|writeln|with|WebSocket", *TIMERS)
_TAGGED_CALL_HINT = rf"\.(?:call|apply|bind){_SPACES}`"
_TAGGED_CALL = _TAGGED_CALL_HINT + r"[^`]*\$\{"
_COMPUTED_KEY = any_of(
    r"\\u(?:00|\{0*)[4-7][0-9a-f]",
    rf"(?:{_QUOTE}|[)\]]|source){_SPACE}*\]{_SPACE}*[(`]|\[\]\s*\[|\[{_QUOTE}?{PROBE}{_QUOTE}?\]",
)
_PASSED_PROBE = rf"[(,=:]{_GAP}{PROBE}{_GAP}(?:[;,)}}\n]|//)"
_PASSED_PROBE_HINT = rf"[(,=:/\n]{_SPACE}*{PROBE}{_SPACE}*[;,)}}\n/]"


def _css(edge: _Edge) -> str:
    return any_of(
        edge("(?:^|[^a-z_])") + r"expression\s*\(",
        edge("(?:^|[^-])") + r"behaviou?r\s*:\s*url|binding\s*:\s*url|-o-link|@im\W*port|&\{",
        r":\s*e[xpresion]*/\*|expression/\*",
    )


_TEMPLATE = any_of(
    r"""\$\{[^}]*(?:[(`=*/{\["']|\+\+|--|\b(?:new|instanceof|delete)\b)""",
    r"""\{\{[^}]*(?:[(`=*\["']|\d[-+]\d|\$)""",
)


_HANDLER_HINT = any_of(
    r"<[a-z/]|(?:^|[^a-z0-9._])on[a-z]{3,}[^a-z0-9=]*=|srcdoc|formaction|attributename",
    _COMMON_DIRECTIVE,
)
_COMMENT_NEXT = rf"(?:{_SPACE}|[.=])*/[/*]"
_COMMON_CALL_HINT = _COMMON + any_of(_COMMENT_NEXT, _called(_anywhere, _SPACES))
_ACTIVE_ELEMENT_HINT = "<|script>"
_TEMPLATE_HINT = r"[${]\{"

CLUES = (
    Clue(Signal.ACTIVE_ELEMENT, _ACTIVE_ELEMENT_HINT, _ACTIVE_ELEMENT),
    Clue(Signal.HANDLER, _HANDLER_HINT, _HANDLER),
    Clue(Signal.SCRIPT_URL, _script_url(_anywhere), _script_url(_at_edge)),
    Clue(Signal.ENCODED_URL, _URL_REFERENCE, _ENCODED_URL),
    Clue(Signal.DIRECTIVE, _DIRECTIVE_HINT, _DIRECTIVE),
    Clue(Signal.SCRIPT, _script(_anywhere), _script(_at_edge)),
    *(
        Clue(Signal.SCRIPT, hinted + _COMMENT_NEXT, name + rest)
        for (hinted, _), (name, rest) in zip(
            _script_uses(_anywhere, _GAP), _script_uses(_at_edge, _GAP), strict=True
        )
    ),
    Clue(Signal.COMMON_CALL, _COMMON_CALL_HINT, rf"\b{_COMMON}{_called(_at_edge, _GAP)}"),
    Clue(Signal.COMPUTED_CALL, _COMPUTED_KEY, _COMPUTED_KEY),
    Clue(Signal.COMPUTED_CALL, _PASSED_PROBE_HINT, _PASSED_PROBE),
    Clue(Signal.COMPUTED_CALL, _TAGGED_CALL_HINT, _TAGGED_CALL),
    Clue(Signal.CSS, _css(_anywhere), _css(_at_edge)),
    Clue(Signal.TEMPLATE, _TEMPLATE_HINT, _TEMPLATE),
)

# These describe how the whole reading begins, and all need a character that ends something.
OPENINGS = {
    Signal.LEAVES_MARKUP: _LEAVES_MARKUP,
    Signal.LEAVES_STRING: _LEAVES_STRING,
    Signal.LEAVES_BRACKETS: _LEAVES_BRACKETS,
}
OPENING_HINT = rf"{_QUOTE}|[>)\]}};]|[<*]/"
