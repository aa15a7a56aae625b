"""What every round has: a roll call, a choice of sites, sums and a checkpoint."""

import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from xssguard.detect.bundle import Bundle
from xssguard.federation.checks import Score, standing_of
from xssguard.federation.coordinator.checkpoint import RunState
from xssguard.federation.coordinator.exchange import Exchange, Sum, Transport
from xssguard.federation.coordinator.selection import mutually_pinned, select_sites
from xssguard.federation.errors import (
    BUDGET_SPENT,
    BudgetsSpentError,
    FederationError,
    SumFailedError,
)
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.settings import LEAST_NOISE, RunSettings
from xssguard.learn.training.examples import Encoded
from xssguard.records.runs import RoundReport

_ATTEMPTS = 3
# Gives a simulation's recall on held-out rows. A real coordinator has none.
Measure = Callable[[Score], float | None]
Result = TypeVar("Result")


class Coordinator(ABC):
    """Goes on from the checkpoint in `folder`, if there is one, and else from `fresh`."""

    def __init__(
        self,
        folder: Path,
        fresh: RunState,
        settings: RunSettings,
        transport: Transport,
        measure: Measure,
    ) -> None:
        self.folder, self.settings, self._measure = folder, settings, measure
        self.state = RunState.load(folder) or fresh
        self.report = self.state.report
        self.exchange = Exchange(transport, settings, self.report.sites)
        self.present: dict[str, m.Present] = {}
        if self.state is fresh:
            self.report.rounds = [RoundReport(number=0, kept=True, outcome="start")]
            self._note_standing(self.report.rounds[0], self._score())

    @abstractmethod
    def build_candidate(self, start: Bundle, folder: Path, members: Sequence[str]) -> Bundle | None:
        """None if the run has changed nothing. The report's note then says why."""

    @abstractmethod
    def public_rows(self) -> Sequence[Encoded]:
        """What the coordinator has in place of a site's own values, to check a candidate on."""

    @abstractmethod
    def _play(self, entry: RoundReport, members: Sequence[str]) -> None: ...

    @abstractmethod
    def _score(self) -> Score:
        """Of the model as it now stands."""

    def can_learn_more(self) -> bool:
        return True

    def play_round(self, members: Sequence[str]) -> RoundReport:
        began, sent = time.monotonic(), self._bytes_sent()
        last = self.report.rounds[-1]
        entry = RoundReport(number=last.number + 1)
        entry.public_loss, entry.public_auc = last.public_loss, last.public_auc
        entry.held_out_recall = last.held_out_recall
        self._play(entry, members)
        entry.dropped = self.exchange.dropped | entry.dropped
        entry.bytes_sent = self._bytes_sent() - sent
        if self.settings.plan.differential_privacy:
            spent = (site.epsilon for site in self.report.sites.values())
            entry.epsilon = max(filter(None, spent), default=None)
        entry.seconds = round(time.monotonic() - began, 2)
        self.report.rounds.append(entry)
        self.report.state, self.report.note = "running", ""
        self.state.save(self.folder)
        return entry

    def _gather(
        self,
        entry: RoundReport,
        members: Sequence[str],
        bytes_a_site: int,
        attempt: Callable[[], Result | None],
        purpose: m.Purpose = "update",
    ) -> Result:
        """Choose sites into `entry`, and try again with others until `attempt` gives a result."""
        fewest = self.settings.plan.fewest_sites
        for _ in range(_ATTEMPTS):
            self.exchange.dropped = {}
            self._call_roll(members, purpose)
            if len(self.present) >= fewest:
                history = [*self.report.rounds, entry]
                entry.selected = select_sites(
                    self.present, history, self.settings, bytes_a_site, self.report.name
                )
                if (result := attempt()) is not None:
                    return result
            entry.dropped |= self.exchange.dropped
            if len(self.present) < fewest:
                break
        reasons = "".join(f" {name}: {why}." for name, why in sorted(entry.dropped.items()))
        spent = sum(why.endswith(BUDGET_SPENT) for why in self.exchange.dropped.values())
        raise (BudgetsSpentError if spent and len(members) - spent < fewest else FederationError)(
            f"Round {entry.number} needs {fewest} sites, and most of a group, to "
            f"finish it.{reasons}"
        )

    def _call_roll(self, members: Sequence[str], purpose: m.Purpose) -> None:
        call = m.RollCall(run=self.report.name, plan=self.settings.plan, purpose=purpose)
        self.present = self.exchange.ask(dict.fromkeys(members, call), m.Present, slow=True)
        for name, reply in self.present.items():
            site = self.report.sites[name]
            site.declared_values = reply.declared_values
            site.epsilon, site.delta = reply.epsilon, reply.delta
        if self.settings.plan.secure_sum:
            self.present, left_out = mutually_pinned(self.present)
            self.exchange.dropped |= left_out

    def _sum(
        self,
        purpose: m.Purpose,
        number: int,
        group: Sequence[str],
        models: tuple[bytes, ...],
        length: int,
        noise: float = LEAST_NOISE,
    ) -> tuple[m.Terms, Sum] | None:
        known = [len({*self.present[name].pins, self.present[name].key}) for name in group]
        terms = m.Terms(
            run=self.report.name,
            round=number,
            purpose=purpose,
            plan=self.settings.plan,
            seed=self.settings.seed,
            models=m.model_hashes(models),
            roster={name: self.report.sites[name].declared_values for name in group},
            noise=noise,
            colluders=max(1, statistics.median_high(known) // 3),
        )
        try:
            return terms, self.exchange.add_up(terms, models, length)
        except SumFailedError as error:
            for name in group:
                self.exchange.dropped.setdefault(name, f"its group failed: {error}")
            return None

    def _note_standing(self, entry: RoundReport, score: Score) -> None:
        entry.public_loss, entry.public_auc = standing_of(score)
        entry.held_out_recall = self._measure(score)

    def _bytes_sent(self) -> int:
        return sum(site.bytes_sent for site in self.report.sites.values())
