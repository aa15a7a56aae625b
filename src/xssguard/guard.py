"""The one core behind every adapter: no sockets, no await."""

from __future__ import annotations

import logging
import threading
import traceback
from collections.abc import Callable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from xssguard.errors import XssGuardError
from xssguard.inputs.extract import extract
from xssguard.inputs.fields import Extraction, Field
from xssguard.inputs.request import Request
from xssguard.limits import Limits
from xssguard.policy.judging import judge
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.senders import find_sender
from xssguard.policy.state import Sources, State, load_state
from xssguard.verdict import Context, Gap, GapKind, Place, Verdict

if TYPE_CHECKING:
    from xssguard.policy.config import Config

log = logging.getLogger("xssguard")


class Guard:
    """Judges values and requests. One serves many threads, and survives a fork.

    `config` is an xssguard.toml or a `Config`; no file is read unless it is named. `model` is a
    bundle's folder, and overrides the configuration's.
    """

    def __init__(
        self,
        config: Config | str | PathLike[str] | None = None,
        model: str | PathLike[str] | None = None,
    ) -> None:
        self._config = Path(config).absolute() if isinstance(config, str | PathLike) else config
        self._model = None if model is None else Path(model).absolute()
        self._reloading = threading.Lock()
        self._sources = Sources()
        self._state = load_state(self._config, self._model, self._sources)

    @property
    def config(self) -> Config:
        return self._state.config or _default_config()

    @property
    def model_id(self) -> str:
        return self._state.model_id

    def route(self, request: Request) -> RoutePolicy:
        return self._state.router.match(request)

    def sender(self, request: Request) -> str | None:
        return find_sender(request, self._state.trusted_proxies)

    def check(self, text: str, context: Context | str | None = None) -> Verdict:
        """Judge one value. Pass `context` if you know where the page puts it."""
        if not isinstance(text, str):
            raise TypeError(f"check() takes a str, not {type(text).__name__}")
        try:
            known = None if context is None else Context(context)
        except ValueError:
            raise ValueError(f"{context!r} is not a context. Use: {', '.join(Context)}") from None
        state = self._state
        return _decide(state, state.router.default, lambda limits: _value(text, limits), known)

    def inspect(self, request: Request) -> Verdict:
        state = self._state
        return _decide(state, state.router.match(request), lambda limits: extract(request, limits))

    def inspect_message(self, handshake: Request, text: str) -> Verdict:
        """Judge a WebSocket text message under the route of its handshake."""
        state = self._state
        return _decide(state, state.router.match(handshake), lambda limits: _value(text, limits))

    def sanitise(self, request: Request, verdict: Verdict) -> Request | None:
        """`request` with its offending fields cleaned, or None if it has to be blocked."""
        return None

    def reload(self) -> bool:
        """Read the configuration, rules, lists and model again if any of their files changed.

        True if a new state is now in force. A bad file is logged once, and changes nothing.
        """
        if not self._sources.changed() or not self._reloading.acquire(blocking=False):
            return False
        sources = Sources()
        try:
            self._state = load_state(self._config, self._model, sources)
        except (XssGuardError, OSError) as error:
            log.error("Not reloaded; the previous policy and model stay in force. %s", error)
            return False
        finally:
            self._sources = sources
            self._reloading.release()
        log.info("Reloaded, with model %s.", self._state.model_id)
        return True


@cache
def _default_config() -> Config:
    from xssguard.policy.config import Config

    return Config()


def _value(text: str, limits: Limits) -> Extraction:
    if len(text) > limits.text_bytes:
        reason = f"the value is longer than {limits.text_bytes} bytes"
        gap = Gap(kind=GapKind.TOO_LARGE, field="value", reason=reason, setting="limits.text_bytes")
        return Extraction([], [gap])
    return Extraction([Field(Place.VALUE, "", text)], [])


def _decide(
    state: State,
    route: RoutePolicy,
    read: Callable[[Limits], Extraction],
    context: Context | None = None,
) -> Verdict:
    try:
        fields, unread = read(route.limits)
        findings, score, gaps = judge(state, route, fields, context)
        gaps = [*unread, *gaps]
    except Exception as error:
        # An exception's message may quote traffic, so only its type and place are logged.
        where = "".join(traceback.format_tb(error.__traceback__))
        log.error("Inspection failed with %s:\n%s", type(error).__name__, where)
        reason = f"inspection failed with {type(error).__name__}"
        findings, score, gaps = [], 0.0, [Gap(kind=GapKind.FAILURE, field="", reason=reason)]
    return Verdict(
        action=route.action(findings, gaps),
        score=score,
        findings=tuple(findings),
        gaps=tuple(gaps),
        model_id=state.model_id,
    )
