"""Browsers that can reach nothing but loopback."""

import asyncio
import contextlib
import json
from unittest.mock import patch

from playwright.sync_api import sync_playwright
from support import need_program

# The same engine with no window around it, which opens a page in a third of the time.
SHELL = "chromium-headless-shell"
FLAGS = [
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-gpu",
]


@contextlib.contextmanager
def chromium(program="chromium"):
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=need_program(program), args=FLAGS) as browser,
    ):
        yield browser


@contextlib.contextmanager
def chromium_tab():
    """A function that opens an address, and returns the value of an expression there."""
    with chromium(SHELL) as browser:
        page = browser.new_page()

        def visit(url, expression):
            page.goto(url)
            return page.evaluate(expression)

        yield visit


@contextlib.contextmanager
def firefox_tab():
    """As `chromium_tab`. All but loopback goes to a proxy that never answers."""
    from xssguard.learn.adversary.firefox import SEALING_PREFERENCES, launch_firefox

    need_program("firefox-esr")
    with asyncio.Runner() as runner:
        stack = contextlib.AsyncExitStack()
        with patch.dict(SEALING_PREFERENCES, {"network.proxy.allow_hijacking_localhost": False}):
            session = runner.run(stack.enter_async_context(launch_firefox()))

        def send(method, **parameters):
            return runner.run(asyncio.wait_for(session.send(method, **parameters), 120))

        def visit(url, expression):
            send("browsingContext.navigate", context=tab, url=url, wait="complete")
            outcome = send(
                "script.evaluate",
                expression=f"Promise.resolve({expression}).then(JSON.stringify)",
                target={"context": tab},
                awaitPromise=True,
            )
            return json.loads(outcome["result"]["value"])

        try:
            send("session.new", capabilities={})
            tab = send("browsingContext.getTree")["contexts"][0]["context"]
            yield visit
        finally:
            runner.run(stack.aclose())
