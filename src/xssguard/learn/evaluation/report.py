"""An evaluation's figures, overall and by source."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from xssguard.learn.evaluation.metrics import (
    CONFIDENCE,
    Confusion,
    Estimate,
    auc,
    benign_needed,
    recall_at,
)
from xssguard.learn.evaluation.outcomes import Outcome, Selection, by_source

FORMAT_VERSION = 1
FALSE_ALARM_RATES = (0.01, 0.001, 0.0001)


@dataclass(frozen=True, slots=True, kw_only=True)
class RecallAt:
    false_alarm_rate: float
    benign_needed: int
    recall: Estimate | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Figures:
    """`auc` and `recall_at` rank the scores; the rest follow the guard's own decisions."""

    attacks: int
    benign: int
    doubtful: int
    excluded: int
    attacks_with_gaps: int
    benign_with_gaps: int
    confusion: Confusion
    accuracy: Estimate | None
    precision: Estimate | None
    recall: Estimate | None
    f1: Estimate | None
    false_alarm_rate: Estimate | None
    auc: Estimate | None
    recall_at: tuple[RecallAt, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    model_id: str
    overall: Figures
    sources: dict[str, Figures]

    def to_json(self) -> str:
        head = {"format": FORMAT_VERSION, "confidence": CONFIDENCE}
        return json.dumps(head | asdict(self), indent=2)


def build_report(model_id: str, outcomes: Sequence[Outcome], selection: Selection) -> Report:
    judged, doubtful, excluded = by_source(outcomes), selection.doubtful, selection.excluded
    return Report(
        model_id=model_id,
        overall=_figures(outcomes, doubtful.total(), excluded.total()),
        sources={
            source: _figures(judged.get(source, []), doubtful[source], excluded[source])
            for source in sorted({*judged, *doubtful, *excluded})
        },
    )


def _figures(outcomes: Sequence[Outcome], doubtful: int, excluded: int) -> Figures:
    labels = [outcome.label for outcome in outcomes]
    scores = [outcome.score for outcome in outcomes]
    confusion = Confusion.count(labels, [outcome.flagged for outcome in outcomes])
    gap_labels = [outcome.label for outcome in outcomes if outcome.has_gap]
    return Figures(
        attacks=confusion.attacks,
        benign=confusion.benign,
        doubtful=doubtful,
        excluded=excluded,
        attacks_with_gaps=gap_labels.count(1),
        benign_with_gaps=gap_labels.count(0),
        confusion=confusion,
        accuracy=confusion.accuracy,
        precision=confusion.precision,
        recall=confusion.recall,
        f1=confusion.f1,
        false_alarm_rate=confusion.false_alarm_rate,
        auc=auc(labels, scores),
        recall_at=tuple(
            RecallAt(
                false_alarm_rate=rate,
                benign_needed=benign_needed(rate),
                recall=recall_at(labels, scores, rate),
            )
            for rate in FALSE_ALARM_RATES
        ),
    )
