"""The one host that the gateway talks to, through a client with every convenience switched off."""

import asyncio
import re
import ssl
from collections.abc import Iterable, Mapping

import aiohttp
from aiohttp import http_writer
from yarl import URL

from xssguard.alerts import metrics
from xssguard.alerts.notices import cause, notice
from xssguard.errors import ConfigError
from xssguard.gateway.protocol import EMPTY_QUERY
from xssguard.gateway.responses import HintedResponse
from xssguard.inputs.request import Header
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.transport.asgi_io import Scope, Send, respond_plainly

_ORIGIN = re.compile(rb"https?://[^/?#]*+", re.IGNORECASE)
_LINE_BREAK = re.compile(r"[\r\n\0]")
_HEADER_BYTES = 64 * 1024
# Less than gunicorn's 2 s, so that the upstream never closes a connection just as we reuse it.
_KEEP_ALIVE_SECONDS = 1.5


def _serialise_head(status_line: str, headers: Mapping[str, str]) -> bytes:
    lines = [status_line, *(f"{name}: {value}" for name, value in headers.items())]
    if _LINE_BREAK.search("".join(lines)):
        raise ValueError("a header holds a line break")
    return "\r\n".join([*lines, "", ""]).encode("utf-8", "surrogateescape")


# aiohttp's own silently drops bytes that are not UTF-8, and offers no hook. That would damage
# Latin-1 cookies, and turn an inspected `<scr\xffipt>` into a `<script>` that nobody inspected.
http_writer._serialize_headers = _serialise_head


class Upstream:
    def __init__(self, url: str, settings: ServerSettings) -> None:
        self.settings = settings
        self._origin = URL(url)
        try:
            self._tls = ssl.create_default_context(cafile=settings.upstream_ca)
        except OSError as error:
            raise ConfigError(
                f"server.upstream_ca: {settings.upstream_ca} is not a readable PEM certificate."
            ) from error

    def session(
        self, middleware: aiohttp.ClientMiddlewareType, *, for_one_client: bool = False
    ) -> aiohttp.ClientSession:
        """Each session has a pool of connections of its own."""
        idle = self.settings.client_seconds if for_one_client else _KEEP_ALIVE_SECONDS
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=idle, ssl=self._tls),
            response_class=HintedResponse,
            middlewares=[middleware],
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=["accept", "accept-encoding", "content-type", "user-agent"],
            auto_decompress=False,
            trust_env=False,
            timeout=aiohttp.ClientTimeout(total=None, connect=self.settings.connect_seconds),
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
            max_headers=1000,
        )

    def url(self, scope: Scope) -> URL | None:
        """None for a target that is no path. The target never has a say in the host."""
        path = scope["raw_path"]
        if origin := _ORIGIN.match(path):
            path = path[origin.end() :] or b"/"
        method = scope.get("method", "GET").upper()
        if method == "CONNECT" or not (
            path.startswith(b"/") or (method, path) == ("OPTIONS", b"*")
        ):
            return None
        if scope["query_string"] or EMPTY_QUERY in scope.get("extensions", ()):
            path += b"?" + scope["query_string"]
        # All of it goes in as an encoded path, the one part that yarl leaves as it is.
        return URL.build(
            scheme=self._origin.scheme,
            authority=self._origin.raw_authority,
            path=path.decode("utf-8", "surrogateescape"),
            encoded=True,
        )

    async def is_reachable(self) -> bool:
        try:
            async with asyncio.timeout(self.settings.connect_seconds):
                _, writer = await asyncio.open_connection(self._origin.raw_host, self._origin.port)
        except OSError:
            return False
        writer.close()
        return True


def as_text(headers: Iterable[Header]) -> list[tuple[str, str]]:
    return [(n.decode("latin-1"), v.decode("utf-8", "surrogateescape")) for n, v in headers]


def record_failure(reason: str, error: BaseException) -> None:
    metrics.UPSTREAM_ERRORS.labels(reason).inc()
    notice(f"The upstream failed ({reason}): {cause(error)}.")


async def answer_failure(scope: Scope, send: Send, error: BaseException) -> None:
    if isinstance(error, TimeoutError):
        record_failure("timeout", error)
        await respond_plainly(scope, send, 504, "The site took too long to answer.")
        return
    unreachable = isinstance(error, aiohttp.ClientConnectorError)
    record_failure("unreachable" if unreachable else "bad-response", error)
    await respond_plainly(scope, send, 502, "The site could not be reached.")
