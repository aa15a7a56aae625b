"""Keep the connections on which proxies speak SPOP. They share a port with HTTP."""

import asyncio
from typing import Any

from xssguard.alerts.notices import notice, trace
from xssguard.gateway.protocol import EdgeProtocol
from xssguard.gateway.proxies.agent import START_BYTES, Agent, Rest
from xssguard.gateway.proxies.spop import Frame, FrameError, Kind, Value, write_ack, write_items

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
        connection = SpopConnection(self._agent, self.connections, self.timeout_keep_alive)
        self.transport.set_protocol(connection)
        connection.connection_made(self.transport)
        connection.data_received(data)


class SpopConnection(asyncio.StreamReaderProtocol):
    """One question at a time, so that a proxy's connections spread its load over the workers."""

    def __init__(self, agent: Agent, connections: set[Any], idle_seconds: float) -> None:
        super().__init__(asyncio.StreamReader(START_BYTES), self._serve)
        self._agent, self._connections, self._idle_seconds = agent, connections, idle_seconds
        self._gone = asyncio.Event()
        self._is_busy = self._is_stopping = False
        self._room = _MOST_FRAME_BYTES
        self._writer: asyncio.StreamWriter | None = None
        connections.add(self)

    def shutdown(self) -> None:
        """uvicorn calls this as it stops, and waits until we have left `connections`."""
        self._is_stopping = True
        if self._writer and not self._is_busy:
            self._writer.close()

    def eof_received(self) -> bool:
        super().eof_received()
        return False

    def connection_lost(self, exc: Exception | None) -> None:
        self._gone.set()
        self._connections.discard(self)
        super().connection_lost(exc)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        try:
            while not self._is_stopping and await self._exchange(reader, writer):
                self._is_busy = False
        except FrameError as error:
            writer.write(_goodbye(_INVALID_FRAME, str(error)))
        except TimeoutError:
            writer.transport.abort()
        except (OSError, EOFError):
            pass
        except Exception as error:
            notice(f"Answering a proxy failed with {trace(error)}")
        finally:
            writer.close()

    async def _exchange(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """Whether the connection goes on."""
        async with asyncio.timeout(self._idle_seconds):
            await writer.drain()
            size = int.from_bytes(await reader.readexactly(4))
            self._is_busy = True
            frame = Frame(await reader.readexactly(min(size, START_BYTES)))
        rest = Rest(reader, max(size - START_BYTES, 0))
        if frame.kind == Kind.GOODBYE:
            writer.write(_goodbye(_NORMAL, "normal"))
            return False
        if frame.kind == Kind.HELLO:
            answer = self._greet(frame.items())
        elif frame.kind == Kind.NOTIFY:
            actions = await self._agent.answer(frame, size, rest, self._gone, self._room)
            answer = write_ack(frame.ids, actions)
        else:
            answer = b""
        while rest.size:
            async with asyncio.timeout(self._idle_seconds):
                await rest.read()
        writer.write(answer)
        return True

    def _greet(self, hello: dict[bytes, Value]) -> bytes:
        versions, most = hello.get(b"supported-versions"), hello.get(b"max-frame-size")
        if not isinstance(versions, bytes) or b"2." not in versions:
            raise FrameError("only version 2.0 is supported")
        if not isinstance(most, int) or most < _LEAST_FRAME_BYTES:
            raise FrameError("max-frame-size is missing or too small")
        most = min(most, _MOST_FRAME_BYTES)
        self._room = most - _MOST_METADATA_BYTES
        items: dict[str, str | int] = {"version": "2.0", "max-frame-size": most, "capabilities": ""}
        return write_items(Kind.AGENT_HELLO, items)


def _goodbye(status: int, message: str) -> bytes:
    return write_items(Kind.AGENT_GOODBYE, {"status-code": status, "message": message})
