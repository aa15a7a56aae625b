"""Findings and gaps as `check` and `scan` show them: redacted, and in one vocabulary."""

from dataclasses import dataclass, replace
from typing import Any

from xssguard.alerts.redaction import Excerpt, excerpt, redact_field, redact_gap_field
from xssguard.terminal import Terminal
from xssguard.verdict import Finding, FindingKind, Gap

OUTPUT_VERSION = 1
EXIT_CLEAN, EXIT_FINDING, EXIT_INCOMPLETE = 0, 1, 2


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownFinding:
    """Nothing here holds a secret. `span` indexes the field's text after the decoding `steps`."""

    kind: FindingKind
    field: str
    in_name: bool
    steps: tuple[str, ...]
    span: tuple[int, int]
    context: str | None
    reason: str
    score: float
    conclusive: bool
    excerpt: Excerpt | None

    def as_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__slots__}
        return fields | {"excerpt": self.excerpt and self.excerpt._asdict()}

    def print_excerpt(self, terminal: Terminal, indent: int) -> None:
        if self.excerpt:
            terminal.marked(*self.excerpt, indent=indent)
        elif self.kind is not FindingKind.LISTED_SENDER:
            terminal.line(" " * indent, ("(not shown: the text may hold a secret)", "dim"))


def show_finding(finding: Finding, around: int = 0) -> ShownFinding:
    return ShownFinding(
        kind=finding.kind,
        field=redact_field(finding),
        in_name=finding.in_name,
        steps=finding.steps,
        span=finding.span,
        context=finding.context,
        reason=finding.reason,
        score=round(float(finding.score), 4),
        conclusive=finding.conclusive,
        excerpt=excerpt(finding, around),
    )


def show_gap(gap: Gap) -> Gap:
    return replace(gap, field=redact_gap_field(gap))


def describe_gap(gap: Gap) -> str:
    where = f"{gap.field}: " if gap.field else ""
    return where + gap.reason + (f" (see {gap.setting})" if gap.setting else "")


def exit_code(has_findings: bool, is_complete: bool) -> int:
    if has_findings:
        return EXIT_FINDING
    return EXIT_CLEAN if is_complete else EXIT_INCOMPLETE
