"""What `Guard.find_echoes` returns."""

from dataclasses import dataclass
from enum import StrEnum

from xssguard.verdict import Place, field_label


class EchoState(StrEnum):
    """From the mildest to the worst. The last two mean that the route has a hole."""

    ESCAPED = "escaped"
    UNESCAPED = "unescaped"
    LIVE = "live"


class EchoContext(StrEnum):
    """Where the page put a field's text. A name that `Context` has too means the same."""

    HTML = "html"
    RAW_TEXT = "raw-text"
    COMMENT = "comment"
    ATTRIBUTE_NAME = "attribute-name"
    ATTRIBUTE = "attribute"
    BARE_ATTRIBUTE = "bare-attribute"
    URL = "url"
    HANDLER = "handler"
    SRCDOC = "srcdoc"
    CSS = "css"
    SCRIPT = "script"
    SCRIPT_STRING = "script-string"
    SCRIPT_COMMENT = "script-comment"
    SCRIPT_REGEX = "script-regex"
    TEMPLATE_LITERAL = "template-literal"

    @property
    def fix(self) -> str:
        return _FIXES[self]


_AS_DATA = "Put the value in a quoted, HTML-escaped data attribute, and read it from the script"
_AS_JSON = "Write it as a JSON string with angle brackets escaped"
_FIXES = {
    EchoContext.HTML: "Escape ampersands and angle brackets as character references",
    EchoContext.RAW_TEXT: "Escape angle brackets, as references or, in JSON, as Unicode escapes",
    EchoContext.COMMENT: "Leave the value out of the comment, or escape angle brackets",
    EchoContext.ATTRIBUTE_NAME: "Choose tag and attribute names from a fixed list",
    EchoContext.ATTRIBUTE: "Escape both kinds of quote, and ampersands, as character references",
    EchoContext.BARE_ATTRIBUTE: "Put quotes round the attribute's value, and escape them in it",
    EchoContext.URL: "Allow only http, https and your own paths, then escape it as an attribute",
    EchoContext.HANDLER: f"A browser undoes HTML escaping before it runs a handler. {_AS_DATA}",
    EchoContext.SRCDOC: "Escape it twice: for the inner page, and then for the attribute",
    EchoContext.CSS: "Allow only known values, or write each other character as a CSS escape",
    EchoContext.SCRIPT: "Write it as a JSON value, with angle brackets escaped",
    EchoContext.SCRIPT_STRING: f"{_AS_JSON}, and let that supply the quotes",
    EchoContext.SCRIPT_COMMENT: "Leave the value out of the comment",
    EchoContext.SCRIPT_REGEX: f"{_AS_JSON}, and pass that to new RegExp",
    EchoContext.TEMPLATE_LITERAL: f"{_AS_JSON}, outside the backticks",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Echo:
    """One field in one context of a page. `name` is the sender's text, but holds no secret.

    `line` counts from 1. A `stored` echo is of an earlier request, which went to the path `source`.
    """

    place: Place
    name: str
    context: EchoContext
    state: EchoState
    line: int
    stored: bool = False
    source: str | None = None

    @property
    def field(self) -> str:
        return field_label(self.place, self.name)

    @property
    def is_hole(self) -> bool:
        return self.state is not EchoState.ESCAPED


class Echoes(list[Echo]):
    """`unread` says why some of the response was not searched, if so."""

    unread: str | None = None
