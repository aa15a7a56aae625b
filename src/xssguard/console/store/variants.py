"""Which kind of XSS an alert was aimed at. A request shows the aim, not what a page would do."""

import re
from typing import NamedTuple

from xssguard.captures.browser_reports import PAGE_ADDRESS
from xssguard.records.alerts import Alert
from xssguard.verdict import FindingKind, Place


class Variant(NamedTuple):
    name: str
    basis: str


DOM = Variant("dom", "The browser saw the page's own script hand the text to a sink.")
REFLECTED = Variant("reflected", "It travels in the address, so a link is enough to deliver it.")
STORED = Variant("stored", "It is in the body of a request that saves something.")
BLIND = Variant(
    "blind", "It calls out to another host, from a part of the request that no link can carry."
)
REFLECTED_ECHO = Variant("reflected", "It came back in the page that answered it.")
STORED_ECHO = Variant("stored", "It came back in the page for a later request.")
UNKNOWN = Variant("unknown", "Nothing here tells how it was meant to reach a page.")
VARIANTS = tuple(variant.name for variant in (REFLECTED, STORED, DOM, BLIND, UNKNOWN))

_BODY = (Place.FORM, Place.JSON, Place.XML, Place.BODY, Place.UPLOAD, Place.FILENAME)
_CALLS_OUT = re.compile(
    r"""(?:script[^>]{0,200}\bsrc\s*=|\.src\s*=|(?:import|fetch|getScript|sendBeacon)\s*\()"""
    r"""\s*["'`]?(?:https?:)?//""",
    re.IGNORECASE,
)
# Forms that are posted, and only shown back.
_ONLY_READS = re.compile(r"search|find|filter|preview|log-?in|sign-?in|:(?:q|query)$", re.I)


def variant_of(alert: Alert) -> Variant:
    if alert.channel == "trace":
        return DOM
    if alert.channel == "csp" and alert.report and alert.is_attack:
        if alert.report.blocked == "trusted-types-sink":
            return DOM
        in_address = any(f.field == f"{Place.VALUE}:{PAGE_ADDRESS}" for f in alert.findings)
        return REFLECTED if in_address else UNKNOWN
    if alert.echoes:
        return STORED_ECHO if alert.echoes[0].stored else REFLECTED_ECHO
    finding = next((f for f in alert.findings if f.kind is FindingKind.XSS), None)
    if finding is None:
        return UNKNOWN
    in_link = finding.place in (Place.QUERY, Place.PATH)
    if in_link:
        return REFLECTED if alert.method in ("GET", "HEAD") else UNKNOWN
    in_header = finding.place is Place.HEADER and finding.field.lower() != "header:referer"
    saves = (
        finding.place in _BODY
        and alert.method in ("POST", "PUT", "PATCH")
        and not _ONLY_READS.search(f"{alert.path} {finding.field}")
    )
    if (in_header or saves) and finding.excerpt and _CALLS_OUT.search(finding.excerpt.match):
        return BLIND
    return STORED if saves else UNKNOWN
