"""Results as they come: a table for people, JSON Lines for programs."""

import dataclasses
import json
from typing import Protocol

from xssguard.scanning.explaining import OUTPUT_VERSION
from xssguard.scanning.judging import Outcome
from xssguard.scanning.summary import Summary
from xssguard.terminal import Terminal, pad

_INDENT = 8


class Report(Protocol):
    def add(self, outcome: Outcome) -> None:
        """Called for each record that has findings."""

    def finish(self, summary: Summary) -> None: ...


class TableReport:
    """Columns have fixed widths, because rows are printed before the widest is known."""

    def __init__(self) -> None:
        self._terminal = Terminal()
        self._file: str | None = None

    def add(self, outcome: Outcome) -> None:
        terminal = self._terminal
        if outcome.file != self._file:
            if self._file is not None:
                terminal.line()
            self._file = outcome.file
            terminal.line("File ", (outcome.file, "bold"))
            terminal.line((_row("LINE", "SENDER", "ROUTE", "FIELD", "SCORE"), "dim"))
        for finding in outcome.findings:
            sender, route = outcome.sender or "-", outcome.route or "-"
            terminal.line(
                _row(str(outcome.line), sender, route, finding.field, f"{finding.score:.2f}")
            )
            finding.print_excerpt(terminal, _INDENT)
            facts = [f"{finding.kind}: {finding.reason}"]
            if finding.context:
                facts.append(f"context: {finding.context}")
            if finding.steps:
                facts.append(f"decoded: {', '.join(finding.steps)}")
            if outcome.time:
                facts.append(f"time: {outcome.time}")
            terminal.line(" " * _INDENT, ("; ".join(facts), "dim"))

    def finish(self, summary: Summary) -> None:
        if self._file is not None:
            self._terminal.line()
        summary.print(self._terminal)


def _row(line: str, sender: str, route: str, field: str, score: str) -> str:
    return f"{line:>6}  {pad(sender, 15)}  {pad(route, 22)}  {pad(field, 22)}  {score}"


class JsonLinesReport:
    def add(self, outcome: Outcome) -> None:
        record = {
            "version": OUTPUT_VERSION,
            "file": outcome.file,
            "line": outcome.line,
            "time": outcome.time,
            "route": outcome.route,
            "sender": outcome.sender,
            "findings": [finding.as_json() for finding in outcome.findings],
            "gaps": [dataclasses.asdict(gap) for gap in outcome.gaps],
            "unread": outcome.unread,
        }
        # JSON's own escapes leave only printable ASCII.
        print(json.dumps(record), flush=True)

    def finish(self, summary: Summary) -> None:
        summary.print(Terminal(stderr=True))
