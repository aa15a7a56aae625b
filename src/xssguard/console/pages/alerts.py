"""The list, one alert, and exceptions."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import Field, ValidationError

from xssguard.alerts.routes import with_placeholders
from xssguard.console import exceptions
from xssguard.console.exports import csv_chunks
from xssguard.console.pages.holes import urgent_alerts
from xssguard.console.rendering import render, see
from xssguard.console.site import Site, TheSite
from xssguard.console.store import alerts, history, tallies
from xssguard.console.store.alerts import ATTACK, UNREVIEWED, Filter, Position, Stored
from xssguard.console.store.entries import text_of
from xssguard.console.store.variants import VARIANTS

PAGE = 50
MOST_COUNTED = 1000
EXCEPTION_DAYS = 90
LARGEST_ID = 2**62

Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
_Number = Annotated[int, Field(ge=0, le=LARGEST_ID)]
_Time = Annotated[int, Field(ge=0, le=10**14)]

router = APIRouter()


class Search(alerts.Facets):
    q: str = Field(default="", max_length=300)
    since: _Time | None = None
    until: _Time | None = None
    after_time: _Time | None = None
    after_id: _Number = 0

    def chosen(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, exclude={"after_time", "after_id"})


@router.get("/alerts")
def list_alerts(request: Request, site: TheSite, search: Annotated[Search, Query()]) -> Response:
    after = None if search.after_time is None else Position(search.after_time, search.after_id)
    with site.database.reading() as connection:
        if search.q and (number := alerts.id_of_incident(connection, search.q)):
            return see(f"/alerts/{number}")
        last_id = alerts.last_id(connection)
        found = alerts.find(connection, Filter(**search.chosen()), MOST_COUNTED + 1, after)
        shown = alerts.fetch(connection, [position.id for position in found[:PAGE]])
        urgent = [] if after or search.chosen() else urgent_alerts(connection)
    return render(
        request,
        "alerts",
        search=search,
        chosen=search.chosen(),
        alerts=shown,
        urgent=urgent,
        matches=len(found),
        most_counted=MOST_COUNTED,
        older=found[PAGE - 1] if len(found) > PAGE else None,
        last_id=last_id,
        variants=VARIANTS,
    )


@router.get("/alerts.csv")
def export_alerts(site: TheSite, search: Annotated[Search, Query()]) -> Response:
    chunks = csv_chunks(alerts.stream(site.database, Filter(**search.chosen())))
    return StreamingResponse(chunks, media_type="text/csv", headers=download("alerts.csv"))


@router.get("/alerts/{number}")
def show_alert(request: Request, site: TheSite, number: Id) -> Response:
    stored = _fetch(site, number)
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


@router.get("/alerts/{number}/exception")
def show_exception(
    request: Request,
    site: TheSite,
    number: Id,
    route: str = "",
    reason: str = "",
    expires: str = "",
    cure: Literal["", "html", "markdown", "watch"] = "",
    as_file: bool = False,
) -> Response:
    stored, today = _fetch(site, number), datetime.now(UTC).date()
    reason = reason.strip() or f"False alarm, incident {stored.alert.id}"
    expires = expires or str(today + timedelta(EXCEPTION_DAYS))
    values: dict[str, Any] = {"stored": stored, "reason": reason, "expires": expires, "cure": cure}
    try:
        own_route = exceptions.route_of(stored.alert)
        values |= {"route": route or own_route, "wider": with_placeholders(route or own_route)}
        if (last_day := date.fromisoformat(expires)) < today:
            raise ValueError
        entries = exceptions.propose(stored.alert, route or own_route, reason, last_day, cure)
    except exceptions.NoExceptionError as error:
        return render(request, "exception", stored=stored, refusal=str(error))
    except ValidationError as error:
        detail = error.errors()[0]
        problem = f"Check the {detail['loc'][0]}: {detail['msg'].removeprefix('Value error, ')}."
        return render(request, "exception", 400, problem=problem, **values)
    except ValueError:
        problem = "The last day must be a date that has not passed, such as 2030-01-31."
        return render(request, "exception", 400, problem=problem, **values)
    toml = exceptions.to_toml(entries)
    if as_file:
        return PlainTextResponse("\n" + toml, headers=download("exception.toml"))
    with site.database.reading() as connection:
        preview = exceptions.preview(connection, entries)
    return render(
        request,
        "exception",
        toml=toml,
        entries=entries,
        preview=preview,
        most_previewed=exceptions.MOST_PREVIEWED,
        unsure=[s.id for s in preview.cleared if exceptions.is_partly_seen(s.alert, entries)],
        attacks=sum(cleared.label == ATTACK for cleared in preview.cleared),
        **values,
    )


def download(name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def _fetch(site: Site, number: int) -> Stored:
    with site.database.reading() as connection:
        if found := alerts.fetch(connection, [number]):
            return found[0]
    raise HTTPException(404, "There is no such alert. It may be past its retention.")
