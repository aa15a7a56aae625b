"""What the experiments share: ten sites from real sources, and a model that has seen none."""

import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import nn

from xssguard.experiments.cache import kept
from xssguard.federation.coordinator.public import PublicData
from xssguard.federation.errors import FederationError
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.site.values import SiteData, prepare_site_data
from xssguard.learn.data.corpus import read_sources
from xssguard.learn.data.files import read_rows
from xssguard.learn.data.splits import deduplicate, split_at_random
from xssguard.learn.models import build_model
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.examples import Encoded, encode
from xssguard.learn.training.loop import Schedule, fit
from xssguard.records.rows import Row

# Each site's source of attacks, and its source of benign rows. Some may not be trained on for
# release, so no experiment writes a bundle.
SOURCES = (
    ("ml-waf", "js-snippets"),
    ("scanner-log-1book", "kaggle-xss"),
    ("fwaf", "rust-book"),
    ("xssed-dmoz", "shell-commands"),
    ("mgm", "stackexchange"),
    ("payloadbox", "api-clients"),
    ("libinjection", "article-html"),
    ("payloadsallthethings", "tldr"),
    ("httpparams", "commonmark"),
    ("crs-941", "web-english"),
)
TEST_SHARE = 0.35
_MOST_ATTACKS, _MOST_BENIGN = 4000, 7500
_GENERATED = 6000


@dataclass(frozen=True)
class World:
    """`test` rows are at no site, so not even a vote has seen them."""

    rows: dict[str, list[Row]]
    sites: dict[str, SiteData]
    test: dict[str, list[Encoded]]
    test_rows: list[Row]
    public: PublicData
    hybrid: nn.Module
    student: nn.Module

    @property
    def all_test(self) -> list[Encoded]:
        return [row for rows in self.test.values() for row in rows]

    @cached_property
    def outsiders(self) -> SiteData:
        """The test rows, through the same steps as a site's."""
        return prepare_site_data(self.test_rows)


def build_world(corpus: Path, folder: Path, seed: int = 0) -> World:
    sources = [*read_sources(corpus, "train"), *read_sources(corpus, "evaluate")]
    paths = {source.name: source.path for source in sources}
    if missing := {name for pair in SOURCES for name in pair} - paths.keys():
        raise FederationError(f"{corpus} has no source named {', '.join(sorted(missing))}.")
    rng = random.Random(seed)
    drawn: list[Row] = []
    # The lists copy one another. The small ones go first, so that they keep their rows.
    for attacks, benign in reversed(SOURCES):
        drawn += _draw(read_rows(paths[attacks]), 1, _MOST_ATTACKS, rng)
        drawn += _draw(read_rows(paths[benign]), 0, _MOST_BENIGN, rng)
    split = split_at_random(deduplicate(drawn), TEST_SHARE, seed)
    rows = {pair[1]: [row for row in split.train if row.source in pair] for pair in SOURCES}
    test = {p[1]: [encode(row) for row in split.held_out if row.source in p] for p in SOURCES}
    public = PublicData.gather(RunSettings(generated=_GENERATED))
    hybrid = _starting_model("hybrid", public, folder, None)
    return World(
        rows,
        {name: prepare_site_data(own) for name, own in rows.items()},
        test,
        split.held_out,
        public,
        hybrid,
        _starting_model("student", public, folder, hybrid),
    )


def _draw(rows: Iterable[Row], label: int, most: int, rng: random.Random) -> list[Row]:
    fitting = [row for row in rows if row.label == label and not row.doubtful]
    return rng.sample(fitting, min(most, len(fitting)))


def _starting_model(
    name: str, public: PublicData, folder: Path, teacher: nn.Module | None
) -> nn.Module:
    torch.manual_seed(0)
    model = build_model(name)

    def train() -> bytes:
        clean, adversarial = (
            ExampleSet(public.lessons.clean),
            ExampleSet(public.lessons.adversarial),
        )
        if teacher:
            clean.learn_from(teacher)
            adversarial.learn_from(teacher)
        fit(model, clean, adversarial, Schedule(epochs=4, batch_size=32))
        return save(model.state_dict())

    model.load_state_dict(load_file(kept(folder / f"start-{name}.safetensors", train)))
    return model.cpu().eval()
