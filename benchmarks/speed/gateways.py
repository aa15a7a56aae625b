"""Each gateway under wrk, with the same requests, and its workers' memory."""

import json
import random
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import servers
from peers import configuration
from processes import family, running
from samples import sendable_target
from tables import megabytes, print_table

CONNECTIONS = 32
_LONGEST_SECONDS = 300
_FRAMING = (b"connection", b"content-length", b"expect", b"transfer-encoding", b"upgrade")


class Load(NamedTuple):
    rate: float
    cpu: float
    counts: tuple[int, ...]

    def cells(self):
        names = (
            "requests a second",
            "µs of CPU each",
            "200",
            "403",
            "other status",
            "socket errors",
        )
        figures = (self.rate, self.cpu * 1e6, *self.counts)
        return {name: f"{figure:,.0f}" for name, figure in zip(names, figures, strict=True)}


def write_replay(requests, folder):
    # wrk would wait for the body of an answer to HEAD.
    messages = [_on_the_wire(request) for request in requests if request.method != "HEAD"]
    replay = folder / "requests.bin"
    replay.write_bytes(b"".join(b"%d\n%s" % (len(message), message) for message in messages))
    return replay, len(messages)


def report(requests, heavy_clients, folder):
    replay, count = write_replay(requests, folder)
    with servers.upstream(folder) as (_, upstream):
        with servers.xssguard(folder, upstream) as (gateway, port):
            memory = {"at the start": _worker_memory(gateway)}
            ours = load([gateway], port, replay).cells()
            memory["after these requests"] = _worker_memory(gateway)
            _send_heavy(port, _text_bodies, heavy_clients)
            memory["peak under 1 MB bodies"] = _worker_memory(gateway, "VmHWM")
            _send_heavy(port, _uploads, heavy_clients)
            memory["peak under 20 MB uploads"] = _worker_memory(gateway, "VmHWM")
            memory["at the end"] = _worker_memory(gateway)
        with servers.nginx_with_modsecurity(folder, upstream, configuration()) as (gateway, port):
            theirs = load([gateway], port, replay).cells()
    print_table(
        f"Gateways with {servers.WORKERS} workers, {count:,} requests",
        [{"gateway": "xssguard"} | ours, {"gateway": "nginx, ModSecurity, full CRS 3"} | theirs],
    )
    print_table("Resident MB of xssguard's largest worker", [memory])


def _on_the_wire(request):
    """Saved requests have stale lengths, and some would close the connection."""
    headers = [header for header in request.headers if header[0].lower() not in _FRAMING]
    if request.body or request.method not in ("GET", "OPTIONS"):
        headers.append((b"Content-Length", b"%d" % len(request.body)))
    first = f"{request.method} {sendable_target(request)} HTTP/1.1".encode()
    return b"\r\n".join([first, *map(b": ".join, headers), b"", request.body])


def load(processes, port, replay):
    """One pass, because a repeated request would be answered from xssguard's caches."""
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{_LONGEST_SECONDS}s", "--timeout=60s"]
    command += [f"--script={Path(__file__).with_name('replay.lua')}"]
    command += [f"http://127.0.0.1:{port}", "--", replay]
    marks = {}
    with running(command, stdout=subprocess.PIPE, text=True) as wrk:
        for line in wrk.stdout:
            if line in ("started\n", "finished\n"):
                cpu = sum(sum(each.cpu_times()[:2]) for one in processes for each in family(one))
                marks[line.strip()] = time.perf_counter(), cpu
            if line == "finished\n":
                wrk.send_signal(signal.SIGINT)
    if len(marks) < 2:
        sys.exit(f"wrk failed, or not every request was answered in {_LONGEST_SECONDS} s.")
    seconds, cpu = (end - start for start, end in zip(*marks.values(), strict=True))
    passed, refused, other, errors = map(int, line.split())
    answered = passed + refused + other
    return Load(answered / seconds, cpu / answered, (passed, refused, other, errors))


def _text_bodies(chance):
    notes = [f"Order {chance.getrandbits(64):x} isn't here (yet)." for _ in range(20_000)]
    records = [{"id": number, "note": note} for number, note in enumerate(notes)]
    form = "&".join(f"note{number}={note}" for number, note in enumerate(notes))
    page = "".join(f'<p class="note"><b>{note}</b></p>' for note in notes[:15_000])
    yield "application/json", json.dumps(records)
    yield "application/x-www-form-urlencoded", form.replace(" ", "+")
    yield "text/html", page


def _uploads(chance):
    yield "image/png", b"\x89PNG\r\n\x1a\n" + chance.randbytes(20_000_000)


def _send_heavy(port, bodies, clients):
    def send(seed):
        return [
            servers.ask(port, "POST", body, {"Content-Type": content_type})
            for content_type, body in bodies(random.Random(seed))
        ]

    with ThreadPoolExecutor(clients) as pool:
        statuses = [status for each in pool.map(send, range(clients)) for status in each]
    if set(statuses) != {200}:
        sys.exit(f"Honest large bodies were answered with {statuses}.")


def _worker_memory(gateway, figure="VmRSS"):
    statuses = [Path(f"/proc/{each.pid}/status").read_text() for each in family(gateway)[1:]]
    return megabytes(1024 * max(int(re.search(rf"{figure}:\s+(\d+)", s)[1]) for s in statuses))
