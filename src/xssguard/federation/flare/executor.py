"""A site's end of the job: bytes in, bytes out."""

import logging
from pathlib import Path

from nvflare.apis.event_type import EventType
from nvflare.apis.executor import Executor
from nvflare.apis.fl_context import FLContext
from nvflare.apis.shareable import Shareable
from nvflare.apis.signal import Signal

from xssguard.federation.errors import FAILED
from xssguard.federation.flare.jobs import MESSAGE, PING
from xssguard.federation.flare.site_process import SiteProcess
from xssguard.federation.protocol import messages as m

log = logging.getLogger("xssguard.federation")


class SiteExecutor(Executor):  # type: ignore[misc]
    def handle_event(self, event_type: str, fl_ctx: FLContext) -> None:
        if event_type == EventType.START_RUN:
            engine = fl_ctx.get_engine()
            self._site = SiteProcess(Path(engine.get_workspace().get_root_dir()).parent)
            engine.register_aux_message_handler(PING, lambda **_: Shareable())
        elif event_type == EventType.END_RUN:
            self._site.close()

    def execute(
        self, task_name: str, shareable: Shareable, fl_ctx: FLContext, abort_signal: Signal
    ) -> Shareable:
        try:
            reply = self._site.handle(shareable[MESSAGE])
        except Exception:
            # FLARE would pass the error's text on.
            log.exception("The site cannot take part.")
            reply = m.pack(m.Refused(reason=FAILED))
        return Shareable({MESSAGE: reply})
