"""Read and judge one request's worth of reports, under the limits on size and rate."""

import io
from itertools import islice

from xssguard.alerts import metrics
from xssguard.alerts.browser.describing import describe_report
from xssguard.alerts.browser.limits import MOST_BYTES, MOST_IN_A_BATCH, Throttle
from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import read_records
from xssguard.guard import Guard
from xssguard.records.alerts import Alert

# A request counts as a report for each of these, so that padding is paid for.
_BYTES_A_REPORT = MOST_BYTES // MOST_IN_A_BATCH


class ReportsRefusedError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status, self.reason = status, reason


def admit_request(throttle: Throttle, sender: str | None) -> None:
    """Call it before the body is read. It pays for the request's first report."""
    _pay(throttle, sender, 1)


def read_batch(guard: Guard, throttle: Throttle, body: bytes, sender: str | None) -> list[Alert]:
    # The reader would unpack gzip, which can hold a thousand times its size.
    if not body.lstrip().startswith((b"{", b"[")):
        raise ReportsRefusedError(400, "A report is JSON.")
    paid = len(body) // _BYTES_A_REPORT
    _pay(throttle, sender, paid)
    reader = read_records(io.BytesIO(body).read1, wanted=InputFormat.JSON)
    records = list(islice(reader, MOST_IN_A_BATCH + 1))
    if len(records) > MOST_IN_A_BATCH:
        raise ReportsRefusedError(413, f"The request has over {MOST_IN_A_BATCH} reports.")
    if problem := next((record.unread for record in records if record.unread), None):
        raise ReportsRefusedError(400, f"Nothing was stored: {problem}.")
    _pay(throttle, sender, len(records) - 1 - paid, len(records))
    return [alert for record in records if (alert := describe_report(guard, record, sender))]


def too_many() -> ReportsRefusedError:
    return ReportsRefusedError(429, "Too many reports.")


def _pay(throttle: Throttle, sender: str | None, reports: int, at_stake: int = 1) -> None:
    """A request that is refused unread is taken to have held one report."""
    if reports > 0 and not throttle.allows(sender or "", reports):
        metrics.REPORTS_DROPPED.inc(at_stake)
        raise too_many()
