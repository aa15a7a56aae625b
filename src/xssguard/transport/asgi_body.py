"""Read an ASGI request's body into a spool, and give the application the same bytes."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from xssguard.inputs.request import Request
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.transport.asgi_io import Message, Receive, unless_client_leaves
from xssguard.transport.scheduler import LARGE_BYTES, scheduler
from xssguard.transport.spool import MEMORY_BYTES, STALLED, TOO_SLOW, Spool
from xssguard.verdict import Action, Gap

# Reading is work too, so past `LARGE_BYTES` a body slows to this rate while others are served.
_BUSY_BYTES_A_SECOND = 25_000_000

_Result = TypeVar("_Result")


class RecordedBody:
    """`gap` says why recording stopped short. What was not recorded still reaches `receive`."""

    def __init__(self, receive: Receive, settings: ServerSettings, route: RoutePolicy) -> None:
        self.spool = Spool(settings, route)
        self.gap: Gap | None = None
        self.complete = False
        self.disconnected = False
        self._receive = receive
        self._settings = settings
        self._route = route
        self._incoming: asyncio.Future[Message] | None = None
        self._unrecorded: Message | None = None
        self._replayed = 0
        self._replayed_end = False

    @property
    def settled(self) -> bool:
        return self.complete or self.disconnected or self.gap is not None

    async def read_all(self, head: Request) -> None:
        declared = head.header("content-length") or ""
        if self._route.on_gap is Action.BLOCK and declared.isdecimal() and len(declared) < 100:
            self.gap = self.spool.check_size(int(declared))
        clock = asyncio.get_running_loop().time
        deadline, idle = clock() + self._settings.body_seconds, self._settings.body_idle_seconds
        while not self.settled:
            left, before = deadline - clock(), self.spool.size
            if left <= 0 or not await self.read_next(min(left, idle)):
                self.gap = TOO_SLOW if left <= idle else STALLED
            elif before > LARGE_BYTES and scheduler().is_busy:
                await asyncio.sleep((self.spool.size - before) / _BUSY_BYTES_A_SECOND)

    async def unless_client_leaves(self, work: "asyncio.Future[_Result]") -> _Result | None:
        return await unless_client_leaves(
            work, self._next_message, lambda message: message["type"] == "http.disconnect"
        )

    async def read_ahead(self, seconds: float) -> None:
        """Record what arrives at once, which is the whole of most bodies."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        while not self.settled and self.spool.size < MEMORY_BYTES and clock() < deadline:
            await self.read_next(deadline - clock())

    async def read_next(self, seconds: float | None) -> bool:
        """False if nothing came in time."""
        if seconds is None and self._incoming is None:
            message = await self._receive()
        else:
            incoming = self._next_message()
            await asyncio.wait([incoming], timeout=seconds)
            if not incoming.done():
                return False
            self._incoming = None
            message = incoming.result()
        await self._record(message)
        return True

    async def receive(self) -> Message:
        if self._replayed < self.spool.size or (self.complete and not self._replayed_end):
            return await self._replay()
        if message := self._unrecorded:
            self._unrecorded = None
            return message
        if self._incoming is None:
            return await self._receive()
        message = await asyncio.shield(self._incoming)
        self._incoming = None
        return message

    def streaming(self, on_settled: Callable[[], Awaitable[object]]) -> Receive:
        """A `receive` that records each chunk as it passes."""
        one_reader = asyncio.Lock()

        async def receive() -> Message:
            async with one_reader:
                while not self.settled and self._replayed == self.spool.size:
                    await self.read_next(None)
                if self.settled:
                    await on_settled()
            return await self.receive()

        return receive

    def skip_recorded(self) -> None:
        self._replayed, self._replayed_end = self.spool.size, True

    def close(self) -> None:
        if self._incoming is not None:
            self._incoming.cancel()
        self.spool.close()

    def _next_message(self) -> "asyncio.Future[Message]":
        # Kept until it is read: cancelling a server's `receive` could lose a message.
        self._incoming = self._incoming or asyncio.ensure_future(self._receive())
        return self._incoming

    async def _record(self, message: Message) -> None:
        if message["type"] != "http.request":
            self.disconnected, self._unrecorded = True, message
            return
        chunk = message.get("body", b"")
        if self.spool.needs_disk(chunk):
            # Like a server's `receive`, this must lose nothing if the caller gives up waiting.
            writing = asyncio.get_running_loop().run_in_executor(None, self.spool.add, chunk)
            try:
                await asyncio.shield(writing)
            finally:
                await asyncio.wait([writing])
                self._note(message, writing.result())
        else:
            self._note(message, self.spool.add(chunk))

    def _note(self, message: Message, gap: Gap | None) -> None:
        if gap:
            self.gap, self._unrecorded = gap, message
        else:
            self.complete = not message.get("more_body", False)

    async def _replay(self) -> Message:
        start = self._replayed
        if self.spool.on_disk and start < self.spool.size:
            chunk = await asyncio.to_thread(self.spool.read, start)
        else:
            chunk = self.spool.read(start, self.spool.size)
        self._replayed += len(chunk)
        self._replayed_end = self.complete and self._replayed == self.spool.size
        return {"type": "http.request", "body": chunk, "more_body": not self._replayed_end}
