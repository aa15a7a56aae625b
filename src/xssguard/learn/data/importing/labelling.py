"""Weak labels for the values in a site's traffic, from the detector and rules in force.

An attack needs proof: the parsers', an operator's rule, or a page that ran it. That the detector
found nothing proves nothing, so only a reviewer, or an operator who vouches for the traffic, makes
a value benign. Whoever can send a request can try to poison these rows, so each sender has a cap.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from xssguard.alerts.redaction import REDACTED, code_in, redact
from xssguard.captures.records import Record, Value
from xssguard.echo import EchoState
from xssguard.guard import Guard
from xssguard.inputs.extract import extract_marked
from xssguard.inputs.fields import Field, Privacy
from xssguard.inputs.privacy import SHORTEST_SECRET
from xssguard.inputs.request import Request
from xssguard.learn.data.importing.units import units_of
from xssguard.learn.data.splits import fold
from xssguard.learn.training.examples import Encoded, encode
from xssguard.policy.field_types import FieldType
from xssguard.records.rows import Row
from xssguard.scanning.audit import Audit
from xssguard.text.secrets import is_private_name, looks_like_password
from xssguard.verdict import FindingKind, Verdict

ROWS_A_SENDER = 200
# A request with more is not worth the search.
_MOST_SECRETS = 256


class Labeller:
    """Keeps each distinct value that the gate does not pass. Nothing else of a request is kept."""

    def __init__(
        self, guard: Guard, rows_a_sender: int = ROWS_A_SENDER, honest: bool = False
    ) -> None:
        self._guard, self._rows_a_sender, self._honest = guard, rows_a_sender, honest
        self._audit = Audit(guard)
        self._rows: dict[str, Row] = {}
        self._originals: set[str] = set()
        self._kept: Counter[str] = Counter()
        self.capped = self.partly_read = 0

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def add(self, record: Record, source: str) -> None:
        sender = None
        echoes = self._audit.search(record.exchange) if record.exchange else ()
        live = {echo.field for echo in echoes if echo.state is EchoState.LIVE and not echo.stored}
        for request in record.requests:
            sender = self._guard.sender(request)
            for field, text, secrets in self._values(request):
                self._add(text, secrets, source, sender, ran=field.label in live)
        for value in record.values:
            if not (value.hidden or is_private_name(value.name)):
                is_log_line = not value.name and not value.context
                for text in code_in(value.text) if is_log_line else [value.text]:
                    self._add(text, [], source, sender, value if value.context else None)

    def _values(self, request: Request) -> Iterator[tuple[Field, str, list[str]]]:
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
            for field, text in units_of([field for field in fields if field not in private]):
                yield field, text, longest_first

    def _add(
        self,
        text: str,
        secrets: list[str],
        source: str,
        sender: str | None,
        in_page: Value | None = None,
        ran: bool = False,
    ) -> None:
        if (not in_page and looks_like_password(text)) or not (original := _encoded(text)).windows:
            return
        # Redaction goes by looks, so near-copies would not stay alike under it.
        if fold(text) in self._originals and not ran:
            return
        stored = text
        # A request can repeat its secret in a field with an innocent name.
        for secret in secrets:
            stored = stored.replace(secret, REDACTED)
        stored = redact(stored)
        if (form := fold(stored)) in self._rows and not ran:
            return
        redacted = original if stored == text else _encoded(stored)
        if not redacted.windows:
            return
        if sender and self._kept[sender] >= self._rows_a_sender:
            self.capped += 1
            return
        self._kept[sender or ""] += 1
        self._originals.add(fold(text))
        label, doubtful = _weak_label(self._guard.check(text), original, ran, self._honest)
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


def _weak_label(verdict: Verdict, encoded: Encoded, ran: bool, honest: bool) -> tuple[int, bool]:
    """The likelier label, and whether it is in doubt."""
    kinds = {finding.kind for finding in verdict.findings}
    is_proven = encoded.conclusive or ran or FindingKind.RULE in kinds
    if honest:
        return int(is_proven), is_proven
    return int(is_proven or bool(kinds)), not is_proven
