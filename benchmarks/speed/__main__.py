"""Measure xssguard beside ModSecurity, libinjection and libddwaf, as Markdown tables.

Run: python benchmarks/speed REQUESTS.jsonl.gz [MORE.jsonl.gz ...]
Needs Linux, the server extra, psutil, and Debian's wrk, nginx, libnginx-mod-http-modsecurity and
modsecurity-crs. The proxies also need libnginx-mod-http-lua, haproxy and traefik.
Nothing leaves loopback.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import bodies
import gateways
import interfaces
import peers
import proxies
import scanning
import startup
import verdicts
from samples import read_samples

from xssguard import Request

PARTS = ("verdicts", "interfaces", "bodies", "startup", "scan", "gateway", "proxies")


class Size(NamedTuple):
    samples: int
    starts: int
    log_mb: int
    scans: int
    heavy_clients: int
    rounds: int
    comments: dict[int, int]
    bodies: tuple[int, ...]


FULL = Size(
    samples=15_000,
    starts=11,
    log_mb=100,
    scans=5,
    heavy_clients=8,
    rounds=3,
    comments={200: 4000, 100_000: 60},
    bodies=(10**5, 10**6, 10**7),
)
QUICK = Size(
    samples=1000,
    starts=3,
    log_mb=5,
    scans=1,
    heavy_clients=1,
    rounds=1,
    comments={200: 1000, 100_000: 15},
    bodies=(10**5,),
)


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main():
    parser = argparse.ArgumentParser(
        "python benchmarks/speed",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        help="JSON Lines of values (text) or requests (raw, raw_b64). "
        "The first file of requests also feeds the scan and the gateways",
    )
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parser.add_argument("--corpus", type=Path, help="its values make the large and small bodies")
    parser.add_argument("--ddtrace", type=Path, help="a folder with that package, for its libddwaf")
    parser.add_argument("--config", type=Path, help="a policy for xssguard's verdicts")
    parser.add_argument("--quick", action="store_true", help="small sizes, for a rough look")
    parser.add_argument("--log-mb", type=positive, help="the size of the log to scan")
    parser.add_argument(
        "--line-bytes", type=positive, default=1, help="pad the log's lines, for a quicker scan"
    )
    parser.add_argument("--scans", type=positive, help="how often to scan the log")
    parser.add_argument("--jobs", type=positive, action="append", help="scan's; default: 1 and 2")
    parser.add_argument("--rounds", type=positive, help="how often to load each proxy")
    options = parser.parse_args()
    size, parts = QUICK if options.quick else FULL, set(options.only or PARTS)

    files = {}
    for path in options.files:
        try:
            files[path] = read_samples(path, size.samples)
        except (OSError, EOFError, ValueError) as error:
            parser.error(f"cannot read {path} as UTF-8 JSON Lines: {error}")
    raw = next((each for each in files.values() if isinstance(each[0], bytes)), [])
    requests = list(map(Request.parse, raw))
    if parts & {"scan", "gateway", "proxies"} and not requests:
        parser.error("the scan and the gateways need a file of requests")
    if parts & {"interfaces", "bodies"} and not options.corpus:
        parser.error("the interfaces and the bodies need --corpus")
    if parts & {"verdicts", "interfaces", "gateway", "proxies"} and not (
        peers.SETTINGS.exists() and peers.CRS_SETUP.exists()
    ):
        parser.error("install libnginx-mod-http-modsecurity and modsecurity-crs")
    if parts & {"gateway", "proxies"} and not (shutil.which("wrk") and shutil.which("nginx")):
        parser.error("install wrk and nginx, and put them on the PATH")

    with tempfile.TemporaryDirectory(prefix="xssguard-speed-") as name:
        folder = Path(name)
        # Started by root, nginx's workers run as another user.
        folder.chmod(0o755)
        if "verdicts" in parts:
            verdicts.report(files, options.config, options.ddtrace)
        if "interfaces" in parts:
            interfaces.report(options.corpus, size.comments, folder)
        if "bodies" in parts:
            bodies.report(options.corpus, size.bodies)
        if "startup" in parts:
            startup.report(size.starts, folder)
        if "scan" in parts:
            log_bytes = (options.log_mb or size.log_mb) * 10**6
            jobs, scans = options.jobs or [1, 2], options.scans or size.scans
            scanning.report(requests, log_bytes, options.line_bytes, jobs, scans, folder)
        if "gateway" in parts:
            gateways.report(requests, size.heavy_clients, folder)
        if "proxies" in parts:
            proxies.report(requests, options.rounds or size.rounds, folder)


if __name__ == "__main__":
    main()
