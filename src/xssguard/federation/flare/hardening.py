"""Stock kits run whatever an administrator sends. These run our two classes and nothing else."""

import json
from pathlib import Path
from typing import Any

from xssguard.atomic import write_atomically
from xssguard.federation.flare.jobs import CONTROLLER, EXECUTOR
from xssguard.federation.protocol.settings import MOST_SITES

_NEVER = ("byoc", "shell_commands", "operate", "clone_job", "download_job")
HEARTBEAT_SECONDS = 3
_STOCK_SITES = 100


def harden_site(kit: Path) -> None:
    _authorise(kit, manage_job="none")
    _write(kit, "resources.json", _restricted(kit, EXECUTOR))
    _tidy(kit)


def harden_coordinator(kit: Path) -> None:
    _authorise(kit, manage_job="n:submitter")
    resources = _restricted(kit, CONTROLLER)
    resources["servers"][0]["heart_beat_timeout"] = 20 * HEARTBEAT_SECONDS
    resources["servers"][0]["max_num_clients"] = MOST_SITES
    # Both stores default to one temporary folder that all users share.
    stores = kit.resolve() / "stores"
    resources["snapshot_persistor"]["args"]["storage"]["args"]["root_dir"] = f"{stores}/snapshots"
    components = {component["id"]: component for component in resources["components"]}
    components["job_manager"]["args"]["uri_root"] = f"{stores}/jobs"
    components["job_scheduler"]["args"] = {"max_jobs": 1, "min_schedule_interval": 2}
    _write(kit, "resources.json", resources)
    _tidy(kit)


def migrate_coordinator(kit: Path) -> None:
    """A kit of version 1 kept FLARE's own limit on the number of sites."""
    resources = json.loads((kit / "local" / "resources.json").read_text("utf-8"))
    if resources["servers"][0].get("max_num_clients") == _STOCK_SITES:
        resources["servers"][0]["max_num_clients"] = MOST_SITES
        _write(kit, "resources.json", resources)


def _restricted(kit: Path, allowed: str) -> dict[str, Any]:
    resources: dict[str, Any] = _stock(kit, "resources.json")
    return resources | {
        "class_allow_list": [allowed],
        "class_list_enforcement_mode": "enforce",
        "allow_log_streaming": False,
        "components": [c for c in resources["components"] if ".logging." not in c["path"]],
    }


def _authorise(kit: Path, manage_job: str) -> None:
    """A role that is not listed has no rights, the project administrator's included."""
    rights = {"submit_job": "any", "view": "any", "manage_job": manage_job}
    rights |= dict.fromkeys((*_NEVER, "server-predeployed-flwr"), "none")
    _write(kit, "authorization.json", {"format_version": "1.0", "permissions": {"lead": rights}})


def _tidy(kit: Path) -> None:
    logs = _stock(kit, "log_config.json")
    logs["handlers"]["consoleHandler"] |= {
        "level": "WARNING",
        "formatter": "baseFormatter",
        "stream": "ext://sys.stderr",
    }
    logs["loggers"]["root"]["handlers"] = ["consoleHandler", "logFileHandler"]
    _write(kit, "log_config.json", logs)
    # The stock scripts would start FLARE without the limits of `services`.
    for stock in (*kit.glob("startup/*.sh"), *kit.glob("local/*.default"), kit / "readme.txt"):
        stock.unlink()


def _stock(kit: Path, name: str) -> Any:
    return json.loads((kit / "local" / f"{name}.default").read_text("utf-8"))


def _write(kit: Path, name: str, document: object) -> None:
    write_atomically(kit / "local" / name, json.dumps(document, indent=2).encode() + b"\n")
