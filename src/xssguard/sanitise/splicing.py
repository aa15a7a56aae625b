"""Replace values at their origins, and leave every other byte as it was.

Whatever cannot be written back safely is left alone. It stays an attack when the request is
inspected again, so it is blocked.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from http.cookies import SimpleCookie
from urllib.parse import quote, unquote

from xssguard.inputs.request import Header, Request
from xssguard.limits import MIB
from xssguard.origins import BODY, TARGET, Origin, Spelling
from xssguard.text.octets import percent_decode, without_surrogates

# From a value's text and origin to its new text.
Replace = Callable[[str, Origin], str]

MAX_BODY = 64 * MIB

# These steer the request or describe its body: changing one changes what the rest means.
_FIXED_HEADER = re.compile(
    rb"host|origin|connection|upgrade|expect|te|trailer|forwarded|transfer-encoding"
    rb"|(?:content|sec|x-forwarded|x-original|x-rewrite|x-http|x-method)-.*"
)
_BODY_SEALS = frozenset({b"content-md5", b"content-digest", b"digest", b"repr-digest"})
_CONTROL = re.compile(rb"[\x00-\x1f\x7f]")
_NOT_BARE_IN_COOKIE = re.compile(r'[^ -~]|[";\\]')
_PART_LENGTH = re.compile(rb"^(content-length: *+)\d++", re.IGNORECASE | re.MULTILINE)


def splice_request(request: Request, origins: Collection[Origin], replace: Replace) -> Request:
    by_container: dict[int, list[Origin]] = {}
    for origin in origins:
        by_container.setdefault(origin.container, []).append(origin)
    target = splice(request.target, by_container.pop(TARGET, ()), replace)
    in_body, headers, body = by_container.pop(BODY, ()), [*request.headers], request.body
    for index, in_header in by_container.items():
        name, value = headers[index]
        if not _FIXED_HEADER.fullmatch(name.lower().replace(b"_", b"-")):
            new = splice(value, in_header, replace)
            # Cleaning turns `&#10;` into a line break, which would start another header.
            headers[index] = name, value if _CONTROL.search(new) else new.strip()
    is_sealed = any(name.lower() in _BODY_SEALS for name, _ in headers)
    if in_body and len(body) <= MAX_BODY and not is_sealed:
        body = splice(body[:], in_body, replace)
        headers = _with_length(headers, len(body))
    return request.changed(target, headers, body)


def splice(data: bytes, origins: Iterable[Origin], replace: Replace) -> bytes:
    pieces, position = list[bytes](), 0
    for origin in _innermost(origins):
        before, old = data[position : origin.start], data[origin.start : origin.end]
        try:
            new = _respell(old, origin, replace)
        except ValueError:  # It is not UTF-8, or not JSON after all.
            continue
        if origin.boundary:
            # Removing a tag can join the halves of a boundary, and so add a part.
            if origin.boundary in old or origin.boundary in new:
                continue
            earlier, boundary, head = before.rpartition(origin.boundary)
            before = earlier + boundary + _PART_LENGTH.sub(rb"\g<1>%d" % len(new), head)
        pieces += before, new
        position = origin.end
    return b"".join([*pieces, data[position:]])


def _innermost(origins: Iterable[Origin]) -> Iterator[Origin]:
    """In order, and without overlaps. A Referer offends because one of its parameters does."""
    reached = 0
    for origin in sorted(origins, key=lambda origin: (origin.end, -origin.start)):
        if origin.start >= reached:
            reached = origin.end
            yield origin


def _respell(old: bytes, origin: Origin, replace: Replace) -> bytes:
    match origin.spelling:
        case Spelling.PLAIN:
            return replace(old.decode(), origin).encode()
        case Spelling.FORM:
            text = percent_decode(old.replace(b"+", b" ")).decode()
            return quote(replace(text, origin), safe="").encode()
        case Spelling.JSON:
            text = without_surrogates(json.loads(old.decode(), strict=False))
            return json.dumps(replace(text, origin)).encode()
        case Spelling.COOKIE:
            written, codec = old.decode().strip(), SimpleCookie()
            if written.startswith('"'):
                return codec.value_encode(replace(codec.value_decode(written)[0], origin))[
                    1
                ].encode()
            new = replace(text := unquote(written), origin)
            is_bare = text == written and not _NOT_BARE_IN_COOKIE.search(new)
            return (new if is_bare else quote(new, safe="")).encode()


def _with_length(headers: list[Header], length: int) -> list[Header]:
    value = b"%d" % length
    if not any(name.lower() in (b"content-length", b"transfer-encoding") for name, _ in headers):
        return [*headers, (b"content-length", value)]
    return [(name, value if name.lower() == b"content-length" else old) for name, old in headers]
