"""Logging in and out, and the set-up page with its ingest tokens."""

from fastapi import APIRouter, HTTPException, Request, Response

from xssguard.console.access import COOKIE, OwnForm, SignedForm, local_address
from xssguard.console.rendering import render, see
from xssguard.console.site import Site, TheSite
from xssguard.console.store import alerts, credentials
from xssguard.console.store.credentials import SESSION_HOURS, Kind

MAX_NAME_CHARS = 64

open_router = APIRouter()
router = APIRouter()


@open_router.get("/login")
def login_page(request: Request, back: str = "/") -> Response:
    return render(request, "login", back=local_address(back), is_wrong=False)


@open_router.post("/login")
def log_in(request: Request, site: TheSite, form: OwnForm) -> Response:
    """The password has 128 random bits, so there is no lock-out for a stranger to trip."""
    back = local_address(form.get("back", "/"))
    if not credentials.is_valid(site.database, Kind.PASSWORD, form.get("password", "").strip()):
        return render(request, "login", 401, back=back, is_wrong=True)
    response = see(back)
    response.set_cookie(
        COOKIE,
        credentials.issue(site.database, Kind.SESSION),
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
def change_tokens(request: Request, site: TheSite, form: SignedForm) -> Response:
    if "revoke" in form:
        credentials.revoke_token(site.database, form["revoke"])
        return see("/setup")
    name = form.get("name", "").strip()
    if not 0 < len(name) <= MAX_NAME_CHARS or not name.isprintable():
        raise HTTPException(400, f"Give the token a name of up to {MAX_NAME_CHARS} characters.")
    # Reloading the answer would otherwise replace a token that is already in use.
    if name in dict(credentials.issued(site.database, Kind.INGEST)):
        raise HTTPException(409, "A token has that name. Revoke it first, or choose another.")
    return _setup_page(request, site, credentials.issue(site.database, Kind.INGEST, name))


def _setup_page(request: Request, site: Site, new_token: str | None = None) -> Response:
    return render(
        request,
        "setup",
        address=str(request.base_url).rstrip("/"),
        report_key=request.app.state.report_key,
        tokens=credentials.issued(site.database, Kind.INGEST),
        new_token=new_token,
        retention_days=alerts.retention_days(site.database),
    )
