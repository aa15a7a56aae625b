"""Keep the connections on which proxies speak SPOP. They share a port with HTTP."""

import asyncio
from functools import partial
from typing import Any

from xssguard.alerts.notices import notice, trace
from xssguard.gateway.protocol import EdgeProtocol
from xssguard.gateway.proxies.agent import ALLOWED, START_BYTES, Agent, Question, Rest
from xssguard.gateway.proxies.spop import Frame, FrameError, Kind, Value, write_ack, write_items
from xssguard.transport.refusals import Refusal
from xssguard.transport.spool import CHUNK_BYTES

_MOST_FRAME_BYTES = 2**31
_LEAST_FRAME_BYTES = 256
# A frame's type, flags and two numbers.
_MOST_METADATA_BYTES = 25
_NORMAL, _INVALID_FRAME = 0, 4


class HttpOrSpop(EdgeProtocol):
    """SPOP opens with the length of a short frame, and no HTTP method starts with a zero byte."""

    def __init__(self, agent: Agent, admin_port: int | None, **named: Any) -> None:
        super().__init__(**named)
        self._agent, self._admin_port = agent, admin_port
        self._is_new = True

    def data_received(self, data: bytes) -> None:
        is_new, self._is_new = self._is_new, False
        if not is_new or data[0] or not self.server or self.server[1] == self._admin_port:
            super().data_received(data)
            return
        self._stop_waiting("head")
        self.connections.discard(self)
        connection = SpopConnection(
            self.transport, self._agent, self.connections, self.timeout_keep_alive
        )
        self.transport.set_protocol(connection)
        connection.data_received(data)


class SpopConnection(asyncio.Protocol):
    """Only a question that the first stage leaves open gets a task, and may be overtaken."""

    def __init__(
        self, transport: asyncio.Transport, agent: Agent, connections: set[Any], idle_seconds: float
    ) -> None:
        self._transport, self._agent = transport, agent
        self._connections, self._idle_seconds = connections, idle_seconds
        self._loop = asyncio.get_running_loop()
        self._unread = bytearray()
        self._arrived, self._gone = asyncio.Event(), asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._unanswered = 0
        self._rest = Rest(self._read, 0)
        self._is_stopping = self._is_unheard = self._is_full = False
        self._room = _MOST_FRAME_BYTES
        self._answered_at = self._loop.time()
        self._timer = self._loop.call_later(idle_seconds, self._drop_if_idle)
        connections.add(self)

    def shutdown(self) -> None:
        """uvicorn calls this as it stops, and waits until we have left `connections`."""
        self._is_stopping = True
        self._close_if_done()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._gone.set()
        self._arrived.set()
        self._connections.discard(self)

    def pause_writing(self) -> None:
        self._is_unheard = True

    def resume_writing(self) -> None:
        self._is_unheard = False
        self._loop.call_soon(self._take_frames)

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._arrived.set()
        self._take_frames()

    def _take_frames(self) -> None:
        unread = self._unread
        try:
            while unread and not (
                self._rest.size or self._is_unheard or self._transport.is_closing()
            ):
                size = int.from_bytes(unread[:4])
                if len(unread) < (end := 4 + min(size, START_BYTES)):
                    break
                frame = Frame(bytes(unread[4:end]), size)
                del unread[:end]
                self._take(frame)
        except Exception as error:
            self._fail(error)
        self._close_if_done()
        self._regulate()

    def _regulate(self) -> None:
        is_full = len(self._unread) > CHUNK_BYTES
        if is_full != self._is_full and not self._transport.is_closing():
            self._is_full = is_full
            (self._transport.pause_reading if is_full else self._transport.resume_reading)()

    def _take(self, frame: Frame) -> None:
        if frame.kind == Kind.NOTIFY:
            question = self._agent.read(frame)
            self._rest = Rest(self._read, frame.missing)
            self._unanswered += 1
            self._agent.screen(question, partial(self._answer, frame.ids, question, self._rest))
        elif frame.missing:
            raise FrameError("only a question may be so long")
        elif frame.kind == Kind.HELLO:
            self._send(self._greet(frame.items()))
        elif frame.kind == Kind.GOODBYE:
            self._send(_goodbye(_NORMAL, "normal"))
            self._transport.close()

    def _answer(self, ids: bytes, question: Question | Refusal, rest: Rest, is_plain: bool) -> None:
        if is_plain:
            self._acknowledge(ids, ALLOWED)
        else:
            task = self._loop.create_task(self._answer_in_turn(ids, question, rest))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _answer_in_turn(self, ids: bytes, question: Question | Refusal, rest: Rest) -> None:
        try:
            actions = await self._agent.answer(question, rest, self._gone, self._room)
            while rest.size:
                async with asyncio.timeout(self._idle_seconds):
                    await rest.read()
        except Exception as error:
            self._unanswered -= 1
            self._fail(error)
        else:
            self._acknowledge(ids, actions)

    async def _read(self, most: int) -> bytes:
        while not self._unread:
            if self._transport.is_closing():
                raise ConnectionResetError
            self._regulate()
            self._arrived.clear()
            await self._arrived.wait()
        chunk = bytes(self._unread[:most])
        del self._unread[:most]
        self._loop.call_soon(self._take_frames)
        return chunk

    def _acknowledge(self, ids: bytes, actions: bytes) -> None:
        self._unanswered -= 1
        self._send(write_ack(ids, actions))
        self._close_if_done()

    def _send(self, answer: bytes) -> None:
        self._answered_at = self._loop.time()
        if not self._transport.is_closing():
            self._transport.write(answer)

    def _close_if_done(self) -> None:
        if self._is_stopping and not self._unanswered and not self._unread:
            self._transport.close()

    def _fail(self, error: Exception) -> None:
        if isinstance(error, FrameError):
            self._send(_goodbye(_INVALID_FRAME, str(error)))
        elif not isinstance(error, OSError):
            notice(f"Answering a proxy failed with {trace(error)}")
        self._transport.close()

    def _drop_if_idle(self) -> None:
        idle = 0 if self._unanswered else self._loop.time() - self._answered_at
        if idle < self._idle_seconds:
            self._timer = self._loop.call_later(self._idle_seconds - idle, self._drop_if_idle)
        else:
            # `close` first sends what is buffered, which a proxy that does not read never allows.
            self._transport.abort()

    def _greet(self, hello: dict[bytes, Value]) -> bytes:
        versions, most = hello.get(b"supported-versions"), hello.get(b"max-frame-size")
        if not isinstance(versions, bytes) or b"2." not in versions:
            raise FrameError("only version 2.0 is supported")
        if not isinstance(most, int) or most < _LEAST_FRAME_BYTES:
            raise FrameError("max-frame-size is missing or too small")
        most = min(most, _MOST_FRAME_BYTES)
        self._room = most - _MOST_METADATA_BYTES
        # Without pipelining, HAProxy 2 leaves the last questions of a burst unsent until more come.
        return write_items(
            Kind.AGENT_HELLO,
            {"version": "2.0", "max-frame-size": most, "capabilities": "pipelining"},
        )


def _goodbye(status: int, message: str) -> bytes:
    return write_items(Kind.AGENT_GOODBYE, {"status-code": status, "message": message})
