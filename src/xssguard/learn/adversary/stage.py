"""One page load: many placements, each in its own frame, and the frames in which script ran."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple

from playwright.async_api import Browser, CDPSession, Error, JSHandle, Page, Route

from xssguard.learn.adversary.placements import Placement

HARNESS = (files("xssguard.learn.adversary") / "harness.js").read_text("utf-8")
HOST_PAGE = "http://page.example/"
UNKNOWN_FRAME = -1


class Trial(NamedTuple):
    placement: Placement
    value: str


async def _answer(route: Route) -> None:
    """Nothing is ever passed on. A remote script is the marker, as its host could make it."""
    request = route.request
    with suppress(Error):
        if request.url == HOST_PAGE + "?stage":
            await route.fulfill(content_type="text/html", body="<!doctype html><body>")
        elif request.resource_type == "script" and not request.url.startswith(HOST_PAGE):
            await route.fulfill(
                content_type="text/javascript",
                headers={"Access-Control-Allow-Origin": "*"},
                body="alert()",
            )
        elif request.resource_type == "document":
            # "No content" leaves the frame on its page.
            await route.fulfill(status=204)
        else:
            await route.abort()


class _Witness:
    """Follows the debugger, which names each script as it is about to run, whatever it calls.

    Frames go by the order in which the host page made them. A nested frame counts as its parent.
    """

    def __init__(self, debugger: CDPSession, host_frame: str) -> None:
        self._host_frame = host_frame
        self._serial_of: dict[str, int] = {}
        self._frames_made = 0
        self.scripts: defaultdict[int, list[bool]] = defaultdict(list)
        self.navigated: set[int] = set()
        debugger.on("Page.frameAttached", self._frame_attached)
        debugger.on("Page.frameRequestedNavigation", self._navigation_asked)
        debugger.on("Debugger.scriptParsed", lambda event: self._script_seen(event, valid=True))
        debugger.on(
            "Debugger.scriptFailedToParse", lambda event: self._script_seen(event, valid=False)
        )

    def forget(self) -> None:
        self.scripts.clear()
        self.navigated.clear()

    def saw_script(self, serial: int, placement: Placement) -> bool:
        return serial in self.navigated or any(self.scripts[serial][placement.has_script :])

    def _frame_attached(self, event: dict[str, Any]) -> None:
        if event["parentFrameId"] == self._host_frame:
            self._serial_of[event["frameId"]] = self._frames_made
            self._frames_made += 1
        elif event["parentFrameId"] in self._serial_of:
            self._serial_of[event["frameId"]] = self._serial_of[event["parentFrameId"]]

    def _script_seen(self, event: dict[str, Any], *, valid: bool) -> None:
        world = event.get("executionContextAuxData", {})
        # The browser's own error pages run script too.
        is_own = event.get("embedderName", "").startswith("chrome")
        if world.get("isDefault") and world["frameId"] in self._serial_of and not is_own:
            self.scripts[self._serial_of[world["frameId"]]].append(valid and event["length"] > 0)

    def _navigation_asked(self, event: dict[str, Any]) -> None:
        if event["reason"] == "scriptInitiated":
            self.navigated.add(self._serial_of.get(event["frameId"], UNKNOWN_FRAME))


class Stage:
    """A host page in a browser context that answers or aborts every request itself."""

    def __init__(self, page: Page, debugger: CDPSession, host_frame: str, run: JSHandle) -> None:
        self._page, self._debugger, self._run = page, debugger, run
        self._witness = _Witness(debugger, host_frame)
        self._spoilt: list[int] = []

    @classmethod
    async def open(cls, browser: Browser) -> "Stage":
        context = await browser.new_context(accept_downloads=False)
        await context.route("**/*", _answer)
        page = await context.new_page()
        await page.goto(HOST_PAGE + "?stage")
        debugger = await context.new_cdp_session(page)
        await debugger.send("Page.enable")
        await debugger.send("Debugger.enable", {"maxScriptsCacheSize": 0})
        await debugger.send("Debugger.setSkipAllPauses", {"skip": True})
        host_frame = (await debugger.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        return cls(page, debugger, host_frame, await page.evaluate_handle(HARNESS))

    async def perform(self, trials: Sequence[Trial], patience: float) -> set[int] | None:
        """The indexes of the trials that ran, or None if the page hung or was destroyed."""
        try:
            return await asyncio.wait_for(self._perform(trials), patience)
        except (TimeoutError, Error):
            return None

    async def _perform(self, trials: Sequence[Trial]) -> set[int]:
        self._witness.forget()
        pages = [
            {"before": before, "value": value, "after": after, "reparsed": placement.reparsed}
            for placement, given in trials
            for before, value, after in [placement.fill(given)]
        ]
        # As text, because Playwright's own encoding is slow and cannot carry a lone surrogate.
        order = json.dumps({"pages": pages, "spoilt": self._spoilt})
        report = await self._run.evaluate("(run, order) => run(JSON.parse(order))", order)
        # The reply comes after every event that the debugger still holds.
        await self._debugger.send("Runtime.getIsolateId")
        for popup in self._page.context.pages[1:]:
            await popup.close()
        ran = {
            index: frame["serial"]
            for index, frame in enumerate(report["frames"])
            if frame["marked"] or self._witness.saw_script(frame["serial"], trials[index].placement)
        }
        self._spoilt = list(ran.values())
        stray = report["strayMarker"] or UNKNOWN_FRAME in self._witness.navigated
        return {*ran, UNKNOWN_FRAME} if stray else set(ran)

    async def close(self) -> None:
        await self._page.context.close()
