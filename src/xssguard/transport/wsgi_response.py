"""Pass a WSGI response on as it is, and see it go by."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from xssguard.transport.observing import Recording


class Relay:
    """Calls `finish` when the response has ended. Test clients often never close one."""

    def __init__(
        self,
        chunks: Iterable[bytes],
        finish: Callable[[], None],
        see: Callable[[bytes], None] | None = None,
    ) -> None:
        self._chunks, self._finish, self._see = chunks, finish, see

    def __iter__(self) -> Iterator[bytes]:
        # `yield from` would close the application's response a second time.
        for chunk in self._chunks:
            if self._see:
                self._see(chunk)
            yield chunk
        self._finish()

    def close(self) -> None:
        try:
            if hasattr(self._chunks, "close"):
                self._chunks.close()
        finally:
            self._finish()


def copy_response(
    app: WSGIApplication,
    environ: WSGIEnvironment,
    start_response: StartResponse,
    recording: Recording,
    finish: Callable[[], None],
) -> Iterable[bytes]:
    def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Callable[[bytes], None]:
        write = start_response(status, headers, *error)
        recording.start(int(status[:3]), headers)

        def copy(chunk: bytes) -> None:
            write(chunk)
            recording.add(chunk)

        return copy

    if recording.is_over:
        return app(environ, start_response)
    response = app(environ, start)
    # A server has shortcuts for a list and for its own file wrapper, which a relay would hide.
    if isinstance(response, list | tuple):
        for chunk in response:
            recording.add(chunk)
        finish()
    elif type(response) is environ.get("wsgi.file_wrapper"):
        recording.give_up("file")
    elif not recording.is_over:
        return Relay(response, finish, recording.add)
    return response
