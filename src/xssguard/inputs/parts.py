"""The first stage: cut a request's usual parts into bare texts, and screen them together.

Nearly every request ends here, so this makes no field, and as few calls as it can: between two
requests the processor's caches go cold, and each further step costs microseconds.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from xssguard.forking import allow_forks, hold_forks
from xssguard.inputs.bodies.json_text import cut_json
from xssguard.inputs.bodies.media import LEAST_MEDIA
from xssguard.inputs.collector import Collector, FiledHeader, Screen
from xssguard.inputs.cookies import cut_cookies
from xssguard.inputs.head import METHODS, read_header, read_repeated, read_target
from xssguard.inputs.pairs import cut_pairs
from xssguard.inputs.parameters import is_usual_type
from xssguard.inputs.request import Header, HeaderLine, Request, parse_header, split_origin
from xssguard.limits import Limits, PastLimitError
from xssguard.text.octets import percent_decode, to_text

# No parameter, fragment or scheme, so that it is one field.
_PLAIN_PATH = re.compile(rb"/(?:[^;#:%]++|%(?!3[Aa]))*+")
_PLAIN_NAME = re.compile(rb"[A-Za-z0-9][\w-]*+")
_HAS_MORE_FIELDS = frozenset({"cookie", "referer", "authorization"})
_HEADER_BYTES = 300
_LONGEST_METHOD = max(map(len, METHODS))


class _IrregularError(Exception):
    pass


def cut_parts(
    request: Request, limits: Limits, screen: Screen
) -> tuple[list[str], Sequence[tuple[HeaderLine, FiledHeader]], bool]:
    """The texts, the header lines that are new, and whether those texts are all of the request."""
    target, block, body = request.target, request.header_block, request.body
    lines: Sequence[HeaderLine] = block.split(b"\r\n") if block else request.headers
    room = room_in(limits) - (len(target) + len(block) if block else request.size - len(body))
    if room < _LONGEST_METHOD or request.method not in METHODS:
        return [], (), False
    try:
        texts = _cut_url(target) or _read(
            partial(read_target, request.method, target), limits, screen
        )
        filed = [*map(screen.harmless_headers.get, lines)]
        new = () if all(filed) else _cut_new_headers(lines, filed, texts, limits, screen)
        headers: dict[str, tuple[bytes, ...]] = dict(filed)  # type: ignore[arg-type]
        if len(headers) < len(filed):
            every = [*filter(None, filed)]
            texts += _read(lambda out: headers.update(read_repeated(every, out)), limits, screen)
    except (PastLimitError, _IrregularError):
        return [], (), False
    is_form = _is_form(headers["content-type"]) if "content-type" in headers else False
    # Django reads the query in the body's charset.
    if is_form is None:
        return texts, new, False
    if screen.has_conditions:
        texts.append(request.method)
    if not body:
        return texts, new, True
    is_packed = "content-encoding" in headers or "transfer-encoding" in headers
    if is_packed or len(body) > room or len(body) >= LEAST_MEDIA:
        return texts, new, False
    in_body: Iterable[str] | None
    if (body := body[:])[0] not in b"{[":
        in_body = cut_pairs(body) if is_form else None
    elif not is_form or body.find(b"=") < 0:
        in_body = cut_json(body, limits.depth, with_scalars=screen.has_conditions)
    else:
        in_body = None
    texts += in_body or ()
    return texts, new, in_body is not None


def room_in(limits: Limits) -> int:
    """No reader finds more fields than there are bytes, or more text than twice their number."""
    return limits.fields if 2 * limits.fields < limits.text_bytes else limits.text_bytes // 2


def cut_target(target: bytes, limits: Limits, screen: Screen) -> list[str] | None:
    """The texts of a target alone. None if it is past a limit."""
    try:
        return _cut_url(target) or _read(partial(read_target, "GET", target), limits, screen)
    except PastLimitError:
        return None


def cut_header(
    header: Header, limits: Limits, screen: Screen
) -> tuple[list[str] | None, Sequence[tuple[HeaderLine, FiledHeader]]]:
    """As `cut_parts`, for a header that stands alone and says nothing of a body."""
    texts: list[str] = []
    if header in screen.harmless_headers:
        return texts, ()
    try:
        return texts, _cut_new_headers([header], [None], texts, limits, screen)
    except (PastLimitError, _IrregularError):
        return None, ()


def _cut_url(url: bytes) -> list[str] | None:
    """The texts of a plain path and a regular query, and of the origin before them, if any."""
    origin, rest = (b"", url) if url[:1] == b"/" else split_origin(url)
    path, _, query = rest.partition(b"?")
    texts = cut_pairs(query) if query else []
    if texts is None or not _PLAIN_PATH.fullmatch(path):
        return None
    texts.append(to_text(percent_decode(path)))
    if origin:
        texts.append(to_text(percent_decode(origin)))
    return texts


def remember(new: Sequence[tuple[HeaderLine, FiledHeader]], screen: Screen) -> None:
    """For header lines whose texts the screen has cleared."""
    for line, header in new:
        screen.harmless_headers.keep(line, header, 2 * len(header[1][0]) + _HEADER_BYTES)


def _cut_new_headers(
    lines: Sequence[HeaderLine],
    filed: list[FiledHeader | None],
    texts: list[str],
    limits: Limits,
    screen: Screen,
) -> list[tuple[HeaderLine, FiledHeader]]:
    """Fills the gaps in `filed`, and adds to `texts`."""
    new: list[tuple[HeaderLine, FiledHeader]] = []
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
        elif key == "referer" and (in_url := _cut_url(value)):
            texts += (to_text(value), *in_url)
        else:
            texts += _read(partial(read_header, header, index), limits, screen)
        filed[index] = known = key.replace("_", "-"), (value,)
        new.append((line, known))
    return new


def _read(reader: Callable[[Collector], object], limits: Limits, screen: Screen) -> list[str]:
    """The texts of a part that only its general reader can take apart."""
    hold_forks()
    try:
        reader(out := Collector(limits, 0, screen))
    finally:
        allow_forks()
    return [*out.texts()]


@lru_cache(maxsize=64)
def _is_form(content_types: tuple[bytes, ...]) -> bool | None:
    """None unless the type is a usual one."""
    return b"urlencoded" in content_types[0].lower() if is_usual_type(content_types) else None
