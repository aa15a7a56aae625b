"""What cures would do to the stored alerts, and to a value that an operator pastes."""

import re
from collections.abc import Sequence
from datetime import date
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from sqlalchemy import Connection

from xssguard.alerts.redaction import CUT, REDACTED
from xssguard.console.exceptions import context_behind
from xssguard.console.site import Site
from xssguard.console.store import tallies
from xssguard.console.store.alerts import ATTACK, Filter, Stored, newest
from xssguard.console.store.entries import text_of
from xssguard.inputs.request import Request
from xssguard.policy.config import Config
from xssguard.policy.field_types import FieldType, Treatment
from xssguard.policy.issued import Cure, IssuedPolicy
from xssguard.records.alerts import Alert, AlertFinding
from xssguard.records.instances import application_of
from xssguard.verdict import FindingKind

MOST_PREVIEWED = 2000
_FREE = (FieldType.IGNORE, FieldType.WATCH)
_MARKUP = (FieldType.HTML, FieldType.MARKDOWN)


class Outcome(IntEnum):
    """An alert keeps only an excerpt, so the rest of its value may decide."""

    REFUSED = 0
    UNSURE = 1
    CLEARED = 2


class Preview(NamedTuple):
    """In each list, those that are marked as attacks come first."""

    cleared: list[Stored]
    unsure: list[Stored]
    is_complete: bool

    @property
    def attacks(self) -> int:
        return sum(stored.label == ATTACK for stored in (*self.cleared, *self.unsure))


class Trial:
    """The policy's own router and guard decide, so that a preview cannot drift from them.

    The cures all have the same application.
    """

    def __init__(self, site: Site, cures: Sequence[Cure]) -> None:
        policy = IssuedPolicy(cures=tuple(cures))
        self._site, self._cures, self._application = site, cures, cures[0].application
        self._router = Config().router(policy.routes, policy.exceptions)
        # Most alerts repeat others.
        self._treatment, self._passes = cache(self._find_treatment), cache(self._judge)

    def preview(self, connection: Connection) -> Preview:
        tried: dict[int, Stored] = {}
        is_complete = True
        fields = dict.fromkeys(cure.field for cure in self._cures)
        instances = None
        if self._application:
            instances = [*filter(self.reaches, tallies.values(connection, "instance"))]
        for field in fields:
            # A search takes a number whole, but a `*` may continue it.
            words = re.sub(r"\d*\*\d*", " ", field)
            wanted = Filter(q=words) if "*" in field else Filter(field=field)
            wanted.instances = instances
            candidates = newest(connection, wanted, most := MOST_PREVIEWED // len(fields))
            is_complete &= len(candidates) < most
            tried |= {stored.id: stored for stored in candidates}
        found: dict[Outcome, list[Stored]] = {outcome: [] for outcome in Outcome}
        by_time = sorted(tried.values(), key=lambda each: -each.time)
        # One of each shape comes first, so that a flood does not hide the others.
        firsts = {each.campaign: each.id for each in reversed(by_time)}
        by_time.sort(key=lambda each: (each.label != ATTACK, firsts[each.campaign] != each.id))
        for stored in by_time:
            found[self.outcome(stored.alert)].append(stored)
        return Preview(found[Outcome.CLEARED], found[Outcome.UNSURE], is_complete)

    def reaches(self, instance: str) -> bool:
        return self._application in (None, application_of(instance))

    def outcome(self, alert: Alert) -> Outcome:
        if alert.gaps or alert.omitted or not alert.path or alert.channel in ("trace", "csp"):
            return Outcome.REFUSED
        outcomes = (self._of_finding(alert, finding) for finding in alert.findings)
        return min(outcomes, default=Outcome.REFUSED)

    def lets_pass(self, alert: Alert, text: str) -> bool:
        """Whether `text` would be allowed in the place of the alert's first field."""
        treatment = self._treatment(alert.method, alert.path, alert.findings[0].field)
        return self._passes(text, treatment)

    def _of_finding(self, alert: Alert, finding: AlertFinding) -> Outcome:
        if finding.in_name or finding.kind is FindingKind.LISTED_SENDER:
            return Outcome.REFUSED
        treatment = self._treatment(alert.method, alert.path, finding.field)
        if treatment.type in _FREE:
            return Outcome.CLEARED
        is_covered = treatment.type in _MARKUP or finding.context in treatment.excused
        if finding.kind is not FindingKind.XSS or not is_covered:
            return Outcome.REFUSED
        if (shown := finding.excerpt) is None:
            return Outcome.UNSURE
        text = text_of(finding)
        is_whole = not (
            shown.before.startswith(CUT) or shown.after.endswith(CUT) or REDACTED in text
        )
        if self._passes(text, treatment):
            # Backticks that were encoded made no code span.
            is_whole &= not (treatment.type is FieldType.MARKDOWN and finding.steps)
            return Outcome.CLEARED if is_whole else Outcome.UNSURE
        # The excerpt is decoded, and lacks the fence or the backticks that may stand around it.
        was_escaped = treatment.type in _MARKUP and "entities" in finding.steps
        may_be_code = treatment.type is FieldType.MARKDOWN and not is_whole and shown.before
        return Outcome.UNSURE if was_escaped or may_be_code else Outcome.REFUSED

    def _find_treatment(self, method: str | None, path: str | None, field: str) -> Treatment:
        return self._router.match(Request(method or "GET", path or "/")).treatment(field, date.min)

    def _judge(self, text: str, treatment: Treatment) -> bool:
        if treatment.type in _FREE:
            return True
        verdict = self._site.typed_guards[treatment.type or FieldType.TEXT].check(text)
        return verdict.is_clean or (
            not verdict.gaps
            and all(finding.context in treatment.excused for finding in verdict.findings)
            and context_behind(text, treatment.excused) is None
        )
