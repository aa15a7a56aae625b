"""Decoders that take values out of a text: JSON strings, a URL's parameters, base64 and hex."""

import binascii
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from xssguard.text.escapes import decode_percent, decode_script_escapes


class Container(NamedTuple):
    """`unpack` is worth calling only where `trigger` matches. Triggers are RE2 patterns."""

    name: str
    trigger: str
    unpack: Callable[[str], Iterator[str]]


# The closing quote is optional so that a cut-off document is read, and read only once.
_JSON_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"?', re.DOTALL)
_PUNCTUATED = re.compile(r"""[<>"'`(){}\\&%=:]""")


def json_strings(text: str) -> Iterator[str]:
    for literal in _JSON_STRING.findall(text):
        if _PUNCTUATED.search(literal):
            yield decode_script_escapes(literal) if "\\" in literal else literal


_PARAMETER = re.compile(r"(?:^|[?&#])[\w.\[\]%-]*+=([^&]++)")


def parameters(text: str) -> Iterator[str]:
    for value in _PARAMETER.findall(text):
        if _PUNCTUATED.search(value):
            yield decode_percent(value.replace("+", " "))


_BASE64_TOKEN = re.compile(r"(?:[A-Za-z0-9+/_-]{60,}+\r?\n)*+[A-Za-z0-9+/_-]{11,}+|[\w+/-]++", re.A)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_SHORTEST_TOKEN = 11
_PRINTABLE_RUN = re.compile(rb"[\t\n\r -~]{20,}")
_SEPARATOR = re.compile(r"[/_-]")


def _texts_in(data: bytes) -> list[str]:
    """All of it if it is text; otherwise its printable runs, so that junk hides nothing."""
    try:
        return [data.decode()]
    except UnicodeDecodeError:
        return [run.decode() for run in _PRINTABLE_RUN.findall(data)]


def _could_be_base64(token: str) -> bool:
    return len(token) >= _SHORTEST_TOKEN and not (token.islower() or token.isdigit())


def _from_base64(token: str) -> list[str]:
    data = token.encode().translate(_URL_SAFE, b"\r\n")
    return _texts_in(binascii.a2b_base64((data[:-1] if len(data) % 4 == 1 else data) + b"=="))


def base64_texts(text: str) -> Iterator[str]:
    # Form decoding turns the "+" of an unescaped token into a space.
    spaced = text.replace(" ", "+") if text.endswith("=") and text.count(" ") <= 8 else text
    for source in {text: None, spaced: None}:
        for token in _BASE64_TOKEN.findall(source):
            if not _could_be_base64(token):
                continue
            texts = _from_base64(token)
            yield from texts
            # In a path or behind a prefix, the token starts after a separator.
            if not texts and len(parts := _SEPARATOR.split(token, 16)) > 1:
                start = 0
                for part in parts:
                    if start and _could_be_base64(part):
                        yield from _from_base64(part) or _from_base64(token[start:])
                    start += len(part) + 1


_HEX_TOKEN = re.compile(r"(?:[0-9a-fA-F]{2}){10,}+")


def hex_texts(text: str) -> Iterator[str]:
    for token in _HEX_TOKEN.findall(text):
        yield from _texts_in(bytes.fromhex(token))


CONTAINERS = (
    Container("json", r'^\s*(?:[\[{][\s\[{\d,.-]*|(?:true|false|null|[\s\[,])*)"', json_strings),
    Container("query", r"^(?:[^\s<>\x22']*[?&#])?[\w.\[\]%-]+=[^&]", parameters),
    # Encoded text that holds punctuation has capitals; words, slugs and hashes mostly do not.
    Container("base64", r"[A-Z][A-Za-z0-9+/_-]{10}|[A-Za-z0-9+/_-]{10}[A-Z]", base64_texts),
    Container("hex", r"(?:[2-7][0-9a-fA-F]){10}", hex_texts),
)
