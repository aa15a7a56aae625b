import json
import subprocess
import sys
import zipfile

from support import ROOT

# Stands in for an install with no extra and no network.
BASE_INSTALL = """
import sys
sys.path.insert(0, sys.argv.pop(1))
sys.modules.update(dict.fromkeys(["torch", "sklearn", "scipy", "fastapi", "aiohttp", "uvicorn"]))
def refuse_network(event, arguments):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event
sys.addaudithook(refuse_network)
import xssguard.cli.main
assert xssguard.__file__.startswith(sys.path[0])
xssguard.cli.main.main()
"""


def test_the_wheel_scans_a_log_without_extras_or_network(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert "xssguard/py.typed" in wheel.namelist()
        wheel.extractall(tmp_path / "site")

    def run(*arguments):
        command = [sys.executable, "-c", BASE_INSTALL, tmp_path / "site", *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)

    line = '192.0.2.1 - - [01/Mar/2026:10:00:00 +0000] "GET /?q={} HTTP/1.1" 200 5 "-" "curl"\n'
    (tmp_path / "access.log").write_text(line.format("a") + line.format("%3Csvg/onload=a()%3E"))
    scan = run("scan", "access.log", "--format", "jsonl")
    assert scan.returncode == 1, scan.stderr
    assert [json.loads(row)["line"] for row in scan.stdout.splitlines()] == [2]
    assert run("recipe", "traefik", "--out", "recipe").returncode == 0
    assert (tmp_path / "recipe/plugins-local/src/xssguard/.traefik.yml").is_file()
    assert run("--help").returncode == 0
    train = run("train", "--generated", "10", "--out", "bundle")
    assert (train.returncode, "'train' extra" in train.stderr) == (2, True)
