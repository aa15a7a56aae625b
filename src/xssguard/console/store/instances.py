"""What the instances last said of themselves, and which of them need attention."""

from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from xssguard.console.store import credentials, history, policies, tallies, uses
from xssguard.console.store.database import HOUR, Database, now
from xssguard.console.store.entries import visible
from xssguard.console.store.schema import processes
from xssguard.errors import InputError
from xssguard.records.instances import REPORT_SECONDS, InstanceReport, application_of

SILENT_AFTER = 9 * REPORT_SECONDS * 1000
_LAGS_AFTER = 3 * REPORT_SECONDS * 1000
# Each write waits for the disk, so most reports are only read.
_STORED_EVERY = 3 * REPORT_SECONDS * 1000


class Instance(NamedTuple):
    """`reports` are of the processes that ran when it was last seen, the latest first."""

    seen: int
    reports: list[InstanceReport]
    trouble: str | None

    @property
    def latest(self) -> InstanceReport:
        return self.reports[0]


def note(database: Database, report: InstanceReport, token: str) -> None:
    name, process = visible(report.name), visible(report.process)
    own = select(processes).where(processes.c.name == name, processes.c.process == process)
    with database.reading() as connection:
        last = connection.execute(own).first()
    is_recent = last and last.seen > now() - _STORED_EVERY and last.token == token
    if (
        last
        and is_recent
        and not (report.uses or report.dropped_reports)
        and InstanceReport.model_validate_json(last.report).policy == report.policy
    ):
        return
    row = {"seen": now(), "token": token, "report": report.model_dump_json(exclude={"uses"})}
    insert = database.insert(processes).values(name=name, process=process, **row)
    ended = processes.c.name == name, processes.c.seen < now() - HOUR
    with database.writing() as connection:
        connection.execute(delete(processes).where(*ended))
        connection.execute(
            insert.on_conflict_do_update(index_elements=["name", "process"], set_=row)
        )
        uses.add(connection, report.uses)
        if report.dropped_reports:
            tallies.count_dropped_reports(database, connection, name, report.dropped_reports)


def forget(database: Database, name: str, by: str) -> None:
    with database.writing() as connection:
        own = processes.c.name == visible(name)
        if not connection.execute(delete(processes).where(own)).rowcount:
            raise InputError("No instance has that name, so nothing was changed.")
        history.record(connection, by, f"Forgot the instance {name}")


def applications(connection: Connection) -> list[str]:
    """Those that have an instance which takes the policy."""
    reports = map(
        InstanceReport.model_validate_json, connection.scalars(select(processes.c.report))
    )
    return sorted({application_of(each.name) for each in reports if each.policy is not None})


def names_with(connection: Connection, token: str) -> list[str]:
    return sorted({*connection.scalars(select(processes.c.name).where(processes.c.token == token))})


def application_with(connection: Connection, token: str) -> str:
    """The only one that reports with this token, or else the one that Set-up names after it."""
    found = {*map(application_of, names_with(connection, token))}
    return found.pop() if len(found) == 1 else application_of(token)


def everyone(connection: Connection) -> list[Instance]:
    """Those in trouble come first."""
    issued = {token.name: token.created for token in credentials.tokens(connection)}
    versions = policies.newest(connection, 1)
    query = select(processes).order_by(processes.c.name, processes.c.seen.desc())
    found = []
    for _, group in groupby(connection.execute(query), lambda row: row.name):
        last, *others = group
        rows = [last, *(row for row in others if row.seen > last.seen - SILENT_AFTER)]
        reports = [InstanceReport.model_validate_json(row.report) for row in rows]
        if last.token not in issued or issued[last.token] > last.seen:
            trouble: str | None = f"is turned away: its token {last.token} was revoked"
        elif last.seen < now() - SILENT_AFTER:
            trouble = "has gone silent"
        else:
            # A worker that was last heard before the change may have ended, and not be lagging.
            due = versions[0].time + _LAGS_AFTER if versions else 0
            live = [
                each
                for row, each in zip(rows, reports, strict=True)
                if row is last or row.seen > due
            ]
            trouble = next(filter(None, (_trouble_with_policy(e, versions) for e in live)), None)
        found.append(Instance(last.seen, reports, trouble))
    return sorted(found, key=lambda instance: instance.trouble is None)


def _trouble_with_policy(report: InstanceReport, versions: list[policies.Version]) -> str | None:
    number, since = next(((each.policy.number, each.time) for each in versions), (0, 0))
    if report.policy not in (None, number) and since < now() - _LAGS_AFTER:
        return f"has policy {report.policy}, and not {number}: its log says why"
    if report.declined:
        return f"declines {report.declined:,} of the cures, which fleet.may_change leaves out"
    return None
