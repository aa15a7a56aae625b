"""The overview and campaigns."""

from collections import Counter
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from sqlalchemy import Connection

from xssguard.console.charts import PERIODS, Chart, PeriodName, stacked
from xssguard.console.pages.holes import urgent_alerts
from xssguard.console.rendering import render
from xssguard.console.site import TheSite
from xssguard.console.store import alerts, tallies
from xssguard.console.store.alerts import Filter, Stored
from xssguard.console.store.tallies import Period

MOST_CAMPAIGNS = 25
# A campaign's senders, routes and instances are counted among this many of its newest alerts.
SAMPLED = 2000
_ACTIONS = ("block", "sanitise", "alert")
_FACETS = ("route", "field", "sender", "instance")
_TOP = 7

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
def overview(request: Request, site: TheSite, period: PeriodName = "24h") -> Response:
    span = PERIODS[period]
    with site.database.reading() as connection:
        series = tallies.series(connection, "action", _ACTIONS, span)
        tops = {name: tallies.top(connection, name, span, _TOP) for name in (*_FACETS, "variant")}
        latest = alerts.newest(connection, Filter(), 5)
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
    )


@router.get("/campaigns")
def list_campaigns(request: Request, site: TheSite, period: PeriodName = "24h") -> Response:
    span = PERIODS[period]
    with site.database.reading() as connection:
        names = [name for name, _ in tallies.top(connection, "campaign", span, MOST_CAMPAIGNS)]
        campaigns = [found for name in names if (found := _campaign(connection, name, span))]
    return render(
        request,
        "campaigns",
        period=period,
        campaigns=campaigns,
        most=MOST_CAMPAIGNS,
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
