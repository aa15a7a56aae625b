"""What honest software does to text on its way into a request."""

import base64
import html
import json
import re
from collections.abc import Callable
from random import Random
from urllib.parse import quote, quote_plus

# Never the end of a raw-text element or the middle of a tag: starting there is breaking out.
FRAGMENT_START = re.compile(r"<(?:[a-z]|/(?:div|li|ul|a|span|p|td|tr)>)")
QUOTED_ATTRIBUTE = re.compile(r'="([^"\'<>]*)"')
SIMPLE_ATTRIBUTE = re.compile(r'="([\w#%.:/-]+)"(?=[ >])')
TAG_OR_ATTRIBUTE_NAME = re.compile(r'</?[a-z][a-z0-9]*| [a-z]+(?==")')
SPACED_OPERATOR = re.compile(r" ?([=+*,;:?(){}&|]) ?")


def cut_end(text: str, rng: Random) -> str:
    """As a preview or a length limit does, even in the middle of a tag."""
    end = rng.randint(min(len(text), 12), min(len(text), 400))
    return text[:end] + rng.choice(("", "", "...", "…"))


def fragment(text: str, rng: Random) -> str:
    starts = [match.start() for match in FRAGMENT_START.finditer(text)] or [0]
    first = rng.randrange(len(starts))
    end = starts[first + rng.randint(1, 6) :][:1] or [len(text)]
    return text[starts[first] : end[0]]


def restyle(text: str, rng: Random) -> str:
    """The same markup from another author: other quotes, case or line breaks."""
    match rng.randrange(6):
        case 0:
            return QUOTED_ATTRIBUTE.sub(r"='\1'", text)
        case 1:
            return SIMPLE_ATTRIBUTE.sub(r"=\1", text)
        case 2:
            return TAG_OR_ATTRIBUTE_NAME.sub(lambda match: match[0].upper(), text)
        case 3:
            return text.replace('" ', '"' + rng.choice(("\n  ", "  ", "\r\n\t")))
        case _:
            return text.replace("><", ">" + rng.choice(("\n", "\r\n", "\n\t\t", "\n    ")) + "<")


def to_json(text: str, rng: Random) -> str:
    quoted = json.dumps(text, ensure_ascii=rng.random() < 0.4)
    match rng.randrange(8):
        case 0:  # PHP
            return quoted.replace("/", "\\/")
        case 1:  # Go
            return quoted.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")
        case _:
            return quoted


def to_percent(text: str, rng: Random) -> str:
    return rng.choice((quote, quote_plus))(text, safe=rng.choice(("", "!*'()", "/:,")))


def minify(text: str, _: Random) -> str:
    return SPACED_OPERATOR.sub(r"\1", " ".join(text.split()))


def _to_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


FILTERS: dict[str, Callable[[str, Random], str]] = {
    "cut": cut_end,
    "fragment": fragment,
    "restyle": restyle,
    "json": to_json,
    "percent": to_percent,
    "minify": minify,
    "escape": lambda text, rng: html.escape(text, quote=rng.random() < 0.6),
    "attribute": lambda text, _: html.escape(text),
    "entities": lambda text, _: text.encode("ascii", "xmlcharrefreplace").decode(),
    "base64": lambda text, _: _to_base64(text),
    "base64url": lambda text, _: base64.urlsafe_b64encode(text.encode()).decode().rstrip("="),
    "gbk": lambda text, _: quote(text, encoding="gbk", errors="replace"),
    "mojibake": lambda text, _: text.encode().decode("cp1252", "replace"),
    "indent": lambda text, rng: text.replace("\n", "\n" + rng.choice(("  ", "    ", "\t"))),
    "crlf": lambda text, _: text.replace("\r\n", "\n").replace("\n", "\r\n"),
    "upper": lambda text, _: text.upper(),
    "lower": lambda text, _: text.lower(),
    "capital": lambda text, _: text[:1].upper() + text[1:],
    "title": lambda text, _: text.title(),
}
