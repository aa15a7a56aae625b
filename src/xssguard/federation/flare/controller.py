"""The coordinator's end of the job: FLARE tasks as a `Transport`."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from nvflare.apis.controller_spec import Task
from nvflare.apis.fl_constant import ReturnCode
from nvflare.apis.fl_context import FLContext
from nvflare.apis.impl.controller import Controller
from nvflare.apis.shareable import Shareable
from nvflare.apis.signal import Signal

from xssguard.errors import XssGuardError
from xssguard.federation.coordinator.run_folder import mark_stopped
from xssguard.federation.coordinator.running import advance
from xssguard.federation.errors import FederationError
from xssguard.federation.flare.jobs import MESSAGE, PING, TASK
from xssguard.federation.folders import RUN_SETTINGS, CoordinatorFolder
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.storage import locked, read_model

_CHECK_SECONDS = 0.05
_PING_SECONDS = 2


class RoundController(Controller):  # type: ignore[misc]
    def __init__(self, run: str) -> None:
        super().__init__(task_check_period=_CHECK_SECONDS)
        self._run = run
        self._patience = 0.0
        self._heard: dict[str, float] = {}

    def start_controller(self, fl_ctx: FLContext) -> None:
        """All state is in the run's folder."""

    def stop_controller(self, fl_ctx: FLContext) -> None:
        """Every round was saved as it ended."""

    def control_flow(self, abort_signal: Signal, fl_ctx: FLContext) -> None:
        engine = fl_ctx.get_engine()
        home = CoordinatorFolder.open(Path(engine.get_workspace().get_root_dir()).parent)
        folder = home.run(self._run)
        settings = read_model(folder / RUN_SETTINGS, RunSettings)
        self._patience = settings.reply_seconds
        with locked(folder):
            try:
                advance(
                    folder,
                    partial(self._exchange, abort_signal, fl_ctx),
                    home.members,
                    home.bundle_key,
                    most_rounds=settings.rounds_per_job,
                )
            except XssGuardError as error:
                mark_stopped(folder, str(error))

    def _exchange(
        self, abort: Signal, fl_ctx: FLContext, requests: Mapping[str, bytes], seconds: float
    ) -> dict[str, bytes]:
        in_job = {client.name for client in fl_ctx.get_engine().get_clients()}
        # One task each: a broadcast that is customised by client sends the first payload to all.
        tasks = {n: Task(TASK, Shareable({MESSAGE: r})) for n, r in requests.items() if n in in_job}
        for name, task in tasks.items():
            self.broadcast(task, fl_ctx, targets=[name], min_responses=1)
        self._wait(tasks, seconds, abort, fl_ctx)
        replies = {}
        for name, task in tasks.items():
            results = [sent.result for sent in task.client_tasks if sent.result]
            if results and isinstance(message := results[-1].get(MESSAGE), bytes):
                replies[name] = message
                self._heard[name] = time.monotonic()
            elif task.completion_status is None:
                self.cancel_task(task)
        return replies

    def _wait(
        self, tasks: Mapping[str, Task], seconds: float, abort: Signal, fl_ctx: FLContext
    ) -> None:
        """Pings tell a site that is still training from a dead one, minutes before FLARE would."""
        began = pinged = time.monotonic()
        while waiting := [name for name, task in tasks.items() if task.completion_status is None]:
            if abort.triggered:
                raise FederationError("The job was aborted.")
            if time.monotonic() - began > seconds:
                return
            if time.monotonic() - pinged > _PING_SECONDS:
                answers = fl_ctx.get_engine().send_aux_request(
                    waiting, PING, Shareable(), _PING_SECONDS, fl_ctx, optional=True
                )
                pinged = time.monotonic()
                for name, answer in answers.items():
                    if answer.get_return_code() == ReturnCode.OK:
                        self._heard[name] = pinged
                # A site never yet heard from may still be starting.
                if all(pinged - self._heard.get(n, pinged) > self._patience for n in waiting):
                    return
            time.sleep(_CHECK_SECONDS)
