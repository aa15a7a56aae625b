"""One page load in Chromium: many placements, each in its own frame, and those where script ran."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from playwright.async_api import Browser, Error, JSHandle, Page, Route

from xssguard.learn.adversary.pages import (
    HARNESS,
    HOST_PAGE,
    UNKNOWN_FRAME,
    Trial,
    answer_for,
    order_for,
)
from xssguard.learn.adversary.witness import Witness


async def _answer(route: Route) -> None:
    with suppress(Error):
        if answer := answer_for(route.request.url, route.request.resource_type):
            await route.fulfill(status=answer.status, headers=answer.headers, body=answer.body)
        else:
            await route.abort()


class Stage:
    """A host page in a browser context that answers or aborts every request itself."""

    def __init__(self, page: Page, witness: Witness, run: JSHandle, version: str) -> None:
        self._page, self._witness, self._run, self.version = page, witness, run, version
        self._spoilt: list[int] = []

    @classmethod
    async def open(cls, browser: Browser) -> "Stage":
        context = await browser.new_context(accept_downloads=False)
        await context.route("**/*", _answer)
        page = await context.new_page()
        await page.goto(HOST_PAGE)
        witness = await Witness.attach(page)
        return cls(page, witness, await page.evaluate_handle(HARNESS), browser.version)

    async def perform(self, trials: Sequence[Trial], patience: float) -> set[int] | None:
        """The indexes of the trials that ran, or None if the page hung or was destroyed."""
        try:
            return await asyncio.wait_for(self._perform(trials), patience)
        except (TimeoutError, Error):
            return None

    async def _perform(self, trials: Sequence[Trial]) -> set[int]:
        self._witness.forget()
        order = order_for(trials, self._spoilt)
        report = await self._run.evaluate("(run, order) => run(JSON.parse(order))", order)
        await self._witness.catch_up()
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
