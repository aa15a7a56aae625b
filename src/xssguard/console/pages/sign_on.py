"""Single sign-on through OpenID Connect. The provider says who it is, and we say what they may."""

import logging
import secrets
from typing import Any, NamedTuple

from authlib.integrations.starlette_client import OAuth
from fastapi import APIRouter, FastAPI, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.middleware.sessions import SessionMiddleware

from xssguard.console.access import local_address
from xssguard.console.pages.account import logged_in
from xssguard.console.site import Site, TheSite
from xssguard.console.store import users

_LONGEST_LOGIN_SECONDS = 600

log = logging.getLogger("xssguard")
router = APIRouter()


class Provider(NamedTuple):
    """`claim` holds the name that the user has here."""

    issuer: str
    client_id: str
    client_secret: str
    claim: str


def offer(app: FastAPI, site: Site, provider: Provider) -> None:
    app.state.claim = provider.claim
    app.state.sign_on = OAuth().register(
        "provider",
        client_id=provider.client_id,
        client_secret=provider.client_secret,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={"scope": "openid email profile", "code_challenge_method": "S256"},
    )
    app.include_router(router)
    # This cookie only carries a login's state and nonce, from its start to its end.
    app.add_middleware(
        SessionMiddleware,
        secret_key=site.database.setting_or("sign_on_key", secrets.token_hex(32)),
        session_cookie="xssguard_sign_on",
        path="/sign-on",
        max_age=_LONGEST_LOGIN_SECONDS,
    )


@router.get("/sign-on")
async def start(request: Request, back: str = "/") -> Response:
    request.session.clear()
    request.session["back"] = local_address(back)
    try:
        response: Response = await request.app.state.sign_on.authorize_redirect(
            request, str(request.url_for("finish"))
        )
    except Exception as error:
        raise _failure(502, error) from None
    return response


@router.get("/sign-on/done")
async def finish(request: Request, site: TheSite) -> Response:
    client, claim = request.app.state.sign_on, request.app.state.claim
    try:
        token = await client.authorize_access_token(request)
        claims: dict[str, Any] = token["userinfo"]
        # Some providers keep all but the subject out of the ID token.
        if claim not in claims and (more := await client.userinfo(token=token)):
            claims = more if more["sub"] == claims["sub"] else {}
    except Exception as error:
        raise _failure(401, error) from None
    if claim == "email" and claims.get("email_verified") is not True:
        raise HTTPException(403, "The provider has not verified your email address.")
    name = str(claims.get(claim, ""))
    # Lowering other scripts' letters could turn a stranger's name into a user's.
    user = await run_in_threadpool(users.named, site.database, name.lower())
    if user is None or not name.isascii():
        raise HTTPException(403, f"{name} is not a user of this console. Ask an admin to add you.")
    return await run_in_threadpool(logged_in, request, site, user, request.session.pop("back", "/"))


def _failure(status: int, error: Exception) -> HTTPException:
    log.warning("Single sign-on failed with %s: %a", type(error).__name__, str(error)[:200])
    return HTTPException(status, "Single sign-on failed. Try again; the console's log says why.")
