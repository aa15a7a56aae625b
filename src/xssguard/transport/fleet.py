"""Tell the console that this process is alive, and take its policy if there is a newer one."""

import http.client
import uuid
from importlib.metadata import version

from prometheus_client import Counter

from xssguard.alerts import metrics
from xssguard.alerts.notices import cause, notice
from xssguard.alerts.sinks import ConsoleSink, SinkError
from xssguard.atomic import write_atomically
from xssguard.errors import XssGuardError
from xssguard.guard import Guard
from xssguard.policy.issued import IssuedPolicy, read_kept
from xssguard.records.instances import InstanceReport


class Reporter:
    """One for each process."""

    def __init__(self) -> None:
        self._process, self._release = uuid.uuid4().hex, version("xssguard")

    def report(self, guard: Guard) -> bool:
        """Whether a newer policy is now in its file."""
        config = guard.config
        if config.fleet is None or config.alerts.console is None:
            return False
        fleet, (number, declined) = config.fleet, guard.issued_policy
        report = InstanceReport(
            name=fleet.name,
            process=self._process,
            release=self._release,
            model=guard.model_id,
            mode=config.mode,
            policy=number if fleet.key else None,
            declined=declined,
            requests=_count(metrics.REQUESTS),
            refused=_count(metrics.REQUESTS, action="block"),
            dropped=_count(metrics.ALERTS_DROPPED),
        )
        try:
            signed = ConsoleSink(config.alerts.console, "instances").post(report.model_dump_json())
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


def _count(counter: Counter, **labels: str) -> int:
    samples = (each for family in counter.collect() for each in family.samples)
    totals = (each for each in samples if each.name.endswith("_total"))
    return int(sum(each.value for each in totals if labels.items() <= each.labels.items()))
