"""Weak labels for the values in a site's traffic, from the detector and rules in force.

Whoever can send a request can try to poison these rows. So nothing with parser evidence is called
benign, nothing is called an attack on the network's word alone, and each sender has a cap.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from xssguard.alerts.redaction import REDACTED, code_in, redact
from xssguard.captures.records import Record, Value
from xssguard.guard import Guard
from xssguard.inputs.extract import extract_marked
from xssguard.inputs.fields import Field, Privacy
from xssguard.inputs.privacy import SHORTEST_SECRET
from xssguard.inputs.request import Request
from xssguard.learn.data.splits import fold
from xssguard.learn.training.examples import Encoded, encode
from xssguard.policy.field_types import FieldType
from xssguard.records.rows import Row
from xssguard.text.secrets import is_private_name, looks_like_password
from xssguard.verdict import FindingKind, Verdict

ROWS_A_SENDER = 200
_UNEASY_SCORE = 0.5
# A request with more is not worth the search.
_MOST_SECRETS = 256


class Labeller:
    """Keeps each distinct value that the gate does not pass. Nothing else of a request is kept."""

    def __init__(self, guard: Guard, rows_a_sender: int = ROWS_A_SENDER) -> None:
        self._guard, self._rows_a_sender = guard, rows_a_sender
        self._rows: dict[str, Row] = {}
        self._kept: Counter[str] = Counter()
        self.capped = self.partly_read = 0

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def add(self, record: Record, source: str) -> None:
        sender = None
        for request in record.requests:
            sender = self._guard.sender(request)
            for text, secrets in self._values(request):
                self._add(text, secrets, source, sender)
        for value in record.values:
            if not (value.hidden or is_private_name(value.name)):
                is_log_line = not value.name and not value.context
                for text in code_in(value.text) if is_log_line else [value.text]:
                    self._add(text, [], source, sender, value if value.context else None)

    def _values(self, request: Request) -> Iterator[tuple[str, list[str]]]:
        route, today = self._guard.route(request), datetime.now(UTC).date()

        def is_private(field: Field) -> bool:
            treatment = route.treatment(field.label, today)
            withheld = treatment.withholds_text or treatment.type is FieldType.IGNORE
            return field.privacy >= Privacy.SECRET or (withheld and not field.in_name)

        fields, gaps, _ = extract_marked(request, route.limits, route.is_secret)
        private = {field for field in fields if is_private(field)}
        secrets = {f.text for f in private if len(f.text) >= SHORTEST_SECRET and not f.in_name}
        self.partly_read += bool(gaps) or len(secrets) > _MOST_SECRETS
        if len(secrets) <= _MOST_SECRETS:
            longest_first = sorted(secrets, key=len, reverse=True)
            for field in (field for field in fields if field not in private):
                for text in code_in(field.text) if field.joined else [field.text]:
                    yield text, longest_first

    def _add(
        self,
        text: str,
        secrets: list[str],
        source: str,
        sender: str | None,
        in_page: Value | None = None,
    ) -> None:
        if (not in_page and looks_like_password(text)) or not (original := _encoded(text)).windows:
            return
        stored = text
        # A request can repeat its secret in a field with an innocent name.
        for secret in secrets:
            stored = stored.replace(secret, REDACTED)
        stored = redact(stored)
        if (form := fold(stored)) in self._rows:
            return
        redacted = original if stored == text else _encoded(stored)
        if not redacted.windows:
            return
        if sender and self._kept[sender] >= self._rows_a_sender:
            self.capped += 1
            return
        self._kept[sender or ""] += 1
        label, doubtful = _weak_label(self._guard.check(text), original)
        seen_running = bool(in_page and in_page.evidence)
        doubtful |= redacted.conclusive != original.conclusive or (seen_running and not label)
        self._rows[form] = Row(
            label=label,
            text=stored,
            source=source,
            doubtful=doubtful,
            context=in_page.context if in_page else None,
            place=redact(in_page.name) if in_page else "",
        )


def _encoded(text: str) -> Encoded:
    return encode(Row(label=0, text=text))


def _weak_label(verdict: Verdict, encoded: Encoded) -> tuple[int, bool]:
    """The likelier label, and whether it is in doubt."""
    kinds = {finding.kind for finding in verdict.findings}
    if encoded.conclusive or {FindingKind.XSS, FindingKind.RULE} <= kinds:
        return 1, False
    if kinds:
        return 1, True
    has_evidence = any(signs for _, signs in encoded.windows)
    return 0, has_evidence or bool(verdict.gaps) or verdict.score >= _UNEASY_SCORE
