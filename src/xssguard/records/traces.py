"""What a browser reports: the script's event traces, and both formats of CSP report."""

from collections.abc import Mapping
from dataclasses import dataclass

from xssguard.errors import InputError
from xssguard.verdict import Context

TRACE_FORMAT = "xssguard-trace/"
TRACE_VERSION = 1
SOURCES = {
    "path": "the URL's path",
    "query": "the URL's query",
    "fragment": "the URL's fragment",
    "name": "window.name",
    "message": "a message from another origin",
}
TRACE_KEYS = ("format", "page", "source", "event", "sink", "context", "value", "outcome")
# The only numbers that are read from a report.
LINE_KEYS = ("line-number", "lineNumber")

# Each field's key in a `report-uri` report, and in a Reporting API one.
_CSP_KEYS = {
    "page": ("document-uri", "documentURL"),
    "directive": ("effective-directive", "effectiveDirective", "violated-directive"),
    "blocked": ("blocked-uri", "blockedURL"),
    "sample": ("script-sample", "sample"),
    "source_file": ("source-file", "sourceFile"),
    "line": LINE_KEYS,
    "disposition": ("disposition",),
}
_NOISY_DIRECTIVES = ("img-src", "font-src", "style-src")
_EXTENSIONS = ("chrome-extension", "moz-extension", "safari-extension", "safari-web-extension")


@dataclass(frozen=True, slots=True, kw_only=True)
class Trace:
    """Text from `source` reached `sink` during `event`. Text that may be typed is left empty."""

    page: str
    source: str
    event: str
    sink: str
    context: Context
    value: str
    refused: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class CspReport:
    page: str
    directive: str
    blocked: str
    sample: str
    source_file: str
    line: int | None
    refused: bool

    @property
    def is_noise(self) -> bool:
        """Most reports are about images, fonts, styles, or a visitor's own extensions."""
        from_extension = any(s.startswith(_EXTENSIONS) for s in (self.blocked, self.source_file))
        return self.directive.startswith(_NOISY_DIRECTIVES) or from_extension


def read_report(fields: Mapping[str, str]) -> Trace | CspReport | None:
    """`fields` are a JSON object's strings, by dotted key. None if it is no browser's report."""
    if fields.get("format", "").startswith(TRACE_FORMAT):
        return _read_trace(fields)
    if any(key.startswith("csp-report.") for key in fields):
        return _read_csp(fields, "csp-report.")
    if fields.get("type") == "csp-violation":
        return _read_csp(fields, "body.")
    return None


def _read_trace(fields: Mapping[str, str]) -> Trace:
    if fields["format"] != f"{TRACE_FORMAT}{TRACE_VERSION}":
        raise InputError(f"this release reads version {TRACE_VERSION} of traces; upgrade xssguard")
    is_right = {
        "source": fields.get("source") in SOURCES,
        "sink": bool(fields.get("sink")),
        "context": fields.get("context") in tuple(Context),
        "value": "value" in fields,
        "outcome": fields.get("outcome") in ("reported", "refused"),
    }
    if wrong := [key for key, right in is_right.items() if not right]:
        raise InputError(f"the trace has a missing or wrong {', '.join(wrong)}")
    return Trace(
        page=fields.get("page", ""),
        source=fields["source"],
        event=fields.get("event", ""),
        sink=fields["sink"],
        context=Context(fields["context"]),
        value=fields["value"],
        refused=fields["outcome"] == "refused",
    )


def _read_csp(fields: Mapping[str, str], prefix: str) -> CspReport:
    found = {
        name: next(filter(None, (fields.get(prefix + key) for key in keys)), "")
        for name, keys in _CSP_KEYS.items()
    }
    if not found["directive"]:
        raise InputError("the CSP report names no directive")
    # Older browsers give the directive with its whole list of sources.
    found["directive"] = found["directive"].partition(" ")[0]
    digits, refused = found.pop("line"), found.pop("disposition") != "report"
    line = int(digits) if digits.isdecimal() and len(digits) < 10 else None
    return CspReport(line=line, refused=refused, **found)
