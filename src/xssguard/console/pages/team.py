"""The operators, and the history of what they changed."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import StreamingResponse

from xssguard.console.access import Admin, SignedForm
from xssguard.console.exports import history_chunks
from xssguard.console.pages.alerts import LARGEST_ID, PAGE, download
from xssguard.console.rendering import render, see
from xssguard.console.site import Site, TheSite
from xssguard.console.store import credentials, history, users
from xssguard.console.store.users import Role

router = APIRouter()


@router.get("/team")
def team(request: Request, site: TheSite, _: Admin) -> Response:
    return _team_page(request, site)


@router.post("/team")
def change_team(request: Request, site: TheSite, admin: Admin, form: SignedForm) -> Response:
    name, role, change = form.get("name", ""), form.get("role"), form.get("change")
    if change in ("add", "role") and role not in tuple(Role):
        raise HTTPException(400, "Choose viewer, analyst or admin.")
    if change == "add":
        password = users.add(site.database, name, Role(str(role)), admin.name)
        return _team_page(request, site, name, password)
    if change == "role":
        users.set_role(site.database, name, Role(str(role)), admin.name)
    elif change not in ("password", "remove"):
        raise HTTPException(400, "Choose what to change.")
    elif "confirmed" not in form:
        with site.database.reading() as connection:
            if name not in (user.name for user in users.everyone(connection)):
                raise HTTPException(400, "No user has that name.")
            tokens = [each.name for each in credentials.tokens(connection) if each.creator == name]
        return render(request, "confirm_user", name=name, change=change, tokens=tokens)
    elif change == "password":
        password = users.renew_password(site.database, name, admin.name)
        return _team_page(request, site, name, password)
    elif users.remove(site.database, name, admin.name):
        return see("/setup")
    return see("/team")


@router.get("/history")
def show_history(
    request: Request,
    site: TheSite,
    before: Annotated[int | None, Query(ge=0, le=LARGEST_ID)] = None,
) -> Response:
    with site.database.reading() as connection:
        events = history.newest(connection, PAGE + 1, before)
    return render(request, "history", events=events[:PAGE], has_more=len(events) > PAGE)


@router.get("/history.csv")
def export_history(site: TheSite) -> Response:
    chunks = history_chunks(history.stream(site.database))
    return StreamingResponse(chunks, media_type="text/csv", headers=download("history.csv"))


def _team_page(request: Request, site: Site, name: str = "", password: str = "") -> Response:
    with site.database.reading() as connection:
        everyone = users.everyone(connection)
    return render(request, "team", users=everyone, roles=Role, name=name, password=password)
