"""Compare the networks as teachers, on the validation rows that the parsers cannot settle.

Run: python benchmarks/teachers.py --corpus DIR
Needs the train extra. Reads only the corpus's train sources, and prints Markdown tables.
"""

import argparse
import random
import sys
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from xssguard.learn.models import build_model, schedule_for
from xssguard.learn.models.words import WordNetwork
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.calibration import score_rows
from xssguard.learn.training.examples import Encoded
from xssguard.learn.training.loop import fit
from xssguard.learn.training.pipeline import Lessons, prepare
from xssguard.learn.training.training_set import Origins, gather

HELD_OUT = ("api-clients", "commonmark", "httpparams", "libinjection", "maths")
GENERATED, CLEAN, ADVERSARIAL = 5000, 4500, 2000
# About the same time for each network.
EPOCHS = {"hybrid": 12, "cmablstm": 3, "drgat": 10, "word-lstm": 8, "student": 8}
RIVALS = ("cmablstm", "drgat", "word-lstm")
STUDENT_SEEDS = 3
FALSE_ALARMS = 2
RESAMPLES = 500

# One row of scores for each seed.
Scores = dict[str, np.ndarray]


class Averaged(nn.Module):
    def __init__(self, *members: nn.Module) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        return torch.stack([member(tokens, signs) for member in self.members]).mean(0)


def train(name: str, clean: ExampleSet, adversarial: ExampleSet, seed: int = 0) -> nn.Module:
    started = time.process_time()
    torch.manual_seed(seed)
    model = build_model(name)
    if isinstance(model, WordNetwork):
        model.learn_words(torch.cat([clean.tokens, adversarial.tokens]), seed)
    fit(model, clean, adversarial, schedule_for(name, epochs=EPOCHS[name], seed=seed))
    print(f"{name}: {time.process_time() - started:.0f} CPU seconds", file=sys.stderr, flush=True)
    return model


def compare(lessons: Lessons, rows: list[Encoded]) -> tuple[Scores, Scores]:
    """The scores of the teachers, and of the students of the hybrid, its best rival and both."""
    draw = random.Random(0).sample
    sets = (
        ExampleSet(draw(lessons.clean, CLEAN)),
        ExampleSet(draw(lessons.adversarial, ADVERSARIAL)),
    )
    teachers = {"hybrid": train("hybrid", *sets)}
    for name in RIVALS:
        teachers[name] = train(name, *sets)
        teachers[f"hybrid + {name}"] = Averaged(teachers["hybrid"], teachers[name])
    scores = {name: score_rows(teacher, rows)[None] for name, teacher in teachers.items()}
    labels = np.array([row.label for row in rows], bool)
    rival = max(RIVALS, key=lambda name: measure(labels, scores[name])[0])

    def students(teacher: nn.Module | None) -> np.ndarray:
        for examples in sets if teacher else ():
            examples.learn_from(teacher)
        taught = (train("student", *sets, seed) for seed in range(STUDENT_SEEDS))
        return np.array([score_rows(student, rows) for student in taught])

    untaught = students(None)
    taught = {name: students(teachers[name]) for name in ("hybrid", rival, f"hybrid + {rival}")}
    return scores, taught | {"no teacher": untaught}


def measure(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """AUC, and recall at `FALSE_ALARMS`, as percentages and as means over the seeds."""
    thresholds = np.sort(scores[:, ~labels])[:, -1 - FALSE_ALARMS, None]
    areas = [roc_auc_score(labels, one_seed) for one_seed in scores]
    return 100 * np.array([np.mean(areas), np.mean(scores[:, labels] > thresholds)])


def print_table(title: str, scores: Scores, rows: list[Encoded], chosen: np.ndarray) -> None:
    """A gain's 95% interval comes from resampling the rows, the same ones for both networks."""
    labels = np.array([row.label for row in rows], bool)
    kinds = [np.flatnonzero(chosen & (labels == label)) for label in (True, False)]
    rng = np.random.default_rng(0)
    samples = [np.flatnonzero(chosen)]
    samples += (np.concatenate([rng.choice(k, len(k)) for k in kinds]) for _ in range(RESAMPLES))
    figures = {
        name: np.array([measure(labels[sample], values[:, sample]) for sample in samples])
        for name, values in scores.items()
    }
    print(f"\n{title}: {len(kinds[0])} attacks, {len(kinds[1])} benign rows\n")
    print(f"| teacher | AUC | gain | recall at {FALSE_ALARMS} false alarms | gain |")
    print("|---|---|---|---|---|")
    for name, values in figures.items():
        gains = values - figures["hybrid"]
        cells = [name]
        for value, gain, low, high in zip(
            values[0], gains[0], *np.percentile(gains[1:], (2.5, 97.5), axis=0), strict=True
        ):
            interval = "" if name == "hybrid" else f"{gain:+.1f} ({low:+.1f} to {high:+.1f})"
            cells += (f"{value:.1f}", interval)
        print("|", " | ".join(cells), "|")


def report(lessons: Lessons) -> None:
    rows = [row for row in lessons.validation if row.windows and not row.conclusive]
    held_out = np.array([row.source in HELD_OUT for row in rows])
    for kind, scores in zip(("Teachers", "Their students"), compare(lessons, rows), strict=True):
        print_table(f"{kind}, on the held-out sources", scores, rows, held_out)
        print_table(f"{kind}, on a tenth of the other sources", scores, rows, ~held_out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True)
    corpus = parser.parse_args().corpus
    origins = Origins(corpus=corpus, generated=GENERATED, skip=["crs-941"], hold_out=HELD_OUT)
    report(prepare(gather(origins, seed=0), seed=0))


if __name__ == "__main__":
    main()
