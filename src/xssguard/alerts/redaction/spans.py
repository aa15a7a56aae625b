"""Where one text holds secrets, at any decoding layer. When in doubt it hides too much.

This is for text that no reader split: a path, a log line, YAML, or a document inside a value.
Every pattern is possessive or bounded, because the sender chooses the text.
"""

import base64
import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator

from xssguard.text.secrets import is_private_name, may_be_private_name

Span = tuple[int, int]

_MAX_LAYERS = 8
_NAME = r"[\w.\[\]-]"
# `name=`, `"name":`, `name:`, `<name>`, and a path's `/name/`.
_NAMED = re.compile(
    rf"""(?<!{_NAME})(?P<name>{_NAME}++)(?:["']?\s*+(?P<sign>=>|[=:])\s*+|(?=/[\w-]*?\d)/"""
    r"""|(?:\s[^<>=]{1,64}+=[^<>]{0,200}+)?>(?=(?P<element>[^<])))"""
)
# In an HTML input, a JSON Patch or a multipart part, the name is itself a value.
_DESCRIBED = re.compile(
    r"""(?i)(?:name|key|type|id|path|field)["']?\s*+[=:>]\s*+["']?([\w./:\[\]-]{1,128}+)"""
)
_VALUE_KEY = re.compile(r"""(?i)(?:value|content)["']?\s?[=:>]""")
_TAG_END = re.compile(r"[>\n]|\Z")
# A decoded value may hold spaces, quotes and "&", so only the start of another field ends it.
_PAIR_END = re.compile(rf"(?:&|; ){_NAME}{{1,64}}+=| HTTP/\d|[\r\n]|\Z")
_LINE_END = re.compile(r"[\r\n]|\Z")
_SEGMENT_END = re.compile(r"[/?]|\Z")
_QUOTE_END = {
    quote: re.compile(rf"(?<!\\){quote}(?=\s*+(?:,\s*+[\"']\w|[}}\]]++(?:,|\s*+$)|$))|\Z", re.M)
    for quote in "\"'"
}
_COOKIE_THEFT = re.compile(r"""["']\s?\+?\s?(?:\w{1,20}\()?document\.cookie""")

_SELF_EVIDENT = [
    re.compile(pattern)
    for pattern in (
        r"//([^\s/?#<>]{1,1024})@",
        r"://([^\s/:@<>]{0,256}+:(?!\d{1,5}/\w*+(?![^\s/?]))[^\n]{1,256})@",
        r"(?<![\w.+-])([\w.+-]++@[\w-]++(?:\.[\w-]++)++)",
        r"(?<![\w-])(eyJ[\w-]{4,}+(?:\.[\w-]*+){1,4})",
        # A list of cookies, whatever their names. IIS writes its spaces as "+".
        r"=([\w%.+/-]{6,}+={0,2})(?=;[ +][\w.-]{1,64}+=)",
        r"=(\S{6,256}?);\+[\w.-]{1,64}+=",
        r";[ +][\w.-]{1,64}+=([\w%.+/-]{6,}+={0,2})(?!\()",
        r"(?i)([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})",
        # A payment card's number.
        r"(?<![\w.])([2-6]\d{3}(?:[ +-]?\d){9,15})(?!\d)",
        r"(?i)\bbearer[ +]++([\w.~+/=-]++)",
        r"\bBasic[ +]++((?=[a-z]*+[A-Z0-9])[A-Za-z0-9+/]{8,}+=*+)",
        r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(.*?)(?:-----END|\Z)",
    )
]
# A word or an id between slashes shows a path, whose segments are then judged one by one.
_PATH_WORD = re.compile(r"(?:^|/)[a-z-]{3,}+/|/[\da-f-]{16,}+(?![^/])")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{7,}+={0,2}")
_BASE64_SEGMENT = re.compile(r"[A-Za-z0-9_-]{7,}+={0,2}")
_TOKEN_BREAK = re.compile(r"[_/+-]")
_LETTER_RUN = re.compile(r"[A-Z]?[a-z]++|[A-Z]++|[0-9]++")
_ESCAPE = re.compile(
    r"(?:%|\\x)(?P<byte>[0-9a-fA-F]{2})|[%\\]u(?P<unit>[0-9a-fA-F]{4})|\\(?P<letter>[\"'/\\nrt])"
    r"|&(?:#[0-9]{1,7};?|#[xX][0-9a-fA-F]{1,6};?|[a-zA-Z]{2,8};)"
)
_LETTER_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def secret_spans(text: str, layers: int = _MAX_LAYERS) -> list[Span]:
    """In no order, and they may overlap."""
    spans = [*_named_values(text), *_described_values(text)]
    spans += (found.span(1) for pattern in _SELF_EVIDENT for found in pattern.finditer(text))
    decoded, origin = _unescape(text)
    spans += _tokens(text, layers if decoded == text else None)
    if decoded != text:
        if not layers:
            return [(0, len(text))]
        spans += ((origin(a), origin(b)) for a, b in secret_spans(decoded, layers - 1))
    return [(start, end) for start, end in spans if start < end]


def _named_values(text: str) -> Iterator[Span]:
    position = 0
    while named := _NAMED.search(text, position):
        start, opener = named.end(), text[named.end() : named.end() + 1]
        is_hidden = is_private_name if named["element"] else may_be_private_name
        if not is_hidden(named["name"]) or _COOKIE_THEFT.match(text, start):
            position = named.end("name")
            continue
        if named["element"] or (named["sign"] == ":" and ("\n" in named[0] or opener in "[{|>")):
            position = len(text)  # Where a nested value ends, only its format's reader knows.
        elif opener in _QUOTE_END:
            position = _next(_QUOTE_END[opener], text, start := start + 1)
        else:
            ending = {None: _SEGMENT_END, "=": _PAIR_END}.get(named["sign"], _LINE_END)
            position = _next(ending, text, start)
        yield start, position


def _described_values(text: str) -> Iterator[Span]:
    for described in _DESCRIBED.finditer(text):
        if is_private_name(described[1]):
            # The value may come before its name.
            first = _VALUE_KEY.search(text)
            tag_end = _next(_TAG_END, text, described.end()) + 1
            yield min(first.end(), tag_end) if first else tag_end, len(text)
            return


def _next(ending: re.Pattern[str], text: str, start: int) -> int:
    return next(ending.finditer(text, start)).start()


def _tokens(text: str, layers: int | None) -> Iterator[Span]:
    """Random-looking words and, with `layers`, base64 that holds a secret."""
    # "/" and "+" belong to base64, but they also part path segments and words.
    runs = {run.span() for pattern in (_BASE64, _BASE64_SEGMENT) for run in pattern.finditer(text)}
    for start, end in runs:
        word = text[start:end].rstrip("=")
        is_long = len(word) >= (24 if "/" in word or "+" in word else 16)
        if is_long and _looks_random(word) and not _PATH_WORD.search(word):
            yield start, end
        elif layers is not None:
            try:
                decoded = base64.urlsafe_b64decode(word + "==").decode()
            except ValueError:
                continue
            if not layers or secret_spans(decoded, layers - 1):
                yield start, end


def _looks_random(word: str) -> bool:
    """Names and slugs are made of whole words; tokens keep changing case, or into digits."""
    pieces, runs = _TOKEN_BREAK.split(word), _LETTER_RUN.findall(word)
    changes = len(runs) - sum(map(bool, pieces))
    mixes_all = not word.islower() and not word.isupper() and any(map(str.isdigit, word))
    if changes >= 3 and changes * (8 if mixes_all else 5) >= len(word):
        return True
    return any(
        len(piece) >= 16 and (not piece.isalpha() or (len(piece) >= 32 and len(set(piece)) > 8))
        for piece in pieces
    ) and (changes * 8 >= len(word) or max(map(len, runs)) >= 12)


def _unescape(text: str) -> tuple[str, Callable[[int], int]]:
    """One layer of escapes undone, and the way back from an index in it to one in `text`."""
    ends, shifts = [0], [0]

    def replace(escape: re.Match[str]) -> str:
        if digits := escape["byte"] or escape["unit"]:
            plain = chr(int(digits, 16))
        elif letter := escape["letter"]:
            plain = _LETTER_ESCAPES.get(letter, letter)
        else:
            plain = html.unescape(escape[0])
        shifts.append(shifts[-1] + len(escape[0]) - len(plain))
        ends.append(escape.end() - shifts[-1])
        return plain

    return _ESCAPE.sub(replace, text), lambda index: index + shifts[bisect_right(ends, index) - 1]
