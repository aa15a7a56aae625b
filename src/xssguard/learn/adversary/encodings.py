"""Encodings, each with the decoding that an application would apply to undo it."""

import base64
import html
import json
import re
from collections.abc import Callable
from html.entities import html5
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from xssguard.learn.adversary.choices import Choices

_NAMED = {text: name for name, text in html5.items() if name.endswith(";") and text.isascii()}
_NAMED |= {"<": "lt;", ">": "gt;", '"': "quot;", "&": "amp;"}
_ESCAPE = re.compile(r"\\x([0-9a-fA-F]{2})|\\u([0-9a-fA-F]{4})")


def _replace_some(text: str, c: Choices, encode: Callable[[str], str], always: str) -> str:
    """Encode the delimiters, all punctuation, a scattering or everything, as real senders do."""
    share_of_marks, share_of_letters = c.choice(((0, 0), (1, 0), (1, 0), (0.5, 0.2), (1, 1)))
    return "".join(
        encode(char)
        if char in always or c.chance(share_of_letters if char.isalnum() else share_of_marks)
        else char
        for char in text
    )


def percent(text: str, c: Choices, always: str = "%<>\"' ") -> str:
    pattern = c.choice(("%{:02X}", "%{:02X}", "%{:02x}"))

    def encode(char: str) -> str:
        return "".join(map(pattern.format, char.encode(errors="replace")))

    return _replace_some(text, c, encode, always)


def form(text: str, c: Choices) -> str:
    return percent(text, c, "%+&=<>\"'").replace("%20", "+").replace(" ", "+")


def entities(text: str, c: Choices, always: str = "&<>\"'") -> str:
    pattern = c.choice(("&#{};", "&#x{:x};", "&#X{:X};", "&#{:07};", "&#x{:04x};"))
    named = c.chance(0.5)

    def encode(char: str) -> str:
        if not char.isprintable() and char not in "\t\n":
            return char
        return f"&{_NAMED[char]}" if named and char in _NAMED else pattern.format(ord(char))

    return _replace_some(text, c, encode, always)


def escapes(text: str, c: Choices, always: str = "\\<>\"'") -> str:
    pattern = c.choice(("\\x{:02x}", "\\x{:02X}", "\\u{:04x}", "\\u{:04X}"))
    return _replace_some(
        text, c, lambda char: pattern.format(ord(char)) if char.isascii() else char, always
    )


def to_base64(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


def _in_json(text: str, c: Choices) -> str:
    document = json.dumps({c.choice(("q", "name", "text", "value", "title")): text})
    return document.replace("<", "\\u003c").replace(">", "\\u003e") if c.chance(0.5) else document


class Encoding(NamedTuple):
    encode: Callable[[str, Choices], str]
    decode: Callable[[str], str]


ENCODINGS = {
    "percent": Encoding(percent, unquote),
    "form": Encoding(form, unquote_plus),
    "entities": Encoding(entities, html.unescape),
    "escapes": Encoding(
        escapes, lambda text: _ESCAPE.sub(lambda found: chr(int(found[1] or found[2], 16)), text)
    ),
    "base64": Encoding(
        lambda text, _: to_base64(text), lambda text: base64.b64decode(text).decode()
    ),
    "json": Encoding(_in_json, lambda text: "".join(json.loads(text).values())),
}
