"""What may be shown or stored of the sender's text. Secrets are removed first, then it is cut.

A guard's findings already lack the text of private fields. This deals with secrets inside a text.
"""

import re
import sys
from typing import NamedTuple

from xssguard.alerts.redaction.spans import Span, secret_spans
from xssguard.detect.gate import find_signals
from xssguard.limits import Budget
from xssguard.text.names import RAW_TEXT_ELEMENT
from xssguard.text.secrets import is_private_name, is_web_code, looks_like_password
from xssguard.text.windows import to_classes
from xssguard.verdict import REDACTED as REDACTED
from xssguard.verdict import Finding, FindingKind, Gap, Place, field_label

CUT = "…"
SIDE_CHARS = 8
MATCH_CHARS = 200
NAME_CHARS = 120
TARGET_CHARS = 2048
# How far beyond the shown text a secret's name or ending is looked for.
_REACH = 4096
_MOST_PIECES = 16
_COOKIE_NAME = re.compile(r"[\w.\[\]-]*+")
_SYNTAX = re.compile(r"""[\s"'`<>/;(){}\[\]!-]*+""")
_TAG_OR_WORD_BEFORE = re.compile(r"[^<>\n]{1,80}+<|[^\s,&<>]{0,80}+")  # Matched backwards.
_TAG_OR_WORD_AFTER = re.compile(r"[^<>\n]{0,80}+>|[^\s,&<]{0,80}+")
# A line's end, or that of an element of data, is where the next field may begin.
_FIELD_END = rf"\n|</(?!(?i:{RAW_TEXT_ELEMENT})>)[\w:.-]++>"
_ONE_FIELD = re.compile(rf"{_FIELD_END}|(?: *+[\w-]++: )?((?:(?!{_FIELD_END}).)++)")
_LEFT_OPEN = re.compile(r"(?!(?i:<script|<style|javascript:)).*+\n")
_WORD = re.compile(r"(?<!\S)(?!on[a-z]{3,}+=)(?:[a-z_.-]{3,64}+=)?(\S{8,}+)")
# Capitals, small letters and digits, as most sites demand. Code seldom has all in one word.
_MIXED = re.compile(
    r"(?=.*?[a-z])(?=.*?[A-Z])(?=.*?\d)(?!.*?(?:://|=[\"'][\w/#]|</\w++>|%[\dA-F]{2}.*%))"
)


class Excerpt(NamedTuple):
    before: str
    match: str
    after: str


def redact(text: str) -> str:
    """The whole text, less its secrets. Time grows in step with its length."""
    return _show(text, _secrets_in_value(text), 0, len(text))


def code_in(text: str) -> list[str]:
    """The markup and code in a body or log line, without the other fields' text between them."""
    hidden = _secrets_in_value(text)
    spans = _code_spans(text)[:_MOST_PIECES]
    return [_show(text, hidden, start, end) for start, end in spans]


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


def excerpt(finding: Finding, around: int = 0) -> Excerpt | None:
    """The match, with only the punctuation that touches it. None where it may be a secret.

    `around` adds characters on each side, for showing a value to whoever supplied it.
    """
    reading = finding.reading
    if not reading or finding.place is Place.COOKIE:
        return None
    if not finding.in_name and (is_private_name(finding.name) or looks_like_password(reading)):
        return None
    start, full_end = (min(max(index, 0), len(reading)) for index in finding.span)
    window = reading[start : min(full_end, start + _REACH)]
    # The network blames a whole window, and a `<` or quote left open swallows the lines after it.
    if finding.kind is FindingKind.XSS and (not finding.conclusive or _LEFT_OPEN.match(window)):
        if code := _code_spans(window):
            first, last = max(code, key=lambda span: span[1] - span[0])
            start, full_end = start + first, start + last
        elif len(window) < len(reading) or "\n" in window:
            return None
    end = max(start, min(full_end, start + MATCH_CHARS))
    first = start - _run(_SYNTAX, reading[max(0, start - SIDE_CHARS) : start][::-1])
    last = end + _run(_SYNTAX, reading[end : end + SIDE_CHARS])
    first, last = max(0, min(first, start - around)), min(len(reading), max(last, end + around))

    offset = max(0, first - _REACH)
    near = reading[offset : last + _REACH]
    spans = [(a + offset, b + offset) for a, b in _secrets_in_value(near)]
    return Excerpt(
        (CUT if first else "") + _show(reading, spans, first, start),
        _show(reading, spans, start, end),
        _show(reading, spans, end, last) + (CUT if last < len(reading) else ""),
    )


def _code_spans(text: str) -> list[Span]:
    """Each signal with the tag or word that it stands in, if that is known code and no password."""
    signals = find_signals(to_classes(text), Budget(sys.maxsize))
    merged: list[Span] = []
    for start, end in sorted(span for spans in signals.values() for span in spans):
        if text[start : start + 1] != "<":
            start -= _run(_TAG_OR_WORD_BEFORE, text[max(0, start - MATCH_CHARS) : start][::-1])
        if text[end - 1 : end] != ">":
            end += _run(_TAG_OR_WORD_AFTER, text[end : end + MATCH_CHARS])
        if merged and start <= merged[-1][1]:
            (start, end), merged[-1:] = (min(start, merged[-1][0]), max(end, merged[-1][1])), []
        merged.append((start, end))
    pieces = (piece for start, end in merged for piece in _ONE_FIELD.finditer(text, start, end))
    return [piece.span(1) for piece in pieces if piece[1] and is_web_code(piece[1])]


def _run(pattern: re.Pattern[str], text: str) -> int:
    return next(pattern.finditer(text)).end()


def _secrets_in_value(text: str) -> list[Span]:
    words = (word for word in _WORD.finditer(text) if looks_like_password(word[1]))
    return [*secret_spans(text), *(word.span(1) for word in words if _MIXED.match(word[1]))]


def _show(text: str, hidden: list[Span], start: int, end: int) -> str:
    pieces: list[str] = []
    for first, last in sorted(hidden):
        if max(first, start) < min(last, end):
            if first > start or not pieces:
                pieces += [text[start:first], REDACTED]
            start = last
    return "".join([*pieces, text[start:end]])
