"""Run each trial once, and keep its result, so that an interrupted experiment goes on."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import nn

from xssguard.atomic import write_atomically
from xssguard.experiments.cache import kept
from xssguard.experiments.federation.world import World, build_world
from xssguard.federation.coordinator.hybrid_rounds import HybridCoordinator
from xssguard.federation.errors import FederationError
from xssguard.federation.protocol.settings import Plan, RunSettings
from xssguard.federation.simulation.network import LocalTransport, build_sites, first_score_to_pass
from xssguard.federation.site.participant import Site
from xssguard.federation.site.values import SiteData
from xssguard.learn.data.corpus import read_sources
from xssguard.learn.training.calibration import score_rows
from xssguard.records.runs import RunReport

Result = dict[str, Any]
# At the default of 2, the noise on the hybrid's many weights leaves little to measure.
_HYBRID_EPSILON = 8.0


class Trials:
    def __init__(self, corpus: Path, folder: Path, say: Callable[[str], None]) -> None:
        self.corpus, self._folder, self._say = corpus, folder, say
        digest, stamp = hashlib.sha256(), folder / "corpus.sha256"
        for source in read_sources(corpus):
            digest.update(source.path.read_bytes())
        if stamp.exists() and stamp.read_text("utf-8") != digest.hexdigest():
            raise FederationError(f"{folder} holds another corpus's results. Name another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        # A corpus that gave no result, such as one that lacks a source, has no claim on the folder.
        self._claim = partial(write_atomically, stamp, digest.hexdigest().encode())

    @cached_property
    def world(self) -> World:
        self._say("Reading the sources, and training the starting model on generated rows.")
        return build_world(self.corpus, self._folder)

    def result(self, name: str, trial: Callable[[World], Result]) -> Result:
        return self.kept(name, lambda: trial(self.world))

    def kept(self, name: str, trial: Callable[[], Result]) -> Result:
        def run() -> bytes:
            began = time.process_time()
            self._say(f"Running {name}.")
            result = trial() | {"cpu_seconds": round(time.process_time() - began)}
            self._claim()
            return json.dumps(result).encode()

        stored: Result = json.loads(kept(self._folder / f"{name}.json", run).read_bytes())
        return stored


def hybrid_plan(**changes: Any) -> Plan:
    return Plan.model_validate({"method": "hybrid", "budget_share": 1} | changes)


def federate(
    world: World,
    data: Mapping[str, SiteData],
    settings: RunSettings,
    alter: Callable[[Site], Site] = lambda site: site,
) -> HybridCoordinator:
    torch.manual_seed(settings.seed)
    with TemporaryDirectory() as scratch:
        sites = build_sites(data, settings, Path(scratch, "ledgers"), _HYBRID_EPSILON)
        transport = LocalTransport({name: alter(site) for name, site in sites.items()})
        report = RunReport(name="trial", kind="simulated", planned_rounds=settings.plan.rounds)
        run = HybridCoordinator(
            Path(scratch), report, settings, world.hybrid, world.public, transport
        )
        for _ in range(settings.plan.rounds):
            run.play_round(list(sites))
    return run


def measure(world: World, model: nn.Module) -> Result:
    """At one threshold for all sites' test rows together."""
    rows = world.all_test
    scores = score_rows(model, rows)
    attacks = np.array([row.label for row in rows], bool)
    settled = np.array([row.conclusive for row in rows])
    asked = ~settled & np.array([bool(row.windows) for row in rows])
    flagged = settled | (scores > first_score_to_pass(scores[~attacks]))
    sites = np.array([name for name, own in world.test.items() for _ in own])
    return {
        "recall": flagged[attacks].mean(),
        "network_recall": flagged[attacks & asked].mean(),
        "false_alarms": {n: int(flagged[~attacks & (sites == n)].sum()) for n in world.test},
        "public_auc": world.public.standing(model).auc,
    }


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return [*lines, ""]
