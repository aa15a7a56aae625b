"""Lines that `xssguard scan` reads in a second of CPU, beside another release in the same run.

Run: python benchmarks/speed/scan_rate.py CORPUS [--beside OTHER_CHECKOUT/src]
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from processes import XSSGUARD, cpu_of_ended_children
from samples import read_samples
from scanning import write_log
from tables import print_table

from xssguard import Request

_LINE = re.compile(r'(\S+) - - \[.*?\] "(\S+) (\S+) \S+ 200 512 "(.*)" "(.*)"')
_BALANCER = (
    "https 2026-03-14T10:15:00.186641Z app/site/50dc6c495c0c9188 {peer}:4711 10.0.0.1:80 0.001 "
    '0.048 0.000 200 200 0 57 "{method} https://example.com:443{target} HTTP/1.1" "{agent}" '
    "ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 arn:aws:elasticloadbalancing:us-east-2:1:targetgroup/a/7 "
    '"Root=1-58337281-{id}" "example.com" "-" 1 2026-03-14T10:15:00.134000Z "forward" "-" "-" '
    '"10.0.0.1:80" "200" "-" "-"\n'
)


def with_new_paths(peer, method, target, referer, agent, id):
    """No path or Referer comes twice, so nothing that is remembered helps with them."""
    referer = referer if referer == "-" else f"{referer}/{id[:8]}"
    request = f'"{method} /{id[8:]}{target} HTTP/1.1" 200 512 "{referer}" "{agent}"'
    return f"{peer} - - [14/Mar/2026:10:15:00 +0000] {request}\n"


def as_cloudflare(peer, method, target, referer, agent, id):
    sent = {"Method": method, "URI": target, "Referer": referer, "UserAgent": agent}
    own = {"ClientIP": peer, "EdgeStartTimestamp": 1773483300 * 10**9, "RayID": id[:16]}
    return json.dumps(own | {f"ClientRequest{name}": text for name, text in sent.items()}) + "\n"


# The requests, the log's megabytes as nginx writes it, and how each line is written again.
LOGS = {
    "nginx, a small site's real requests": ("apache-log", 40, None),
    "the same, with no path or Referer repeated": ("apache-log", 30, with_new_paths),
    "nginx, BlazeHTTP's requests": ("blazehttp", 30, None),
    "AWS load balancer, the small site": ("apache-log", 12, _BALANCER.format),
    "Cloudflare JSON, the small site": ("apache-log", 8, as_cloudflare),
}


def write(path, corpus, source, megabytes, rewrite):
    samples = read_samples(corpus / f"requests/{source}.jsonl.gz", 15_000)
    lines = write_log(path, [*map(Request.parse, samples)], megabytes * 10**6, 1)
    if rewrite:
        chance, names = random.Random(0), ("peer", "method", "target", "referer", "agent")
        rows = [dict(zip(names, f, strict=True)) for f in _LINE.findall(path.read_text())]
        with path.open("w") as log:
            for row in rows:
                log.write(rewrite(**row, id=chance.randbytes(12).hex()))
    return lines


def cpu_seconds(log, lines, source):
    env = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    before = cpu_of_ended_children()
    command = [*XSSGUARD, "scan", log, "--format=jsonl"]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=env)
    if f"Scanned {lines:,} record".encode() not in done.stderr:
        sys.exit(f"The scan did not read all {lines:,} lines:\n{done.stderr.decode()}")
    return cpu_of_ended_children() - before


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--beside", type=Path, help="the src folder of another release")
    parser.add_argument("--rounds", type=int, default=1)
    options, rows = parser.parse_args(), []
    sources = [None, options.beside] if options.beside else [None]
    with tempfile.TemporaryDirectory(prefix="xssguard-speed-") as folder:
        log = Path(folder, "access.log")
        log.touch()
        start = {each: min(cpu_seconds(log, 0, each) for _ in range(3)) for each in sources}
        for title, recipe in LOGS.items():
            lines = write(log, options.corpus, *recipe)
            # The releases take turns, because a shared machine's speed drifts.
            turns = [
                [cpu_seconds(log, lines, each) - start[each] for each in sources]
                for _ in range(options.rounds)
            ]
            ours, *other = map(statistics.median, zip(*turns, strict=True))
            row = {"log": title, "lines": f"{lines:,}", "lines a second": f"{lines / ours:,.0f}"}
            for theirs in other:
                row |= {"the other": f"{lines / theirs:,.0f}", "ratio": f"{theirs / ours:.1f}"}
            rows.append(row)
    print_table(f"Scanning on one core, less {start[None]:.1f} s to start", rows)


if __name__ == "__main__":
    main()
