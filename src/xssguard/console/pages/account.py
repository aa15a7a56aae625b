"""Logging in and out, and the set-up page with its ingest tokens."""

import re

from fastapi import APIRouter, HTTPException, Request, Response

from xssguard.console.access import COOKIE, Admin, OwnForm, SignedForm, local_address
from xssguard.console.rendering import render, see
from xssguard.console.site import Site, TheSite
from xssguard.console.store import alerts, credentials, instances, policies, users
from xssguard.console.store.credentials import SESSION_HOURS, Kind
from xssguard.console.store.history import COMMAND_LINE
from xssguard.records.instances import application_of

open_router = APIRouter()
router = APIRouter()


@open_router.get("/login")
def login_page(request: Request, back: str = "/", lost: bool = False) -> Response:
    return render(request, "login", back=local_address(back), is_wrong=False, is_lost=lost)


@open_router.post("/login")
def log_in(request: Request, site: TheSite, form: OwnForm) -> Response:
    """The password has 128 random bits, so there is no lock-out for a stranger to trip."""
    back = local_address(form.get("back", "/"))
    user = users.holder(site.database, Kind.PASSWORD, form.get("password", "").strip())
    if user is None:
        return render(request, "login", 401, back=back, is_wrong=True, is_lost=False)
    return logged_in(request, site, user, back)


def logged_in(request: Request, site: Site, user: users.User, back: str) -> Response:
    response = see(back)
    response.set_cookie(
        COOKIE,
        credentials.start_session(site.database, user.name),
        max_age=SESSION_HOURS * 3600,
        httponly=True,
        samesite="lax",
        secure=request.url.scheme == "https" or request.headers.get("origin", "")[:6] == "https:",
    )
    return response


@router.post("/logout")
def log_out(request: Request, site: TheSite, _: SignedForm) -> Response:
    credentials.end_session(site.database, request.cookies[COOKIE])
    response = see("/login")
    response.delete_cookie(COOKIE)
    return response


@router.get("/setup")
def setup(request: Request, site: TheSite) -> Response:
    return _setup_page(request, site)


@router.post("/setup")
def change_tokens(request: Request, site: TheSite, admin: Admin, form: SignedForm) -> Response:
    if "revoke" in form:
        if "confirmed" not in form:
            with site.database.reading() as connection:
                credentials.check_token(connection, form["revoke"])
                using = instances.names_with(connection, form["revoke"])
            return render(request, "confirm_revoke", name=form["revoke"], instances=using)
        credentials.revoke_token(site.database, form["revoke"], admin.name)
        return see("/setup")
    name = users.check_name(form.get("name", ""))
    with site.database.reading() as connection:
        # Reloading the answer would otherwise replace a token that is already in use.
        if name in [token.name for token in credentials.tokens(connection)]:
            raise HTTPException(409, "A token has that name. Revoke it first, or choose another.")
    token = credentials.issue_token(site.database, name, admin.name)
    # Applications that paste the same name would show as one instance.
    return _setup_page(request, site, token, re.sub(r"[^\w./-]", "-", name))


def _setup_page(
    request: Request, site: Site, new_token: str | None = None, instance: str = "shop"
) -> Response:
    with site.database.reading() as connection:
        tokens = credentials.tokens(connection)
        names = [COMMAND_LINE, *(user.name for user in users.everyone(connection))]
    return render(
        request,
        "setup",
        address=str(request.base_url).rstrip("/"),
        report_key=request.app.state.report_key,
        tokens=tokens,
        names=names,
        policy_key=policies.public_key(site.database),
        new_token=new_token,
        instance=instance,
        application=application_of(instance),
        retention_days=alerts.retention_days(site.database),
    )
