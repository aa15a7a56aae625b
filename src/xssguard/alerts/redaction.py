"""What may be shown or stored of the sender's text. Secrets are removed first, then it is cut."""

import re
from typing import NamedTuple

from xssguard.alerts.secret_spans import Span, is_private_name, secret_spans
from xssguard.verdict import Finding, Gap, Place, field_label

REDACTED = "[redacted]"
CUT = "…"
SIDE_CHARS = 40
MATCH_CHARS = 200
NAME_CHARS = 120
TARGET_CHARS = 2048
# How far beyond the shown text a secret's name or ending is looked for.
_REACH = 4096
_COOKIE_NAME = re.compile(r"[\w.\[\]-]*+")
_VALUE_END = re.compile(r'(?<!\\)"\s*[,}\]]|&[\w.-]{1,64}=')


class Excerpt(NamedTuple):
    before: str
    match: str
    after: str


def redact(text: str) -> str:
    """The whole text, less its secrets. Time grows in step with its length."""
    return _show(text, secret_spans(text), 0, len(text))


def redact_start(text: str, length: int) -> str:
    """The first `length` characters, less their secrets, in bounded time."""
    shown = _show(text, secret_spans(text[: length + _REACH]), 0, length)
    return shown + CUT if len(text) > length else shown


def redact_target(target: str | bytes) -> str:
    """A URL or request target, still encoded as it was sent."""
    text = target if isinstance(target, str) else target.decode("utf-8", "replace")
    return redact_start(text, TARGET_CHARS)


def redact_name(finding: Finding) -> str:
    """The field's name, which is the sender's text too."""
    # A cookie with no proper name is a name to one framework and a value to the next.
    is_cookie = finding.place is Place.COOKIE
    if is_cookie and not _COOKIE_NAME.fullmatch(finding.name):
        return REDACTED
    if finding.in_name and (is_cookie or not finding.reading):
        return REDACTED
    return redact_start(finding.name, NAME_CHARS)


def redact_field(finding: Finding) -> str:
    """`finding.field`, fit to be shown."""
    return field_label(finding.place, redact_name(finding))


def redact_gap_field(gap: Gap) -> str:
    """`gap.field`, fit to be shown."""
    # A cookie with no "=" is all name, and a gap does not say which kind it had.
    return "cookie" if gap.field.startswith("cookie:") else redact_start(gap.field, NAME_CHARS)


def excerpt(finding: Finding) -> Excerpt | None:
    """The finding's span with a little text on each side; None for secrets and cookies."""
    reading = finding.reading
    if not reading or finding.place is Place.COOKIE:
        return None
    if not finding.in_name and is_private_name(finding.name):
        return None
    start, full_end = (min(max(index, 0), len(reading)) for index in finding.span)
    end = max(start, min(full_end, start + MATCH_CHARS))
    first = max(0, start - SIDE_CHARS)
    last = end if end < full_end else min(len(reading), end + SIDE_CHARS)

    offset = max(0, first - _REACH)
    spans = [(a + offset, b + offset) for a, b in secret_spans(reading[offset : last + _REACH])]
    if offset and not _VALUE_END.search(reading, offset, first):
        # The value began out of reach, so its name is unknown: show the attack alone.
        first, last = start, end
    return Excerpt(
        (CUT if first else "") + _show(reading, spans, first, start),
        _show(reading, spans, start, end),
        _show(reading, spans, end, last) + (CUT if last < len(reading) else ""),
    )


def _show(text: str, hidden: list[Span], start: int, end: int) -> str:
    pieces = []
    for first, last in hidden:
        if max(first, start) < min(last, end):
            pieces += [text[start:first], REDACTED]
            start = last
    return "".join([*pieces, text[start:end]])
