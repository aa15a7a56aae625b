"""What observing every response of a 100 KB page costs the gateway, and whether memory stays flat.

Run: python benchmarks/observing.py --seconds 10 --soak 120
Needs Linux, wrk and the server extra. Nothing leaves loopback. Exits 1 if a check fails.
"""

import argparse
import contextlib
import html
import multiprocessing
import re
import socket
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from aiohttp import web
from soak import MOST_GROWTH, cpu_seconds, get, wait_for_ports, worker_memory

MOST_COST = 0.15
ROW = '<li class="item"><a href="/items/{0}" onclick="track({0})">Item {0}</a> <b>in stock</b></li>'
LISTING = "".join(map(ROW.format, range(1100)))
# Every search differs. One in ten has characters that the page must escape.
SCRIPT = """
local n = 0
function request()
  n = n + 1
  local words = n % 10 == 0 and "O%27Brien+%26+%3Cnew%3E+" or "green+tea+"
  return wrk.format("GET", "/search?q=" .. words .. n)
end
"""


def run_upstream(listener):
    async def answer(request):
        words = html.escape(request.query.get("q", ""))
        page = f'<title>{words}</title><input value="{words}"><ul>{LISTING}</ul>'
        return web.Response(text=page, content_type="text/html")

    application = web.Application()
    application.router.add_get("/search", answer)
    web.run_app(application, sock=listener, access_log=None, print=None)


class Gateway:
    def __init__(self, folder, upstream_port, choice, stack):
        policy, log = folder / f"{choice}.toml", folder / f"{choice}.log"
        policy.write_text(f'version = 1\nobserve_responses = "{choice}"\n')
        command = [sys.executable, "-m", "xssguard", "serve", "--port=0", "--admin-port=0"]
        command += ["--workers=1", f"--config={policy}"]
        command += [f"--upstream=http://127.0.0.1:{upstream_port}"]
        errors = stack.enter_context(log.open("w"))
        self.process = stack.enter_context(
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        )
        stack.callback(self.process.terminate)
        self.port, self.admin_port = wait_for_ports(self.process, log)
        self.script = folder / "searches.lua"
        self.script.write_text(SCRIPT)

    def load(self, seconds):
        """Requests for each second of the worker's CPU, which other programs disturb the least."""
        command = ["wrk", "-t1", "-c16", f"-d{seconds}s", f"--script={self.script}"]
        before = self._cpu()
        said = subprocess.check_output([*command, f"http://127.0.0.1:{self.port}"], text=True)
        if "Non-2xx" in said:
            sys.exit(f"Honest requests were refused:\n{said}")
        return int(re.search(r"(\d+) requests in", said)[1]) / (self._cpu() - before)

    def outcomes(self):
        pattern = r'xssguard_responses_total\{outcome="(\w+)"\} (\d+)'
        return dict(re.findall(pattern, get(self.admin_port, "/metrics")))

    def memory(self):
        return sum(worker_memory(self.process).values())

    def _cpu(self):
        return sum(map(cpu_seconds, worker_memory(self.process)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=10, help="of each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--soak", type=int, default=120, help="seconds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        upstream = multiprocessing.get_context("fork").Process(target=run_upstream, args=[listener])
        upstream.start()
        stack.callback(upstream.terminate)
        plain, observing = (
            Gateway(Path(name), listener.getsockname()[1], choice, stack)
            for choice in ("never", "all")
        )
        rates = [
            (plain.load(options.seconds), observing.load(options.seconds))
            for _ in range(options.rounds)
        ]
        memory = []
        for _ in range(4):
            observing.load(max(options.soak // 4, 1))
            memory.append(round(observing.memory(), 1))
        outcomes = observing.outcomes()
    cost = 1 - statistics.median(ours / theirs for theirs, ours in rates)
    print("Requests a CPU second, without and with:", [tuple(map(round, each)) for each in rates])
    print(f"Cost: {cost:.1%}\nPages by outcome: {outcomes}\nMiB after each quarter: {memory}")
    sys.exit(cost > MOST_COST or memory[-1] > memory[1] * (1 + MOST_GROWTH))


if __name__ == "__main__":
    main()
