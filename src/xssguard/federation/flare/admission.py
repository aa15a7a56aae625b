"""Revocation. FLARE admits any certificate that its authority ever signed, and has no list."""

from contextlib import suppress
from typing import Any

from nvflare.apis.fl_constant import FLContextKey
from nvflare.fuel.f3.cellnet.defs import IdentityChallengeKey
from nvflare.private.defs import CellMessageHeaderKeys
from nvflare.private.fed.server.client_manager import ClientManager

from xssguard.atomic import write_atomically
from xssguard.federation.certificates import is_same
from xssguard.federation.errors import FederationError
from xssguard.federation.flare.provisioning import ADMIN
from xssguard.federation.folders import CoordinatorFolder


def admits(home: CoordinatorFolder, name: str, certificate: bytes) -> bool:
    try:
        admitted = home.member(name).read_bytes()
    except (FileNotFoundError, FederationError):
        return False
    return not admitted or is_same(admitted, certificate)


def admit_only_members(home: CoordinatorFolder) -> None:
    """Checked when a site signs in, and at each heartbeat. This is FLARE's private API."""
    authenticate, heartbeat = ClientManager.authenticated_client, ClientManager.heartbeat
    (home.path / "seen").mkdir(exist_ok=True)

    def last_certificate(name: str) -> bytes:
        with suppress(FileNotFoundError, FederationError):
            return home.seen(name).read_bytes()
        return b""

    def sign_in(manager: Any, request: Any, fl_ctx: Any, client_type: str) -> Any:
        name = str(request.get_header(CellMessageHeaderKeys.CLIENT_NAME))
        if name == ADMIN:
            return authenticate(manager, request, fl_ctx, client_type)
        certificate = request.payload.get(IdentityChallengeKey.CERT) or b""
        if not admits(home, name, certificate):
            return _turn_away(fl_ctx, name)
        if client := authenticate(manager, request, fl_ctx, client_type):
            write_atomically(home.seen(name), certificate)
        return client

    def beat(manager: Any, token: str, name: str, fqcn: str, fl_ctx: Any) -> Any:
        if name == ADMIN:
            return heartbeat(manager, token, name, fqcn, fl_ctx)
        if not admits(home, name, last_certificate(name)):
            if token in manager.clients:
                manager.remove_client(token)
            return _turn_away(fl_ctx, name)
        home.seen(name).touch()
        return heartbeat(manager, token, name, fqcn, fl_ctx)

    ClientManager.authenticated_client, ClientManager.heartbeat = sign_in, beat


def _turn_away(fl_ctx: Any, name: str) -> None:
    why = f"the certificate of {name!a} is revoked"
    fl_ctx.set_prop(FLContextKey.UNAUTHENTICATED, why, sticky=False)
