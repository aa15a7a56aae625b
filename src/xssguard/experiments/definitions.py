"""An experiment's file: the rows to train, and the columns to measure."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from xssguard.errors import InputError, TrainingError
from xssguard.experiments.cases import check_set_name
from xssguard.experiments.formats import FORMAT_VERSION
from xssguard.experiments.measures import OF_SCORES, OF_TRAINING, PERCENTILES
from xssguard.experiments.models import PRETRAINED, PRODUCT, SIGNATURES, build_network
from xssguard.experiments.settings import Settings, Trial
from xssguard.federation.storage import read_model

PAPERS = Path(__file__).with_name("papers")
TRAINING = "training"
_QUICK = {"rows": 100, "epochs": 1, "seeds": 1, "sample": 10, "timed": 20}
_QUICK_PROTOCOL = {"rounds": 2, "local_epochs": 1}


class Entry(Settings):
    """One row. `sample` is the most rows of each label in a set; `timed` is the calls to time."""

    label: str = Field(min_length=1)
    reported: str = ""
    seeds: int = Field(3, ge=1)
    sample: int = Field(500, ge=1)
    timed: int = Field(1000, ge=1)
    lists: bool = False

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.model == PRODUCT and self.lists:
            raise ValueError(f"{PRODUCT} is measured as it ships, with no lists")
        if self.model in (PRODUCT, SIGNATURES) and self.cleaned:
            raise ValueError(f"{self.model} is not trained here, so it has no rows to clean")
        # Hours of earlier rows may come before this one is trained.
        if (self.options or self.protocol) and self.model != PRETRAINED:
            try:
                network = build_network(self.model, self.options)
            except TrainingError as error:
                raise ValueError(str(error).removesuffix(".")) from error
            if self.protocol and hasattr(network, "learn_words"):
                raise ValueError("word vectors are learned from pooled data, so not by a protocol")
        return self

    def trials(self) -> list[Trial]:
        settings = self.model_dump(include=set(Settings.model_fields))
        settings["options"] = dict(sorted(self.options.items()))
        return [Trial(**settings, seed=seed) for seed in range(self.seeds)]

    def quick(self) -> Self:
        protocol = self.protocol and self.protocol.model_copy(update=_QUICK_PROTOCOL)
        return self.model_copy(update=_QUICK | {"protocol": protocol})


class Experiment(BaseModel):
    """A column or plot is a set's name and a measure's. `reported` heads the paper's figures."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    format_version: int = FORMAT_VERSION
    title: str
    reported: str = "paper"
    columns: list[str] = Field(min_length=1)
    plots: list[str] = []
    transpose: bool = False
    entries: list[Entry] = Field(alias="row", min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults(cls, document: Any) -> Any:
        match document:
            case {"defaults": dict(defaults), "row": list(rows), **rest}:
                return rest | {"row": [_merged(defaults, row) for row in rows]}
        return document

    @field_validator("columns")
    @classmethod
    def _check_columns(cls, columns: list[str]) -> list[str]:
        return [_checked(column, OF_TRAINING, [*OF_SCORES, *PERCENTILES]) for column in columns]

    @field_validator("plots")
    @classmethod
    def _check_plots(cls, plots: list[str]) -> list[str]:
        return [_checked(plot, ["curve"], ["ROC", "confusion"]) for plot in plots]

    def quick(self) -> Self:
        return self.model_copy(update={"entries": [entry.quick() for entry in self.entries]})


def _merged(default: object, own: object) -> object:
    if isinstance(default, dict) and isinstance(own, dict):
        return default | {key: _merged(default.get(key), value) for key, value in own.items()}
    return own


def _checked(text: str, of_training: Collection[str], of_sets: Collection[str]) -> str:
    """With the measure in its own letter case, and one space before it."""
    words = text.split()
    if len(words) != 2:
        raise ValueError(f'{text!r} is not a set and a measure, such as "split F1"')
    name, measure = words
    if name != TRAINING:
        check_set_name(name)
    measures = {known.lower(): known for known in (of_training if name == TRAINING else of_sets)}
    if measure.lower() not in measures:
        raise ValueError(f"{name} has no {measure!r}. Use: {', '.join(measures.values())}")
    return f"{name} {measures[measure.lower()]}"


def paper_experiments() -> dict[str, Path]:
    return {path.stem: path for path in sorted(PAPERS.glob("*.toml"), key=lambda path: path.stem)}


def read_experiment(name: str) -> Experiment:
    """`name` is one of the papers' experiments, or the path of a TOML file."""
    path = Path(name) if name.lower().endswith(".toml") else paper_experiments().get(name)
    if path is None:
        known = ", ".join(paper_experiments())
        raise InputError(f"No experiment is named {name!r}. Name a .toml file, or one of: {known}.")
    return read_model(path, Experiment)
