"""Who sent a request, when proxies stand in between."""

from collections.abc import Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

from xssguard.inputs.request import Request


def parse_address(text: str) -> IPv4Address | IPv6Address | None:
    """An address as proxies write it: bare, with a port, or in brackets."""
    text = text.strip()
    if text.startswith("["):
        text = text[1:].partition("]")[0]
    elif text.count(":") == 1:
        text = text.partition(":")[0]
    try:
        # A zone is free text, which must not reach an alert as part of an address.
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def find_sender(request: Request, trusted: Sequence[IPv4Network | IPv6Network]) -> str | None:
    """Each proxy appends its own peer, so only the right end of X-Forwarded-For is believed."""
    if not trusted or request.client is None:
        return request.client
    sender = parse_address(request.client)
    if sender is None:
        return request.client
    lines = (value for name, value in request.headers if name.lower() == b"x-forwarded-for")
    for hop in reversed(b",".join(lines).decode("latin-1").split(",")):
        if not any(sender in network for network in trusted):
            break
        address = parse_address(hop)
        if address is None:
            break
        sender = address
    return str(sender)
