"""Ask the guard, report the verdict, and say what an adapter should do.

It raises only `AbandonedError`, and only after the caller's `has_left` has said yes.
"""

import collections
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from xssguard.alerts import metrics
from xssguard.alerts.describe import describe, describe_holes
from xssguard.alerts.dispatch import Dispatcher
from xssguard.alerts.notices import cause, notice, trace
from xssguard.alerts.sinks import build_sinks
from xssguard.echo import Echo
from xssguard.errors import ConfigError
from xssguard.guard import Guard
from xssguard.inputs.request import Body, Request
from xssguard.policy.config import Config
from xssguard.policy.routes import Mode, RoutePolicy
from xssguard.policy.runtime_settings import ServerSettings
from xssguard.records.alerts import Alert, Channel
from xssguard.records.instances import REPORT_SECONDS
from xssguard.transport.browser_endpoint import BrowserEndpoint
from xssguard.transport.observing import Observer
from xssguard.transport.refusals import OVERLOADED, Refusal, RefusalWriter, refusal_status
from xssguard.transport.scheduler import scheduler
from xssguard.transport.shadow import Shadow
from xssguard.transport.spool import Spool
from xssguard.transport.turns import OverloadedError
from xssguard.verdict import Action, Gap, GapKind, Verdict

_AT_ONCE_BYTES = 8192


def _never() -> bool:
    return False


@dataclass(frozen=True, slots=True)
class Ruling:
    """With neither `refusal` nor `rewritten`, the request passes as it came."""

    verdict: Verdict
    incident: str | None = None
    refusal: Refusal | None = None
    rewritten: Request | None = None


class Enforcer:
    def __init__(self, guard: Guard | None = None) -> None:
        if guard is not None and not isinstance(guard, Guard):
            raise TypeError('guard must be a Guard, as in guard=Guard(config="xssguard.toml")')
        self.guard = guard or Guard()
        folder = self.settings.spool_directory
        if folder is not None and not folder.is_dir():
            raise ConfigError(f"server.spool_directory: {folder} is not a folder.")
        self._connect(self.guard.config)
        self._refusals = RefusalWriter(self.settings)
        self._observer = Observer(self.guard, self._report_holes)
        self.browser = BrowserEndpoint(self.guard, self._publish)
        self._shadow = Shadow()
        self._watchers: dict[int, threading.Thread] = {}

    @property
    def settings(self) -> ServerSettings:
        return self.guard.config.server

    @property
    def observer(self) -> Observer:
        if self._observer.pid != os.getpid():
            self._observer = Observer(self.guard, self._report_holes)
        return self._observer

    def _connect(self, config: Config) -> None:
        name = config.fleet.name if config.fleet else None
        self._dispatcher = Dispatcher(build_sinks(config.alerts), config.alerts, name)
        self._connected = config.alerts, config.fleet

    def _publish(self, alert: Alert) -> None:
        self._dispatcher.publish(alert)

    def _report_holes(
        self, holes: list[Echo], request: Request, route: RoutePolicy, verdict: Verdict, status: int
    ) -> None:
        sender = self.guard.sender(request)
        self._publish(describe_holes(holes, request, route, verdict.model_id, sender, status))

    def route(self, head: Request) -> RoutePolicy:
        self.watch_files()
        self._shadow.count()
        try:
            return self.guard.route(head)
        except Exception as error:
            notice(f"Routing failed with {trace(error)}")
            mode = self.guard.config.mode
            on_gap = Action.ALERT if mode is Mode.MONITOR else Action.BLOCK
            return RoutePolicy(mode=mode, on_gap=on_gap)

    def rule(
        self,
        head: Request,
        route: RoutePolicy,
        body: Spool | Body,
        gap: Gap | None = None,
        channel: Channel = "http",
        *,
        has_left: Callable[[], bool] = _never,
    ) -> Ruling:
        """`gap` says why `body` is only the start of the body."""

        def inspect() -> tuple[Verdict, Request | None]:
            if gap and route.on_gap is Action.BLOCK:
                # The outcome is settled, so the refusal should be quick.
                return self._verdict_for(gap, route), None
            request = _with_body(head, body.view() if isinstance(body, Spool) else body)
            verdict, rewritten = self.guard.inspect(request), None
            self._shadow.compare(verdict, lambda guard: guard.inspect(request))
            if gap:
                action = route.on_gap if verdict.action is Action.ALLOW else verdict.action
                verdict = replace(verdict, action=action, gaps=(gap, *verdict.gaps))
            elif verdict.action is Action.SANITISE and channel in ("http", "api"):
                rewritten = self.guard.sanitise(request, verdict)
            return verdict, rewritten

        size = body.size if isinstance(body, Spool) else len(body)
        if gap and route.on_gap is Action.BLOCK:
            size = 0
        return self._rule(inspect, head, route, channel, size, has_left)

    def rule_at_once(
        self, head: Request, route: RoutePolicy, body: Spool | bytes, channel: Channel = "http"
    ) -> Ruling | None:
        """For an event loop: a change of thread costs several times what most requests do."""
        if (body.size if isinstance(body, Spool) else len(body)) + head.size > _AT_ONCE_BYTES:
            return None
        started = time.perf_counter()
        request = _with_body(head, body.view() if isinstance(body, Spool) else body)
        verdict = scheduler().run_briefly(lambda: self.guard.inspect_if_plain(request))
        if verdict is None:
            return None
        metrics.INSPECTION_SECONDS.observe(time.perf_counter() - started)
        metrics.REQUESTS.labels(channel, route.name, verdict.action).inc()
        return Ruling(verdict)

    def allow_plain(
        self, asked: Sequence[tuple[Request, RoutePolicy, bytes]], channel: Channel
    ) -> list[bool]:
        """Which of them `rule_at_once` allows. One pass over them all costs less than one each."""
        started = time.perf_counter()
        small = {
            index: _with_body(head, body)
            for index, (head, _, body) in enumerate(asked)
            if head.size + len(body) <= _AT_ONCE_BYTES
        }
        found = scheduler().run_briefly(lambda: self.guard.find_plain([*small.values()]))
        if found is None:
            # One dear request must not send all the others to a thread.
            return [len(small) > 1 and bool(self.rule_at_once(*each, channel)) for each in asked]
        plain = {*compress(small, found)}
        seconds = time.perf_counter() - started
        for name, count in collections.Counter(asked[index][1].name for index in plain).items():
            metrics.REQUESTS.labels(channel, name, Action.ALLOW).inc(count)
        for _ in plain:
            metrics.INSPECTION_SECONDS.observe(seconds)
        return [index in plain for index in range(len(asked))]

    def rule_on_message(
        self, handshake: Request, message: str | bytes, *, has_left: Callable[[], bool] = _never
    ) -> Ruling:
        route = self.route(handshake)

        def inspect() -> tuple[Verdict, None]:
            verdict = self.guard.inspect_message(handshake, message)
            self._shadow.compare(verdict, lambda guard: guard.inspect_message(handshake, message))
            return verdict, None

        return self._rule(inspect, handshake, route, "websocket", len(message), has_left)

    def rule_on_value(
        self, text: str, context: str | None, *, has_left: Callable[[], bool] = _never
    ) -> Ruling:
        route = self.route(Request("GET", "/"))
        route = replace(route, name="default", mode=self.guard.config.mode)
        return self._rule(
            lambda: (self.guard.check(text, context), None), None, route, "api", len(text), has_left
        )

    def watch_files(self) -> None:
        """Start this process's reloading thread. Threads do not survive a fork."""
        pid = os.getpid()
        if pid not in self._watchers:
            watcher = threading.Thread(
                target=_keep_reloading, args=[weakref.ref(self)], name="xssguard-reload"
            )
            watcher.daemon = True
            if self._watchers.setdefault(pid, watcher) is watcher:
                watcher.start()

    def reload(self, *, is_worker: bool = True) -> None:
        self._reload_policy(is_worker)
        try:
            self._refusals = RefusalWriter(self.settings)
        except ConfigError as error:
            notice(f"The previous refusal page stays in force. {error}")

    def _reload_policy(self, is_worker: bool) -> None:
        try:
            if self.guard.reload() and is_worker:
                metrics.RELOADS.inc()
            config = self.guard.config
            if (config.alerts, config.fleet) != self._connected:
                self._connect(config)
        except ConfigError as error:
            notice(f"Not reloaded: [alerts]. The rest of the policy is in force. {error}")
        except Exception as error:
            notice(f"Reloading failed with {trace(error)}")
        if is_worker:
            self._dispatcher.resume()
            self._shadow.keep_up(self.guard)

    def _rule(
        self,
        inspect: Callable[[], tuple[Verdict, Request | None]],
        head: Request | None,
        route: RoutePolicy,
        channel: Channel,
        size: int,
        has_left: Callable[[], bool],
    ) -> Ruling:
        started = time.perf_counter()
        try:
            verdict, rewritten = scheduler().run(
                inspect, size, lambda: self.guard.sender(head) if head else None, has_left
            )
        except OverloadedError:
            # Whatever `on_gap` says: a sender could otherwise switch inspection off by flooding.
            verdict = replace(self._verdict_for(OVERLOADED, route), action=Action.BLOCK)
            rewritten = None
        except Exception as error:
            notice(f"Inspection failed with {trace(error)}")
            gap = Gap(kind=GapKind.FAILURE, field="", reason=f"inspection failed: {cause(error)}")
            verdict, rewritten = self._verdict_for(gap, route), None
        metrics.INSPECTION_SECONDS.observe(time.perf_counter() - started)

        if route.mode is Mode.MONITOR and verdict.action is not Action.ALLOW:
            # A reload may have ended monitor mode while this body was streaming through.
            verdict, rewritten = replace(verdict, action=Action.ALERT), None
        elif verdict.action is Action.SANITISE and rewritten is None and head is not None:
            verdict = replace(verdict, action=Action.BLOCK)
        metrics.REQUESTS.labels(channel, route.name, verdict.action).inc()
        for finding in verdict.watched:
            metrics.WATCHED.labels(route.name, finding.place).inc()
        for cure in verdict.cured:
            metrics.CURED.labels(cure).inc()
        if verdict.action is Action.ALLOW:
            return Ruling(verdict)

        status = refusal_status(verdict, channel) if verdict.action is Action.BLOCK else None
        incident = self._report(verdict, head, route, channel, status)
        refusal = self._refusals.write(status, incident, verdict, head) if status else None
        return Ruling(verdict, incident, refusal, rewritten)

    def _report(
        self,
        verdict: Verdict,
        head: Request | None,
        route: RoutePolicy,
        channel: Channel,
        status: int | None,
    ) -> str:
        try:
            for finding in verdict.findings:
                metrics.FINDINGS.labels(finding.kind, finding.place).inc()
            for gap in verdict.gaps:
                metrics.GAPS.labels(gap.kind).inc()
            sender = self.guard.sender(head) if head else None
            alert = describe(verdict, head, route, channel, sender, status)
            self._publish(alert)
        except Exception as error:
            metrics.ALERTS_DROPPED.labels("all", "failed").inc()
            notice(f"An alert could not be made: {trace(error)}")
            return uuid.uuid4().hex
        return alert.id

    def _verdict_for(self, gap: Gap, route: RoutePolicy) -> Verdict:
        return Verdict(
            action=route.on_gap, score=0.0, findings=(), gaps=(gap,), model_id=self.guard.model_id
        )


def _with_body(head: Request, body: Body) -> Request:
    if not len(body):
        return head
    return head.changed(head.target, head.headers, body)


def _keep_reloading(reference: "weakref.ref[Enforcer]") -> None:
    is_reporting = False
    while enforcer := reference():
        enforcer.reload()
        if enforcer.guard.config.fleet and not is_reporting:
            # A console that hangs must not hold up a reload.
            is_reporting, name = True, "xssguard-fleet"
            threading.Thread(None, _keep_reporting, name, [reference], daemon=True).start()
        seconds = enforcer.settings.reload_seconds
        del enforcer
        time.sleep(seconds)


def _keep_reporting(reference: "weakref.ref[Enforcer]") -> None:
    from xssguard.transport.fleet import Reporter

    reporter, is_behind = Reporter(), False
    while enforcer := reference():
        # A new policy is reported at once, but a reload that keeps failing must not spin.
        if is_behind := reporter.report(enforcer.guard) and not is_behind:
            enforcer.guard.reload()
        del enforcer
        time.sleep(0 if is_behind else REPORT_SECONDS)
