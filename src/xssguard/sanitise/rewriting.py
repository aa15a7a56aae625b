"""Replace single values in a request, and leave every other byte as it was.

Whatever is not plainly one value in UTF-8 is left alone. Such a field stays an attack when the
request is inspected again, so it is blocked.
"""

import json
import re
from collections.abc import Callable
from http.cookies import SimpleCookie
from urllib.parse import quote, unquote, unquote_to_bytes

from xssguard.inputs.collector import extend_path
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import unescape
from xssguard.inputs.request import Header, Request
from xssguard.limits import MIB
from xssguard.text.octets import to_text, without_surrogates
from xssguard.verdict import Place

# A field's new text, or None to keep its bytes.
Replace = Callable[[Field], str | None]

MAX_BODY = 64 * MIB

# These steer the request or describe its body: changing one changes what the rest means.
_FIXED_HEADER = re.compile(
    r"host|origin|connection|upgrade|expect|te|trailer|forwarded|transfer-encoding"
    r"|(?:content|sec|x-forwarded|x-original|x-rewrite|x-http|x-method)-.*"
)
_BODY_SEALS = frozenset({b"content-md5", b"content-digest", b"digest", b"repr-digest"})
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_OTHER_CHARSET = re.compile(rb'charset\s*+=\s*+"?+(?!utf-?8\b)', re.IGNORECASE)
_JSON_TOKEN = re.compile(rb'("(?:[^"\\]++|\\.?)*+"?)(\s*+:)?|[\[\]{}]', re.DOTALL)
_BOUNDARY = re.compile(rb';\s*+boundary=(?:"([^"\\]++)"|([^\s";]++))', re.IGNORECASE)
_TEXT_PART = re.compile(
    rb'^content-disposition: *+form-data; *+name=(?:"([^"\\\r\n]*+)"|([\w.-]++))\r$', re.I | re.M
)
_ENCODED_PART = re.compile(rb"^content-transfer-encoding: *+(?!binary|[78]bit)", re.I | re.M)
_PART_LENGTH = re.compile(rb"^(content-length: *+)\d++", re.I | re.M)


def rewrite(request: Request, places: set[Place], replace: Replace) -> Request:
    headers = [(name, _header(name, value, replace)) for name, value in request.headers]
    body = request.body
    if places & {Place.FORM, Place.JSON} and (new := _body(request, places, replace)) is not None:
        body, headers = new, _with_length(headers, len(new))
    target = _url(request.target, Place.QUERY, "", replace)
    return Request(request.method, target, headers, body, request.client, mount=request.mount)


def rewrite_json(data: bytes, replace: Replace) -> bytes:
    # For each open container: its own name, and whether it is an array.
    containers: list[tuple[str, bool]] = []
    name = ""

    def visit(token: re.Match[bytes]) -> bytes:
        nonlocal name
        path, in_array = containers[-1] if containers else ("", False)
        if in_array or not containers:
            name = extend_path(path, "[]") if in_array else ""
        if token[0] in (b"[", b"{"):
            containers.append((name, token[0] == b"["))
        elif token[1] is None:
            del containers[-1:]
        elif (text := _json_string(token[1])) is None:
            pass
        elif token[2]:
            name = extend_path(path, "." + text)
        elif (new := replace(Field(Place.JSON, name, text))) is not None:
            return json.dumps(new).encode()
        return token[0]

    return _JSON_TOKEN.sub(visit, data)


def _json_string(literal: bytes) -> str | None:
    try:
        return without_surrogates(json.loads(literal.decode(), strict=False))
    except ValueError:
        return None


def _replace_bytes(place: Place, name: str, value: bytes, replace: Replace) -> str | None:
    try:
        text = value.decode()
    except UnicodeDecodeError:
        return None
    return replace(Field(place, name, text))


def _url(url: bytes, place: Place, prefix: str, replace: Replace) -> bytes:
    path, mark, query = url.partition(b"?")
    return path + mark + _pairs(query, place, prefix, replace)


def _pairs(data: bytes, place: Place, prefix: str, replace: Replace) -> bytes:
    def visit(pair: bytes) -> bytes:
        name, equals, value = pair.partition(b"=")
        decoded = unquote_to_bytes(value.replace(b"+", b" "))
        new = _replace_bytes(place, prefix + unescape(name), decoded, replace) if equals else None
        return pair if new is None else name + equals + quote(new, safe="").encode()

    return b"&".join(map(visit, data.split(b"&")))


def _header(raw_name: bytes, value: bytes, replace: Replace) -> bytes:
    name = to_text(raw_name.lower())
    if name == "cookie":
        return b";".join(_cookie(chunk, replace) for chunk in value.split(b";"))
    if name == "referer":
        value = _url(value, Place.HEADER, "referer.", replace)
    if _FIXED_HEADER.fullmatch(name.replace("_", "-")):
        return value
    new = _replace_bytes(Place.HEADER, name, value, replace)
    # Cleaning turns `&#10;` into a line break, which would start another header.
    return value if new is None or _CONTROL.search(new) else new.strip().encode()


def _cookie(chunk: bytes, replace: Replace) -> bytes:
    name, equals, raw = chunk.partition(b"=")
    if not equals or not raw.isascii():
        return chunk
    value, codec = raw.decode().strip(), SimpleCookie()
    is_quoted = value.startswith('"')
    if is_quoted and not value[1:].endswith('"'):
        return chunk  # the value may run on past a semicolon
    text = codec.value_decode(value)[0] if is_quoted else unquote(value)
    new = replace(Field(Place.COOKIE, to_text(name).strip(), text))
    if new is None:
        return chunk
    if is_quoted:
        new = codec.value_encode(new)[1]
    elif text != value or re.search(r'[^ -~]|[";\\]', new):
        new = quote(new, safe="")
    return name + equals + new.encode()


def _body(request: Request, places: set[Place], replace: Replace) -> bytes | None:
    names = [name.lower() for name, _ in request.headers]
    content_type = (request.header("content-type") or "").encode()
    if (
        len(request.body) > MAX_BODY
        or names.count(b"content-type") > 1
        or _BODY_SEALS.intersection(names)
        or (request.header("content-encoding") or "identity").lower() != "identity"
        or _OTHER_CHARSET.search(content_type)
    ):
        return None
    body = request.body[:]
    if content_type.lower().startswith(b"multipart/"):
        found = _BOUNDARY.search(content_type)
        new = _multipart(body, found[1] or found[2], replace) if found else body
    elif Place.JSON in places:
        new = rewrite_json(body, replace)
    else:
        new = _pairs(body, Place.FORM, "", replace)
    return None if new == body else new


def _multipart(body: bytes, boundary: bytes, replace: Replace) -> bytes:
    def visit(part: bytes) -> bytes:
        head, blank, value = part.partition(b"\r\n\r\n")
        field = _TEXT_PART.search(head + b"\r")
        if not blank or not field or _ENCODED_PART.search(head) or _OTHER_CHARSET.search(head):
            return part
        new = _replace_bytes(Place.FORM, to_text(field[1] or field[2] or b""), value, replace)
        # Removing a tag can join the halves of a boundary, and so add a part.
        if new is None or boundary in value or boundary in (cleaned := new.encode()):
            return part
        return _PART_LENGTH.sub(rb"\g<1>%d" % len(cleaned), head) + blank + cleaned

    delimiter = b"\r\n--" + boundary
    preamble, *parts = (b"\r\n" + body).split(delimiter)
    return delimiter.join([preamble, *map(visit, parts)])[2:]


def _with_length(headers: list[Header], length: int) -> list[Header]:
    value = b"%d" % length
    if not any(name.lower() in (b"content-length", b"transfer-encoding") for name, _ in headers):
        return [*headers, (b"content-length", value)]
    return [(name, value if name.lower() == b"content-length" else old) for name, old in headers]
