"""Load a gateway with wrk on loopback, and check that no request is lost and memory stays flat.

Run: python benchmarks/soak.py --seconds 600
Needs Linux, wrk and the server extra. Exits 1 if a check fails.
"""

import argparse
import asyncio
import contextlib
import http.client
import json
import multiprocessing
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

MOST_GROWTH = 0.05
DRAIN_SECONDS = 3

# Every request differs, so that no cache answers for the model. One in 20 is an attack. Sending
# stops before wrk does, so each request has an answer and the counts must match exactly.
SCRIPT = """
local ffi = require("ffi")
ffi.cdef("typedef struct { long s, ns; } moment; int clock_gettime(int, moment *);")
local moment = ffi.new("moment")
local function now()
  ffi.C.clock_gettime(1, moment)
  return tonumber(moment.s) + tonumber(moment.ns) / 1e9
end
local only_thread, stop
function setup(thread) only_thread = thread end
function init(arguments)
  stop = now() + tonumber(arguments[1])
  sent, passed, refused, other = 0, 0, 0, 0
end
function delay() return now() < stop and 0 or 3600000 end

local json = {["Content-Type"] = "application/json"}
local form = {["Content-Type"] = "application/x-www-form-urlencoded"}
function request()
  sent = sent + 1
  local n, turn = sent, sent % 20
  if turn == 0 then
    return wrk.format("GET", "/search?q=%3Cimg+src%3D" .. n .. "+onerror%3Dalert(1)%3E")
  elseif turn < 4 then
    local body = '{"id":' .. n .. ',"html":"<p>Order <b>' .. n .. '</b> has shipped.</p>"}'
    return wrk.format("POST", "/api/notes", json, body)
  elseif turn < 7 then
    return wrk.format("POST", "/comments", form, "text=Thanks%2C+it%27s+fine&order=" .. n)
  end
  return wrk.format("GET", "/products?q=red+shoes&page=" .. n, {Cookie = "session=s" .. n})
end
function response(status)
  if status == 200 then passed = passed + 1
  elseif status == 403 then refused = refused + 1
  else other = other + 1 end
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"passed":%d,"refused":%d,"other":%d,"socket_errors":%d,"p50_ms":%.1f,"p99_ms":%.1f}',
    only_thread:get("passed"), only_thread:get("refused"), only_thread:get("other"),
    errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
  print(only_thread:get("sent"))
end
"""


def run_upstream(listener, arrived, attacks):
    async def answer(request):
        await request.read()
        arrived.value += 1
        attacks.value += "onerror" in request.raw_path
        return web.Response(text="ok")

    async def serve():
        runner = web.ServerRunner(web.Server(answer, access_log=None))
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await asyncio.Event().wait()

    asyncio.run(serve())


def wait_for_ports(gateway, log):
    for _ in range(600):
        if len(ports := re.findall(r"on http://127.0.0.1:(\d+)", log.read_text())) == 2:
            return map(int, ports)
        if gateway.poll() is not None:
            break
        time.sleep(0.1)
    sys.exit(f"The gateway did not start:\n{log.read_text()}")


def get(port, path):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as client:
        client.request("GET", path)
        return client.getresponse().read().decode()


def metric(text, name):
    families = text_string_to_metric_families(text)
    return int(sum(s.value for family in families for s in family.samples if s.name == name))


def worker_memory(gateway):
    """Resident MiB of each worker, by process id."""
    pids = Path(f"/proc/{gateway.pid}/task/{gateway.pid}/children").read_text().split()
    statuses = {pid: Path(f"/proc/{pid}/status").read_text() for pid in pids}
    return {pid: int(re.search(r"VmRSS:\s+(\d+)", s)[1]) / 1024 for pid, s in statuses.items()}


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def soak(folder, options, stack):
    context = multiprocessing.get_context("fork")
    arrived, attacks = context.RawValue("q"), context.RawValue("q")
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
    upstream = context.Process(target=run_upstream, args=(listener, arrived, attacks))
    upstream.start()
    stack.callback(upstream.terminate)

    log = folder / "gateway.log"
    command = [sys.executable, "-m", "xssguard", "serve", "--port=0", "--admin-port=0"]
    command += [f"--workers={options.workers}"]
    command += [f"--upstream=http://127.0.0.1:{listener.getsockname()[1]}"]
    errors = stack.enter_context(log.open("w"))
    gateway = stack.enter_context(
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
    )
    stack.callback(gateway.terminate)
    port, admin_port = wait_for_ports(gateway, log)
    get(admin_port, "/healthz")

    (folder / "mix.lua").write_text(SCRIPT)
    command = ["wrk", "-t1", f"-c{options.connections}", f"-d{options.seconds + DRAIN_SECONDS}s"]
    command += ["--timeout=30s", f"--script={folder / 'mix.lua'}", f"http://127.0.0.1:{port}"]
    wrk = stack.enter_context(
        subprocess.Popen([*command, "--", str(options.seconds)], stdout=subprocess.PIPE, text=True)
    )
    stack.callback(wrk.terminate)
    samples = []
    while wrk.poll() is None and len(samples) < options.seconds:
        time.sleep(1)
        samples.append(worker_memory(gateway))
    *_, counts, built = wrk.communicate(timeout=60)[0].splitlines()

    metrics = get(admin_port, "/metrics")
    # The first quarter is left out: caches and allocators are still filling.
    totals, quarter = [sum(sample.values()) for sample in samples], len(samples) // 4
    result = json.loads(counts)
    cpu = sum(map(cpu_seconds, worker_memory(gateway)))
    return result | {
        # wrk builds one request to check the script, and does not send it.
        "sent": int(built) - 1,
        "per_second": round((result["passed"] + result["refused"]) / options.seconds),
        "cpu_ms_per_request": round(1000 * cpu / int(built), 2),
        "inspected": metric(metrics, "xssguard_requests_total"),
        "at_upstream": arrived.value,
        "attacks_at_upstream": attacks.value,
        "alerts": metric(metrics, "xssguard_alerts_sent_total"),
        "workers_seen": len({pid for sample in samples for pid in sample}),
        "mib_second_quarter": round(statistics.median(totals[quarter : 2 * quarter]), 1),
        "mib_last_quarter": round(statistics.median(totals[-quarter:]), 1),
        "mib_peak": round(max(totals), 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--connections", type=int, default=32)
    options = parser.parse_args()
    if not 8 <= options.seconds <= 3000:
        parser.error("--seconds must be from 8 to 3000")
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        result = soak(Path(folder), options, stack)
    print(json.dumps(result, indent=2))

    answered = result["passed"] + result["refused"]
    growth = result["mib_last_quarter"] / result["mib_second_quarter"] - 1
    checks = {
        "every request was answered": 0 < result["sent"] == answered == result["inspected"],
        "no socket error or other status": result["socket_errors"] == result["other"] == 0,
        "every honest request arrived once": result["at_upstream"] == result["passed"],
        "only the attacks were refused": result["refused"] == (result["sent"] + 1) // 20,
        "no attack arrived": result["attacks_at_upstream"] == 0,
        "every refusal was alerted": result["alerts"] == result["refused"],
        "no worker was replaced": result["workers_seen"] == options.workers,
        f"memory grew under {MOST_GROWTH:.0%}": growth < MOST_GROWTH,
    }
    for claim, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED':6} {claim}")
    sys.exit(0 if all(checks.values()) else 1)


if __name__ == "__main__":
    main()
