"""Chromium's debugger, which names each script as it is about to run, whatever it calls."""

from collections import defaultdict
from typing import Any, Self

from playwright.async_api import CDPSession, Page

from xssguard.learn.adversary.pages import UNKNOWN_FRAME
from xssguard.learn.adversary.placements import Placement


class Witness:
    """Frames go by the order in which they were made. A nested one counts as its parent."""

    def __init__(self, debugger: CDPSession, host_frame: str) -> None:
        self._debugger, self._host_frame = debugger, host_frame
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

    @classmethod
    async def attach(cls, page: Page) -> Self:
        debugger = await page.context.new_cdp_session(page)
        await debugger.send("Page.enable")
        await debugger.send("Debugger.enable", {"maxScriptsCacheSize": 0})
        await debugger.send("Debugger.setSkipAllPauses", {"skip": True})
        return cls(debugger, (await debugger.send("Page.getFrameTree"))["frameTree"]["frame"]["id"])

    async def catch_up(self) -> None:
        # The reply comes after every event that the debugger still holds.
        await self._debugger.send("Runtime.getIsolateId")

    def forget(self) -> None:
        self.scripts.clear()
        self.navigated.clear()

    def saw_script(self, serial: int, placement: Placement) -> bool:
        if placement.framework:  # It compiles honest templates into scripts too.
            return serial in self.navigated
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
