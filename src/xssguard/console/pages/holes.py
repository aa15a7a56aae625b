"""The holes, and the alerts on their routes."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from sqlalchemy import Connection

from xssguard.console.rendering import render
from xssguard.console.site import TheSite
from xssguard.console.store import alerts, holes
from xssguard.console.store.alerts import UNREVIEWED, Filter, Stored

PAGE = 50
_URGENT_HOLES, _URGENT_ALERTS = 10, 5
# Of a route's alerts, only this many of the newest can be urgent.
_URGENT_AMONG = 1000

router = APIRouter()


@router.get("/holes")
def list_holes(
    request: Request, site: TheSite, page: Annotated[int, Query(ge=0, le=10**6)] = 0
) -> Response:
    with site.database.reading() as connection:
        shown, total = holes.worst(connection, PAGE, page * PAGE), holes.count(connection)
    return render(
        request, "holes", holes=shown, total=total, page=page, has_more=total > (page + 1) * PAGE
    )


def urgent_alerts(connection: Connection) -> list[Stored]:
    """The newest unreviewed alerts on the routes of the worst holes, those that ran first."""
    worst = holes.worst(connection, _URGENT_HOLES)
    routes = {route for hole in worst for route in (hole.route, hole.source) if route}
    found = []
    for route in routes:
        since = alerts.time_of(connection, Filter(route=route), _URGENT_AMONG)
        waiting = Filter(route=route, label=UNREVIEWED, since=since)
        found += alerts.newest(connection, waiting, _URGENT_ALERTS)
    found.sort(key=lambda each: (bool(each.alert.echoes) and each.alert.is_attack, each.time))
    return found[::-1][:_URGENT_ALERTS]
