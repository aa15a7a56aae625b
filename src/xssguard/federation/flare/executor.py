"""A site's end of the job: bytes in, bytes out."""

import logging
from pathlib import Path

from nvflare.apis.event_type import EventType
from nvflare.apis.executor import Executor
from nvflare.apis.fl_context import FLContext
from nvflare.apis.shareable import Shareable
from nvflare.apis.signal import Signal

from xssguard.federation.flare.jobs import MESSAGE, PING
from xssguard.federation.folders import SiteFolder
from xssguard.federation.protocol import messages as m
from xssguard.federation.site.loading import open_site
from xssguard.federation.site.participant import FAILED, Site

log = logging.getLogger("xssguard.federation")


class SiteExecutor(Executor):  # type: ignore[misc]
    _site: Site | None = None

    def handle_event(self, event_type: str, fl_ctx: FLContext) -> None:
        if event_type == EventType.START_RUN:
            fl_ctx.get_engine().register_aux_message_handler(PING, lambda **_: Shareable())

    def execute(
        self, task_name: str, shareable: Shareable, fl_ctx: FLContext, abort_signal: Signal
    ) -> Shareable:
        try:
            if self._site is None:
                kit = Path(fl_ctx.get_engine().get_workspace().get_root_dir())
                self._site = open_site(SiteFolder.open(kit.parent))
            reply = self._site.handle(shareable[MESSAGE])
        except Exception:
            # FLARE would pass the error's text on, and that may quote the site's data.
            log.exception("The site cannot take part.")
            reply = m.pack(m.Refused(reason=FAILED))
        return Shareable({MESSAGE: reply})
