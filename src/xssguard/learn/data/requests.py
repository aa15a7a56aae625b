"""The request that a row stands for, and its fields."""

from urllib.parse import quote

from xssguard.inputs.extract import extract, extract_value
from xssguard.inputs.fields import Extraction
from xssguard.inputs.request import Request
from xssguard.limits import Limits
from xssguard.records.rows import Row

_VISIBLE_ASCII = bytes(range(0x21, 0x7F)).replace(b"#", b"")


def to_request(row: Row) -> Request | None:
    """None for a row that is a single value."""
    if row.raw is not None:
        return Request.parse(row.raw)
    if row.kind == "query":
        return Request("GET", "/?" + quote(row.text, _VISIBLE_ASCII, errors="surrogatepass"))
    return None


def extract_row(row: Row) -> Extraction:
    """The fields that a guard with default limits would judge, and the work that it would allow."""
    request = to_request(row)
    return extract(request, Limits()) if request else extract_value(row.text, Limits())
