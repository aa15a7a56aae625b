"""The one core behind every adapter: no sockets, no await."""

from __future__ import annotations

import logging
import os
import threading
import traceback
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from xssguard.detect.skim import NOT_SKIMMED, Skim
from xssguard.errors import XssGuardError
from xssguard.inputs.extract import extract
from xssguard.inputs.fields import Extraction
from xssguard.inputs.request import Request
from xssguard.limits import Budget, Limits, OutOfWorkError
from xssguard.policy.judging import judge
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.senders import find_sender, parse_address
from xssguard.policy.sources import Sources
from xssguard.policy.state import State, load_state
from xssguard.policy.values import extract_message, extract_value
from xssguard.verdict import Action, Context, Finding, Gap, GapKind, Verdict

if TYPE_CHECKING:
    from xssguard.detect.operator.intelligence import Intelligence
    from xssguard.policy.config import Config

log = logging.getLogger("xssguard")
_reloading = threading.Lock()


class Guard:
    """Judges values and requests. One serves many threads, and survives a fork while it is idle.

    `config` is an xssguard.toml or a `Config`; no file is read unless it is named. `model` is a
    bundle's folder, and overrides the configuration's.
    """

    def __init__(
        self,
        config: Config | str | os.PathLike[str] | None = None,
        model: str | os.PathLike[str] | None = None,
    ) -> None:
        self._config = Path(config).absolute() if isinstance(config, str | os.PathLike) else config
        self._model = None if model is None else Path(model).absolute()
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
        return _decide(self._state, None, partial(extract_value, text), context=known)

    def inspect(self, request: Request) -> Verdict:
        if not isinstance(request, Request):
            raise TypeError("inspect() takes a Request. For saved bytes, use Request.parse(raw)")
        state, route, skim = self._state, None, NOT_SKIMMED
        # The operator's rules and lists may match what the gate passes.
        if state.rules is None and state.intelligence is None:
            try:
                route = state.router.match(request)
                if (skim := state.detector.skimmer.skim(request, route.limits)).is_clear:
                    return state.clean_verdict
            except Exception as error:
                _report_failure("Skimming", error)
        return _decide(state, request, partial(extract, request), matched=route, skim=skim)

    def inspect_message(self, handshake: Request, text: str) -> Verdict:
        """Judge a WebSocket text message under the route of its handshake."""
        return _decide(self._state, handshake, partial(extract_message, text))

    def sanitise(self, request: Request, verdict: Verdict) -> Request | None:
        """`request` with its offending values cleaned, or None if it has to be blocked."""
        if not verdict.is_attack:
            return None if verdict.action is Action.BLOCK else request
        from xssguard.sanitise.request import clean_request

        state = self._state
        try:
            cleaned = clean_request(state, state.router.match(request), request, verdict)
        except OutOfWorkError:
            return None
        except BaseException as error:
            _report_failure("Sanitising", error)
            return None
        again = _decide(state, cleaned, partial(extract, cleaned))
        new_gaps = {gap.kind for gap in again.gaps} - {gap.kind for gap in verdict.gaps}
        return None if again.is_attack or again.action is Action.BLOCK or new_gaps else cleaned

    def reload(self) -> bool:
        """Read the configuration, rules, lists and model again if any of their files changed.

        True if a new state is now in force. A bad file is logged once, and changes nothing.
        A file that may be half-written is left for a later call.
        """
        with _reloading:
            try:
                state = self._sources.reload(partial(load_state, self._config, self._model))
            except Exception as error:
                log.error(
                    "Not reloaded; the previous policy and model stay in force. %s",
                    error,
                    exc_info=not isinstance(error, XssGuardError | OSError),
                )
                return False
            if state is None:
                return False
            self._state = state
        log.info("Reloaded, with model %s.", self.model_id)
        return True


def _renew_lock() -> None:
    """A child forked in mid-reload would inherit a lock that nobody releases."""
    global _reloading
    _reloading = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


@cache
def _default_config() -> Config:
    from xssguard.policy.config import Config

    return Config()


def _decide(
    state: State,
    request: Request | None,
    read: Callable[[Limits], Extraction],
    context: Context | None = None,
    matched: RoutePolicy | None = None,
    skim: Skim = NOT_SKIMMED,
) -> Verdict:
    route = matched or state.router.default
    try:
        if request is not None and matched is None:
            route = state.router.match(request)
        fields, unread, work = read(route.limits)
        budget = Budget(max(work - skim.work, 0))
        budget.inert.update(skim.inert)
        findings, score, gaps = judge(state, route, fields, budget, context)
        gaps = unread + gaps
        if request is not None and state.intelligence is not None:
            findings += _listed_sender(state, state.intelligence, request)
    except BaseException as error:
        _report_failure("Inspection", error)
        reason = f"inspection failed with {type(error).__name__}"
        gap = Gap(kind=GapKind.FAILURE, field="request", reason=reason)
        findings, score, gaps = [], 0.0, [gap]
    return Verdict(
        action=route.action(findings, gaps),
        score=score,
        findings=tuple(findings),
        gaps=tuple(gaps),
        model_id=state.model_id,
    )


def _listed_sender(state: State, lists: Intelligence, request: Request) -> list[Finding]:
    address = parse_address(find_sender(request, state.trusted_proxies) or "")
    # Public lists often hold the private ranges, and our own proxies' health checks come from them.
    if address is None or any(address in network for network in state.trusted_proxies):
        return []
    finding = lists.find_sender(address)
    return [finding] if finding else []


def _report_failure(stage: str, error: BaseException) -> None:
    # A panic in a Rust library is no Exception, and its class cannot be imported.
    if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
        raise error
    # The message may quote traffic, so only the type and the place are logged.
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s failed with %s:\n%s", stage, type(error).__name__, where)
