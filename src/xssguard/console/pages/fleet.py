"""The instances, and the policy that they fetch."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse

from xssguard.console.access import Admin, SignedForm
from xssguard.console.exceptions import to_toml
from xssguard.console.pages.alerts import LARGEST_ID, Id, download
from xssguard.console.rendering import render, see
from xssguard.console.site import TheSite
from xssguard.console.store import instances, policies
from xssguard.policy.issued import CURE

_VERSIONS = 10
_SOON = timedelta(days=14)

router = APIRouter()


@router.get("/instances")
def list_instances(request: Request, site: TheSite) -> Response:
    with site.database.reading() as connection:
        return render(request, "instances", instances=instances.everyone(connection))


@router.post("/instances")
def forget_instance(site: TheSite, admin: Admin, form: SignedForm) -> Response:
    instances.forget(site.database, form.get("forget", ""), admin.name)
    return see("/instances")


@router.get("/policy")
def show_policy(
    request: Request, site: TheSite, up_to: Annotated[int | None, Query(ge=1, le=LARGEST_ID)] = None
) -> Response:
    with site.database.reading() as connection:
        policy = policies.current(connection)
        versions = policies.newest(connection, _VERSIONS + 1, up_to)
    pairs = pairwise([*(version.policy.cures for version in versions), ()])
    changes = [
        (version, [c for c in new if c not in old], [c for c in old if c not in new])
        for version, (new, old) in zip(versions[:_VERSIONS], pairs, strict=False)
    ]
    today = datetime.now(UTC).date()
    return render(
        request, "policy", policy=policy, changes=changes, today=today, soon=today + _SOON
    )


@router.get("/policy.toml")
def export_policy(site: TheSite) -> Response:
    with site.database.reading() as connection:
        text = to_toml(policies.current(connection).cures)
    return PlainTextResponse(f"version = 1\n\n{text}", headers=download("console-policy.toml"))


@router.post("/policy")
def apply_cures(site: TheSite, admin: Admin, form: SignedForm) -> Response:
    """The form carries what was previewed, so that just that is applied."""
    policies.add(site.database, [*map(CURE.validate_json, form.getlist("cure"))], admin.name)
    return see("/policy")


@router.post("/policy/{number}")
def change_policy(site: TheSite, admin: Admin, number: Id, form: SignedForm) -> Response:
    if "restore" in form:
        policies.roll_back(site.database, number, admin.name)
    elif (index := form.get("remove", "")).isdecimal() and len(index) < 10:
        policies.remove(site.database, number, int(index), admin.name)
    else:
        raise HTTPException(400, "Choose what to change.")
    return see("/policy")
