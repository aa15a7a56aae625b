"""The list of alerts, and one alert."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field
from sqlalchemy import Connection

from xssguard.console.exports import csv_chunks
from xssguard.console.pages.holes import urgent_alerts
from xssguard.console.rendering import render, see
from xssguard.console.site import Site, TheSite
from xssguard.console.store import alerts, history, tallies
from xssguard.console.store.alerts import UNREVIEWED, Filter, Position, Stored
from xssguard.console.store.entries import text_of
from xssguard.console.store.search import incident, read
from xssguard.console.store.variants import VARIANTS

PAGE = 50
MOST_COUNTED = 1000
LARGEST_ID = 2**62

Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
Number = Annotated[int, Field(ge=0, le=LARGEST_ID)]
_Time = Annotated[int, Field(ge=0, le=10**14)]

router = APIRouter()


class Search(alerts.Facets):
    q: str = Field(default="", max_length=300)
    since: _Time | None = None
    until: _Time | None = None
    event: Number | None = None
    after_time: _Time | None = None
    after_id: Number = 0

    def chosen(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude={"after_time", "after_id"})

    def wanted(self, connection: Connection) -> tuple[Filter, list[str]]:
        """With the words that are taken for whole names."""
        words, names, places = read(connection, self.q)
        instances = sorted(set.intersection(*places.values())) if places else None
        meant = {"q": " ".join(words), "names": names, "instances": instances}
        return Filter.model_validate(self.chosen() | meant), [*places, *names]


@router.get("/alerts")
def list_alerts(request: Request, site: TheSite, search: Annotated[Search, Query()]) -> Response:
    after = None if search.after_time is None else Position(search.after_time, search.after_id)
    with site.database.reading() as connection:
        number, is_incident = incident(connection, search.q) if search.q else (None, False)
        if number:
            return see(f"/alerts/{number}")
        last_id = alerts.last_id(connection)
        wanted, names = search.wanted(connection)
        found = [] if is_incident else alerts.find(connection, wanted, MOST_COUNTED + 1, after)
        shown = alerts.fetch(connection, [position.id for position in found[:PAGE]])
        urgent = [] if after or search.chosen() else urgent_alerts(connection)
    return render(
        request,
        "alerts",
        search=search,
        chosen=search.chosen(),
        names=names,
        alerts=shown,
        urgent=urgent,
        is_incident=is_incident,
        matches=len(found),
        most_counted=MOST_COUNTED,
        older=found[PAGE - 1] if len(found) > PAGE else None,
        last_id=last_id,
        variants=VARIANTS,
    )


@router.get("/alerts.csv")
def export_alerts(site: TheSite, search: Annotated[Search, Query()]) -> Response:
    with site.database.reading() as connection:
        wanted, _ = search.wanted(connection)
    chunks = csv_chunks(alerts.stream(site.database, wanted))
    return StreamingResponse(chunks, media_type="text/csv", headers=download("alerts.csv"))


@router.get("/alerts/{number}")
def show_alert(request: Request, site: TheSite, number: Id) -> Response:
    stored = fetch(site, number)
    with site.database.reading() as connection:
        alike, _ = tallies.total_and_peak(connection, stored.campaign)
        after = Position(stored.time, stored.id)
        # After the oldest, it starts again from the newest.
        waiting = Filter(label=UNREVIEWED)
        upcoming = alerts.find(connection, waiting, 1, after) or alerts.find(connection, waiting, 1)
        events = history.newest(connection, 10, alert=number)
    return render(
        request,
        "alert",
        stored=stored,
        alert=stored.alert,
        opinions=[site.second_opinion(text_of(finding)) for finding in stored.alert.findings],
        teacher=site.bundle.manifest.teacher,
        alike=alike,
        upcoming=upcoming[0].id if upcoming and upcoming[0].id != number else None,
        events=events,
    )


def download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def fetch(site: Site, number: int) -> Stored:
    with site.database.reading() as connection:
        if found := alerts.fetch(connection, [number]):
            return found[0]
    raise HTTPException(404, "There is no such alert. It may be past its retention.")
