"""Real Dask workers, reading from a real S3 server. All of it is on loopback."""

import gzip
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest
from runtime_servers import free_port, is_listening, wait_for
from scan_helpers import ENCODED, har, log_line, run
from support import need_program

from xssguard.detect.bundle import BUNDLED

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
UPLOAD = (
    "import s3fs; s3 = s3fs.S3FileSystem(); s3.mkdir('site'); s3.put('logs', 'site/logs', True)"
)
POLICY = """version = 1
model.path = "model"
rules.files = ["rules.yar"]
intelligence.files = ["list.txt"]
[[routes]]
path = "/wiki"
fields = { "query:q" = "ignore" }
"""


@contextmanager
def running(*command, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*map(str, command)], **quiet | options) as process:
        try:
            yield process
        finally:
            process.kill()


def write_logs(folder):
    (folder / "old").mkdir(parents=True)
    odd = [f"/find?q={ENCODED}", f"/wiki?q={ENCODED}", "/?q=canary-word"]
    lines = [log_line(f"/{n}", agent="a" * 1200) for n in range(6)] + [*map(log_line, odd)]
    log = "".join([*lines, log_line(peer="203.0.113.7")])
    (folder / "a.log").write_text(log * 100 + "junk\n")
    (folder / "old/b.log.gz").write_bytes(gzip.compress(log.encode()))
    (folder / "c.har").write_text(har({"method": "GET", "url": f"/?q={ENCODED}"}))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The Python that has the `cluster` extra, and how to run it beside the logs."""
    python = need_program(os.environ.get("XSSGUARD_CLUSTER_PYTHON", "XSSGUARD_CLUSTER_PYTHON"))
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    write_logs(folder / "logs")
    env = {name: text for name, text in os.environ.items() if not name.startswith("AWS_")} | {
        **dict.fromkeys(["AWS_ACCESS_KEY_ID", "MINIO_ROOT_USER"], "test-only"),
        **dict.fromkeys(["AWS_SECRET_ACCESS_KEY", "MINIO_ROOT_PASSWORD"], "test-only"),
        **dict.fromkeys(["AWS_ENDPOINT_URL", "FSSPEC_S3_ENDPOINT_URL"], f"http://127.0.0.1:{port}"),
        **dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER"], "off"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "HOME": str(folder),
    }
    options = {"cwd": folder, "env": env}
    server = [need_program("minio"), "server", "--address", f"127.0.0.1:{port}", "store"]
    with running(*server, **options):
        wait_for(lambda: is_listening(port))
        subprocess.run([python, "-c", UPLOAD], check=True, **options)
        yield python, options


def in_store(text):
    return text.replace("logs/", "s3://site/logs/")


def test_a_cluster_gives_the_same_results_though_it_lacks_the_policy_and_a_worker_dies(site):
    python, options = site
    (policy := options["cwd"] / "policy").mkdir()
    shutil.copytree(BUNDLED, policy / "model")
    (policy / "rules.yar").write_text('rule canary { strings: $a = "canary-word" condition: $a }')
    (policy / "list.txt").write_text("203.0.113.7\n")
    (policy / "xssguard.toml").write_text(POLICY)
    scan = ["scan", "--format=jsonl", "--config=policy/xssguard.toml"]
    code, out, err = run(*scan, "logs", cwd=options["cwd"])
    assert err.endswith("1,012 records in 3 files: 304 flagged, 1 line unread.\n")
    tune = ["tune", "--senders=2", "--out"]
    tuned = run(*tune, "here.toml", "logs/old", "logs/a.log", cwd=options["cwd"])

    port = free_port()
    address, xssguard = f"127.0.0.1:{port}", [python, "-m", "xssguard"]
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    scheduler = [python, "-m", "distributed.cli.dask_scheduler", f"--port={port}", *local]
    worker = [python, "-m", "distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny"]
    with ExitStack() as stack:

        def start(*command, **more):
            return stack.enter_context(running(*command, **options, **more))

        start(*scheduler)
        client = start(*xssguard, *scan, "s3://site/logs", "--cluster", address, **PIPES)
        assert "no worker yet" in client.stderr.readline()
        shutil.rmtree(policy)
        doomed = start(*worker, *local)
        # The pipe is soon full, so the client has yet to fetch the results that this worker holds.
        first = client.stdout.readline()
        doomed.kill()
        start(*worker, *local)
        assert first + client.stdout.read() == in_store(out)
        notes = client.stderr.read()
        assert (client.wait(), notes[notes.index("xssguard: ") :]) == (code, in_store(err))

        # A file on the client's disk is sent, and one in the store is fetched.
        paths = ["logs/old", "s3://site/logs/*.log", "--cluster", address]
        done = subprocess.run([*xssguard, *tune, "there.toml", *paths], **options, **PIPES)
    shown = done.stdout.replace("there.toml", "here.toml").replace("s3://site/", "")
    assert (done.returncode, shown) == tuned[:2]
    assert "1,010 requests" in shown
    assert "s3://site/logs/a.log:1001" in done.stderr


def test_a_missing_object_is_an_error(site):
    python, options = site
    done = subprocess.run([python, "-m", "xssguard", "scan", "s3://site/no"], **options, **PIPES)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "xssguard: Cannot read s3://site/no: there is no such file or folder.\n"


@pytest.mark.parametrize(
    ("missing", "arguments"),
    [("s3fs", ["s3://site/logs"]), ("distributed", [__file__, "--cluster=127.0.0.1:1"])],
)
def test_without_the_extra_the_message_names_it(missing, arguments):
    code = (
        f"import sys; sys.modules['{missing}'] = None; from xssguard.cli.main import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", code, "scan", *arguments], **PIPES)
    assert (done.returncode, done.stdout) == (2, "")
    assert 'pip install -c constraints.txt ".[cluster]"' in done.stderr
