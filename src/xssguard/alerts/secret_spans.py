"""Where a text holds secrets, at any decoding layer. When in doubt it hides too much.

Every pattern is possessive or bounded, because the sender chooses the text.
"""

import base64
import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator

from xssguard.text.secrets import is_secret_name

Span = tuple[int, int]

_MAX_LAYERS = 8

# Names that are too common to relax inspection for, but whose values are often credentials.
_OFTEN_SECRET = re.compile(r"(?<![a-z])(?:code|key|sess|ticket)s?[\d\[\]]{0,8}$", re.IGNORECASE)
# Anywhere in a dotted name, so that all the fields inside `credentials` are covered.
_PRIVATE = re.compile(r"cookie|session|credential|secret|token|passw|authoriz", re.IGNORECASE)
_NAME = r"[\w.\[\]-]"
_NAMED = re.compile(
    rf"""(?<!{_NAME})(?P<name>{_NAME}++)(?P<quote>["']?)\s*+(?P<sign>=>|[=:])[ \t]*+"""
)
_ELEMENT = re.compile(r"<(?P<name>[\w:.-]++)(?:\s[^<>]*+)?>")
# An HTML input, a HAR parameter or a multipart part: the name is itself a value.
_DESCRIBED = re.compile(
    rf"""(?:name|key|type|id)["']?\s*+[=:]\s*+["']?(?P<name>{_NAME}{{1,128}}+)(?="""
    r"""(?P<lead>[^<>{}&\n]{0,200}?(?:value|content)["']?\s?[=:]\s*+"""
    r"""|[^\n]{0,200}+\n(?:[^\r\n]{1,200}+\r?\n){0,4}+(?P<part>\r?\n)))""",
    re.IGNORECASE,
)
# A decoded value may hold spaces, quotes and "&", so only the start of another field ends it.
_PAIR_END = re.compile(rf"(?:&|; ){_NAME}{{1,64}}+=| HTTP/\d|[\r\n]")
_LINE_END = re.compile(r"[\r\n]")
_JSON_SCALAR_END = re.compile(r"[,}\]]")
_ELEMENT_END = re.compile(r"</")
_PART_END = re.compile(r"\n--")
_QUOTED = {
    quote: re.compile(
        rf"{quote}((?:[^\\{quote}]++|\\.?|{quote}(?!\s*+(?:[,;&)}}\]>/]|$)|\s++[\w-]++=))*+)",
        re.DOTALL,
    )
    for quote in "\"'"
}
_BRACKET = re.compile(r'"(?:[^"\\]++|\\.?)*+"?|[\[\]{}]', re.DOTALL)
_COOKIE_THEFT = re.compile(r"""["']\s?\+?\s?(?:\w{1,20}\()?document\.cookie""")
_SPACE = re.compile(r"\s*+")

_SELF_EVIDENT = [
    re.compile(pattern)
    for pattern in (
        r"//([^\s/?#<>]{1,1024})@",
        r"://([^\s/:@<>]{0,256}+:(?!\d{1,5}/)[^@<>\n]{1,256}+)@",
        r"(?<![\w.+-])([\w.+-]++@[\w-]++(?:\.[\w-]++)++)",
        r"(?<![\w-])(eyJ[\w-]{4,}+(?:\.[\w-]*+){1,4})",
        # A list of cookies, whatever their names.
        r"=([\w%.+/-]{6,}+={0,2})(?=; [\w.-]{1,64}+=)",
        r"; [\w.-]{1,64}+=([\w%.+/-]{6,}+={0,2})(?!\()",
        r"(?i)([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})",
        r"(?i)\bbearer[ +]++([\w.~+/=-]++)",
        r"\bBasic[ +]++((?=[a-z]*+[A-Z0-9])[A-Za-z0-9+/]{8,}+=*+)",
        r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(.*?)(?:-----END|\Z)",
    )
]
_PATH_PAIR = re.compile(r"/(?P<name>[\w-]++)(?=/(?P<value>(?=[a-zA-Z_-]*+\d)[\w.~-]{4,}+))")
_PATH_WORD = re.compile(r"(?:^|/)[a-z-]{3,}+/")
_WORD = re.compile(r"[A-Za-z0-9_-]{16,}+")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{7,}+={0,2}")
_BASE64_SEGMENT = re.compile(r"[A-Za-z0-9_-]{7,}+={0,2}")
_LETTER_RUN = re.compile(r"[A-Z]?[a-z]++|[A-Z]++|[0-9]++")
_ESCAPE = re.compile(
    r"(?:%|\\x)(?P<byte>[0-9a-fA-F]{2})|[%\\]u(?P<unit>[0-9a-fA-F]{4})|\\(?P<letter>[\"'/\\nrt])"
    r"|&(?:#[0-9]{1,7};?|#[xX][0-9a-fA-F]{1,6};?|[a-zA-Z]{2,8};)"
)
_LETTER_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def secret_spans(text: str, layers: int = _MAX_LAYERS) -> list[Span]:
    """Sorted spans that do not touch."""
    spans = [*_named_values(text), *_element_values(text), *_described_values(text), *_tokens(text)]
    spans += (found.span(1) for pattern in _SELF_EVIDENT for found in pattern.finditer(text))
    decoded, origin = _unescape(text)
    if decoded == text:
        spans += _base64_secrets(text, layers)
    elif layers:
        spans += ((origin(a), origin(b)) for a, b in secret_spans(decoded, layers - 1))
    else:
        return [(0, len(text))]
    return _merge(spans)


def is_private_name(name: str) -> bool:
    """Whether none of such a field's text may be shown."""
    return is_secret_name(name) or _PRIVATE.search(name[-256:]) is not None


def _is_hidden(name: str) -> bool:
    return is_private_name(name) or _OFTEN_SECRET.search(name[-16:]) is not None


def _named_values(text: str) -> Iterator[Span]:
    position = 0
    while named := _NAMED.search(text, position):
        position = named.end()
        if not _is_hidden(named["name"]) or _COOKIE_THEFT.match(text, position):
            continue
        if named["sign"] == "=":
            span = _value(text, position, _PAIR_END)
        elif named["quote"]:
            span = _value(text, _until_text(text, position), _JSON_SCALAR_END)
        else:
            span = _value(text, position, _LINE_END)
        yield span
        position = span[1]


def _element_values(text: str) -> Iterator[Span]:
    position = 0
    while element := _ELEMENT.search(text, position):
        position = element.end()
        if is_private_name(element["name"]):
            span = _until(_ELEMENT_END, text, position)
            yield span
            position = span[1]


def _described_values(text: str) -> Iterator[Span]:
    position = 0
    while described := _DESCRIBED.search(text, position):
        position = described.end()
        if _is_hidden(described["name"]):
            start = described.end("lead")
            is_part = described["part"] is not None
            span = _until(_PART_END, text, start) if is_part else _value(text, start, _PAIR_END)
            yield span
            position = span[1]


def _value(text: str, start: int, ending: re.Pattern[str]) -> Span:
    opener = text[start : start + 1]
    if opener in _QUOTED and (quoted := _QUOTED[opener].match(text, start)):
        return quoted.span(1)
    if opener in ("[", "{") and ending is _JSON_SCALAR_END:
        depth = 0
        for token in _BRACKET.finditer(text, start):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if not depth:
                return start, token.end()
        return start, len(text)
    return _until(ending, text, start)


def _until(ending: re.Pattern[str], text: str, start: int) -> Span:
    found = ending.search(text, start)
    return start, found.start() if found else len(text)


def _until_text(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _tokens(text: str) -> Iterator[Span]:
    for pair in _PATH_PAIR.finditer(text):
        if _is_hidden(pair["name"]):
            yield pair.span("value")
    for word in _WORD.finditer(text):
        if _looks_random(word[0]):
            yield word.span()
    for run in _BASE64.finditer(text):
        if len(run[0]) >= 24 and _looks_random(run[0]) and not _PATH_WORD.search(run[0]):
            yield run.span()


def _looks_random(word: str) -> bool:
    """Names and slugs are made of whole words; tokens keep changing case, or into digits."""
    pieces = re.split(r"[_/+-]", word)
    runs = _LETTER_RUN.findall(word)
    changes = len(runs) - sum(map(bool, pieces))
    mixes_all = not word.islower() and not word.isupper() and any(map(str.isdigit, word))
    if changes >= 3 and changes * (8 if mixes_all else 5) >= len(word):
        return True
    return any(
        len(piece) >= 16 and (not piece.isalpha() or (len(piece) >= 32 and len(set(piece)) > 8))
        for piece in pieces
    ) and (changes * 8 >= len(word) or max(map(len, runs)) >= 12)


def _base64_secrets(text: str, layers: int) -> Iterator[Span]:
    # "/" and "+" belong to base64, but they also part path segments and words.
    runs = {run.span() for pattern in (_BASE64, _BASE64_SEGMENT) for run in pattern.finditer(text)}
    for start, end in runs:
        digits = text[start:end].rstrip("=")
        try:
            decoded = base64.urlsafe_b64decode(digits + "==").decode()
        except ValueError:
            continue
        if not layers or secret_spans(decoded, layers - 1):
            yield start, end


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


def _merge(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged
