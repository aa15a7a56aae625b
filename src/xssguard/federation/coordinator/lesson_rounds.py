"""The default run: learn lessons from the sites' missed attacks, and put them to a vote."""

import statistics
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import amend
from xssguard.detect.model.lessons import FEATURES, MOST_LESSONS, Lesson, to_json
from xssguard.detect.model.scorer import lessons_in
from xssguard.federation.checks import Contender, Score
from xssguard.federation.coordinator.checkpoint import RunState
from xssguard.federation.coordinator.evidence import Evidence, HonestText
from xssguard.federation.coordinator.exchange import Sum, Transport
from xssguard.federation.coordinator.rounds import Coordinator, Measure
from xssguard.federation.errors import FederationError
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.questions import OPEN_LENGTH, UNIT, Question
from xssguard.federation.protocol.settings import LEAST_NOISE, RunSettings
from xssguard.learn.adversary.samples import lookalike_rows
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.data.corpus import data_files
from xssguard.learn.data.files import read_data_sets
from xssguard.learn.training.examples import Encoded, encode
from xssguard.records.runs import RoundReport, RunReport

# A site that needs far more noise than most would drown them all, so its own values wait.
_MOST_EXTRA_NOISE = 2.5
# In deviations of the noise, so that chance vetoes about one lesson in 700.
_VETO = 3
_BYTES_A_SITE = 13 * FEATURES
NOTHING_NEW = (
    "The missed attacks that no earlier period used are too few, or too unlike, to stand out from "
    "the noise."
)


class LessonCoordinator(Coordinator):
    def __init__(
        self,
        folder: Path,
        report: RunReport,
        settings: RunSettings,
        start: Bundle,
        public: Sequence[Encoded],
        transport: Transport,
        measure: Measure = lambda score: None,
    ) -> None:
        self._start, self._known, self._public = start, lessons_in(start), public
        self._honest = HonestText(public)
        fresh = RunState(report, Evidence().to_bytes(), np.zeros(0, np.float32))
        super().__init__(folder, fresh, settings, transport, measure)

    def public_rows(self) -> Sequence[Encoded]:
        return self._public

    def build_candidate(self, start: Bundle, folder: Path, members: Sequence[str]) -> Bundle | None:
        if not (lessons := self._lessons()):
            spent = [n for n, reply in self.present.items() if reply.noise_needed is None]
            waiting = f" {len(spent)} sites had spent this period's budget." if spent else ""
            self.report.note = NOTHING_NEW + waiting
            return None
        if len(self._known) + len(lessons) > MOST_LESSONS:
            raise FederationError(f"A model holds {MOST_LESSONS} lessons. Use --start bundled.")
        if self.settings.cross_validation and not (lessons := self.unvetoed(lessons, members)):
            return None
        return amend(start, folder, [*self._known, *lessons])

    def can_learn_more(self) -> bool:
        """What is not private was all summed in the first round."""
        needs = [reply.noise_needed for reply in self.present.values()]
        return not needs or any(need is not None for need in needs)

    def _lessons(self) -> list[Lesson]:
        return Evidence.from_bytes(self.state.model).lessons(self.report.name, self._honest)

    def _score(self) -> Score:
        with TemporaryDirectory() as scratch:
            lessons = [*self._known, *self._lessons()][-MOST_LESSONS:]
            return Contender.of(amend(self._start, Path(scratch), lessons)).score

    def _play(self, entry: RoundReport, members: Sequence[str]) -> None:
        evidence = Evidence.from_bytes(self.state.model)
        question = Question(
            known=to_json(self._known),
            interest=evidence.interest(self._honest),
            with_open=entry.number == 1,
        )
        asked = len(question.asked)
        length = asked + OPEN_LENGTH * question.with_open
        ask = partial(self._ask, entry, "update", question, length)
        result = self._gather(entry, members, _BYTES_A_SITE, ask)
        sums = result.total / UNIT
        # A sum with no private value in it would pass for precise evidence that there are none.
        if any(self.present[name].noise_needed is not None for name in result.contributors):
            evidence.add(sums[:asked], result.noise, entry.number / self.settings.plan.rounds)
        if question.with_open:
            evidence.open = sums[asked:]
        self.state.model = evidence.to_bytes()
        entry.contributed, entry.groups, entry.kept = sorted(result.contributors), 1, True
        entry.outcome = f"{int(evidence.asked.sum()):,} of {asked:,} features stay"
        if not self.can_learn_more():
            entry.outcome = "no site has budget left in this period"
        self._note_standing(entry, self._score())

    def unvetoed(self, lessons: list[Lesson], members: Sequence[str]) -> list[Lesson]:
        """Honest traffic's part: a noised count of the new false alarms at all sites together."""
        question = Question(known=to_json(self._known), proposed=to_json(lessons))
        vote = RoundReport(number=self.report.rounds_done)
        ask = partial(self._ask, vote, "vote", question, len(lessons))
        result = self._gather(vote, members, _BYTES_A_SITE, ask, "vote")
        alarms = result.total / UNIT
        self.report.rounds[-1].objections = max(0, round(float(alarms.sum())))
        counted = list(zip(lessons, alarms, strict=True))
        if vetoed := [(lesson, n) for lesson, n in counted if n > _VETO * result.noise]:
            self.report.note = " ".join(
                f"The lesson {lesson.name} was vetoed: it flags about {count:.0f} honest values."
                for lesson, count in vetoed
            )
        return [lesson for lesson, count in counted if count <= _VETO * result.noise]

    def _ask(
        self, entry: RoundReport, purpose: m.Purpose, question: Question, length: int
    ) -> Sum | None:
        """All sites share one sum, and so one dose of noise."""
        needs = [need for name in entry.selected if (need := self.present[name].noise_needed)]
        most = _MOST_EXTRA_NOISE * statistics.median_low(needs or [0.0])
        noise = max([LEAST_NOISE, *(need for need in needs if need <= most)])
        done = self._sum(purpose, entry.number, entry.selected, (question.pack(),), length, noise)
        return done[1] if done else None


def honest_rows(settings: RunSettings) -> list[Encoded]:
    """The public and generated honest values that the network is asked about."""
    public = read_data_sets(data_files(settings.public, "train"), None)
    count, seed = settings.generated, settings.seed
    rows = [*benign_rows(2 * count, seed), *lookalike_rows(count // 2, seed), *public]
    encoded = (encode(row) for row in rows if not (row.label or row.doubtful))
    return [row for row in encoded if row.windows and not row.conclusive]
