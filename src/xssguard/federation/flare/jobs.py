"""The one job. A site's part of it is a constant, so a site can refuse anything else."""

import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

CONTROLLER = "xssguard.federation.flare.controller.RoundController"
EXECUTOR = "xssguard.federation.flare.executor.SiteExecutor"
TASK = "xssguard"
PING = "xssguard.ping"
MESSAGE = "message"
SITE_CONFIG = "config/config_fed_client.json"
_POLL_SECONDS = 0.2
# The executor gets no arguments: FLARE would expand the site's environment variables in them.
_SITE_APP = json.dumps(
    {
        "format_version": 2,
        "default_task_fetch_interval": _POLL_SECONDS,
        "executors": [{"tasks": [TASK], "executor": {"path": EXECUTOR}}],
    }
).encode()
_SIGNING_FILES = (".__nvfl_sig.json", ".__nvfl_submitter.crt")
_LARGEST_APP = 1 << 16


def write_job(folder: Path, run: str, sites: Sequence[str], fewest: int) -> None:
    meta = {
        "name": run,
        "deploy_map": {"coordinator": ["server"], "site": list(sites)},
        "min_clients": fewest,
    }
    coordinator = {
        "format_version": 2,
        "server": {"task_request_interval": _POLL_SECONDS},
        "workflows": [{"id": "rounds", "path": CONTROLLER, "args": {"run": run}}],
    }
    files = {
        "meta.json": json.dumps(meta).encode(),
        "coordinator/config/config_fed_server.json": json.dumps(coordinator).encode(),
        f"site/{SITE_CONFIG}": _SITE_APP,
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def is_site_app(data: bytes) -> bool:
    """Whether a deployed archive holds our configuration, its signatures and nothing else."""
    allowed = {f"{folder}{name}" for folder in ("", "config/") for name in _SIGNING_FILES}
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            return (
                sum(entry.file_size for entry in entries) <= _LARGEST_APP
                and [e.filename for e in entries if e.filename not in {*allowed, "config/"}]
                == [SITE_CONFIG]
                and archive.read(SITE_CONFIG) == _SITE_APP
            )
    except (zipfile.BadZipFile, RuntimeError):
        return False
