"""The fields of a request's target and headers."""

import binascii
import re
from contextlib import suppress

from xssguard.inputs.collector import Collector
from xssguard.inputs.cookies import read_cookies
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import read_after_semicolons, read_pairs, unescape
from xssguard.inputs.request import Header, split_origin
from xssguard.text.octets import percent_decode, to_text
from xssguard.verdict import Place

_ODD_HEADER_NAME = re.compile(rb"[^\w-]")
_BEFORE_SCHEME = re.compile(r"/(?=[\x00-\x20]*+[A-Za-z][A-Za-z\t\r\n]*+:)")


def read_target(target: bytes, out: Collector) -> None:
    out.count_text(len(target))
    origin, rest = split_origin(target)
    if origin:
        out.fields.append(Field(Place.PATH, "origin", to_text(percent_decode(origin))))
    _read_url(rest, Place.PATH, Place.QUERY, "", out)


def read_headers(headers: tuple[Header, ...], out: Collector) -> dict[str, list[bytes]]:
    """Returns the values under each lower-cased name."""
    add = out.fields.append
    by_name: dict[str, list[bytes]] = {}
    for raw_name, raw_value in headers:
        out.count_pair()
        out.count_text(len(raw_name) + len(raw_value))
        name, value = to_text(raw_name.lower()), to_text(raw_value)
        # WSGI cannot tell `X_Name` from `X-Name`.
        by_name.setdefault(name.replace("_", "-"), []).append(raw_value)
        if _ODD_HEADER_NAME.search(raw_name):
            add(Field(Place.HEADER, name, to_text(raw_name), True))
        if name == "cookie":
            read_cookies(value, out)
            continue
        add(Field(Place.HEADER, name, value))
        if name == "referer":
            _read_url(split_origin(raw_value)[1], Place.HEADER, Place.HEADER, name, out)
        elif name == "authorization" and value[:6].lower() == "basic ":
            _read_credentials(raw_value[6:], out)
    if len(by_name) < len(headers):
        _read_repeated(by_name, out)
    return by_name


def _read_url(url: bytes, path_place: Place, query_place: Place, name: str, out: Collector) -> None:
    prefix = name and name + "."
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
        read_pairs(query, query_place, out, prefix)
    if b"#" in url:
        # Some servers leave a fragment in the last value, as above, and some cut it off.
        before, _, fragment = url.partition(b"#")
        last_name, equals, last_value = before.partition(b"?")[2].split(b"&")[-1].partition(b"=")
        if equals:
            out.add_extra(Field(query_place, prefix + unescape(last_name), unescape(last_value)))
        out.add_extra(Field(path_place, prefix + "fragment", to_text(percent_decode(fragment))))


def _read_credentials(token: bytes, out: Collector) -> None:
    with suppress(binascii.Error):
        for text in to_text(binascii.a2b_base64(token + b"==")).split(":", 1):
            out.fields.append(Field(Place.HEADER, "authorization", text))


def _read_repeated(by_name: dict[str, list[bytes]], out: Collector) -> None:
    """Servers join repeated headers into one value, which can complete a payload."""
    for name, values in by_name.items():
        if len(values) < 2:
            continue
        if name != "cookie":
            out.fields.append(Field(Place.HEADER, name, to_text(b",".join(values))))
        elif any(b"<" in value or value.count(b'"') % 2 for value in values):
            for separator in (b",", b"; "):
                read_cookies(to_text(separator.join(values)), out)
