"""The overview and campaigns."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Request, Response
from sqlalchemy import Connection

from xssguard.console.charts import PERIODS, Chart, PeriodName, stacked
from xssguard.console.pages.holes import urgent_alerts
from xssguard.console.rendering import render
from xssguard.console.site import TheSite
from xssguard.console.store import alerts, instances, policies, proposals, tallies
from xssguard.console.store.alerts import UNREVIEWED, Filter, Stored
from xssguard.console.store.entries import visible
from xssguard.console.store.tallies import Period

MOST_CAMPAIGNS = 25
# A campaign's senders, routes and instances are counted among this many of its newest alerts.
SAMPLED, SAMPLED_IN_A_LIST = 2000, 200
_ACTIONS = ("block", "sanitise", "alert")
_FACETS = ("route", "field", "sender", "instance")
_TOP = 7

router = APIRouter()


class Campaign(NamedTuple):
    latest: Stored
    in_period: int
    total: int
    peak: int
    chart: Chart
    facets: dict[str, Counter[str]]
    labels: Counter[str]


@router.get("/")
def overview(
    request: Request, site: TheSite, period: PeriodName = "24h", reviewed: bool = False
) -> Response:
    span = PERIODS[period]
    with site.database.reading() as connection:
        series = tallies.series(connection, "action", _ACTIONS, span)
        tops = {
            name: tallies.top(connection, name, span, _TOP, only_open=not reviewed)
            for name in (*_FACETS, "variant")
        }
        label = "" if reviewed else UNREVIEWED
        waiting = tallies.unreviewed(connection)
        latest = alerts.newest(connection, Filter(label=label), 5) if waiting or reviewed else []
        is_empty = not alerts.last_id(connection)
        fleet = instances.everyone(connection)
        expiring, proposed = (
            policies.expiring(policies.current(connection)),
            proposals.count(connection),
        )
        dropped_reports = tallies.top(connection, tallies.DROPPED_REPORTS, span, _TOP)
        dropped = tallies.top(connection, tallies.DROPPED, span, _TOP)
        urgent = urgent_alerts(connection)
    return render(
        request,
        "overview",
        period=period,
        since=span.starts()[0],
        chart=stacked(span, series),
        totals={action: sum(counts) for action, counts in series.items()},
        tops=tops,
        latest=latest,
        urgent=urgent,
        reviewed=reviewed,
        label=label,
        waiting=waiting,
        is_empty=is_empty,
        dropped=dropped,
        dropped_reports=dropped_reports,
        instances=len(fleet),
        troubled=[each for each in fleet if each.trouble],
        expiring=len(expiring),
        proposed=proposed,
    )


@router.get("/campaigns")
def list_campaigns(
    request: Request,
    site: TheSite,
    period: PeriodName = "24h",
    reviewed: bool = False,
    page: Annotated[int, Query(ge=0, le=10**6)] = 0,
) -> Response:
    span, skipped = PERIODS[period], page * MOST_CAMPAIGNS
    with site.database.reading() as connection:
        names = tallies.ranked(
            connection, "campaign", span, MOST_CAMPAIGNS + 1, skipped, only_open=not reviewed
        )
        campaigns = [*_campaigns(connection, names[:MOST_CAMPAIGNS], span, SAMPLED_IN_A_LIST)]
    return render(
        request,
        "campaigns",
        period=period,
        campaigns=campaigns,
        reviewed=reviewed,
        page=page,
        has_more=len(names) > MOST_CAMPAIGNS,
        sampled=SAMPLED_IN_A_LIST,
    )


@router.get("/campaigns/{name}")
def show_campaign(
    request: Request, site: TheSite, name: str, period: PeriodName = "24h"
) -> Response:
    with site.database.reading() as connection:
        last_id = alerts.last_id(connection)
        if not (found := [*_campaigns(connection, [visible(name)], PERIODS[period], SAMPLED)]):
            raise HTTPException(404, "There is no such campaign. It may be past its retention.")
        latest = alerts.newest(connection, Filter(campaign=name), 10)
        first = alerts.first_time(connection, Filter(campaign=name))
    return render(
        request,
        "campaign",
        period=period,
        name=name,
        campaign=found[0],
        first=first or found[0].latest.time,
        latest=latest,
        last_id=last_id,
        sampled=SAMPLED,
    )


def _campaigns(
    connection: Connection, names: Sequence[str], period: Period, sampled: int
) -> Iterator[Campaign]:
    columns = "id", "label", *_FACETS
    samples = {n: alerts.breakdown(connection, Filter(campaign=n), columns, sampled) for n in names}
    series = tallies.series(connection, "campaign", names, period)
    for latest in alerts.fetch(connection, [rows[0].id for rows in samples.values() if rows]):
        name = latest.campaign
        _, labels, *facets = (
            Counter(filter(None, each)) for each in zip(*samples[name], strict=True)
        )
        total, peak = tallies.total_and_peak(connection, name)
        yield Campaign(
            latest=latest,
            in_period=sum(series[name]),
            total=total,
            peak=peak,
            chart=stacked(period, {"all": series[name]}),
            facets=dict(zip(_FACETS, facets, strict=True)),
            labels=labels,
        )
