"""Hand each alert to every sink. A dead or slow sink delays neither a request nor another sink."""

import weakref
from collections.abc import Sequence
from pathlib import Path

from xssguard.alerts.backlog import Waiting, default_folder
from xssguard.alerts.courier import Courier
from xssguard.alerts.notices import cause, notice
from xssguard.alerts.sinks import Sink
from xssguard.errors import ConfigError
from xssguard.policy.runtime_settings import AlertSettings
from xssguard.records.alerts import Alert


class Dispatcher:
    """`observer` is the name that alerts carry in place of the host's."""

    def __init__(
        self, sinks: Sequence[Sink], settings: AlertSettings, observer: str | None = None
    ) -> None:
        self._observer = observer
        folder = _spool_folder(settings) if any(sink.destination for sink in sinks) else None
        self._couriers = [Courier(sink, folder, settings, observer) for sink in sinks]
        for courier in self._couriers:
            weakref.finalize(self, courier.retire)

    def publish(self, alert: Alert) -> None:
        if self._observer:
            alert = alert.model_copy(update={"observer": self._observer})
        target = alert.path, [part.field for part in (alert.findings or alert.gaps)[:1]]
        waiting = Waiting(ascii(alert.sender), ascii(target), alert.to_json())
        for courier in self._couriers:
            courier.offer(waiting)

    def resume(self) -> None:
        """Send what an earlier process, or a worker that died, left in the spool."""
        for courier in self._couriers:
            courier.wake()


def _spool_folder(settings: AlertSettings) -> Path | None:
    if folder := settings.spool_directory:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ConfigError(f"alerts.spool_directory: {folder}: {cause(error)}.") from error
        return folder.absolute()
    if (folder := default_folder()) is None:
        notice("No folder is writable, so alerts wait in memory. Set alerts.spool_directory.")
    return folder
