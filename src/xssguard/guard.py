"""The one core behind every adapter: no sockets, no await."""

from __future__ import annotations

import logging
import os
import threading
import traceback
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from xssguard.echo import Echoes
from xssguard.echoes.memory import StoredContent
from xssguard.errors import XssGuardError
from xssguard.forking import allow_forks, hold_forks
from xssguard.inputs.bodies.frames import read_frame
from xssguard.inputs.collector import Collector
from xssguard.inputs.extract import extract_marked, read_request, read_value
from xssguard.inputs.parts import cut_parts, remember, room_in
from xssguard.inputs.request import Request
from xssguard.inputs.sparing import SparingCollector
from xssguard.limits import Budget, OutOfWorkError
from xssguard.policy.judging import Judgement, judge
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.senders import find_sender, parse_address
from xssguard.policy.sources import Sources
from xssguard.policy.state import State, load_state
from xssguard.policy.together import Part, find_plain
from xssguard.verdict import Action, Context, Finding, Gap, GapKind, Place, Verdict
from xssguard.warming import first_requests

if TYPE_CHECKING:
    from xssguard.inputs.response import Response
    from xssguard.policy.config import Config

log = logging.getLogger("xssguard")
_reloading = threading.Lock()
# The first stage may spend this part of a request's work, on top of the rest.
_FIRST_STAGE_PART = 8


class Guard:
    """Judges values and requests. One serves many threads, and survives a fork.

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
        for request in first_requests():
            _decide(self._state, request)
            _is_cleared(self._state, request)
        self._stored = StoredContent()

    @property
    def config(self) -> Config:
        return self._state.config or _default_config()

    @property
    def model_id(self) -> str:
        return self._state.model_id

    @property
    def issued_policy(self) -> tuple[int, int]:
        """The number of the console's policy in force, and how many of its cures are declined."""
        return self._state.issued_policy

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
        return _decide(self._state, None, text, known)

    def inspect(self, request: Request) -> Verdict:
        if not isinstance(request, Request):
            raise TypeError("inspect() takes a Request. For saved bytes, use Request.parse(raw)")
        state = self._state
        if _is_cleared(state, request):
            return state.clean_verdict
        return self._remember_if_passed(request, _decide(state, request))

    def inspect_if_plain(self, request: Request) -> Verdict | None:
        """The verdict if the first stage clears the request, as it does most, in microseconds."""
        state = self._state
        return state.clean_verdict if _is_cleared(state, request) else None

    @property
    def plain_bytes(self) -> int:
        """A request of up to this size is within the limits of every route."""
        return room_in(self._state.router.lowest_limits)

    @property
    def has_lists(self) -> bool:
        return self._state.intelligence is not None

    def find_plain(self, items: Sequence[Part]) -> list[bool]:
        """Which of many requests, values and parts of requests the first stage clears."""
        state = self._state
        try:
            found = find_plain(state, items)
        except Exception as error:
            _report_failure("Screening", error)
            return [False] * len(items)
        if not state.intelligence:
            return found
        return [
            is_plain and not (isinstance(item, Request) and _listed_sender(state, item))
            for item, is_plain in zip(items, found, strict=True)
        ]

    def inspect_message(self, handshake: Request, text: str | bytes) -> Verdict:
        """Judge a WebSocket message, text or binary, under the route of its handshake."""
        return self._remember_if_passed(handshake, _decide(self._state, handshake, text))

    def find_echoes(
        self,
        request: Request,
        response: Response,
        verdict: Verdict | None = None,
        *,
        baseline: Response | None = None,
    ) -> Echoes:
        """Where the request's fields, and active content from earlier ones, are in the response.

        `verdict` spares inspecting the request again. `baseline` is the same page as it was for
        another request, and tells the page's own markup from an echo.
        """
        from xssguard.echoes.search import search
        from xssguard.echoes.seeking import seek

        if response.kind is None:
            return Echoes()
        verdict = verdict or self.inspect(request)
        hold_forks()
        try:
            route = self.route(request)
            fields = extract_marked(request, route.limits, route.is_secret).fields
            sought = seek(fields, (*verdict.findings, *verdict.watched))
            echoes = search(response, sought + self._stored.all(), baseline)
            if not echoes and not sought:
                self._stored.note_own(response.page().text)
            return echoes
        except BaseException as error:
            _report_failure("Searching a response", error)
            failed = Echoes()
            failed.unread = f"the search failed with {type(error).__name__}"
            return failed
        finally:
            allow_forks()

    @property
    def has_stored_content(self) -> bool:
        """Whether any page could hold a stored echo."""
        return bool(self._stored)

    def remember(self, request: Request, verdict: Verdict) -> None:
        """Look for the request's active content in later pages. `inspect` does so if it passes."""
        self._stored.keep((*verdict.findings, *verdict.watched), request.path)

    def _remember_if_passed(self, request: Request, verdict: Verdict) -> Verdict:
        if verdict.action in (Action.ALLOW, Action.ALERT) and (verdict.findings or verdict.watched):
            self.remember(request, verdict)
        return verdict

    def sanitise(self, request: Request, verdict: Verdict) -> Request | None:
        """`request` with its offending values cleaned, or None if it has to be blocked."""
        if not verdict.is_attack:
            return None if verdict.action is Action.BLOCK else request
        from xssguard.sanitise.request import clean_request

        state = self._state
        hold_forks()
        try:
            route = state.router.match_with_referer(request)
            cleaned = clean_request(state, route, request, verdict)
        except OutOfWorkError:
            return None
        except BaseException as error:
            _report_failure("Sanitising", error)
            return None
        finally:
            allow_forks()
        again = _decide(state, cleaned)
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


def _is_cleared(state: State, request: Request) -> bool:
    """The pipeline's first stage. What it clears of any other request is remembered."""
    screen = state.detector.screen
    try:
        limits = state.router.shared_limits or state.router.match(request).limits
        texts, new_headers, is_whole = cut_parts(request, limits, screen)
        if not screen.harmless.issuperset(texts):
            budget = Budget(limits.work_for(request.size) // _FIRST_STAGE_PART)
            hold_forks()
            try:
                is_suspect = screen.suspects(texts, budget)
            finally:
                allow_forks()
            if is_suspect:
                return False
        if new_headers:
            remember(new_headers, screen)
        return is_whole and not (state.intelligence and _listed_sender(state, request))
    except OutOfWorkError:
        return False
    except Exception as error:
        _report_failure("Screening", error)
        return False


def _decide(
    state: State,
    request: Request | None,
    text: str | bytes | None = None,
    context: Context | None = None,
) -> Verdict:
    """The rest of the pipeline. It judges `text` if there is one, under the route of `request`."""
    router, screen = state.router, state.detector.screen
    route = router.default
    hold_forks()
    try:
        limits = router.shared_limits or (router.match(request) if request else route).limits
        listed = _listed_sender(state, request) if state.intelligence and request else []
        size = _size(request, text)
        _read(request, text, out := Collector(limits, size, screen))
        suspects = out.suspects()
        if not suspects and not out.gaps and not listed:
            return state.clean_verdict
        route = router.match_with_referer(request) if request else route
        if out.gaps and route.may_free_fields and any(gap.setting for gap in out.gaps):
            out = SparingCollector(limits, size, screen, route.refuses_nothing_in)
            _read(request, text, out)
            out.settle()
            suspects = out.suspects()
        out.budget = Budget(max(out.budget.left, 0))  # Judging has spare work of its own.
        declared = route.is_secret if route.names_secrets else None
        fields_of = partial(out.fields_of, is_declared_secret=declared)
        cures = state.cures_for(request)
        judgement = judge(state, route, suspects, fields_of, out.budget, context, cures)
        judgement.findings.extend(listed)
        judgement.gaps[:0] = out.gaps
    except BaseException as error:
        _report_failure("Inspection", error)
        reason = f"inspection failed with {type(error).__name__}"
        judgement = Judgement([], 0.0, [Gap(kind=GapKind.FAILURE, field="request", reason=reason)])
        with suppress(Exception):
            route = router.match(request) if request else route
    finally:
        allow_forks()
    return Verdict(
        action=route.action(judgement.findings, judgement.gaps),
        score=judgement.score,
        findings=tuple(judgement.findings),
        gaps=tuple(judgement.gaps),
        model_id=state.model_id,
        watched=judgement.watched,
        cured=judgement.cured,
    )


def _size(request: Request | None, text: str | bytes | None) -> int:
    if text is None:
        return request.size if request else 0
    return len(text.encode("utf-8", "replace") if isinstance(text, str) else text)


def _read(request: Request | None, text: str | bytes | None, out: Collector) -> None:
    if isinstance(text, bytes):
        read_frame(text, out)
    elif text is not None:
        read_value(text, out, Place.BODY if request else Place.VALUE)
    elif request:
        read_request(request, out)


def _listed_sender(state: State, request: Request) -> list[Finding]:
    sender = find_sender(request, state.trusted_proxies)
    address = parse_address(sender) if sender else None
    # Public lists often hold the private ranges, and our own proxies' health checks come from them.
    if address is None or any(address in network for network in state.trusted_proxies):
        return []
    finding = state.intelligence and state.intelligence.find_sender(address)
    return [finding] if finding else []


def _report_failure(stage: str, error: BaseException) -> None:
    # A panic in a Rust library is no Exception, and its class cannot be imported.
    if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
        raise error
    # The message may quote traffic, so only the type and the place are logged.
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("%s failed with %s:\n%s", stage, type(error).__name__, where)
