"""A browser that can reach nothing but loopback."""

import contextlib

from playwright.sync_api import sync_playwright
from support import need_program

FLAGS = [
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
]


@contextlib.contextmanager
def chromium():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=need_program("chromium"), args=FLAGS) as browser,
    ):
        yield browser
