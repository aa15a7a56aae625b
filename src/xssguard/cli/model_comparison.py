"""Two models' verdicts on the same traffic."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import Reading, read_in_runs, records_of
from xssguard.captures.records import Record
from xssguard.guard import Guard
from xssguard.policy.config import Config, ModelSettings
from xssguard.policy.config_file import load_config
from xssguard.scanning.explaining import OUTPUT_VERSION, describe_gap, exit_code
from xssguard.scanning.files import File, find_files, read_sources
from xssguard.scanning.judging import Outcome, judge
from xssguard.terminal import Terminal
from xssguard.verdict import FindingKind

_MOST_NOTES = 10


def run_comparison(
    old: Path, new: Path, paths: list[str], wanted: InputFormat, config: Path | None, as_json: bool
) -> int:
    files = find_files(paths)
    # A candidate is compared before it is signed.
    settings = load_config(config) if config else Config()
    settings = settings.model_copy(update={"model": ModelSettings()})
    old_guard, new_guard = Guard(settings, old), Guard(settings, new)
    results, notes = Terminal(), Terminal(stderr=True)
    counts: Counter[tuple[str, str]] = Counter()
    incomplete = 0
    for file, record in _records(files, wanted):
        before, after = judge(old_guard, file, record), judge(new_guard, file, record)
        if problem := record.unread or next(map(describe_gap, before.gaps + after.gaps), None):
            incomplete += 1
            if incomplete <= _MOST_NOTES:
                notes.line(f"{_where(after)} was not fully inspected: {problem}")
        verdicts = _verdict(before), _verdict(after)
        changed = verdicts[0] != verdicts[1]
        counts[verdicts] += bool(record.kind) or changed
        if changed and as_json:
            print(json.dumps(_as_json(before, after)))
        elif changed:
            _print_change(results, before, after)

    changes = {pair: count for pair, count in counts.items() if pair[0] != pair[1]}
    notes.line(
        f"{old_guard.model_id} -> {new_guard.model_id}: "
        f"{sum(changes.values()):,} of {counts.total():,} verdicts change."
    )
    for (was, now), count in sorted(changes.items()):
        notes.line(f"  {was} -> {now}: {count:,}")
    if incomplete:
        notes.line(f"  not fully inspected: {incomplete:,}")
    return exit_code(bool(changes), not incomplete)


def _records(files: list[File], wanted: InputFormat) -> Iterator[tuple[str, Record]]:
    for name, source in (each for file in files for each in read_sources(file)):
        for part in read_in_runs(source, name, Reading(wanted)):
            yield from ((name, record) for record in records_of(part))


def _verdict(outcome: Outcome) -> str:
    if any(finding.kind is not FindingKind.LISTED_SENDER for finding in outcome.findings):
        return "attack"
    return "incomplete" if outcome.gaps or outcome.unread else "clean"


def _where(outcome: Outcome) -> str:
    return f"{outcome.file}:{outcome.line}" if outcome.line else outcome.file


def _as_json(before: Outcome, after: Outcome) -> dict[str, object]:
    return {
        "version": OUTPUT_VERSION,
        "file": after.file,
        "line": after.line,
        "old": _verdict(before),
        "new": _verdict(after),
        "old_findings": [finding.as_json() for finding in before.findings],
        "new_findings": [finding.as_json() for finding in after.findings],
    }


def _print_change(terminal: Terminal, before: Outcome, after: Outcome) -> None:
    terminal.line((_where(after), "bold"), f"  {_verdict(before)} -> {_verdict(after)}")
    for finding in (after if _verdict(after) == "attack" else before).findings:
        terminal.line(f"  {finding.field}: {finding.reason} (score {finding.score:.3f})")
        finding.print_excerpt(terminal, indent=4)
