"""Read a WSGI request's body into a spool, and give the application the same bytes."""

import contextlib
import io
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any
from wsgiref.types import WSGIEnvironment

from xssguard.inputs.request import Body
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.transport.spool import MEMORY_BYTES, STALLED, TOO_SLOW, Spool, body_gap
from xssguard.verdict import Action, Gap, GapKind

_READ_BYTES = 64 * 1024
# Between looks at the socket, and before the first: a client may send a beacon and go.
_PATIENT_SECONDS = 0.05
_BROKEN = body_gap(GapKind.UNREADABLE, "the server could not read the body")
_STILL_CHUNKED = body_gap(GapKind.UNREADABLE, "this WSGI server does not decode chunked bodies")


class RecordedInput(io.RawIOBase):
    """Reads give what was recorded, then the rest, which is recorded as it passes.

    `gap` says why recording stopped short. `on_settled` is called when it ends, either way.
    """

    def __init__(self, environ: WSGIEnvironment, settings: ServerSettings, route: RoutePolicy):
        self.spool = Spool(settings, route)
        self.gap: Gap | None = None
        self.on_settled: Callable[[], object] = lambda: None
        self._environ = environ
        self._settings = settings
        self._route = route
        self._source = environ["wsgi.input"]
        self._declared = _declared_length(environ)
        self._received = 0
        self._replayed = 0
        self._unrecorded = b""
        self._failure: Exception | None = None
        self._next_look: float | None = None
        # Frameworks ignore Content-Length when the server promises an end of file.
        self._terminated = bool(environ.get("wsgi.input_terminated"))
        self._chunked = "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower()
        if self._chunked and not self._terminated and not self._declared:
            self.gap = _STILL_CHUNKED
        self.complete = not (self._terminated or self._declared or self._chunked)

    @property
    def settled(self) -> bool:
        return self.complete or self.gap is not None

    @property
    def announced(self) -> bool:
        return bool(self._declared or self._chunked)

    @property
    def received_all(self) -> bool:
        return self.settled or 0 < self._declared <= self._received

    def stream(self) -> Any:
        """The application's `wsgi.input`."""
        return self._source if self.gap is _STILL_CHUNKED else io.BufferedReader(self)

    def read_all(self) -> None:
        refuses = self._route.on_gap is Action.BLOCK
        if refuses:
            self.gap = self.gap or self.spool.check_size(self._declared)
        deadline = time.monotonic() + self._settings.body_seconds
        with _interrupting(self._socket() if refuses else None, self._settings):
            while not self.settled:
                self._record(_READ_BYTES)
                if time.monotonic() >= deadline:
                    self.complete, self.gap = False, TOO_SLOW

    def read_small_rest(self) -> None:
        """Record what the application left unread, if the server would only have to discard it."""
        if "HTTP_EXPECT" in self._environ or self._chunked:
            return
        if self._declared - self._received <= MEMORY_BYTES and not self.settled:
            with _interrupting(self._socket(), self._settings):
                while not self.settled:
                    self._record(_READ_BYTES)

    def has_left(self) -> bool:
        """Whether the client has hung up, under servers that show their socket."""
        now = time.monotonic()
        if self._next_look is not None and now < self._next_look:
            return False
        is_first, self._next_look = self._next_look is None, now + _PATIENT_SECONDS
        # After a gap, it may be we who ended the reading.
        connection = self._socket() if self.complete and not is_first else None
        return connection is not None and _is_closed(connection)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._next(len(buffer)) if len(buffer) else b""
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(MEMORY_BYTES), b""))

    def _next(self, count: int) -> bytes:
        if self._replayed == self.spool.size and not self.settled:
            self._record(count)
            if self.settled:
                self.on_settled()
        if self._replayed < self.spool.size:
            chunk = self.spool.read(self._replayed, count)
            self._replayed += len(chunk)
        elif self._unrecorded:
            chunk, self._unrecorded = self._unrecorded[:count], self._unrecorded[count:]
        elif self._failure is not None:
            raise self._failure
        else:
            chunk = b"" if self.complete else self._read_source(count)
        return chunk

    def _record(self, count: int) -> None:
        try:
            chunk = self._read_source(count)
        except Exception as error:
            # Servers raise their own classes for broken chunking. The application gets it too.
            self._failure = error
            self.gap = STALLED if isinstance(error, TimeoutError) else _BROKEN
            return
        if gap := self.spool.add(chunk):
            self.gap, self._unrecorded = gap, chunk
        else:
            self.complete = not chunk or (not self._terminated and self._received == self._declared)

    def _read_source(self, count: int) -> bytes:
        if not self._terminated:
            count = min(count, self._declared - self._received)
        chunk: bytes = self._source.read(count) if count > 0 else b""
        self._received += len(chunk)
        return chunk

    def _socket(self) -> socket.socket | None:
        environ = self._environ
        # An HTTP/2 connection is shared with other requests.
        if not self.announced or not environ.get("SERVER_PROTOCOL", "").startswith("HTTP/1"):
            return None
        connection = environ.get("gunicorn.socket") or environ.get("werkzeug.socket")
        return connection if isinstance(connection, socket.socket) else None


class BodyReader(io.RawIOBase):
    """A sanitised body as a stream, without copying one that is mapped from a file."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._body[self._position : self._position + len(buffer)]
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)


def _is_closed(connection: socket.socket) -> bool:
    if not hasattr(select, "poll"):
        return False
    poller = select.poll()
    try:
        poller.register(connection, select.POLLIN)
        # The base class's, because a TLS socket's own cannot peek.
        return bool(poller.poll(0)) and not socket.socket.recv(connection, 1, socket.MSG_PEEK)
    except (OSError, ValueError) as error:
        return isinstance(error, ConnectionError)


def _declared_length(environ: WSGIEnvironment) -> int:
    try:
        return max(0, int(environ.get("CONTENT_LENGTH") or 0))
    except ValueError:
        return 0


@contextlib.contextmanager
def _interrupting(connection: socket.socket | None, settings: ServerSettings) -> Iterator[None]:
    """WSGI has no timeouts, so a read that blocks can be ended only through the socket."""
    if connection is None:
        yield
        return

    def stop_reading() -> None:
        with contextlib.suppress(OSError):
            # The base class's, because a TLS socket's own would stop encrypting the refusal.
            socket.socket.shutdown(connection, socket.SHUT_RD)

    timeout = connection.gettimeout()
    timer = threading.Timer(settings.body_seconds, stop_reading)
    timer.daemon = True
    timer.start()
    connection.settimeout(settings.body_idle_seconds)
    try:
        yield
    finally:
        timer.cancel()
        with contextlib.suppress(OSError):
            connection.settimeout(timeout)
