"""One scan, from its paths to its exit code."""

import os
import sys
from contextlib import closing

from xssguard.captures.reader import Reading
from xssguard.guard import Guard
from xssguard.scanning.audit import Audit
from xssguard.scanning.files import find_files
from xssguard.scanning.judging import Scan
from xssguard.scanning.progress import Progress
from xssguard.scanning.reports import Report
from xssguard.scanning.summary import Summary
from xssguard.scanning.workers import Workers
from xssguard.terminal import Terminal


def run_scan(paths: list[str], reading: Reading, report: Report, workers: Workers) -> int:
    files = find_files(paths)
    # Loaded here even for workers, so that a bad model or configuration gives its own message.
    guard = Guard(config=workers.config, model=workers.model)
    summary, audit = Summary(len(files)), Audit(guard)
    progress = Progress(
        lambda: f"Scanning: {summary.records:,} records, {summary.flagged:,} flagged"
    )
    spreading = workers.spread(files, Scan(reading), guard, needs_disk=bool(reading.baseline))
    try:
        try:
            with spreading as spreader, closing(spreader.results()) as outcomes:
                for outcome in outcomes:
                    summary.add(outcome)
                    audit.add(outcome)
                    if outcome.findings:
                        progress.clear()
                        report.add(outcome)
                    progress.show(spreader.share_done)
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
