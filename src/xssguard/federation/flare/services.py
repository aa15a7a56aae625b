"""Run FLARE's server or client in this process, until it is told to stop."""

import argparse
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import psutil
from nvflare.fuel.f3.cellnet.defs import MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.mpm import MainProcessMonitor
from nvflare.private.admin_defs import Message, error_reply
from nvflare.private.defs import CellChannelTopic, RequestHeader
from nvflare.private.fed.app.client import client_train
from nvflare.private.fed.app.server import server_train
from nvflare.private.fed.client import scheduler_cmds, training_cmds
from nvflare.private.fed.client.client_req_processors import ClientRequestProcessors
from nvflare.private.fed.client.communicator import Communicator

from xssguard.federation.flare.admission import admit_only_members
from xssguard.federation.flare.hardening import HEARTBEAT_SECONDS, migrate_coordinator
from xssguard.federation.flare.jobs import is_site_app
from xssguard.federation.folders import CoordinatorFolder, SiteFolder
from xssguard.federation.site.offers import waiting_files
from xssguard.federation.storage import locked

NOT_OUR_JOB = "this site runs only xssguard's own job"
_OPTIONS = ["secure_train=true", "org=xssguard", "config_folder=config"]


class OwnJobOnly(training_cmds.DeployProcessor):  # type: ignore[misc]
    """The authorisation file restrains administrators. This restrains a modified server too."""

    def process(self, req: Message, app_ctx: object) -> Message:
        if not (_is_job_id(req.get_header(RequestHeader.JOB_ID)) and is_site_app(req.body)):
            return error_reply(NOT_OUR_JOB)
        return super().process(req, app_ctx)


def site_processors() -> list[Any]:
    """What a job needs. No shell, files, logs, environment, restart or shutdown."""
    return [
        OwnJobOnly(),
        scheduler_cmds.CheckResourceProcessor(),
        scheduler_cmds.CancelResourceProcessor(),
        scheduler_cmds.StartJobProcessor(),
        training_cmds.NotifyJobStatusProcessor(),
        training_cmds.AbortAppProcessor(),
    ]


def serve_coordinator(folder: CoordinatorFolder) -> NoReturn:
    migrate_coordinator(folder.kit)
    admit_only_members(folder)
    arguments = argparse.Namespace(fed_server="fed_server.json", set=_OPTIONS)
    _serve(folder.kit, server_train.main, arguments)


def serve_site(folder: SiteFolder) -> NoReturn:
    ClientRequestProcessors.request_processors[:] = site_processors()
    options = [*_OPTIONS, f"uid={folder.settings.name}", f"heart_beat_interval={HEARTBEAT_SECONDS}"]
    arguments = argparse.Namespace(fed_client="fed_client.json", set=options, local_rank=0)
    _follow_heartbeats(folder)
    threading.Thread(target=_review_offers, args=(folder,), daemon=True).start()
    _serve(folder.kit, client_train.main, arguments)


def kill_tree(process: psutil.Process, spare_root: bool = False) -> None:
    """FLARE starts each job in a session of its own, out of a group signal's reach."""
    with suppress(psutil.NoSuchProcess):
        children = process.children(recursive=True)
        for member in children if spare_root else [process, *children]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _serve(kit: Path, main: Callable[..., None], arguments: argparse.Namespace) -> NoReturn:
    arguments.workspace = str(kit)
    with locked(kit, busy=f"{kit.parent} is running already."):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: _stop(0))
        threading.Thread(target=_stop_when_gone, args=(kit / "startup",), daemon=True).start()
        MainProcessMonitor.run(main_func=main, run_dir=str(kit), args=arguments)
        # FLARE returns only when it has failed, and has logged why.
        _stop(2)


def _follow_heartbeats(site: SiteFolder) -> None:
    """For `federate status`. An open connection proves nothing: the site may be turned away."""
    send_heartbeats = Communicator.send_heartbeat

    def observed(communicator: Any, *arguments: Any, **named: Any) -> None:
        send = communicator.cell.send_request

        def send_request(*parts: Any, **request: Any) -> Any:
            reply = send(*parts, **request)
            is_accepted = reply.get_header(MessageHeaderKey.RETURN_CODE) == ReturnCode.OK
            if is_accepted and request.get("topic") == CellChannelTopic.HEART_BEAT:
                site.connected.touch()
            return reply

        communicator.cell.send_request = send_request
        send_heartbeats(communicator, *arguments, **named)

    Communicator.send_heartbeat = observed


def _review_offers(site: SiteFolder) -> None:
    """In another process, so that no heartbeat waits on the site's data."""
    command, tried = [sys.executable, "-m", "xssguard", "federate", "review"], set[Path]()
    while True:
        time.sleep(1)
        with suppress(OSError):
            if new := set(waiting_files(site)) - tried:
                tried |= new
                subprocess.run([*command, str(site.path)], stdin=subprocess.DEVNULL, check=False)


def _stop_when_gone(path: Path) -> None:
    while path.exists():
        time.sleep(0.5)
    _stop(0)


def _stop(status: int) -> NoReturn:
    """Ledgers and checkpoints are written atomically, so nothing needs a gentler end."""
    kill_tree(psutil.Process(), spare_root=True)
    os._exit(status)


def _is_job_id(text: object) -> bool:
    """It becomes a folder's name and a part of a command line."""
    try:
        return str(uuid.UUID(str(text))) == text
    except ValueError:
        return False
