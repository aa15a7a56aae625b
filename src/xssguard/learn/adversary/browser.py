"""Start the Chromium on PATH so that it can reach nothing."""

import shutil

from playwright.async_api import Browser, Error, Playwright

from xssguard.errors import BrowserError

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")

# The oracle answers every request that it is shown. These cover what it is never shown: sockets,
# preconnects, speculative loads and the browser's own traffic. The wildcard matches literal
# addresses too, and WebRTC may use only a proxy, of which there is none.
SEALING_FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--no-pings",
)
THRIFT_FLAGS = ("--disable-gpu", "--disable-site-isolation-trials")


async def launch(playwright: Playwright) -> Browser:
    program = next(filter(None, map(shutil.which, PROGRAMS)), None)
    if program is None:
        raise BrowserError("Chromium is not on PATH. Install it, for example with apt.")
    try:
        return await playwright.chromium.launch(
            executable_path=program, args=[*SEALING_FLAGS, *THRIFT_FLAGS]
        )
    except Error as error:
        raise BrowserError(f"{program} did not start: {error.message.splitlines()[0]}") from error
