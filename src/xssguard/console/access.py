"""Who may do what: a session has its user's role, and an ingest token only reports."""

import hmac
from collections.abc import Callable
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request
from starlette.datastructures import MultiDict

from xssguard.console.site import TheSite
from xssguard.console.store import users
from xssguard.console.store.credentials import Kind, name_of
from xssguard.console.store.users import Role, User
from xssguard.limits import MIB

COOKIE = "xssguard_session"
# Anybody can post the login form, and parsing it holds up every other request.
_MAX_LOGIN_BYTES = 16 * 1024


class NotLoggedInError(Exception):
    pass


def require_session(request: Request, site: TheSite) -> None:
    session = request.cookies.get(COOKIE, "")
    if (user := users.holder(site.database, Kind.SESSION, session)) is None:
        raise NotLoggedInError
    request.state.user = user
    request.state.form_token = hmac.new(session.encode(), b"form", "sha256").hexdigest()


def _with_role(role: Role) -> Callable[[Request], User]:
    def check(request: Request) -> User:
        user: User = request.state.user
        if not user.is_at_least(role):
            raise HTTPException(403, f"This needs the role {role}, and yours is {user.role}.")
        return user

    return check


def require_token(request: Request, site: TheSite) -> str:
    """Returns its name."""
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    with site.database.reading() as connection:
        name = name_of(connection, Kind.INGEST, token.strip())
    if scheme.lower() != "bearer" or name is None:
        raise HTTPException(401, "This needs an ingest token.", {"WWW-Authenticate": "Bearer"})
    return name


async def read_body(request: Request, most: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise HTTPException(413, f"The request is over {most // 1024:,} KiB.")
    return bytes(body)


async def own_form(request: Request) -> MultiDict:
    """A form that one of our pages posted. Another port of this host is another site."""
    if fetch_site := request.headers.get("sec-fetch-site"):
        is_ours = fetch_site == "same-origin"
    else:
        origin = request.headers.get("origin")
        is_ours = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not is_ours:
        raise HTTPException(403, "This form was sent from another site, so nothing was changed.")
    most = MIB if hasattr(request.state, "form_token") else _MAX_LOGIN_BYTES
    body = (await read_body(request, most)).decode("utf-8", "replace")
    return MultiDict(parse_qsl(body, keep_blank_values=True))


async def signed_form(request: Request, form: Annotated[MultiDict, Depends(own_form)]) -> MultiDict:
    if not hmac.compare_digest(form.get("token", "").encode(), request.state.form_token.encode()):
        raise HTTPException(403, "This form is out of date. Load its page again.")
    return form


def local_address(address: str) -> str:
    """Where to go after a form: only ever a page of the console."""
    is_plain = address.isascii() and address.isprintable() and "\\" not in address
    return address if is_plain and address.startswith("/") and address[1:2] != "/" else "/"


Analyst = Annotated[User, Depends(_with_role(Role.ANALYST))]
Admin = Annotated[User, Depends(_with_role(Role.ADMIN))]
OwnForm = Annotated[MultiDict, Depends(own_form)]
SignedForm = Annotated[MultiDict, Depends(signed_form)]
