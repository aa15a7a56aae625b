"""Which headers cross the gateway, and what it tells the upstream about the client."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from xssguard.inputs.request import Header
from xssguard.policy.senders import parse_address
from xssguard.transport.asgi_io import Scope

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
# Naming these in Connection would make the upstream read another request than was inspected.
_END_TO_END = (b"host", b"content-", b"forwarded", b"x-forwarded-", b"x-http-method", b"x-method")
_PROXY_CLAIMS = frozenset(
    b"forwarded x-real-ip x-forwarded-for x-forwarded-host x-forwarded-port x-forwarded-prefix "
    b"x-forwarded-proto x-forwarded-protocol x-forwarded-scheme x-forwarded-server "
    b"x-forwarded-ssl".split()
)


def end_to_end(headers: Iterable[Header]) -> list[Header]:
    lowered = [(name.lower(), value) for name, value in headers]
    named = {
        token.strip().lower()
        for name, value in lowered
        if name == b"connection"
        for token in value.split(b",")
    }
    dropped = _HOP_BY_HOP | {name for name in named if not name.startswith(_END_TO_END)}
    if b"transfer-encoding" in dict(lowered):
        # Chunking framed this message, so a length beside it is a lie that could smuggle another.
        dropped |= {b"content-length"}
    return [header for header in lowered if header[0] not in dropped]


def upstream_headers(scope: Scope, trusted: Sequence[IPv4Network | IPv6Network]) -> list[Header]:
    """The upstream believes the gateway, so only a trusted proxy's claims are passed on."""
    peer, hop = _peer(scope["client"][0] if scope.get("client") else "")
    is_trusted = peer is not None and any(peer in network for network in trusted)
    headers, hops = [], []
    for name, value in end_to_end(scope["headers"]):
        # The gateway has answered Expect itself. CGI-style servers read "_" as "-".
        if name == b"expect" or (not is_trusted and name.replace(b"_", b"-") in _PROXY_CLAIMS):
            continue
        if name == b"x-forwarded-for":
            hops.append(value)
        else:
            headers.append((name, value))
    if peer is not None:
        headers.append((b"x-forwarded-for", b", ".join([*hops, hop])))
    if b"x-forwarded-proto" not in dict(headers):
        secure = scope.get("scheme") in ("https", "wss")
        headers.append((b"x-forwarded-proto", b"https" if secure else b"http"))
    return headers


@lru_cache(maxsize=1024)
def _peer(client: str) -> tuple[IPv4Address | IPv6Address | None, bytes]:
    address = parse_address(client)
    return address, str(address).encode()
