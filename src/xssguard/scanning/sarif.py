"""Results as SARIF 2.1.0 that GitHub's code scanning takes, written as they come."""

import hashlib
import json
import os
import re
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from xssguard.scanning.explaining import ShownFinding
from xssguard.scanning.files import STDIN, is_url
from xssguard.scanning.judging import Outcome
from xssguard.scanning.sarif_regions import Regions
from xssguard.scanning.summary import Summary
from xssguard.terminal import Terminal
from xssguard.verdict import FindingKind

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# GitHub refuses a run of more than 25,000 results. Holes come last, so they have room of their own.
MOST_SINGLE_RESULTS = 20_000
MOST_GROUPS = 2_400
# Viewers read brackets as links and braces as placeholders, and some render markup.
_MESSAGE_SYNTAX = re.compile(r"[^\w .,:;/'()=-]")


class _Rule(NamedTuple):
    title: str
    description: str
    help: str
    level: str
    severity: float


_RULES = {
    FindingKind.XSS: _Rule(
        "Input that attempts cross-site scripting",
        "A field holds text that would run the sender's script if a page used it unescaped.",
        "This shows an attempt, and not that it worked. Check that every page which shows the "
        "field escapes it. If the text is honest, give the field a type in the policy.",
        "error",
        6.1,
    ),
    FindingKind.RULE: _Rule(
        "Input that matches one of the operator's rules",
        "A field matches a YARA rule that the policy names.",
        "The message names the rule. If the text is honest, narrow that rule.",
        "error",
        5.0,
    ),
    FindingKind.LISTED_URL: _Rule(
        "Input that holds a listed URL",
        "A field holds a URL whose host or page is on one of the policy's lists.",
        "Check whether the application stored the URL or shows it. The message names the list.",
        "error",
        5.0,
    ),
    FindingKind.LISTED_SENDER: _Rule(
        "A request from a listed sender",
        "The sender's address is on one of the policy's lists.",
        "The request itself may be harmless. Look at what else this sender asked for.",
        "warning",
        3.0,
    ),
    FindingKind.HOLE: _Rule(
        "A page that uses a field without the escaping that it needs",
        "A response holds a field's text in a place where it can become script.",
        "Escape the field for the place where the page puts it. The result's properties name "
        "that place as context, and the remedy as fix.",
        "error",
        8.0,
    ),
}


class SarifReport:
    """Past `MOST_SINGLE_RESULTS`, findings are counted in one result for each route and field."""

    def __init__(self) -> None:
        self._written = self._grouped = 0
        self._regions = Regions()
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._groups: dict[bool, dict[object, dict[str, Any]]] = {True: {}, False: {}}

    def add(self, outcome: Outcome) -> None:
        for finding in outcome.findings:
            if self._written < MOST_SINGLE_RESULTS:
                self._write(self._result(outcome, finding))
            else:
                self._count(outcome, finding)

    def _count(self, outcome: Outcome, finding: ShownFinding) -> None:
        groups = self._groups[finding.kind is FindingKind.HOLE]
        key: object = outcome.file, finding.kind, outcome.route, finding.field
        others = "in this route and field"
        if key not in groups and len(groups) >= MOST_GROUPS:
            key, others = finding.kind, "in other files, routes and fields"
        if key not in groups:
            note = f" (the first of a group that counts all further findings {others})"
            groups[key] = self._result(outcome, finding, note) | {"occurrenceCount": 0}
        groups[key]["occurrenceCount"] += 1
        self._grouped += 1

    def _result(self, outcome: Outcome, finding: ShownFinding, note: str = "") -> dict[str, Any]:
        match = finding.excerpt.match if finding.excerpt else ""
        # No line number or score, so that it survives added lines and a new model.
        place = finding.context if finding.kind is FindingKind.HOLE else outcome.sender
        identity = json.dumps([finding.kind, outcome.route, finding.field, place, match])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._repeats[outcome.file, digest] += 1
        return {
            "ruleId": finding.kind,
            "level": _RULES[finding.kind].level,
            "message": _message(f"{finding.field}: {finding.reason}{note}"),
            "locations": [
                _location(outcome.file, self._regions.of(outcome.file, outcome.line, match))
            ],
            "partialFingerprints": {
                "primaryLocationLineHash": f"{digest}:{self._repeats[outcome.file, digest]}"
            },
            "properties": {"route": outcome.route, "sender": outcome.sender, "time": outcome.time}
            | finding.as_json(),
        }

    def _write(self, result: dict[str, Any]) -> None:
        sys.stdout.write((",\n" if self._written else _opening()) + json.dumps(result))
        self._written += 1

    def finish(self, summary: Summary) -> None:
        self._regions.close()
        for groups in self._groups.values():
            for result in groups.values():
                self._write(result)
        notifications: list[dict[str, object]] = [
            {
                "level": "error",
                "message": _message(text),
                "locations": [_location(file, {"startLine": line} if line else {})],
            }
            for file, line, text in summary.problems
        ]
        if self._grouped:
            note = (
                f"The last {self._grouped:,} findings are counted in groups, to stay within "
                "GitHub's limit. Use --format jsonl to list each one."
            )
            notifications.append({"level": "warning", "message": _message(note)})
            Terminal(stderr=True).line(("xssguard: ", "yellow"), note)
        invocation = {
            "executionSuccessful": summary.is_complete,
            "exitCode": summary.exit_code,
            "toolExecutionNotifications": notifications,
            "properties": {
                "records": summary.records,
                "flagged": summary.flagged,
                "holes": summary.holes,
                "unreadPages": summary.unread_pages,
                "unreadLines": summary.unread_lines,
                "unreadFiles": summary.unread_files,
                "recordsWithGaps": summary.with_gaps,
                "notRecorded": summary.lacks,
                "groupedFindings": self._grouped,
            },
        }
        opening = "" if self._written else _opening()
        print(f'{opening}\n], "invocations": [{json.dumps(invocation)}]}}]}}', flush=True)
        summary.print(Terminal(stderr=True))


def _opening() -> str:
    rules = [
        {
            "id": kind,
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": rule.description},
            "help": {"text": rule.help},
            "defaultConfiguration": {"level": rule.level},
            "properties": {"tags": ["security"], "security-severity": str(rule.severity)},
        }
        for kind, rule in _RULES.items()
    ]
    tool = json.dumps(
        {"driver": {"name": "xssguard", "version": version("xssguard"), "rules": rules}}
    )
    return (
        f'{{"$schema": "{_SCHEMA}", "version": "2.1.0", "runs": [{{"tool": {tool}, '
        '"columnKind": "utf16CodeUnits", "results": [\n'
    )


def _message(text: str) -> dict[str, str]:
    return {"text": _MESSAGE_SYNTAX.sub("_", text)}


def _location(file: str, region: dict[str, int]) -> dict[str, object]:
    path = Path("stdin" if file == STDIN else file)
    uri = path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
    if is_url(file):
        uri = quote(file, safe="/:", errors="surrogateescape")
    place = {"region": region} if region else {}
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, **place}}
