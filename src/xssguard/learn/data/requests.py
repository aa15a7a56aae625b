"""The request that a row stands for."""

from urllib.parse import quote

from xssguard.inputs.request import Request
from xssguard.records.rows import Row

_VISIBLE_ASCII = bytes(range(0x21, 0x7F)).replace(b"#", b"")


def to_request(row: Row) -> Request | None:
    """None for a row that is a single value."""
    if row.raw is not None:
        return Request.parse(row.raw)
    if row.kind == "query":
        return Request("GET", "/?" + quote(row.text, _VISIBLE_ASCII, errors="surrogatepass"))
    return None
