"""Train one trial's model, or take up what an earlier run left of it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import nn

from xssguard.atomic import write_atomically
from xssguard.errors import TrainingError
from xssguard.experiments.baselines.classical import CLASSIFIERS, fit_classifier, match_signatures
from xssguard.experiments.detectors import TextScorer
from xssguard.experiments.federated import Protocol, play_rounds
from xssguard.experiments.formats import FORMAT_VERSION
from xssguard.experiments.models import NETWORKS, build_network
from xssguard.experiments.networks import score_texts, to_examples
from xssguard.experiments.settings import Trial
from xssguard.experiments.splits import Parts
from xssguard.learn.evaluation.metrics import Confusion
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.loop import fit
from xssguard.records.rows import Row

Say = Callable[[str], None]

_FOLLOWED_ROWS = 1000
_STEPS_GROW_BY = 1.3


class Point(BaseModel):
    """The validation rows after so many steps or rounds, and so much CPU time spent on them."""

    step: int
    seconds: float
    confusion: Confusion


class History(BaseModel):
    """`seconds` is CPU time. It includes the word vectors, which the curve's times do not."""

    format_version: int = FORMAT_VERSION
    seconds: float = 0.0
    curve: list[Point] = []

    def add_point(self, step: int, seconds: float, score: TextScorer, rows: Sequence[Row]) -> None:
        followed = rows[:_FOLLOWED_ROWS]
        flags = score([row.text for row in followed]) > 0
        confusion = Confusion.count([row.label for row in followed], flags)
        self.curve.append(Point(step=step, seconds=seconds, confusion=confusion))

    def best_step(self) -> int:
        """The latest of those with the fewest mistakes."""
        return min(
            self.curve[::-1], key=lambda p: p.confusion.missed + p.confusion.false_alarms
        ).step


def train(trial: Trial, data: Parts, folder: Path, say: Say) -> tuple[TextScorer, History]:
    """Only networks are kept in `folder`. The others would need a pickle, and take seconds."""
    if trial.model in NETWORKS:
        return _train_network(trial, data, folder / "weights.safetensors", say)
    if trial.model not in CLASSIFIERS:
        return match_signatures, History()
    began = time.process_time()
    score = fit_classifier(trial.model, data.train, trial.seed)
    history = History(seconds=time.process_time() - began)
    if trial.follow:
        history.add_point(1, history.seconds, score, data.validation)
    return score, history


def _train_network(trial: Trial, data: Parts, path: Path, say: Say) -> tuple[TextScorer, History]:
    torch.manual_seed(trial.seed)
    network = build_network(trial.model, trial.options)
    examples = ExampleSet(to_examples(data.train))
    history = History()
    # A process's first optimiser, and gensim, take seconds to import. No model is charged for it.
    torch.optim.AdamW(network.parameters())
    if learn_words := getattr(network, "learn_words", None):
        import_module("gensim.models")
        # The same seed gives the same words, so they need not be stored.
        began = time.process_time()
        learn_words(examples.tokens, trial.seed)
        history.seconds = time.process_time() - began
    if path.exists():
        history = _restore(network, path)
    if trial.protocol:
        _federate(network, trial.protocol, trial.seed, data, history, path, say)
    elif not path.exists():
        _fit(network, trial, examples, data.validation, history)
        _save(network, history, path)
    return partial(score_texts, network), history


def _fit(
    network: nn.Module, trial: Trial, examples: ExampleSet, validation: list[Row], history: History
) -> None:
    began = time.process_time()

    def follow(stage: str, step: int, total: int) -> None:
        nonlocal began
        last = history.curve[-1].step if history.curve else 0
        if trial.follow and (step >= max(5, last * _STEPS_GROW_BY) or step == total):
            spent = time.process_time() - began
            history.add_point(step, spent, partial(score_texts, network), validation)
            network.train()
            began = time.process_time() - spent

    schedule = replace(NETWORKS[trial.model].schedule, epochs=trial.epochs, seed=trial.seed)
    fit(network, examples, None, schedule, progress=follow)
    history.seconds += time.process_time() - began


def _federate(
    network: nn.Module,
    protocol: Protocol,
    seed: int,
    data: Parts,
    history: History,
    path: Path,
    say: Say,
) -> None:
    """Ends with the best round on the validation rows: the last one depends on who took part."""
    best = path.with_stem("best")
    began = time.process_time()
    for done in play_rounds(network, data.train, protocol, seed, len(history.curve)):
        history.seconds += time.process_time() - began
        history.add_point(done, history.seconds, partial(score_texts, network), data.validation)
        if history.best_step() == done:
            _save(network, history, best)
        _save(network, history, path)
        say(f"  round {done} of {protocol.rounds}")
        began = time.process_time()
    _restore(network, best)


def _save(network: nn.Module, history: History, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    weights = {name: part.cpu().contiguous() for name, part in network.state_dict().items()}
    write_atomically(path, save(weights, {"history": history.model_dump_json()}))


def _restore(network: nn.Module, path: Path) -> History:
    try:
        network.load_state_dict(load_file(path))
        with safe_open(path, "pt") as file:
            return History.model_validate_json(file.metadata()["history"])
    except (SafetensorError, OSError, RuntimeError, KeyError, TypeError, ValueError) as error:
        raise TrainingError(
            f"{path} is damaged, or comes from another release. Delete its folder to train again."
        ) from error
