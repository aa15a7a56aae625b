"""The instances, the policy that they fetch, and what `tune` proposes for it."""

from datetime import timedelta
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from xssguard.console.access import Admin, SignedForm
from xssguard.console.exceptions import to_toml
from xssguard.console.pages.alerts import LARGEST_ID, Id, Number, download
from xssguard.console.pages.cures import EXCEPTION_DAYS
from xssguard.console.previews import MOST_PREVIEWED, Trial
from xssguard.console.rendering import render, see
from xssguard.console.site import TheSite
from xssguard.console.store import instances, policies, proposals, uses
from xssguard.console.store.database import today
from xssguard.policy.issued import MOST_PROPOSALS, Application, Cure, IssuedPolicy, id_of

_VERSIONS = 10

router = APIRouter()


class _Entry(NamedTuple):
    id: str
    cure: Cure
    use: uses.Use | None
    is_expiring: bool

    @property
    def is_unused(self) -> bool:
        return bool(self.use and self.use.is_unused)


class _Change(BaseModel):
    restore: Number | None = None
    seen: Number | None = None
    remove: str = ""
    extend: str = ""


class _Decision(BaseModel):
    decision: Literal["accept", "reject"]
    application: str = ""
    ids: list[Number] = Field(max_length=MOST_PROPOSALS)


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
        counts, waiting = uses.by_cure(connection), proposals.count(connection)
    pairs = pairwise([*(version.policy for version in versions), IssuedPolicy()])
    changes = [
        (version, *policies.difference(old, new))
        for version, (new, old) in zip(versions[:_VERSIONS], pairs, strict=False)
    ]
    expiring = {id_of(cure) for cure in policies.expiring(policy)}
    entries = [
        _Entry(name, cure, counts.get(name), name in expiring)
        for cure in policy.cures[::-1]
        if (name := id_of(cure))
    ]
    return render(
        request,
        "policy",
        number=policy.number,
        applications=policy.applications,
        entries=sorted(entries, key=lambda entry: (not entry.is_expiring, not entry.is_unused)),
        changes=changes,
        waiting=waiting,
        today=today(),
        unused_days=uses.UNUSED_AFTER_DAYS,
        exception_days=EXCEPTION_DAYS,
    )


@router.get("/policy.toml")
def export_policy(site: TheSite, application: Application | Literal[""] = "") -> Response:
    """What one application takes. With none, only what they all take."""
    with site.database.reading() as connection:
        policy = policies.current(connection)
    text = f"# Policy {policy.number} for {application or 'every application'}."
    if others := [name for name in policy.applications if name != application]:
        text += f" It leaves out the cures that are only for {', '.join(others)}."
    text += f"\nversion = 1\n\n{to_toml(policy.reaching(application).cures)}"
    return PlainTextResponse(text, headers=download("console-policy.toml"))


@router.post("/policy")
def change_policy(request: Request, site: TheSite, admin: Admin, form: SignedForm) -> Response:
    change = _Change.model_validate(dict(form))
    if change.restore is not None:
        # The button stands beside one version's changes. Any others must be shown first.
        seen = change.restore + 1 if change.seen is None else change.seen
        with site.database.reading() as connection:
            policy, old = policies.current(connection), policies.current(connection, change.restore)
        if policy.number > seen:
            added, removed = policies.difference(policy, old)
            return render(
                request, "confirm_rollback", policy=policy, old=old, added=added, removed=removed
            )
        policies.roll_back(site.database, change.restore, admin.name, seen)
    elif change.remove:
        policies.remove(site.database, change.remove, admin.name)
    elif change.extend:
        last_day = today() + timedelta(EXCEPTION_DAYS)
        policies.extend(site.database, change.extend, last_day, admin.name)
    else:
        raise HTTPException(400, "Choose what to change.")
    return see("/policy")


@router.get("/policy/proposals")
def list_proposals(request: Request, site: TheSite) -> Response:
    with site.database.reading() as connection:
        waiting, applications = proposals.waiting(connection), instances.applications(connection)
    return render(request, "proposals", proposals=waiting, applications=applications)


@router.get("/policy/proposals/{number}")
def show_proposal(request: Request, site: TheSite, number: Id) -> Response:
    with site.database.reading() as connection:
        if not (found := proposals.waiting(connection, [number])):
            raise HTTPException(404, "No such proposal waits. Somebody may have decided on it.")
        preview = Trial(site, [found[0].cure]).preview(connection)
        applications = instances.applications(connection)
    return render(
        request,
        "proposal",
        proposal=found[0],
        applications=applications,
        preview=preview,
        most_previewed=MOST_PREVIEWED,
    )


@router.post("/policy/proposals")
def decide_on_proposals(site: TheSite, admin: Admin, form: SignedForm) -> Response:
    decision = _Decision.model_validate({**form, "ids": form.getlist("id")})
    if decision.decision == "reject":
        proposals.reject(site.database, decision.ids, admin.name)
        return see("/policy/proposals")
    proposals.accept(site.database, decision.ids, admin.name, decision.application)
    return see("/policy")
