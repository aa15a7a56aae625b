"""The first stage: cut a request's usual parts into bare texts, and screen them together.

Nearly every request ends here, so this makes no field, and as few calls as it can: between two
requests the processor's caches go cold, and each further step costs microseconds.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from xssguard.inputs.bodies.json_text import cut_json
from xssguard.inputs.bodies.media import LEAST_MEDIA
from xssguard.inputs.collector import Collector, FiledHeader, Screen
from xssguard.inputs.cookies import cut_cookies
from xssguard.inputs.head import METHODS, Headers, read_header, read_target
from xssguard.inputs.pairs import cut_pairs
from xssguard.inputs.parameters import is_usual_type
from xssguard.inputs.request import HeaderLine, Request, parse_header
from xssguard.limits import Budget, Limits, PastLimitError
from xssguard.text.octets import percent_decode, to_text

# No parameter, fragment or scheme, so that it is one field.
_PLAIN_PATH = re.compile(rb"/(?:[^;#:%]++|%(?!3[Aa]))*+")
_PLAIN_NAME = re.compile(rb"[A-Za-z0-9][A-Za-z0-9-]*+")
_HAS_MORE_FIELDS = frozenset({"cookie", "referer", "authorization"})
_HEADER_BYTES = 300
_LONGEST_METHOD = max(map(len, METHODS))


class _IrregularError(Exception):
    pass


def clears(request: Request, limits: Limits, screen: Screen, budget: Budget) -> bool:
    """If not, the request has to be read into fields. What was cleared of it is remembered."""
    target, block, body = request.target, request.header_block, request.body
    lines: Sequence[HeaderLine] = block.split(b"\r\n") if block else request.headers
    # No reader finds more fields than there are bytes, or more text than twice their number.
    room = limits.fields if 2 * limits.fields < limits.text_bytes else limits.text_bytes // 2
    room -= len(target) + len(block) if block else request.size - len(body)
    if room < _LONGEST_METHOD or request.method not in METHODS:
        return False
    try:
        texts = _cut_target(target, limits, screen, budget)
        filed = [*map(screen.harmless_headers.get, lines)]
        new = () if all(filed) else _cut_new_headers(lines, filed, texts, limits, screen, budget)
        headers: Headers = dict(filed)  # type: ignore[arg-type]
        # Servers join repeated headers, and Django reads the query in the body's charset.
        is_form = _is_form(headers["content-type"]) if "content-type" in headers else False
        is_whole = len(headers) == len(filed) and is_form is not None
        if is_whole and body:
            is_short = len(body) < room and len(body) < LEAST_MEDIA
            in_body = _cut_body(body[:], headers, is_form, limits, screen) if is_short else None
            texts += in_body or ()
            is_whole = in_body is not None
        if screen.has_conditions:
            texts.append(request.method)
        if not screen.harmless.issuperset(texts) and screen.suspects(texts, budget):
            return False
    except (PastLimitError, _IrregularError):
        return False
    for line, header in new:
        screen.harmless_headers.keep(line, header, 2 * len(header[1][0]) + _HEADER_BYTES)
    return is_whole


def _cut_target(target: bytes, limits: Limits, screen: Screen, budget: Budget) -> list[str]:
    path, _, query = target.partition(b"?")
    texts = cut_pairs(query) if query else []
    if texts is not None and _PLAIN_PATH.fullmatch(path):
        texts.append(to_text(percent_decode(path)))
        return texts
    read_target("GET", target, out := Collector(limits, 0, screen, budget))
    return [*out.texts()]


def _cut_new_headers(
    lines: Sequence[HeaderLine],
    filed: list[FiledHeader | None],
    texts: list[str],
    limits: Limits,
    screen: Screen,
    budget: Budget,
) -> list[tuple[HeaderLine, FiledHeader]]:
    """Fills the gaps in `filed`, and adds to `texts`."""
    new = []
    for index, line in enumerate(lines):
        if filed[index]:
            continue
        name, value = header = parse_header(line.strip()) if isinstance(line, bytes) else line
        # A line that starts with a space goes on from the one before.
        if not _PLAIN_NAME.fullmatch(name) or line[0] in (0x20, 0x09):
            raise _IrregularError
        if (key := name.lower().decode()) not in _HAS_MORE_FIELDS:
            texts.append(to_text(value))
        elif key == "cookie" and (cookies := cut_cookies(to_text(value))):
            texts += cookies
        else:
            read_header(header, index, out := Collector(limits, 0, screen, budget))
            texts += out.texts()
        filed[index] = known = key, (value,)
        new.append((line, known))
    return new


@lru_cache(maxsize=64)
def _is_form(content_types: tuple[bytes, ...]) -> bool | None:
    """None unless the type is a usual one."""
    return b"urlencoded" in content_types[0].lower() if is_usual_type(content_types) else None


def _cut_body(
    body: bytes, headers: Headers, is_form: bool | None, limits: Limits, screen: Screen
) -> list[str] | None:
    if "content-encoding" in headers or "transfer-encoding" in headers:
        return None
    if body[0] not in b"{[":
        return cut_pairs(body) if is_form else None
    if is_form and b"=" in body:
        return None
    texts = cut_json(body, limits.depth, with_scalars=screen.has_conditions)
    return None if texts is None else [*texts]
