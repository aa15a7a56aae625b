"""The holes that a capture's responses show, each once.

Pages are searched in the capture's order and in one process, because an echo may be of an earlier
request.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from xssguard.alerts.describe import describe_echo
from xssguard.alerts.routes import with_placeholders
from xssguard.captures.records import Exchange
from xssguard.echo import Echoes, EchoState
from xssguard.echoes.baselines import Baselines
from xssguard.guard import Guard
from xssguard.records.alerts import AlertEcho
from xssguard.scanning.explaining import ShownFinding
from xssguard.scanning.judging import Outcome, route_of
from xssguard.terminal import Terminal
from xssguard.verdict import FindingKind

MOST_HOLES = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownHole(ShownFinding):
    echo: AlertEcho

    def as_json(self) -> dict[str, Any]:
        shown = {name: each for name, each in asdict(self).items() if name != "echo"}
        return shown | self.echo.model_dump(mode="json") | {"fix": self.echo.context.fix}

    def print_excerpt(self, terminal: Terminal, indent: int) -> None:
        """A hole has no text to show."""


class Audit:
    def __init__(self, guard: Guard) -> None:
        self._guard, self._baselines = guard, Baselines()
        self._holes: dict[tuple[str, str, str], Outcome] = {}
        self.pages = self.unread = 0

    def search(self, exchange: Exchange) -> Echoes:
        request, response = exchange
        verdict = self._guard.inspect(request)
        # Whatever our policy says, this request did reach the application.
        self._guard.remember(request, verdict)
        baseline = self._baselines.of(request)
        echoes = self._guard.find_echoes(request, response, verdict, baseline=baseline)
        if not echoes:
            self._baselines.offer(request, response)
        self.pages += response.kind is not None
        self.unread += echoes.unread is not None
        return echoes

    def add(self, outcome: Outcome) -> None:
        if outcome.exchange is None:
            return
        route = with_placeholders(route_of(outcome.exchange.request) or "")
        for echo in (describe_echo(each) for each in self.search(outcome.exchange) if each.is_hole):
            key, hole = (route, echo.field, echo.context), _show(echo)
            if key not in self._holes and len(self._holes) == MOST_HOLES:
                self.unread += 1
            elif key not in self._holes or hole.score > self._holes[key].findings[0].score:
                self._holes[key] = Outcome(
                    outcome.file, outcome.line, "", None, None, (hole,), (), route, None
                )._replace(time=outcome.time)

    def holes(self) -> Iterator[Outcome]:
        """The live ones first."""
        return iter(sorted(self._holes.values(), key=lambda hole: -hole.findings[0].score))


def _show(echo: AlertEcho) -> ShownHole:
    is_live = echo.state is EchoState.LIVE
    sent = f", after it was sent to {echo.source}" if echo.stored else ""
    return ShownHole(
        kind=FindingKind.HOLE,
        field=echo.field,
        in_name=False,
        steps=(),
        span=(0, 0),
        context=echo.context,
        reason=f"came back {echo.state} on line {echo.line} of the page{sent}. {echo.context.fix}",
        score=1.0 if is_live else 0.5,
        conclusive=is_live,
        excerpt=None,
        echo=echo,
    )
