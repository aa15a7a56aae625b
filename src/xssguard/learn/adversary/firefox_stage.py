"""One page load in Firefox. No debugger reports its scripts, so only their effects count."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from xssguard.errors import BrowserError
from xssguard.learn.adversary.firefox import Message, Session, launch_firefox
from xssguard.learn.adversary.pages import (
    HARNESS,
    HOST_PAGE,
    NESTED,
    UNKNOWN_FRAME,
    Trial,
    answer_for,
    order_for,
)

_RUN = "async (run, order) => JSON.stringify(await run(JSON.parse(order)))"


def _string(text: str) -> Message:
    return {"type": "string", "value": text}


async def _answer(session: Session, request: Message) -> None:
    with suppress(BrowserError):
        if answer := answer_for(request["url"], request["destination"]):
            await session.send(
                "network.provideResponse",
                request=request["request"],
                statusCode=answer.status,
                headers=[{"name": n, "value": _string(v)} for n, v in answer.headers.items()],
                body=_string(answer.body),
            )
        else:
            await session.send("network.failRequest", request=request["request"])


class FirefoxStage:
    """A host page in a browser of its own, since a page that hangs takes its neighbours along."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._cleanup = AsyncExitStack()
        self._answering: set[asyncio.Task[None]] = set()
        self._tab, self._was_navigated = "", False
        session.on_event = self._request_seen

    @classmethod
    async def open(cls) -> "FirefoxStage":
        async with AsyncExitStack() as stack:
            stage = cls(await stack.enter_async_context(launch_firefox()))
            await stage._set_up()
            stage._cleanup = stack.pop_all()
        return stage

    async def _set_up(self) -> None:
        send = self._session.send
        wanted = {"alwaysMatch": {"unhandledPromptBehavior": {"default": "dismiss"}}}
        granted = (await send("session.new", capabilities=wanted))["capabilities"]
        self.version = str(granted["browserVersion"])
        await send("session.subscribe", events=["network.beforeRequestSent"])
        await send("network.addIntercept", phases=["beforeRequestSent"])
        await send("script.addPreloadScript", functionDeclaration=NESTED)
        self._tab, *_ = await self._tabs()
        await send("browsingContext.navigate", context=self._tab, url=HOST_PAGE, wait="complete")
        self._run = {"handle": (await self._call(HARNESS, ownership="root"))["handle"]}

    def _request_seen(self, event: Message) -> None:
        # A sample that navigates the host page also stops what its neighbours were loading.
        self._was_navigated |= event["context"] == self._tab and bool(event["navigation"])
        if event["isBlocked"]:
            task = asyncio.create_task(_answer(self._session, event["request"]))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

    async def _tabs(self) -> list[str]:
        tree = await self._session.send("browsingContext.getTree", maxDepth=0)
        return [tab["context"] for tab in tree["contexts"]]

    async def _call(self, function: str, *arguments: Message, ownership: str = "none") -> Message:
        outcome = await self._session.send(
            "script.callFunction",
            functionDeclaration=function,
            arguments=arguments,
            target={"context": self._tab},
            awaitPromise=True,
            resultOwnership=ownership,
        )
        if outcome["type"] != "success":
            raise BrowserError(f"The harness failed: {outcome['exceptionDetails']['text']}")
        return dict(outcome["result"])

    async def perform(self, trials: Sequence[Trial], patience: float) -> set[int] | None:
        """The indexes of the trials that ran, or None if the page hung or was destroyed."""
        try:
            return await asyncio.wait_for(self._perform(trials), patience)
        except (TimeoutError, BrowserError):
            return None

    async def _perform(self, trials: Sequence[Trial]) -> set[int]:
        self._was_navigated = False
        reply = await self._call(_RUN, self._run, _string(order_for(trials)))
        report = json.loads(reply["value"])
        for popup in set(await self._tabs()) - {self._tab}:
            await self._session.send("browsingContext.close", context=popup)
        ran = {index for index, frame in enumerate(report["frames"]) if frame["marked"]}
        return {*ran, UNKNOWN_FRAME} if report["strayMarker"] or self._was_navigated else ran

    async def close(self) -> None:
        await self._cleanup.aclose()
