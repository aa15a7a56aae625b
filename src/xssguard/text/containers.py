"""Decoders that take values out of a text: JSON strings, a URL's parameters, and encoded tokens."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from xssguard.limits import Budget
from xssguard.text.deflated import LONG_ENOUGH, inflate_token, leading_tokens
from xssguard.text.escapes import decode_percent, decode_script_escapes
from xssguard.text.json_strings import STRING_BODY
from xssguard.text.tokens import decode_token, tokens_in, unwrapped


class Container(NamedTuple):
    """`cut` finds the packed values, and is worth calling only where all of `trigger` matches.

    Triggers are RE2 patterns. `cost` is the work of cutting, for each character. `unpack` gives
    each value after the name of its step.
    """

    trigger: tuple[str, ...]
    cut: Callable[[str], Iterable[Any]]
    unpack: Callable[[Any, Budget], Iterable[tuple[str, str]]]
    cost: int


# The closing quote is optional so that a cut-off document is read, and read only once.
_JSON_STRING = re.compile(f'"({STRING_BODY})"?', re.DOTALL)
PUNCTUATED = re.compile(r"""[<>"'`(){}\\&%=:]""")


def _json_strings(text: str) -> Iterable[str]:
    return filter(PUNCTUATED.search, dict.fromkeys(_JSON_STRING.findall(text)))


def _from_json(literal: str, _: Budget) -> list[tuple[str, str]]:
    return [("json", decode_script_escapes(literal) if "\\" in literal else literal)]


_QUERY = re.compile(r"""(?:[^\s<>"'?&#]*+[?&#])*?[\w.\[\]%-]++=[^&]""", re.ASCII)
_PARAMETER = re.compile(r"[?&#][\w.\[\]%-]*+=([^&]++)")


def parameters_in(text: str) -> Iterable[str]:
    if not PUNCTUATED.search(text, text.find("=") + 1) or not _QUERY.match(text):
        return ()
    return filter(PUNCTUATED.search, _PARAMETER.findall("&" + text))


def _from_parameter(value: str, _: Budget) -> list[tuple[str, str]]:
    return [("query", decode_percent(value.replace("+", " ")))]


JSON_START = r'^\s*(?:[\[{][\s\[{\d,.-]*|(?:true|false|null|[\s\[,])*)"'
JSON = Container((JSON_START,), _json_strings, _from_json, cost=4)
CONTAINERS = (
    JSON,
    Container((r"""^[^\s<>"']+=[^&]""",), parameters_in, _from_parameter, cost=2),
    Container(("[A-Z2-7]",), tokens_in, lambda token, _: decode_token(token), cost=2),
    Container((LONG_ENOUGH,), lambda text: leading_tokens(unwrapped(text)), inflate_token, cost=1),
)
