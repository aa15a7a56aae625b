"""Tell the console that this process is alive, and take its policy if there is a newer one."""

import http.client
import uuid
from collections import Counter
from importlib.metadata import version

from xssguard.alerts import metrics
from xssguard.alerts.notices import cause, notice
from xssguard.alerts.sinks import ConsoleSink, SinkError
from xssguard.atomic import write_atomically
from xssguard.errors import XssGuardError
from xssguard.guard import Guard
from xssguard.policy.issued import IssuedPolicy, read_kept
from xssguard.records.instances import MOST_USES, InstanceReport


class Reporter:
    """One for each process."""

    def __init__(self) -> None:
        self._process, self._release = uuid.uuid4().hex, version("xssguard")
        self._console: str | None = None
        # What the console already knows.
        self._uses, self._dropped_reports = Counter[str](), 0

    def report(self, guard: Guard) -> bool:
        """Whether a newer policy is now in its file."""
        config = guard.config
        if config.fleet is None or config.alerts.console is None:
            return False
        fleet, (number, declined) = config.fleet, guard.issued_policy
        requests = metrics.totals(metrics.REQUESTS, "action")
        uses = metrics.totals(metrics.CURED, "cure") - self._uses
        report = InstanceReport(
            name=fleet.name,
            process=self._process,
            release=self._release,
            model=guard.model_id,
            mode=config.mode,
            policy=number if fleet.key else None,
            declined=declined,
            requests=requests.total(),
            refused=requests["block"],
            dropped=metrics.totals(metrics.ALERTS_DROPPED).total(),
            uses=dict(uses.most_common(MOST_USES)),
            dropped_reports=metrics.totals(metrics.REPORTS_DROPPED).total() - self._dropped_reports,
        )
        try:
            signed = self._send(config.alerts.console, report)
            if not (signed and fleet.key and fleet.file):
                return False
            offered = IssuedPolicy.verified(signed, fleet.key).number
            # Another worker may have been first.
            if offered > max(number, read_kept(fleet.file, fleet.key).number):
                write_atomically(fleet.file, signed)
            return offered > number
        except (OSError, http.client.HTTPException, SinkError, XssGuardError) as error:
            why = error if isinstance(error, SinkError | XssGuardError) else cause(error)
            notice(f"Reporting to the console failed, and the policy is unchanged: {why}")
            return False

    def _send(self, console: str, report: InstanceReport) -> bytes:
        if self._console != console:
            self._sink, self._console = ConsoleSink(console, "instances"), console
        answer = self._sink.post(report.model_dump_json())
        self._uses.update(report.uses)
        self._dropped_reports += report.dropped_reports
        return answer
