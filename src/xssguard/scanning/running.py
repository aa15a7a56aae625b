"""One scan, from its paths to its exit code."""

import os
import sys
import time
from contextlib import closing
from pathlib import Path

from xssguard.captures.formats import InputFormat
from xssguard.guard import Guard
from xssguard.scanning.audit import Audit
from xssguard.scanning.files import Reader, find_files
from xssguard.scanning.jobs import judge_in_parallel
from xssguard.scanning.judging import judge
from xssguard.scanning.reports import Report
from xssguard.scanning.summary import Summary
from xssguard.terminal import Terminal

_TERMINAL_SECONDS = 0.2
_LOG_SECONDS = 10.0


def run_scan(
    paths: list[str],
    wanted: InputFormat,
    report: Report,
    jobs: int,
    config: Path | None,
    model: Path | None,
    baseline: Path | None = None,
) -> int:
    files = find_files(paths)
    # Loaded here even for workers, so that a bad model or configuration gives its own message.
    guard = Guard(config=config, model=model)
    reader, summary = Reader(files, wanted, baseline), Summary(len(files))
    audit = Audit(guard)
    progress = Progress(reader, summary)
    if jobs == 1:
        outcomes = (judge(guard, file, record) for file, record in reader)
    else:
        outcomes = judge_in_parallel(reader.in_runs(), jobs, guard, config, model)
    try:
        try:
            with closing(outcomes):
                for outcome in outcomes:
                    summary.add(outcome)
                    audit.add(outcome)
                    if outcome.findings:
                        progress.clear()
                        report.add(outcome)
                    progress.show()
            summary.is_finished = True
        except KeyboardInterrupt:
            # This is how a scan of a live log ends, so it still gets its summary.
            pass
        finally:
            progress.clear()
        summary.pages, summary.unread_pages = audit.pages, audit.unread
        for hole in audit.holes():
            summary.holes += 1
            report.add(hole)
        summary.print_problems(Terminal(stderr=True))
        report.finish(summary)
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Python would complain when it flushes at exit.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return summary.exit_code


class Progress:
    """One line that a terminal redraws. Anything else gets a new line now and then."""

    def __init__(self, reader: Reader, summary: Summary) -> None:
        self._reader, self._summary = reader, summary
        self._redraws = sys.stderr.isatty()
        self._interval = _TERMINAL_SECONDS if self._redraws else _LOG_SECONDS
        self._due = time.monotonic() + self._interval
        self._width = 0

    def show(self) -> None:
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + self._interval
        share, summary = self._reader.share_read, self._summary
        text = f"Scanning: {summary.records:,} records, {summary.flagged:,} flagged"
        text += "" if share is None else f", {share:.0%} read"
        self.clear()
        print(text, end="" if self._redraws else "\n", file=sys.stderr, flush=True)
        self._width = len(text) if self._redraws else 0

    def clear(self) -> None:
        if self._width:
            print("\r" + " " * self._width, end="\r", file=sys.stderr, flush=True)
            self._width = 0
