"""How long `xssguard check` takes, beside importing the two libraries that it cannot do without."""

import os
import subprocess
import sys
import time

import numpy as np
from processes import XSSGUARD, cpu_of_ended_children
from tables import print_table

# Each with its exit status.
_COMMANDS = {
    'python -c "import numpy, onnxruntime"': (
        [sys.executable, "-c", "import numpy, onnxruntime"],
        0,
    ),
    "xssguard check hello": ([*XSSGUARD, "check", "hello"], 0),
    "xssguard check '<svg onload=alert(1)>'": ([*XSSGUARD, "check", "<svg onload=alert(1)>"], 1),
}


def report(rounds, folder):
    # An installed package has its bytecode. Here the first round writes it, and is not counted.
    environment = os.environ | {
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    _, *counted = [
        [_time(*command, environment) for command in _COMMANDS.values()] for _ in range(rounds + 1)
    ]
    walls, cpus = np.median(counted, axis=0).T
    rows = [
        {
            "command": f"`{name}`",
            "ms": f"{wall * 1000:.0f}",
            "ratio": f"{wall / walls[0]:.2f}",
            "ms of CPU": f"{cpu * 1000:.0f}",
            "ratio of CPU": f"{cpu / cpus[0]:.2f}",
        }
        for name, wall, cpu in zip(_COMMANDS, walls, cpus, strict=True)
    ]
    print_table(f"Start-up, the median of {rounds} runs", rows)


def _time(command, status, environment):
    started, cpu = time.perf_counter(), cpu_of_ended_children()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode != status or "Traceback" in done.stderr:
        sys.exit(f"{command} ended with {done.returncode}:\n{done.stderr}")
    return time.perf_counter() - started, cpu_of_ended_children() - cpu
