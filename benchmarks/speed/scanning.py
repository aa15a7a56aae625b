"""`xssguard scan` over a generated access log: speed with each number of jobs, and memory."""

import contextlib
import random
import re
import subprocess
import sys
import time

import psutil
from processes import XSSGUARD, cpu_of_ended_children, family, running
from samples import sendable_target
from tables import megabytes, print_table

_ESCAPED_BY_NGINX = re.compile(rb'[^ -~]|["\\]')
_SAMPLE_SECONDS = 0.25


def report(requests, size, line_bytes, job_counts, rounds, folder):
    log = folder / "access.log"
    lines = write_log(log, requests, size, line_bytes)
    # The numbers of jobs take turns, because a shared machine's speed drifts.
    turns = [[_scan(log, lines, jobs) for jobs in job_counts] for _ in range(rounds)]
    runs = [sorted(each)[rounds // 2] for each in zip(*turns, strict=True)]
    rows = [
        {
            "jobs": jobs,
            "lines a second": f"{lines / seconds:,.0f}",
            "MB a second": f"{size / 1e6 / seconds:.1f}",
            "speed-up": f"{runs[0][0] / seconds:.2f}",
            "µs of CPU a line": f"{cpu / lines * 1e6:.0f}",
            "peak MB, first quarter": megabytes(max(memory[: len(memory) // 4 + 1])),
            "peak MB": megabytes(max(memory)),
        }
        for jobs, (seconds, cpu, memory) in zip(job_counts, runs, strict=True)
    ]
    title = f"Scanning {megabytes(size)} MB of access log, {lines:,} lines"
    print_table(f"{title}, the median of {rounds}", rows)


def write_log(path, requests, size, line_bytes):
    """nginx's combined format. The requests come round again, but no target is ever repeated."""
    parts = [
        (
            f"{request.method} {sendable_target(request)}{'&' if b'?' in request.target else '?'}",
            *(request.header(name) or "-" for name in ("referer", "user-agent")),
        )
        for request in requests
    ]
    chance, number = random.Random(0), 0
    escaped = [
        (start, referer, agent.ljust(line_bytes - len(start + referer), b"x"))
        for start, referer, agent in (map(_escape, each) for each in parts)
    ]
    with path.open("wb") as log:
        while size > 0:
            start, referer, agent = escaped[number % len(escaped)]
            number += 1
            size -= log.write(
                b'10.0.%d.%d - - [14/Mar/2026:10:15:00 +0000] "%sn=%d HTTP/1.1" 200 512 "%s" "%s"\n'
                % (*chance.randbytes(2), start, number, referer, agent)
            )
    return number


def _escape(text):
    data = text.encode("utf-8", "replace")
    return _ESCAPED_BY_NGINX.sub(lambda found: b"\\x%02X" % ord(found[0]), data)


def _scan(log, lines, jobs):
    """Seconds, CPU seconds, and samples of the resident memory of all its processes together."""
    command = [*XSSGUARD, "scan", log, "--format=jsonl", f"--jobs={jobs}"]
    notes, memory = log.with_name("scan-notes.txt"), []
    started, cpu = time.perf_counter(), cpu_of_ended_children()
    with (
        notes.open("w") as stderr,
        running(command, stdout=subprocess.DEVNULL, stderr=stderr) as scan,
    ):
        while scan.returncode is None:
            with contextlib.suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
                memory.append(sum(each.memory_info().rss for each in family(scan)))
                scan.wait(_SAMPLE_SECONDS)
    seconds = time.perf_counter() - started
    if f"Scanned {lines:,} record" not in notes.read_text():
        sys.exit(f"The scan did not read all {lines:,} lines:\n{notes.read_text()}")
    return seconds, cpu_of_ended_children() - cpu, memory
