"""Answer HAProxy's SPOE, and our scripts for nginx and Traefik, which speak its protocol too.

A question is one frame, in which the proxy's words stand beside the client's and not among them:

    message "xssguard": token, client, method, target, headers, whole, and last of all body

The answer sets `status`: 200 allows, 500 is our own failure, and any other refuses. With it come
the refusal's `page` and a variable for each of its headers.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing
from typing import NamedTuple

from xssguard.alerts.notices import notice, trace
from xssguard.gateway.proxies.judge import CUT_SHORT, judge_in_turn
from xssguard.gateway.proxies.spop import Frame, FrameError, Value, write_variables
from xssguard.gateway.tokens import WRONG_TOKEN, Token
from xssguard.inputs.request import Request
from xssguard.policy.routes import RoutePolicy
from xssguard.transport.asgi_body import RecordedBody
from xssguard.transport.asgi_io import Message
from xssguard.transport.enforcer import Enforcer
from xssguard.transport.refusals import Refusal
from xssguard.transport.spool import CHUNK_BYTES
from xssguard.verdict import Gap

# The head must end within so much of a frame. What follows is spooled as it comes.
START_BYTES = 128 * 1024
ALLOWED = write_variables({"status": 200})
_NOT_OURS = "The proxy's question is not the one that `xssguard recipe` writes."


class Question(NamedTuple):
    """`start` is as much of the body as has come, and `gap` says whether the proxy cut it short."""

    head: Request
    route: RoutePolicy
    start: bytes
    gap: Gap | None
    is_complete: bool


class Rest:
    """What is still to come of a frame."""

    def __init__(self, read: Callable[[int], Awaitable[bytes]], size: int) -> None:
        self.size = size
        self._read = read

    async def read(self) -> bytes:
        chunk = await self._read(min(self.size, CHUNK_BYTES))
        self.size -= len(chunk)
        return chunk


class Agent:
    def __init__(self, enforcer: Enforcer, token: Token) -> None:
        self._enforcer = enforcer
        self._token = token
        self._unscreened: list[tuple[Question, Callable[[bool], None]]] = []

    def read(self, frame: Frame) -> Question | Refusal:
        try:
            name, said = frame.message()
        except FrameError:
            name, said = b"", {}
        if frame.missing and next(reversed(said), None) != b"body":
            return _plain(431, "The request's headers are too large.")
        if not self._token.accepts(_text(said, b"token")):
            return _plain(401, WRONG_TOKEN)
        if name != b"xssguard" or frame.position != frame.size or not (head := _head(said)):
            notice(_NOT_OURS)
            return _plain(400, _NOT_OURS)
        gap = None if said.get(b"whole") == 1 else CUT_SHORT
        route = self._enforcer.route(head)
        return Question(head, route, _text(said, b"body"), gap, not frame.missing)

    def screen(self, question: Question | Refusal, tell: Callable[[bool], None]) -> None:
        """Tells whether the first stage allows it, once the loop has read all that has come."""
        if isinstance(question, Refusal) or question.gap or not question.is_complete:
            tell(False)
            return
        if not self._unscreened:
            asyncio.get_running_loop().call_soon(self._screen_together)
        self._unscreened.append((question, tell))

    def _screen_together(self) -> None:
        waiting, self._unscreened = self._unscreened, []
        asked = [(question.head, question.route, question.start) for question, _ in waiting]
        try:
            allowed = self._enforcer.allow_plain(asked, "proxy")
        except Exception as error:
            notice(f"Screening failed with {trace(error)}")
            allowed = [False] * len(asked)
        for (_, tell), is_allowed in zip(waiting, allowed, strict=True):
            tell(is_allowed)

    async def answer(
        self, question: Question | Refusal, rest: Rest, gone: asyncio.Event, room: int
    ) -> bytes:
        """The actions, in at most `room` bytes."""
        refusal = (
            question if isinstance(question, Refusal) else await self._refusal(question, rest, gone)
        )
        if refusal is None:
            return ALLOWED
        headers = {name.replace("-", "_"): value for name, value in refusal.headers}
        del headers["content_length"]
        actions = write_variables({"status": refusal.status, **headers, "page": refusal.body})
        if len(actions) <= room:
            return actions
        # To HAProxy, a frame that is too large is our failure, which may let the request pass.
        notice("The refusal page does not fit the proxy's frames. Raise HAProxy's tune.bufsize.")
        return write_variables(
            {"status": refusal.status, "x_incident_id": headers.get("x_incident_id", "")}
        )

    async def _refusal(self, question: Question, rest: Rest, gone: asyncio.Event) -> Refusal | None:
        head, route, start, gap, _ = question
        pieces = [start]

        async def receive() -> Message:
            if not pieces and not rest.size:
                await gone.wait()
                return {"type": "http.disconnect"}
            chunk = pieces.pop() if pieces else await rest.read()
            return {"type": "http.request", "body": chunk, "more_body": rest.size > 0}

        with closing(RecordedBody(receive, self._enforcer.settings, route)) as body:
            await (body.read_all(head) if rest.size else body.read_next(None))
            gap = body.gap or gap
            ruling = await judge_in_turn(self._enforcer, head, route, body, gap, "proxy")
        if ruling is None:
            raise ConnectionResetError
        return ruling.refusal


def _head(said: Mapping[bytes, Value]) -> Request | None:
    method, target = _text(said, b"method"), _text(said, b"target")
    if not method or not target or said.get(b"headers") is None:
        return None
    lines = _text(said, b"headers").split(b"\r\n")
    headers = [line.partition(b": ")[::2] for line in lines if line]
    client = _text(said, b"client").decode("latin-1") or None
    return Request(method, target, headers, client=client)


def _text(said: Mapping[bytes, Value], name: bytes) -> bytes:
    value = said.get(name)
    return value if isinstance(value, bytes) else b""


def _plain(status: int, text: str) -> Refusal:
    body = f"{text}\n".encode()
    headers = [("content-type", "text/plain; charset=utf-8"), ("content-length", str(len(body)))]
    return Refusal(status, headers, body)
