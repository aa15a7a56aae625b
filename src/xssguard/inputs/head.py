"""The fields of a request's target and headers."""

import binascii
import re
from collections.abc import Sequence
from contextlib import suppress

from xssguard.inputs.collector import Collector, FiledHeader
from xssguard.inputs.cookies import read_cookies
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import read_after_semicolons, read_pairs, unescape
from xssguard.inputs.request import Header, HeaderLine, Request, split_origin
from xssguard.origins import TARGET, Origin
from xssguard.text.octets import percent_decode, to_text
from xssguard.verdict import Place

Headers = dict[str, tuple[bytes, ...]]

METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_ODD_HEADER_NAME = re.compile(rb"[^\w-]")
_BEFORE_SCHEME = re.compile(r"/(?=[\x00-\x20]*+[A-Za-z][A-Za-z\t\r\n]*+:)")


def read_target(method: str, target: bytes, out: Collector) -> None:
    out.count_text(len(method) + len(target))
    if method not in METHODS or out.wants_every_text:
        out.fields.append(Field(Place.METHOD, "", method))
    if not target.startswith(b"/") and (origin := split_origin(target)[0]):
        out.fields.append(Field(Place.PATH, "origin", to_text(percent_decode(origin))))
    _read_url(target, TARGET, out)


def read_headers(request: Request, out: Collector) -> Headers:
    """Returns the values under each lower-cased name."""
    block = request.header_block
    lines: Sequence[HeaderLine] = block.split(b"\r\n") if block else request.headers
    known = [*map(out.screen.harmless_headers.get, lines)] if out.screen else []
    # No header holds more fields than bytes, so those that are known need not be counted.
    size = request.size - len(request.body) - len(request.target)
    fits = known and size <= min(out.pairs_left, out.text_left)
    if fits and (all(known) or len(lines) == len(request.headers)):
        text_left = out.text_left - size
        filed = [each or read_header(request.headers[n], n, out) for n, each in enumerate(known)]
        out.text_left = text_left
    else:
        filed = [read_header(header, n, out) for n, header in enumerate(request.headers)]
    by_name = dict(filed)
    return by_name if len(by_name) == len(filed) else read_repeated(filed, out)


def read_header(header: Header, index: int, out: Collector) -> FiledHeader:
    raw_name, raw_value = header
    out.count_pair()
    out.count_text(len(raw_name) + len(raw_value))
    name, value = to_text(raw_name.lower()), to_text(raw_value)
    if _ODD_HEADER_NAME.search(raw_name):
        out.fields.append(Field(Place.HEADER, name, to_text(raw_name), True))
    origin = Origin(index, 0, len(raw_value))
    if name == "cookie":
        read_cookies(value, out, origin if value.isascii() else None)
    else:
        out.fields.append(Field(Place.HEADER, name, value, False, origin, name == "referer"))
        if name == "referer":
            _read_url(raw_value, index, out)
        elif name == "authorization" and value[:6].lower() == "basic ":
            _read_credentials(raw_value[6:], out)
    # WSGI cannot tell `X_Name` from `X-Name`.
    return name.replace("_", "-"), (raw_value,)


def _read_url(whole: bytes, container: int, out: Collector) -> None:
    """The target, or the Referer."""
    if container == TARGET:
        path_place, query_place, name, prefix = Place.PATH, Place.QUERY, "", ""
    else:
        path_place, query_place, name, prefix = Place.HEADER, Place.HEADER, "referer", "referer."
    url = whole if whole.startswith(b"/") else split_origin(whole)[1]
    raw_path, _, query = url.partition(b"?")
    path = to_text(percent_decode(raw_path))
    out.fields.append(Field(path_place, name, path))
    if ":" in path:
        # A route hands over a segment, and only the start of a value can be a URL's scheme.
        for segment in _BEFORE_SCHEME.split(path, out.extras_left + 1)[1:]:
            out.add_extra(Field(path_place, name, segment))
    if b";" in raw_path:
        read_after_semicolons(raw_path, path_place, out, prefix)
    if query:
        origin = Origin(container, len(whole) - len(query), len(whole))
        read_pairs(query, query_place, out, prefix, origin)
    if b"#" in url:
        # Some servers leave a fragment in the last value, as above, and some cut it off.
        before, _, fragment = url.partition(b"#")
        last_name, equals, last_value = before.partition(b"?")[2].split(b"&")[-1].partition(b"=")
        if equals:
            out.add_extra(Field(query_place, prefix + unescape(last_name), unescape(last_value)))
        fragment_text = to_text(percent_decode(fragment))
        out.add_extra(Field(path_place, prefix + "fragment", fragment_text, joined=True))


def _read_credentials(token: bytes, out: Collector) -> None:
    with suppress(binascii.Error):
        for text in to_text(binascii.a2b_base64(token + b"==")).split(":", 1):
            out.fields.append(Field(Place.HEADER, "authorization", text))


def read_repeated(filed: list[FiledHeader], out: Collector) -> Headers:
    """Servers join repeated headers into one value, which can complete a payload."""
    by_name: dict[str, list[bytes]] = {}
    for name, (value,) in filed:
        by_name.setdefault(name, []).append(value)
    for name, values in by_name.items():
        if len(values) < 2:
            continue
        if name != "cookie":
            out.fields.append(Field(Place.HEADER, name, to_text(b",".join(values))))
        elif any(b"<" in value or value.count(b'"') % 2 for value in values):
            for separator in (b",", b"; "):
                read_cookies(to_text(separator.join(values)), out)
    return {name: tuple(values) for name, values in by_name.items()}
