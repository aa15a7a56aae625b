"""The overview and campaigns."""

from collections import Counter
from typing import Annotated, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Request, Response
from sqlalchemy import Connection

from xssguard.console.charts import PERIODS, Chart, PeriodName, stacked
from xssguard.console.pages.holes import urgent_alerts
from xssguard.console.rendering import render
from xssguard.console.site import TheSite
from xssguard.console.store import alerts, instances, policies, proposals, tallies
from xssguard.console.store.alerts import UNREVIEWED, Filter, Stored
from xssguard.console.store.tallies import Period

MOST_CAMPAIGNS = 25
# A campaign's senders, routes and instances are counted among this many of its newest alerts.
SAMPLED = 2000
_ACTIONS = ("block", "sanitise", "alert")
_FACETS = ("route", "field", "sender", "instance")
_TOP = 7
_LAST_PAGE = 199

router = APIRouter()


class Campaign(NamedTuple):
    latest: Stored
    in_period: int
    total: int
    peak: int
    first: int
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
    page: Annotated[int, Query(ge=0, le=_LAST_PAGE)] = 0,
) -> Response:
    span, end = PERIODS[period], (page + 1) * MOST_CAMPAIGNS
    with site.database.reading() as connection:
        ranked = tallies.top(connection, "campaign", span, end + 1, only_open=not reviewed)
        names = [name for name, _ in ranked[end - MOST_CAMPAIGNS : end]]
        campaigns = [found for name in names if (found := _campaign(connection, name, span))]
    return render(
        request,
        "campaigns",
        period=period,
        campaigns=campaigns,
        reviewed=reviewed,
        page=page,
        has_more=len(ranked) > end and page < _LAST_PAGE,
        sampled=SAMPLED,
    )


@router.get("/campaigns/{name}")
def show_campaign(
    request: Request, site: TheSite, name: str, period: PeriodName = "24h"
) -> Response:
    with site.database.reading() as connection:
        last_id = alerts.last_id(connection)
        if (campaign := _campaign(connection, name, PERIODS[period])) is None:
            raise HTTPException(404, "There is no such campaign. It may be past its retention.")
        latest = alerts.newest(connection, Filter(campaign=name), 10)
    return render(
        request,
        "campaign",
        period=period,
        name=name,
        campaign=campaign,
        latest=latest,
        last_id=last_id,
        sampled=SAMPLED,
    )


def _campaign(connection: Connection, name: str, period: Period) -> Campaign | None:
    members = Filter(campaign=name)
    if not (latest := alerts.newest(connection, members, 1)):
        return None
    series = tallies.series(connection, "campaign", [name], period)[name]
    rows = alerts.breakdown(connection, members, ("label", *_FACETS), SAMPLED)
    labels, *facets = (Counter(filter(None, column)) for column in zip(*rows, strict=True))
    total, peak = tallies.total_and_peak(connection, name)
    return Campaign(
        latest=latest[0],
        in_period=sum(series),
        total=total,
        peak=peak,
        first=alerts.first_time(connection, members) or latest[0].time,
        chart=stacked(period, {"all": series}),
        facets=dict(zip(_FACETS, facets, strict=True)),
        labels=labels,
    )
