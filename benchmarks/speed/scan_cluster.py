"""`xssguard scan --cluster` with one Dask worker and with two, on a log in an S3 server.

Run: python benchmarks/speed/scan_cluster.py CORPUS
Needs the cluster extra and MinIO (conda-forge's minio-server). Nothing leaves loopback.
"""

import argparse
import compileall
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import s3fs
from distributed import Client, get_task_stream
from processes import XSSGUARD, cpu_of_ended_children, running
from samples import read_samples
from scanning import write_log
from tables import megabytes, print_table

import xssguard
from xssguard import Request

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
LOCAL = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def use_local_store(address, folder):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        del os.environ[name]
    os.environ.update(
        dict.fromkeys(["AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"], "test-only")
        | dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"], "test-only")
        | dict.fromkeys(["AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL"], f"http://{address}")
        | dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER"], "off")
        | {"AWS_EC2_METADATA_DISABLED": "true", "HOME": str(folder)}
    )


def cpu_of(processes):
    return sum(sum(psutil.Process(each.pid).cpu_times()[:2]) for each in processes)


def scan(url, address, workers, servers, out):
    """Seconds, CPU seconds of the workers and of all else, and samples of memory."""
    command = [*XSSGUARD, "scan", url, "--format=jsonl", "--cluster", address]
    before, memory = (cpu_of(workers), cpu_of(servers) + cpu_of_ended_children()), []
    started = time.perf_counter()
    with out.open("w") as file, running(command, stdout=file, stderr=subprocess.DEVNULL) as client:
        while client.returncode is None:
            with contextlib.suppress(psutil.NoSuchProcess, subprocess.TimeoutExpired):
                memory.append([psutil.Process(p.pid).memory_info().rss for p in (client, *workers)])
                client.wait(0.2)
    seconds = time.perf_counter() - started
    others = cpu_of(servers) + cpu_of_ended_children() - before[1]
    return seconds, cpu_of(workers) - before[0], others, memory


def peaks(samples):
    return f"{megabytes(max(samples[: len(samples) // 3 + 1]))}, {megabytes(max(samples))}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--log-mb", type=int, default=350)
    options = parser.parse_args()
    # As pip does. Under PYTHONDONTWRITEBYTECODE, a checkout would be compiled at every start.
    compileall.compile_dir(Path(xssguard.__file__).parent, quiet=1)
    requests = [
        *map(Request.parse, read_samples(options.corpus / "requests/blazehttp.jsonl.gz", 15_000))
    ]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="xssguard-speed-")))

        def start(*command):
            return stack.enter_context(running(command, **QUIET))

        use_local_store(store := free_address(), folder)
        servers = [start("minio", "server", "--address", store, folder / "store")]
        address, dask = free_address(), [sys.executable, "-m"]
        port = f"--port={address.partition(':')[2]}"
        servers.append(start(*dask, "distributed.cli.dask_scheduler", port, *LOCAL))
        lines = write_log(folder / "access.log", requests, options.log_mb * 10**6, 1)
        write_log(folder / "short.log", requests, 10**6, 1)
        s3 = s3fs.S3FileSystem()
        s3.mkdir("site")
        s3.put([str(folder / "access.log"), str(folder / "short.log")], "site/")

        workers, runs = [], []
        for count in (1, 2):
            worker = ["distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny", *LOCAL]
            workers.append(start(*dask, *worker))
            with Client(address) as client:
                client.wait_for_workers(count, timeout=120)
                # A standing cluster has its libraries loaded.
                scan("s3://site/short.log", address, workers, servers, folder / "short")
                with get_task_stream(client) as tasks:
                    run = scan(
                        "s3://site/access.log", address, workers, servers, folder / f"{count}"
                    )
            spans = [span for task in tasks.data for span in task["startstops"]]
            runs.append((*run, sum(span["stop"] - span["start"] for span in spans)))
        one, two = ((folder / name).read_bytes() for name in "12")
        if not one or one != two:
            sys.exit("The two scans did not give the same findings.")
    rows = [
        {
            "workers": count,
            "seconds": f"{seconds:.1f}",
            "lines a second": f"{lines / seconds:,.0f}",
            "speed-up": f"{runs[0][0] / seconds:.2f}",
            "workers busy": f"{busy / seconds:.2f}",
            "CPU seconds, workers": f"{working:.1f}",
            "client, scheduler and store": f"{others:.1f}",
            "client's peak MB: first third, all": peaks([sample[0] for sample in memory]),
            "a worker's": peaks([max(sample[1:]) for sample in memory]),
        }
        for count, (seconds, working, others, memory, busy) in enumerate(runs, 1)
    ]
    print_table(f"Scanning {options.log_mb} MB in S3, {lines:,} lines, start-up included", rows)


if __name__ == "__main__":
    main()
