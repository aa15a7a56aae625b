"""What each worker serves: the gateway or the decision service, and health and metrics."""

import asyncio
from functools import partial
from typing import Any

from xssguard.alerts import metrics
from xssguard.asgi import GuardMiddleware
from xssguard.gateway.forwarding import Forwarder
from xssguard.gateway.protocol import EdgeProtocol
from xssguard.gateway.proxies.agent import Agent
from xssguard.gateway.proxies.connections import HttpOrSpop
from xssguard.gateway.tokens import Token
from xssguard.gateway.upstream import Upstream
from xssguard.guard import Guard
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.transport.asgi_io import App, Receive, Scope, Send, respond, respond_plainly
from xssguard.transport.enforcer import Enforcer

_ADMIN_PATHS = ("/healthz", "/readyz", "/metrics")


class Service:
    """A gateway's own port belongs wholly to the site, so its health is on `admin_port` alone."""

    def __init__(self, guard: Guard, settings: ServerSettings, admin_port: int | None) -> None:
        self._admin_port = admin_port
        self._upstream: Upstream | None = None
        self._forwarder: Forwarder | None = None
        self._app: App
        self.protocol: Any = EdgeProtocol
        if settings.upstream:
            self._upstream = Upstream(settings.upstream, settings)
            self._forwarder = Forwarder(self._upstream, guard)
            self._app = middleware = GuardMiddleware(self._forwarder, guard)
            self.enforcer = middleware.enforcer
        else:
            # A gateway has no use for FastAPI, which is slow to import.
            from xssguard.gateway.api import DecisionService

            self.enforcer, token = Enforcer(guard), Token(settings.token_env)
            self._app = DecisionService(self.enforcer, token)
            self.protocol = partial(HttpOrSpop, Agent(self.enforcer, token), admin_port)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif self._is_for_admin(scope):
            await self._admin(scope, send)
        else:
            await self._app(scope, receive, send)

    def _is_for_admin(self, scope: Scope) -> bool:
        # `server` is the listening socket's own address, which no header can change.
        if self._admin_port is not None:
            return bool(scope["server"] and scope["server"][1] == self._admin_port)
        return self._upstream is None and scope["path"] in _ADMIN_PATHS

    async def _admin(self, scope: Scope, send: Send) -> None:
        path = scope["path"]
        if path not in _ADMIN_PATHS:
            await respond_plainly(scope, send, 404, f"Use {', '.join(_ADMIN_PATHS)}.")
        elif path == "/metrics":
            text = await asyncio.to_thread(metrics.render)
            headers = [("content-type", metrics.CONTENT_TYPE), ("content-length", str(len(text)))]
            await respond(scope, send, 200, headers, text)
        elif path == "/readyz" and self._upstream and not await self._upstream.is_reachable():
            await respond_plainly(scope, send, 503, "The upstream cannot be reached.")
        else:
            await respond_plainly(scope, send, 200, "ok")

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        self.enforcer.watch_files()
        await send({"type": "lifespan.startup.complete"})
        await receive()
        if self._forwarder:
            await self._forwarder.close()
        await send({"type": "lifespan.shutdown.complete"})
