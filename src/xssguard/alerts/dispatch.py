"""Hand each alert to every sink. A dead or slow sink delays neither a request nor another sink."""

from collections.abc import Iterable
from functools import partial

from xssguard.alerts import metrics
from xssguard.alerts.notices import cause, notice
from xssguard.alerts.outlet import Outlet
from xssguard.alerts.sinks import Sink, SinkError
from xssguard.records.alerts import Alert


class Dispatcher:
    def __init__(self, sinks: Iterable[Sink], queue_size: int) -> None:
        self._outlets = {sink.name: Outlet(partial(_deliver, sink), queue_size) for sink in sinks}
        for name in self._outlets:
            # A series that starts at zero lets `increase()` see the first drop.
            metrics.ALERTS_DROPPED.labels(name, "queue-full")
            metrics.ALERTS_DROPPED.labels(name, "failed")

    def publish(self, alert: Alert) -> None:
        line = alert.to_json()
        for name, outlet in self._outlets.items():
            if not outlet.offer(line):
                metrics.ALERTS_DROPPED.labels(name, "queue-full").inc()
                notice(f"The {name} sink is too slow and loses alerts (see alerts.queue_size).")


def _deliver(sink: Sink, line: str) -> None:
    try:
        sink.send(line)
    except Exception as error:
        metrics.ALERTS_DROPPED.labels(sink.name, "failed").inc()
        why = str(error) if isinstance(error, SinkError) else cause(error)
        notice(f"The {sink.name} sink is losing alerts: {why}.")
    else:
        metrics.ALERTS_SENT.labels(sink.name).inc()
