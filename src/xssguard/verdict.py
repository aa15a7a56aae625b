"""What an inspection returns: evidence, decision and coverage, kept apart."""

import dataclasses
from dataclasses import dataclass
from enum import StrEnum

from xssguard.origins import Origin


class Action(StrEnum):
    """The policy's choice. A gap that refuses a request is `BLOCK` with `is_attack` false."""

    ALLOW = "allow"
    ALERT = "alert"
    SANITISE = "sanitise"
    BLOCK = "block"


class Place(StrEnum):
    """Where in the input a field was found."""

    VALUE = "value"
    METHOD = "method"
    PATH = "path"
    QUERY = "query"
    COOKIE = "cookie"
    HEADER = "header"
    FORM = "form"
    JSON = "json"
    XML = "xml"
    FILENAME = "filename"
    UPLOAD = "upload"
    BODY = "body"
    SENDER = "sender"


class Context(StrEnum):
    """Where a page might put a value."""

    HTML = "html"
    ATTRIBUTE = "attribute"
    BARE_ATTRIBUTE = "bare-attribute"
    RAW_TEXT = "raw-text"
    COMMENT = "comment"
    SCRIPT_STRING = "script-string"
    TEMPLATE_LITERAL = "template-literal"
    SCRIPT = "script"
    URL = "url"
    CSS = "css"
    CLIENT_TEMPLATE = "client-template"


class FindingKind(StrEnum):
    XSS = "xss"
    RULE = "rule"
    LISTED_URL = "listed-url"
    LISTED_SENDER = "listed-sender"
    # Only `scan` has these, from a capture's responses.
    HOLE = "hole"


class GapKind(StrEnum):
    TOO_LARGE = "too-large"
    TOO_MANY_FIELDS = "too-many-fields"
    TOO_DEEP = "too-deep"
    TOO_MUCH_WORK = "too-much-work"
    UNREADABLE = "unreadable"
    FAILURE = "failure"


REDACTED = "[redacted]"


def field_label(place: Place, name: str) -> str:
    return f"{place}:{name}" if name else str(place)


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    """One field that carries an attack.

    `span` indexes `reading`, which is the field's text after the decoding `steps`. `reading` and
    `name` are the sender's own text: redact them before they are stored or shown. `reading` is
    empty for a private field. `reason` never quotes traffic. `origin` is None unless the value
    stands in the request as it is, where it could be replaced.
    """

    place: Place
    name: str
    steps: tuple[str, ...]
    span: tuple[int, int]
    context: Context | None
    reason: str
    score: float
    conclusive: bool = False
    in_name: bool = False
    kind: FindingKind = FindingKind.XSS
    reading: str = dataclasses.field(default="", repr=False)
    origin: Origin | None = dataclasses.field(default=None, repr=False, compare=False)

    @property
    def field(self) -> str:
        return field_label(self.place, self.name)


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    """Something that was not inspected. `setting` names the limit that would cover it."""

    kind: GapKind
    field: str
    reason: str
    setting: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """`watched` is active content in places where the policy lets it pass. It decides nothing.

    `cured` has the ids of the console's cures that spared a field a finding.
    """

    action: Action
    score: float
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]
    model_id: str
    watched: tuple[Finding, ...] = ()
    cured: tuple[str, ...] = ()

    @property
    def is_attack(self) -> bool:
        # A listed sender changes the action; it does not make the text an attack.
        findings = self.findings
        return bool(findings) and any(f.kind is not FindingKind.LISTED_SENDER for f in findings)

    @property
    def is_clean(self) -> bool:
        """Everything was inspected and nothing was found."""
        return not self.findings and not self.gaps
