"""Results as SARIF 2.1.0, written as they come."""

import json
import os
import re
import sys
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from xssguard.scanning.files import STDIN
from xssguard.scanning.judging import Outcome
from xssguard.scanning.summary import Summary
from xssguard.terminal import Terminal
from xssguard.verdict import FindingKind

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_RULES = {
    FindingKind.XSS: ("Input that attempts cross-site scripting", "error"),
    FindingKind.RULE: ("Input that matches one of the operator's rules", "error"),
    FindingKind.LISTED_URL: ("Input that holds a listed URL", "error"),
    FindingKind.LISTED_SENDER: ("A request from a listed sender", "warning"),
    FindingKind.HOLE: ("A page that uses a field without the escaping that it needs", "error"),
}
# Viewers read brackets as links and braces as placeholders, and some render markup.
_MESSAGE_SYNTAX = re.compile(r"[^\w .,:;/'()=-]")


class SarifReport:
    def __init__(self) -> None:
        self._has_started = False

    def add(self, outcome: Outcome) -> None:
        for finding in outcome.findings:
            result = {
                "ruleId": finding.kind,
                "level": _RULES[finding.kind][1],
                "message": _message(f"{finding.field}: {finding.reason}"),
                "locations": [_location(outcome.file, outcome.line)],
                "properties": {"route": outcome.route, "sender": outcome.sender}
                | finding.as_json(),
            }
            sys.stdout.write((",\n" if self._has_started else _opening()) + json.dumps(result))
            self._has_started = True

    def finish(self, summary: Summary) -> None:
        invocation = {
            "executionSuccessful": summary.is_complete,
            "exitCode": summary.exit_code,
            "toolExecutionNotifications": [
                {"level": "error", "message": _message(text), "locations": [_location(file, line)]}
                for file, line, text in summary.problems
            ],
            "properties": {
                "records": summary.records,
                "flagged": summary.flagged,
                "holes": summary.holes,
                "unreadPages": summary.unread_pages,
                "unreadLines": summary.unread_lines,
                "unreadFiles": summary.unread_files,
                "recordsWithGaps": summary.with_gaps,
                "notRecorded": summary.lacks,
            },
        }
        opening = "" if self._has_started else _opening()
        print(f'{opening}\n], "invocations": [{json.dumps(invocation)}]}}]}}', flush=True)
        summary.print(Terminal(stderr=True))


def _opening() -> str:
    rules = [
        {"id": kind, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}}
        for kind, (text, level) in _RULES.items()
    ]
    tool = json.dumps(
        {"driver": {"name": "xssguard", "version": version("xssguard"), "rules": rules}}
    )
    return (
        f'{{"$schema": "{_SCHEMA}", "version": "2.1.0", "runs": [{{"tool": {tool}, "results": [\n'
    )


def _message(text: str) -> dict[str, str]:
    return {"text": _MESSAGE_SYNTAX.sub("_", text)}


def _location(file: str, line: int) -> dict[str, object]:
    path = Path("stdin" if file == STDIN else file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    region = {"region": {"startLine": line}} if line else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **region}}
