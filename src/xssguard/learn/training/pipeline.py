"""From labelled rows to a bundle: encode, train, distil, set the threshold and export."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from xssguard.detect.bundle import Bundle
from xssguard.errors import TrainingError
from xssguard.learn.models import build_model, schedule_for
from xssguard.learn.models.words import WordNetwork
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.calibration import can_confirm, choose_threshold, score_rows
from xssguard.learn.training.examples import Encoded, Example, encode, to_examples
from xssguard.learn.training.export import Network, check_destination, export_bundle, load_network
from xssguard.learn.training.loop import Progress, Schedule, fit, silent
from xssguard.learn.training.training_set import TrainingSet
from xssguard.records.rows import Row

STUDENT = "student"
CHECKPOINTS = "checkpoints"
_FEWEST_CONCLUSIVE_KEPT = 1000


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`start` is a bundle whose weights are trained further. Only the student has a `teacher`.

    `overrides` are fields of `Schedule`. For the others, each network has its own setting.
    """

    model: str = STUDENT
    teacher: str = "hybrid"
    overrides: Mapping[str, Any] = field(default_factory=dict)
    false_alarm_rate: float = 0.0002
    start: Bundle | None = None

    def schedule(self, name: str) -> Schedule:
        schedule = schedule_for(name, **self.overrides)
        if self.start and "learning_rate" not in self.overrides:
            # A full rate would undo what the starting weights know.
            return replace(schedule, learning_rate=schedule.learning_rate / 5)
        return schedule

    def threshold(self, benign_scores: NDArray[np.float64]) -> float:
        """Rows too few to confirm the rate may raise the starting threshold, but not lower it."""
        threshold = choose_threshold(benign_scores, self.false_alarm_rate)
        if self.start and not can_confirm(len(benign_scores), self.false_alarm_rate):
            return max(threshold, self.start.manifest.threshold)
        return threshold


@dataclass(frozen=True)
class Lessons:
    """TrainingSet, encoded once."""

    clean: list[Example]
    adversarial: list[Example]
    validation: list[Encoded]
    credits: list[dict[str, str]]


def prepare(training_set: TrainingSet, seed: int, progress: Progress = silent) -> Lessons:
    clean = encode_rows(training_set.clean, "reading training rows", progress)
    adversarial = encode_rows(training_set.adversarial, "reading adversarial rows", progress)
    return Lessons(
        to_examples(_thin_conclusive(clean, seed)),
        to_examples(_thin_conclusive(adversarial, seed)),
        encode_rows(training_set.validation, "reading validation rows", progress),
        training_set.credits,
    )


def encode_rows(rows: Sequence[Row], stage: str, progress: Progress) -> list[Encoded]:
    encoded = []
    for done, row in enumerate(rows, 1):
        encoded.append(encode(row))
        if done % 500 == 0 or done == len(rows):
            progress(stage, done, len(rows))
    return encoded


def _thin_conclusive(rows: list[Encoded], seed: int) -> list[Encoded]:
    """The parsers settle most listed attacks. They must not crowd out the network's own cases."""
    settled = [row for row in rows if row.conclusive]
    others = [row for row in rows if not row.conclusive]
    room = max(_FEWEST_CONCLUSIVE_KEPT, sum(row.label for row in others) // 2)
    return others + random.Random(seed).sample(settled, min(room, len(settled)))


def train_bundle(lessons: Lessons, plan: Plan, out: Path, progress: Progress = silent) -> Bundle:
    """Run again after an interruption, and it goes on from the last finished epoch."""
    check_destination(out)
    _check_labels(lessons, plan)
    clean, adversarial = ExampleSet(lessons.clean), ExampleSet(lessons.adversarial)

    def train(name: str) -> Network:
        schedule = plan.schedule(name)
        torch.manual_seed(schedule.seed)
        module = load_network(plan.start, name) if plan.start else build_model(name)
        if isinstance(module, WordNetwork) and not plan.start:
            module.learn_words(torch.cat([clean.tokens, adversarial.tokens]), schedule.seed)
        fit(
            module,
            clean,
            adversarial,
            schedule,
            stage=f"training the {name}",
            checkpoint_path=out / CHECKPOINTS / f"{name}.safetensors",
            progress=progress,
        )
        return Network(name, module)

    teacher = train(plan.teacher) if plan.model == STUDENT else None
    if teacher:
        clean.learn_from(teacher.module)
        adversarial.learn_from(teacher.module)
    model = train(plan.model)
    scores = score_rows(model.module, lessons.validation)
    benign = np.array([not row.label for row in lessons.validation], bool)
    threshold = plan.threshold(scores[benign])
    training: dict[str, Any] = {
        "schedule": asdict(plan.schedule(plan.model)),
        "started_from": plan.start.model_id if plan.start else None,
        "false_alarm_rate": plan.false_alarm_rate,
        "threshold_inherited": threshold > choose_threshold(scores[benign], plan.false_alarm_rate),
        "examples": {"clean": len(clean), "adversarial": len(adversarial)},
        "validation": _tally(lessons.validation, (scores >= threshold).tolist()),
        "sources": _with_inherited(lessons.credits, plan.start),
    }
    bundle = export_bundle(out, model, teacher, threshold, training)
    for network in filter(None, (model, teacher)):
        (out / CHECKPOINTS / f"{network.name}.safetensors").unlink(missing_ok=True)
    if not any((out / CHECKPOINTS).iterdir()):
        (out / CHECKPOINTS).rmdir()
    return bundle


def _check_labels(lessons: Lessons, plan: Plan) -> None:
    if not lessons.clean:
        raise TrainingError(
            "The gate passes every training row, so a network has nothing to learn from them. "
            "Add rows with markup or code, or add --generated 20000."
        )
    labels = {example.label for example in (*lessons.clean, *lessons.adversarial)}
    if len(labels) < 2 and not plan.start:
        raise TrainingError(
            f"No {'benign' if 1 in labels else 'attack'} training row gets past the gate, and a "
            "network needs both kinds. Add such rows, or add --generated 20000."
        )


def _tally(rows: list[Encoded], flags: list[bool]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row, flagged in zip(rows, flags, strict=True):
        counts[row.source]["attacks" if row.label else "benign"] += 1
        counts[row.source]["caught" if row.label else "flagged"] += flagged
    keys = ("attacks", "caught", "benign", "flagged")
    return {source: {key: counts[source][key] for key in keys} for source in sorted(counts)}


def _with_inherited(credits: list[dict[str, str]], start: Bundle | None) -> list[dict[str, str]]:
    """Weights that are trained further still owe their credit to the first run's sources."""
    inherited = start.manifest.training.get("sources", []) if start else []
    by_name = {credit["name"]: credit for credit in (*credits, *inherited)}
    return [by_name[name] for name in sorted(by_name)]
