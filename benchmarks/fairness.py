"""How much of their throughput honest clients keep while four senders post the dearest bodies.

Run: python benchmarks/fairness.py
Needs the `server` extra and psutil. Every client comes from one address, and each hostile request
on a new connection, so only cost can tell them apart. Prints a table, in about twelve minutes.
"""

import argparse
import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import brotli
import psutil
from shapes import HOSTILE, fill

from xssguard import Request

SENDERS = 4
HONEST_CLIENTS = 4
SETTLE_SECONDS = 0.5


async def site(scope, receive, send) -> None:
    while (await receive()).get("more_body"):
        pass
    headers = [(b"content-length", b"2")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": b"ok"})


def guarded_site():
    from xssguard.asgi import GuardMiddleware

    return GuardMiddleware(site)


def on_the_wire(request: Request) -> bytes:
    headers = [(b"Host", b"localhost"), *request.headers]
    headers += [(b"Content-Length", b"%d" % len(request.body))] if request.body else []
    lines = b"".join(b"%s: %s\r\n" % header for header in headers)
    return b"%s %s HTTP/1.1\r\n%s\r\n%s" % (
        request.method.encode(),
        request.target,
        lines,
        request.body,
    )


def honest_post() -> Request:
    note = "It's order §, and the customer (see page §) asked us to call on Tuesday. " * 3
    rows = [{"id": n, "name": f"Item {n}", "note": fill(note, 200 + n % 50)} for n in range(1130)]
    return Request("POST", "/orders", {"Content-Type": "application/json"}, json.dumps(rows))


def compressed(request: Request) -> Request:
    headers = [*request.headers, (b"Content-Encoding", b"br")]
    return Request("POST", "/", headers, brotli.compress(request.body, quality=5))


def bomb() -> Request:
    body = b"a " + b"top/* eval( " * 1_390_000
    return compressed(Request("POST", "/", {"Content-Type": "text/plain"}, body))


HONEST = {"GET": Request("GET", "/search?q=red+shoes&page=2"), "POST": honest_post()}
MIXES = (("GET",), ("POST",), ("GET", "POST"))
ATTACKS: dict[str, Callable[[], Request]] = {
    "brotli bomb": bomb,
    "open templates, 2 KB": lambda: HOSTILE["open templates"](2000),
    "short tags, 30 KB": lambda: HOSTILE["short tags"](30_000),
    "open templates, 250 KB": lambda: HOSTILE["open templates"](250_000),
    "charsets, 250 KB": lambda: HOSTILE["charsets"](250_000),
    "tiny parts, 16 MB": lambda: HOSTILE["tiny parts"](16_000_000),
    "long break-outs, 1 MB, brotli": lambda: compressed(HOSTILE["long break-outs"](1_000_000)),
    "escapes of every kind, 16 MB": lambda: HOSTILE["escapes of every kind"](16_000_000),
    "prose, 40 MB": lambda: HOSTILE["prose"](40_000_000),
}


@contextlib.contextmanager
def running(*command: str) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    words = [sys.executable, "-m", *command, "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise SystemExit(f"This did not start: {' '.join(words)}")
                time.sleep(0.1)
            yield port
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@contextlib.contextmanager
def server(name: str) -> Iterator[int]:
    uvicorn = ("uvicorn", "--app-dir", str(Path(__file__).parent), "--lifespan=off")
    if name == "middleware":
        with running(*uvicorn, "--no-access-log", "--factory", "fairness:guarded_site") as port:
            yield port
        return
    with (
        running(*uvicorn, "--no-access-log", "fairness:site") as upstream,
        running("xssguard", "serve", "--upstream", f"http://127.0.0.1:{upstream}") as port,
    ):
        yield port


async def keep_sending(port: int, raw: bytes, statuses: Counter, *, reconnect: bool) -> None:
    while True:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            with contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
                while True:
                    for start in range(0, len(raw), 1 << 19):
                        writer.write(memoryview(raw)[start : start + (1 << 19)])
                        await writer.drain()
                    head = (await reader.readuntil(b"\r\n\r\n")).lower()
                    await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
                    statuses[int(head[9:12])] += 1
                    if reconnect:
                        break
        finally:
            writer.transport.abort()


async def served(port: int, mix: tuple[str, ...], attack: bytes | None, seconds: float) -> Counter:
    """How many honest requests of each kind got a 200."""
    statuses = {kind: Counter() for kind in mix}
    clients = [
        keep_sending(port, on_the_wire(HONEST[kind]), statuses[kind], reconnect=False)
        for kind in mix
        for _ in range(HONEST_CLIENTS)
    ]
    if attack:
        clients += [keep_sending(port, attack, Counter(), reconnect=True) for _ in range(SENDERS)]
    tasks = [asyncio.create_task(client) for client in clients]
    await asyncio.sleep(SETTLE_SECONDS)
    for counts in statuses.values():
        counts.clear()
    await asyncio.sleep(seconds)
    for task in tasks:
        task.cancel()
    for outcome in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome
    return Counter({kind: counts[200] for kind, counts in statuses.items()})


def wait_until_idle() -> None:
    """Work left over from an attack would slow the next run without one, and flatter the ratio."""
    servers = psutil.Process().children(recursive=True)
    before = -1.0
    while (used := sum(sum(each.cpu_times()[:2]) for each in servers)) - before > 0.015:
        before = used
        time.sleep(0.15)


def cells(port: int, mix: tuple[str, ...], attack: bytes, seconds: float, rounds: int) -> list[str]:
    alone, beside = Counter(), Counter()
    for _ in range(rounds):
        wait_until_idle()
        alone += asyncio.run(served(port, mix, None, seconds))
        beside += asyncio.run(served(port, mix, attack, seconds))
    return [f"{beside[k] / alone[k]:.0%} of {alone[k] / seconds / rounds:.0f}/s" for k in mix]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2, help="the length of each run")
    parser.add_argument("--rounds", type=int, default=2, help="pairs of runs, without and with")
    parser.add_argument("--server", choices=["gateway", "middleware"], action="append")
    parser.add_argument("--attack", default="", help="only those whose name holds this")
    options = parser.parse_args()
    print("| server | hostile body | GETs alone | POSTs alone | GETs, mixed | POSTs, mixed |")
    print("|---|---|---|---|---|---|")
    for name in options.server or ["gateway", "middleware"]:
        with server(name) as port:
            asyncio.run(served(port, MIXES[-1], None, 1))
            for label in [each for each in ATTACKS if options.attack in each]:
                attack = on_the_wire(ATTACKS[label]())
                row = [name, label]
                for mix in MIXES:
                    row += cells(port, mix, attack, options.seconds, options.rounds)
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
