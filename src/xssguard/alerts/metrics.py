"""Prometheus metrics. No label comes from traffic, so the number of series is bounded.

Only counters and a histogram are used: they add up across workers, dead ones included.
"""

import collections
import os

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
    multiprocess,
)

from xssguard.verdict import GapKind

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

REQUESTS = Counter(
    "xssguard_requests", "Requests and messages inspected.", ["channel", "route", "action"]
)
FINDINGS = Counter("xssguard_findings", "Fields with a finding.", ["kind", "place"])
WATCHED = Counter("xssguard_watched", "Watched fields with active content.", ["route", "place"])
CURED = Counter("xssguard_cured", "Requests that needed one of the console's cures.", ["cure"])
GAPS = Counter("xssguard_gaps", "Parts of requests that were not inspected.", ["kind"])
RESPONSES = Counter("xssguard_responses", "Pages that were to be searched.", ["outcome"])
ECHOES = Counter("xssguard_echoes", "Fields that came back.", ["route", "context", "state"])
INSPECTION_SECONDS = Histogram(
    "xssguard_inspection_seconds",
    "Time taken to reach a verdict.",
    buckets=(0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5, 10),
)
ALERTS_SENT = Counter("xssguard_alerts_sent", "Alerts that a sink accepted.", ["sink"])
ALERTS_DROPPED = Counter("xssguard_alerts_dropped", "Alerts lost.", ["sink", "reason"])
ALERT_FAILURES = Counter("xssguard_alert_failures", "Sends that will be tried again.", ["sink"])
REPORTS_DROPPED = Counter("xssguard_reports_dropped", "Browsers' reports that were over a limit.")
RELOADS = Counter("xssguard_reloads", "Times that a worker took up a new policy or model.")
UPSTREAM_ERRORS = Counter("xssguard_upstream_errors", "Failures of the upstream.", ["reason"])
# Prometheus sees no increase in a series that starts at 1.
for _kind in GapKind:
    GAPS.labels(_kind)


def totals(counter: Counter, label: str = "") -> collections.Counter[str]:
    """This process's counts, by the values of `label`."""
    counts: collections.Counter[str] = collections.Counter()
    for family in counter.collect():
        for sample in family.samples:
            if sample.name.endswith("_total"):
                counts[sample.labels.get(label, "")] += int(sample.value)
    return counts


def render() -> bytes:
    """The text for a /metrics page; of all workers, if PROMETHEUS_MULTIPROC_DIR is set."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
