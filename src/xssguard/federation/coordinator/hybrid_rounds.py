"""FedXSS-Guard's round, on the whole hybrid: average, refine, check and keep."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from torch import nn

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import amend
from xssguard.detect.model.scorer import lessons_in
from xssguard.federation.checks import Score
from xssguard.federation.coordinator.checkpoint import RunState
from xssguard.federation.coordinator.distillation import distil_change
from xssguard.federation.coordinator.exchange import Sum, Transport
from xssguard.federation.coordinator.public import PublicData
from xssguard.federation.coordinator.rounds import Coordinator, Measure
from xssguard.federation.coordinator.selection import form_groups, takes_median
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import weights
from xssguard.federation.protocol.compression import Codec, Vector, effective_sizes, site_weights
from xssguard.federation.protocol.settings import RunSettings
from xssguard.learn.training.calibration import choose_threshold, score_rows
from xssguard.learn.training.examples import Encoded
from xssguard.learn.training.export import Network, export_bundle, load_network
from xssguard.learn.training.pipeline import Plan
from xssguard.records.runs import RoundReport, RunReport

# Sites pull the model away from the public data, so some loss there is the price of learning.
_AUC_LOSS_TO_REFINE, _AUC_LOSS_TO_UNDO = 0.04, 0.07


class HybridCoordinator(Coordinator):
    def __init__(
        self,
        folder: Path,
        report: RunReport,
        settings: RunSettings,
        start: nn.Module,
        public: PublicData,
        transport: Transport,
        measure: Measure = lambda score: None,
    ) -> None:
        self._start, self.public = start, public
        velocity = np.zeros_like(weights.flatten(start, settings.plan))
        fresh = RunState(report, weights.to_bytes(start), velocity)
        super().__init__(folder, fresh, settings, transport, measure)

    @property
    def model(self) -> nn.Module:
        return weights.from_bytes(self.state.model)

    def public_rows(self) -> Sequence[Encoded]:
        return self.public.lessons.validation

    def build_candidate(self, start: Bundle, folder: Path, members: Sequence[str]) -> Bundle | None:
        report, teacher = self.report, self.model
        if self.state.model == weights.to_bytes(self._start):
            report.note = "No round changed the model."
            return None
        student = load_network(start, "student")
        distil_change(student, self._start, teacher, self.public, self.settings)
        benign = score_rows(student, [row for row in self.public_rows() if not row.label])
        # The starting threshold rests on more benign rows than a coordinator usually has.
        threshold = max(start.manifest.threshold, choose_threshold(benign, Plan().false_alarm_rate))
        credits = (*self.public.lessons.credits, *start.manifest.training.get("sources", []))
        sources = {credit["name"]: credit for credit in credits}
        sources["federation"] = {
            "name": "federation",
            "use": "training",
            "labelled_by": "each site",
            "upstream": f"{len(report.sites)} sites, {report.rounds_done} rounds",
        }
        training = {
            "started_from": start.model_id,
            "federation": {"run": report.name, "plan": self.settings.plan.model_dump()},
            "sources": [sources[name] for name in sorted(sources)],
        }
        networks = Network("student", student), Network("hybrid", teacher)
        exported = export_bundle(folder, *networks, threshold, training)
        return amend(exported, folder, lessons_in(start))

    def _score(self) -> Score:
        return partial(score_rows, self.model)

    def _play(self, entry: RoundReport, members: Sequence[str]) -> None:
        plan, downloads = self.settings.plan, 3 if self.settings.cross_validation else 1
        cost = downloads * len(self.state.model) + self._kept() * plan.bits // 8
        self._step(entry, self._gather(entry, members, cost, partial(self._average, entry)))
        entry.float32_bytes = len(entry.contributed) * self.state.velocity.nbytes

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
            entry.held_out_recall = self._measure(partial(score_rows, proposal))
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
        self, purpose: m.Purpose, number: int, names: list[str], *models: bytes
    ) -> Iterator[tuple[m.Terms, Sum]]:
        length = self._kept() if purpose == "update" else 1
        groups = form_groups(names, self.settings, number)
        return filter(None, (self._sum(purpose, number, g, models, length) for g in groups))

    def _kept(self) -> int:
        return self.settings.plan.kept(len(self.state.velocity))
