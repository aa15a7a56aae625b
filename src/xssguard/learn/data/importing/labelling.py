"""Weak labels for the values in a site's traffic, from the detector and rules in force.

Whoever can send a request can try to poison these rows. So nothing with parser evidence is called
benign, nothing is called an attack on the network's word alone, and each sender has a cap.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from xssguard.alerts.redaction import REDACTED, redact
from xssguard.alerts.secret_spans import is_private_name
from xssguard.captures.records import Record, Value
from xssguard.guard import Guard
from xssguard.inputs.extract import extract
from xssguard.inputs.fields import Field
from xssguard.inputs.request import Request
from xssguard.learn.data.splits import fold
from xssguard.learn.training.examples import Encoded, encode
from xssguard.policy.field_types import FieldType
from xssguard.records.rows import Row
from xssguard.verdict import FindingKind, Place, Verdict, field_label

ROWS_A_SENDER = 200
_UNEASY_SCORE = 0.5
# A shorter secret would match by chance, and a request with more is not worth the search.
_SHORTEST_SECRET, _MOST_SECRETS = 6, 256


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
                self._add(value.text, [], source, sender, value if value.context else None)

    def _values(self, request: Request) -> Iterator[tuple[str, list[str]]]:
        route, today = self._guard.route(request), datetime.now(UTC).date()

        def is_private(field: Field) -> bool:
            treatment = route.treatment(field_label(field.place, field.name), today)
            withheld = treatment.withholds_text or treatment.type is FieldType.IGNORE
            named = withheld or is_private_name(field.name)
            return field.place is Place.COOKIE or (named and not field.in_name)

        fields, gaps, _ = extract(request, route.limits)
        private = {field for field in fields if is_private(field)}
        secrets = {f.text for f in private if len(f.text) >= _SHORTEST_SECRET and not f.in_name}
        self.partly_read += bool(gaps) or len(secrets) > _MOST_SECRETS
        if len(secrets) <= _MOST_SECRETS:
            longest_first = sorted(secrets, key=len, reverse=True)
            yield from ((field.text, longest_first) for field in fields if field not in private)

    def _add(
        self,
        text: str,
        secrets: list[str],
        source: str,
        sender: str | None,
        in_page: Value | None = None,
    ) -> None:
        if not (original := _encoded(text)).windows:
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
