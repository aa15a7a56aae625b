"""A page's query comes back in the Referer of every request that the page makes."""

import re
from collections.abc import Callable

from xssguard.inputs.pairs import unescape
from xssguard.inputs.request import Request, split_origin

# A browser escapes all else, so a value with more did not come from a page's address.
_AS_BROWSERS_SEND = re.compile(r"(?<=[?&])([\w.%\[\]$-]++)=([!$%(-;=?-~]++)(?=&|\Z)", re.ASCII)
_HOSTS = (b"host", b"x-forwarded-host")


def referring_request(request: Request) -> Request | None:
    """The one that fetched the Referer, if that has a query and is a page of the same site."""
    referers = [value for name, value in request.headers if name.lower() == b"referer"]
    if len(referers) != 1 or b"?" not in referers[0]:
        return None
    origin, target = split_origin(referers[0])
    hosts = {_without_port(value) for name, value in request.headers if name.lower() in _HOSTS}
    if not origin or _without_port(origin.partition(b"//")[2]) not in hosts:
        return None
    headers = [h for h in request.headers if not h[0].lower().startswith(b"content-")]
    return Request(
        "GET", target, headers, client=request.client, mount=request.mount, roles=request.roles
    )


def without_values(referer: str, is_left_out: Callable[[str], bool]) -> str:
    """The whole Referer, less the values of some parameters. Positions are kept."""
    path, mark, query = referer.partition("?")

    def blank(pair: re.Match[str]) -> str:
        if not is_left_out(unescape(pair[1].encode())):
            return pair[0]
        return f"{pair[1]}={'_' * len(pair[2])}"

    return path + _AS_BROWSERS_SEND.sub(blank, mark + query)


def _without_port(host: bytes) -> bytes:
    return re.sub(rb":\d{0,5}\Z", b"", host.lower())
