"""The round: select, sum, average, refine, check and keep. It knows no engine."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from torch import nn

from xssguard.federation.coordinator.checkpoint import RunState
from xssguard.federation.coordinator.exchange import Exchange, Sum, Transport, model_hashes
from xssguard.federation.coordinator.public import PublicData
from xssguard.federation.coordinator.selection import form_groups, select_sites, takes_median
from xssguard.federation.errors import (
    BUDGET_SPENT,
    BudgetsSpentError,
    FederationError,
    SumFailedError,
)
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import weights
from xssguard.federation.protocol.compression import Codec, Vector, effective_sizes, site_weights
from xssguard.federation.protocol.settings import RunSettings
from xssguard.records.runs import RoundReport, RunReport

_ATTEMPTS = 3
# Sites pull the model away from the public data, so some loss there is the price of learning.
_AUC_LOSS_TO_REFINE, _AUC_LOSS_TO_UNDO = 0.04, 0.07


class Coordinator:
    """Goes on from the checkpoint in `folder`, if there is one.

    `measure` gives a simulation's recall on held-out rows. A real coordinator has none.
    """

    def __init__(
        self,
        folder: Path,
        report: RunReport,
        settings: RunSettings,
        start: nn.Module,
        public: PublicData,
        transport: Transport,
        measure: Callable[[nn.Module], float | None] = lambda model: None,
    ) -> None:
        self.folder, self.settings, self.public, self._measure = folder, settings, public, measure
        if (state := RunState.load(folder)) is None:
            velocity = np.zeros_like(weights.flatten(start, settings.plan))
            state = RunState(report, weights.to_bytes(start), velocity)
            report.rounds = [RoundReport(number=0, kept=True, outcome="start")]
            report.rounds[0].public_loss, report.rounds[0].public_auc = public.standing(start)
            report.rounds[0].held_out_recall = measure(start)
        self.state, self.report, self._start = state, state.report, start
        self.exchange = Exchange(transport, settings, self.report.sites)

    @property
    def model(self) -> nn.Module:
        return weights.from_bytes(self.state.model)

    def play_round(self, members: Sequence[str]) -> RoundReport:
        began, sent = time.monotonic(), self._bytes_sent()
        last = self.report.rounds[-1]
        entry = RoundReport(number=last.number + 1)
        entry.public_loss, entry.public_auc = last.public_loss, last.public_auc
        entry.held_out_recall = last.held_out_recall
        self._step(entry, self._gather_update(entry, members))
        entry.dropped = self.exchange.dropped | entry.dropped
        entry.bytes_sent = self._bytes_sent() - sent
        entry.float32_bytes = len(entry.contributed) * self.state.velocity.nbytes
        if self.settings.plan.differential_privacy:
            spent = (site.epsilon for site in self.report.sites.values())
            entry.epsilon = max(filter(None, spent), default=None)
        entry.seconds = round(time.monotonic() - began, 2)
        self.report.rounds.append(entry)
        self.report.state, self.report.note = "running", ""
        self.state.save(self.folder)
        return entry

    def _gather_update(self, entry: RoundReport, members: Sequence[str]) -> Vector:
        for _ in range(_ATTEMPTS):
            self.exchange.dropped = {}
            present = self._call_roll(members)
            if len(present) < self.settings.plan.fewest_sites:
                entry.dropped |= self.exchange.dropped
                break
            history = [*self.report.rounds, entry]
            entry.selected = select_sites(present, history, self.settings, self._cost())
            if (update := self._average(entry)) is not None:
                return update
            entry.dropped |= self.exchange.dropped
        reasons = "".join(f" {name}: {why}." for name, why in sorted(entry.dropped.items()))
        spent = sum(why.endswith(BUDGET_SPENT) for why in self.exchange.dropped.values())
        for_good = spent and len(members) - spent < self.settings.plan.fewest_sites
        raise (BudgetsSpentError if for_good else FederationError)(
            f"Round {entry.number} needs {self.settings.plan.fewest_sites} sites, and over two "
            f"thirds of a group, to finish it.{reasons}"
        )

    def _call_roll(self, members: Sequence[str]) -> list[str]:
        call = m.RollCall(run=self.report.name, plan=self.settings.plan)
        # A site reads its data when it is first called.
        present = self.exchange.ask(dict.fromkeys(members, call), m.Present, slow=True)
        for name, reply in present.items():
            site = self.report.sites[name]
            site.declared_values = reply.declared_values
            site.epsilon, site.delta = reply.epsilon, reply.delta
        return list(present)

    def _average(self, entry: RoundReport) -> Vector | None:
        """FedAvg (eq. 4) within each group; then the median of the groups, or their mean."""
        length = len(self.state.velocity)
        means, sizes = [], []
        for terms, result in self._sums("update", entry.number, entry.selected, self.state.model):
            shares = site_weights(terms)
            arrived = sum(shares[name] for name in result.contributors)
            means.append(Codec(terms, length).decode(result.total) / arrived)
            sizes.append(sum(map(effective_sizes(terms).__getitem__, result.contributors)))
            entry.contributed = sorted([*entry.contributed, *result.contributors])
        entry.groups = len(means)
        if not means:
            return None
        if takes_median(len(entry.selected), self.settings):
            return np.asarray(np.median(means, axis=0), np.float32)
        return np.asarray(np.average(means, axis=0, weights=sizes), np.float32)

    def _step(self, entry: RoundReport, update: Vector) -> None:
        state, settings = self.state, self.settings
        velocity: Vector = np.float32(settings.momentum) * state.velocity + update
        proposal = self.model
        weights.add_update(proposal, settings.plan, np.float32(state.pace) * velocity)
        at_first = self.report.rounds[0].public_auc
        goal = at_first - _AUC_LOSS_TO_REFINE if settings.refine else 0.0
        refined = self.public.refine(proposal, self._start, goal, settings, entry.number)
        proposal, entry.refining_rate, standing = refined
        if settings.public_check and not standing.auc >= at_first - _AUC_LOSS_TO_UNDO:
            entry.outcome = "undone: worse on public data"
        elif settings.cross_validation and self._is_outvoted(entry, weights.to_bytes(proposal)):
            entry.outcome = "undone: worse at half of the sites"
        else:
            entry.kept, entry.outcome = True, "kept"
            entry.public_loss, entry.public_auc = standing
            entry.held_out_recall = self._measure(proposal)
            state.model, state.velocity = weights.to_bytes(proposal), velocity
            state.pace = min(1.0, 2 * state.pace)
            return
        state.velocity, state.pace = np.zeros_like(velocity), state.pace / 2

    def _is_outvoted(self, entry: RoundReport, proposal: bytes) -> bool:
        """Cross-client validation: one site, one vote, whatever its size."""
        voters = [name for name in entry.contributed if name not in self.exchange.dropped]
        if len(voters) < self.settings.plan.fewest_sites:
            return False
        objections = votes = 0
        for _, result in self._sums("vote", entry.number, voters, self.state.model, proposal):
            votes += len(result.contributors)
            objections += int(np.clip(result.total[0], 0, len(result.contributors)))
        entry.objections = objections if votes else None
        return 2 * objections >= votes > 0

    def _sums(
        self, purpose: Literal["update", "vote"], number: int, names: list[str], *models: bytes
    ) -> Iterator[tuple[m.Terms, Sum]]:
        for group in form_groups(names, self.settings, number):
            terms = m.Terms(
                run=self.report.name,
                round=number,
                purpose=purpose,
                plan=self.settings.plan,
                seed=self.settings.seed,
                models=model_hashes(models),
                roster={name: self.report.sites[name].declared_values for name in group},
            )
            length = self.settings.plan.kept(len(self.state.velocity)) if purpose == "update" else 1
            try:
                yield terms, self.exchange.add_up(terms, models, length)
            except SumFailedError as error:
                for name in group:
                    self.exchange.dropped.setdefault(name, f"its group failed: {error}")

    def _cost(self) -> int:
        """The bytes that one site moves in a round, leaving out keys and shares."""
        plan, downloads = self.settings.plan, 3 if self.settings.cross_validation else 1
        upload = plan.kept(len(self.state.velocity)) * plan.bits // 8
        return downloads * len(self.state.model) + upload

    def _bytes_sent(self) -> int:
        return sum(site.bytes_sent for site in self.report.sites.values())
