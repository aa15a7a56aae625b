"""Marking alerts, one or many, and undoing that."""

from typing import Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field
from starlette.datastructures import MultiDict

from xssguard.console.access import Analyst, SignedForm, local_address
from xssguard.console.pages.alerts import LARGEST_ID, MOST_COUNTED, Id, Number, Search
from xssguard.console.rendering import link, render, see
from xssguard.console.site import TheSite
from xssguard.console.store import marks
from xssguard.console.store.alerts import ATTACK, FALSE_ALARM, UNREVIEWED, Filter

_COUNTED_AT_FIRST = 10_000

router = APIRouter()


class _Marking(BaseModel):
    last_id: Number
    ids: list[Number] = Field(max_length=MOST_COUNTED)


@router.post("/alerts/label")
def label_alerts(request: Request, site: TheSite, user: Analyst, form: SignedForm) -> Response:
    """Either the ticked `id`s, or with `scope=all` every match of `search` up to `last_id`."""
    if (label := form.get("label")) not in (ATTACK, FALSE_ALARM, UNREVIEWED):
        raise HTTPException(400, "Choose attack, false alarm or unreviewed.")
    marking = _Marking.model_validate(
        {"last_id": form.get("last_id", LARGEST_ID), "ids": form.getlist("id")}
    )
    if form.get("scope") != "all":
        return _after(form, marks.mark(site.database, Filter(ids=marking.ids), label, user.name))
    search = Search.model_validate(dict(parse_qsl(form.get("search", ""))))
    with site.database.reading() as connection:
        wanted, _ = search.wanted(connection)
    wanted.last_id = marking.last_id
    if "confirmed" in form:
        marked = marks.mark(site.database, wanted, label, user.name, overrules="overrule" in form)
        return _after(form, marked)
    with site.database.reading() as connection:
        most = None if "count_all" in form else _COUNTED_AT_FIRST
        senders = marks.senders(connection, wanted, most)
    is_partial = sum(count for _, count, _ in senders) == most
    carried = {"scope": "all", "label": label, "last_id": marking.last_id}
    carried |= {
        "search": form.get("search", ""),
        "back": local_address(form.get("back", "/alerts")),
    }
    shown: dict[str, Any] = {"senders": senders, "chosen": search.chosen()}
    return render(request, "confirm_marks", carried=carried, is_partial=is_partial, **shown)


@router.post("/history/{number}/undo")
def undo(site: TheSite, user: Analyst, number: Id, form: SignedForm) -> Response:
    return _back(form, undone=marks.undo(site.database, number, user.name).alerts)


def _after(form: MultiDict, marked: marks.Marked) -> Response:
    return _back(form, marked=marked.alerts, undo=marked.event)


def _back(form: MultiDict, **outcome: int | None) -> Response:
    path, _, query = local_address(form.get("back", "/alerts")).partition("?")
    address = link(path, **outcome)
    return see(f"{address}&{query}" if query else address)
