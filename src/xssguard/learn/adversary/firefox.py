"""Start the Firefox on PATH so that it can reach nothing, and talk WebDriver BiDi to it.

Playwright's own BiDi client sends commands that the ESR releases do not know.
"""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

from xssguard.errors import BrowserError

PROGRAMS = ("firefox-esr", "firefox")
_FLAGS = ("--headless", "--no-remote", "--remote-debugging-port=0")
_SECONDS_TO_START = 120

# Firefox has no resolver rules. It must use a proxy for everything, and the proxy never answers.
SEALING_PREFERENCES = {
    "network.proxy.type": 1,
    "network.proxy.socks": "127.0.0.1",
    "network.proxy.socks5_remote_dns": True,
    "network.proxy.no_proxies_on": "",
    "network.proxy.allow_hijacking_localhost": True,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.dns.disabled": True,
    "network.prefetch-next": False,
    "network.trr.mode": 5,
    "network.http.http3.enable": False,
    "media.peerconnection.ice.proxy_only": True,
}
QUIET_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.auto": False,
    "browser.newtabpage.enabled": False,
    "browser.tabs.loadDivertedInBackground": True,  # A pop-up must not slow the page's timers.
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.security.https_first": False,
    "extensions.update.enabled": False,
    "fission.webContentIsolationStrategy": 0,
    "toolkit.telemetry.enabled": False,
}
# The second makes Firefox end itself rather than connect to another machine.
_ENVIRONMENT = {"MOZ_CRASHREPORTER_DISABLE": "1", "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}

Message = dict[str, Any]


class Session:
    """Matches each reply to its command, and hands each event to `on_event`."""

    def __init__(self, connection: ClientConnection) -> None:
        self._connection, self._ids = connection, count()
        self._waiting: dict[int, asyncio.Future[Message]] = {}
        self.on_event: Callable[[Message], object] = lambda _: None

    async def send(self, method: str, **params: object) -> Message:
        number = next(self._ids)
        reply = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            await self._connection.send(
                json.dumps({"id": number, "method": method, "params": params})
            )
            message = await reply
        except ConnectionClosed as error:
            raise BrowserError("Firefox has ended.") from error
        finally:
            del self._waiting[number]
        if message["type"] == "error":
            raise BrowserError(f"Firefox refused {method}: {message['error']}.")
        return dict(message["result"])

    async def listen(self) -> None:
        with suppress(ConnectionClosed):
            async for text in self._connection:
                if (message := json.loads(text))["type"] == "event":
                    self.on_event(message["params"])
                elif (reply := self._waiting.get(message["id"])) and not reply.done():
                    reply.set_result(message)
        for reply in self._waiting.values():
            if not reply.done():
                reply.set_exception(BrowserError("Firefox has ended."))


@asynccontextmanager
async def launch_firefox() -> AsyncIterator[Session]:
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        raise BrowserError("Firefox is not on PATH. Install firefox-esr, for example with apt.")
    with ExitStack() as stack:
        profile = Path(stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        # Bound but not listening: it refuses every connection, and no other program can take it.
        proxy = stack.enter_context(socket.socket())
        proxy.bind(("127.0.0.1", 0))
        _write_preferences(profile, proxy.getsockname()[1])
        process = subprocess.Popen(
            [program, *_FLAGS, "--profile", profile],
            env=os.environ | _ENVIRONMENT | {"HOME": str(profile)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        stack.callback(_end, process)
        address = await _address(profile, process)
        async with connect(
            address, proxy=None, max_size=None, ping_interval=None, close_timeout=0
        ) as connection:
            session = Session(connection)
            listening = asyncio.create_task(session.listen())
            stack.callback(listening.cancel)
            yield session


def _write_preferences(profile: Path, proxy_port: int) -> None:
    own = {
        "network.proxy.socks_port": proxy_port,
        "browser.download.folderList": 2,
        "browser.download.dir": str(profile),
    }
    preferences = (SEALING_PREFERENCES | QUIET_PREFERENCES | own).items()
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences)
    (profile / "user.js").write_text("".join(lines), "utf-8")


async def _address(profile: Path, process: subprocess.Popen[bytes]) -> str:
    for _ in range(_SECONDS_TO_START * 10):
        with suppress(OSError, ValueError):
            server = json.loads((profile / "WebDriverBiDiServer.json").read_text("utf-8"))
            return f"ws://{server['ws_host']}:{server['ws_port']}/session"
        if process.poll() is not None:
            break
        await asyncio.sleep(0.1)
    raise BrowserError("Firefox did not start. Check that `firefox-esr --headless` does.")


def _end(process: subprocess.Popen[bytes]) -> None:
    """With all its content processes, one of which may be in a sample's endless loop."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
