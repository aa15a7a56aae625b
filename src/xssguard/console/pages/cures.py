"""From a false alarm to its cure: choose one, preview it, and apply it."""

import hashlib
from datetime import date, timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ValidationError

from xssguard.alerts.routes import with_placeholders
from xssguard.console import exceptions
from xssguard.console.access import Admin, SignedForm
from xssguard.console.pages.alerts import Id, download, fetch
from xssguard.console.pages.learning import pasted_value
from xssguard.console.previews import MOST_PREVIEWED, Trial
from xssguard.console.rendering import render, see
from xssguard.console.site import Site, TheSite
from xssguard.console.store import instances, policies
from xssguard.console.store.alerts import Stored
from xssguard.console.store.database import today
from xssguard.errors import InputError
from xssguard.policy.issued import Cure, IssuedPolicy, TypeCure, id_of
from xssguard.records.instances import application_of

EXCEPTION_DAYS = 90

router = APIRouter()


class Choice(BaseModel):
    """What is left empty is the narrowest."""

    cure: Literal["", "html", "markdown", "watch"] = ""
    application: str = ""
    route: str = ""
    reason: str = ""
    expires: str = ""
    as_file: bool = False

    def filled(self, stored: Stored) -> "Choice":
        own_route = exceptions.route_of(stored.alert)
        usual = {
            "application": self.application or application_of(stored.alert.observer),
            "route": self.route or own_route,
            "reason": self.reason.strip() or f"False alarm, incident {stored.alert.id}",
            "expires": self.expires or str(today() + timedelta(EXCEPTION_DAYS)),
        }
        return self.model_copy(update=usual)

    def cures(self, stored: Stored) -> list[Cure]:
        try:
            if (last_day := date.fromisoformat(self.expires)) < today():
                raise ValueError
            return exceptions.propose(
                stored.alert,
                self.route,
                self.reason,
                last_day,
                self.cure,
                policies.reach(self.application),
            )
        except ValidationError as error:
            detail = error.errors()[0]
            why = detail["msg"].removeprefix("Value error, ")
            raise InputError(f"Check the {detail['loc'][0]}: {why}.") from None
        except ValueError:
            raise InputError("The last day must be a date that has not passed.") from None


@router.get("/alerts/{number}/exception")
def show_cure(
    request: Request, site: TheSite, number: Id, choice: Annotated[Choice, Query()]
) -> Response:
    return _page(request, site, fetch(site, number), choice)


@router.post("/alerts/{number}/exception")
def adjust_cure(request: Request, site: TheSite, number: Id, form: SignedForm) -> Response:
    """Posted, so that a value to try stays out of histories and logs. Nothing is stored."""
    choice = Choice.model_validate(dict(form))
    return _page(request, site, fetch(site, number), choice, pasted_value(form))


@router.post("/alerts/{number}/cure")
def apply_cure(
    request: Request, site: TheSite, admin: Admin, number: Id, form: SignedForm
) -> Response:
    """Only what was previewed is applied, and no edit is passed over."""
    stored, choice = fetch(site, number), Choice.model_validate(dict(form))
    try:
        cures = choice.filled(stored).cures(stored)
    except (InputError, exceptions.NoExceptionError):
        cures = []
    if not cures or _fingerprint(cures) != form.get("previewed"):
        return _page(request, site, stored, choice, pasted_value(form), was_edited=True)
    policies.add(site.database, cures, admin.name)
    return see("/policy")


def _page(
    request: Request,
    site: Site,
    stored: Stored,
    choice: Choice,
    text: str = "",
    *,
    was_edited: bool = False,
) -> Response:
    values: dict[str, Any] = {"stored": stored, "text": text}
    with site.database.reading() as connection:
        values["applications"] = instances.applications(connection)
    values["own_application"] = application_of(stored.alert.observer)
    try:
        choice = choice.filled(stored)
        values |= {"choice": choice, "wider": with_placeholders(choice.route)}
        cures = choice.cures(stored)
    except exceptions.NoExceptionError as error:
        return render(request, "exception", stored=stored, refusal=str(error))
    except InputError as error:
        return render(request, "exception", 400, problem=str(error), **values)
    toml = exceptions.to_toml(cures)
    if choice.as_file:
        return PlainTextResponse("\n" + toml, headers=download("exception.toml"))
    trial = Trial(site, cures)
    with site.database.reading() as connection:
        preview = trial.preview(connection)
        in_force = {id_of(cure): cure for cure in policies.current(connection).cures}
    shared = {id_of(c) for c in cures if isinstance(c, TypeCure) and c.application is None}
    overruling = [
        cure
        for cure in in_force.values()
        if cure.application and id_of(cure.model_copy(update={"application": None})) in shared
    ]
    return render(
        request,
        "exception",
        overruling=overruling,
        toml=toml,
        entries=cures,
        replaced=[in_force[name] for name in map(id_of, cures) if name in in_force],
        fingerprint=_fingerprint(cures),
        was_edited=was_edited,
        preview=preview,
        own=trial.outcome(stored.alert).name.lower(),
        passes=trial.lets_pass(stored.alert, text) if text else None,
        most_previewed=MOST_PREVIEWED,
        **values,
    )


def _fingerprint(cures: list[Cure]) -> str:
    return hashlib.sha256(IssuedPolicy(cures=tuple(cures)).model_dump_json().encode()).hexdigest()
