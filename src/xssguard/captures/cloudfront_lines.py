"""CloudFront's lines where nothing names their fields.

Users may leave fields out. The shapes of the server's own fields keep such a line from matching.
"""

import re

# A space that was sent is escaped.
_GAP, _ANY = r"[\t ]", r"[^\t ]*+"
_NUMBER, _ADDRESS, _RESULT = r"[\d.-]++", r"[\da-fA-F.:]++", r"[A-Z][A-Za-z]++"
_SHAPES = {
    **dict.fromkeys(["sc-bytes", "cs-bytes", "time-taken", "time-to-first-byte"], _NUMBER),
    **dict.fromkeys(["c-ip", "s-ip"], _ADDRESS),
    **dict.fromkeys(["x-edge-result-type", "x-edge-response-result-type"], _RESULT),
    "timestamp": r"\d{10}(?:\.\d{3})?",
    "date": r"\d{4}-\d\d-\d\d",
    "time": r"[\d:]{8}",
    "x-edge-location": r"[A-Z]{3}[\w-]*+",
    "sc-status": r"\d{3}",
    "cs-protocol": r"https?|wss?|grpcs",
    "c-ip-version": r"IPv[46]",
    "ssl-protocol": r"(?:TLS|SSL)v[\d.]++|-",
}


def _line(names: str, end: str = "", *end_names: str) -> tuple[re.Pattern[str], tuple[str, ...]]:
    """The pattern, and the names of its groups. A field that ends in `?` may be missing."""
    start = "".join(
        f"(?:({_SHAPES.get(name.rstrip('?'), _ANY)})(?:{_GAP}|$)){'?' * name.endswith('?')}"
        for name in names.split()
    )
    return re.compile(f"{start}{end}(.*)"), (*names.replace("?", "").split(), *end_names, "extra")


STANDARD = _line(
    "date time x-edge-location sc-bytes c-ip cs-method cs(Host) cs-uri-stem sc-status cs(Referer) "
    "cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type x-edge-request-id x-host-header "
    "cs-protocol cs-bytes time-taken x-forwarded-for ssl-protocol"
)
REAL_TIME = _line(
    "timestamp c-ip s-ip? time-to-first-byte sc-status sc-bytes cs-method cs-protocol cs-host "
    "cs-uri-stem cs-bytes x-edge-location x-edge-request-id x-host-header time-taken "
    "cs-protocol-version c-ip-version cs-user-agent cs-referer cs-cookie cs-uri-query "
    "x-edge-response-result-type x-forwarded-for ssl-protocol",
    # The headers are followed by their names and their number.
    rf"(?:((?:{_ANY}\t){{11}})({_ANY})\t({_ANY})\t({_ANY})\t({_ANY})\t(?={_ANY}\t\d++(?:\t|$)))?",
    *("extra", "cs-accept-encoding", "cs-accept", "cache-behavior-path-pattern", "cs-headers"),
)
