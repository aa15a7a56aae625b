"""What routing asks about a request, in every reading that an application might give it."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network
from typing import NamedTuple
from urllib.parse import unquote

from xssguard.inputs.extract import read_request
from xssguard.inputs.fields import Field
from xssguard.inputs.pairs import unescape
from xssguard.inputs.request import Request, split_origin
from xssguard.inputs.sparing import SparingCollector
from xssguard.limits import Limits
from xssguard.policy.senders import parse_address
from xssguard.verdict import Place

_OVERRIDE_HEADERS = ("x-http-method", "x-http-method-override", "x-method-override")
# PHP makes an underscore of a dot, a space or a lone bracket.
_OVERRIDE_FIELD = re.compile(r" *+[_.\[]method(?:\[.*)?", re.IGNORECASE)

_FRAMING = ("content-length", "transfer-encoding")
_HOST_HEADERS = (":authority", "x-forwarded-host", "x-host", "x-original-host")
_FORWARDED_HOST = re.compile(r'host\s*+=\s*+"?([^";,]*+)', re.IGNORECASE)
_HOST = re.compile(r"([a-z0-9_.-]++|\[[0-9a-f:.]++\])(?::[0-9]*+)?")

# Frameworks merge these into one table of parameters.
_MERGED = (Place.QUERY, Place.FORM, Place.JSON, Place.COOKIE)
# PHP and Node drop the parameters after the thousandth.
_SURELY_READ = 1000
# Some servers drop such a pair, or cut it short.
_DISPUTED = re.compile(rb";|%00|%(?![0-9A-Fa-f]{2})")
_WIDE_ESCAPE = re.compile(r"%u00", re.IGNORECASE)
_PUNCTUATION = re.compile(r"[\W_]++")


class Vouching(NamedTuple):
    """The header in which a proxy names the caller's roles, and the proxies that may."""

    header: str | None = None
    proxies: tuple[IPv4Network | IPv6Network, ...] = ()


class Parameter(NamedTuple):
    """`values` are all that it might be given, with None for one that could be anything.

    `times_plain` counts where it stands so that every framework sees it.
    """

    values: list[str | None]
    times_plain: int


class Facts:
    """The request is read only when it is asked about, and only once."""

    def __init__(self, request: Request, limits: Limits, vouching: Vouching) -> None:
        self._request, self._limits, self._vouching = request, limits, vouching
        self._extracted: tuple[list[Field], bool] | None = None
        self._by_loose_name: dict[str, list[Field]] | None = None
        self._parameters: dict[tuple[Place, str], Parameter] = {}

    def overrides(self) -> set[str] | None:
        """The methods that a header or a `_method` field asks for. None if it could be any."""
        asked = self._headers(*_OVERRIDE_HEADERS)
        if self._request.method.upper() == "POST":
            fields, is_whole = self._fields()
            if not is_whole:
                return None
            asked += [f.text for f in fields if not f.in_name and _OVERRIDE_FIELD.fullmatch(f.name)]
        return {method.strip().upper() for value in asked for method in value.split(",")}

    def roles(self) -> list[set[str]]:
        """The caller's roles, in each reading."""
        request, (header, proxies) = self._request, self._vouching
        own = set(request.roles)
        peer = parse_address(request.client) if header and request.client else None
        if header is None or peer is None or not any(peer in network for network in proxies):
            return [own]
        lines = self._headers(header.replace("_", "-"))
        readings = [own | {role.strip() for role in line.split(",")} for line in lines]
        # A second line, or another spelling, may be the client's own.
        return readings if len(lines) == 1 and request.header(header) else [own, *readings]

    def hosts(self) -> Iterator[str | None]:
        """Each host that the request names, and None if it could be any."""
        named = self._headers("host")
        if origin := split_origin(self._request.target)[0]:
            named.append(origin.partition(b"//")[2].decode("latin-1"))
        if not named:
            yield None
        named += [host for line in self._headers(*_HOST_HEADERS) for host in line.split(",")]
        named += _FORWARDED_HOST.findall(",".join(self._headers("forwarded")))
        for text in named:
            if host := _HOST.fullmatch(text.strip().lower()):
                yield from (host[1], host[1].rstrip("."))
            else:
                yield None

    def parameter(self, place: Place, name: str) -> Parameter:
        if (place, name) not in self._parameters:
            self._parameters[place, name] = self._read_parameter(place, name)
        return self._parameters[place, name]

    def _read_parameter(self, place: Place, name: str) -> Parameter:
        fields, is_whole = self._fields()
        if self._by_loose_name is None:
            self._by_loose_name = _by_loose_name(fields)
        alike = self._by_loose_name.get(_loosely(name), [])
        values: list[str | None] = [
            # Under another spelling it may be an array, or no such parameter at all.
            field.text if field.name == name else None
            for field in alike
            if not field.in_name
        ]
        if len(values) < sum(field.in_name for field in alike):
            values.append("" if all(field.name == name for field in alike) else None)
        if not is_whole:
            values.append(None)
        if place is Place.QUERY:
            return Parameter(values, self._times_in_query(name))
        early = [f for f in fields if f.place is place and not f.in_name][:_SURELY_READ]
        is_read = self._request.method.upper() == "POST"
        return Parameter(values, sum(is_read and f.name == name and bool(f.origin) for f in early))

    def _times_in_query(self, name: str) -> int:
        query = self._request.target.partition(b"#")[0].partition(b"?")[2]
        return sum(
            unescape(pair.partition(b"=")[0]) == name and not _DISPUTED.search(pair)
            for pair in query.split(b"&", _SURELY_READ)[:_SURELY_READ]
        )

    def _fields(self) -> tuple[list[Field], bool]:
        """And whether those are all."""
        if self._extracted is None:
            request = self._request
            out = SparingCollector(self._limits, request.size, None, _is_no_parameter)
            read_request(request, out)
            fields, gaps = out.fields, out.gaps
            is_announced = (
                request.header("content-type")
                and request.header("content-length") != "0"
                and (request.method.upper() == "POST" or self._headers(*_FRAMING))
            )
            self._extracted = fields, not gaps and not (is_announced and not len(request.body))
        return self._extracted

    def _headers(self, *names: str) -> list[str]:
        return [
            value.decode("latin-1")
            for name, value in self._request.headers
            if name.decode("latin-1").lower().replace("_", "-") in names
        ]


def _is_no_parameter(label: str) -> bool:
    place, _, name = label.partition(":")
    is_nested = place == Place.JSON and ("." in name or name.endswith("[]"))
    return (is_nested or place not in _MERGED) and not _OVERRIDE_FIELD.fullmatch(name)


def _by_loose_name(fields: list[Field]) -> dict[str, list[Field]]:
    found: dict[str, list[Field]] = {}
    keys: dict[str, set[str]] = {}
    for field in fields:
        if field.place in _MERGED:
            if (name := field.name) not in keys:
                keys[name] = {_loosely(name), _loosely(name.partition("[")[0])}
            for key in keys[name]:
                found.setdefault(key, []).append(field)
    return found


def _loosely(name: str) -> str:
    """What is left of a name when letter case, punctuation and escapes are set aside."""
    name = unquote(_WIDE_ESCAPE.sub("%", name)).partition("\0")[0]
    return _PUNCTUATION.sub("", name).casefold()
