"""The starting model, each site alone, federation and pooled data; and what compression costs."""

import copy
import time
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from torch import nn

from xssguard.experiments.federation.membership import membership_auc
from xssguard.experiments.federation.trials import (
    Result,
    Trials,
    federate,
    hybrid_plan,
    measure,
    table,
)
from xssguard.experiments.federation.world import World
from xssguard.federation.coordinator.distillation import distil_change
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.site.values import Value
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.loop import Schedule, fit

PLANS = {
    "federated": hybrid_plan(differential_privacy=False),
    "private": hybrid_plan(),
    "float32": hybrid_plan(differential_privacy=False, bits=32, kept_share=1),
    "private-encoder": hybrid_plan(frozen=("bilstm",), private_learning_rate=0.15),
    "private-bilstm": hybrid_plan(frozen=(), private_learning_rate=0.15),
}


def comparison(trials: Trials, seeds: range) -> list[str]:
    size = trials.result("size", _size)
    results = {
        "starting model": [trials.result("start", lambda world: measure(world, world.hybrid))],
        "federated": _runs(trials, "federated", seeds),
        "federated, ε = 8": _runs(trials, "private", seeds),
        "pooled data": [trials.result("pooled", _pooled)],
        "each site alone": trials.result("alone", _alone)["sites"],
    }
    start, pooled = (_mean(results[name], "recall") for name in ("starting model", "pooled data"))
    rows = [
        (
            name,
            _spread(runs),
            f"{_mean(runs, 'network_recall'):.1%}",
            f"{(_mean(runs, 'recall') - start) / (pooled - start):.0%}",
            f"{_mean(runs, 'public_auc'):.3f}",
        )
        for name, runs in results.items()
    ]
    alarms = [
        (
            site,
            *(f"{count:,}" for count in counts),
            *(f"{fmean(r['false_alarms'][site] for r in runs):.1f}" for runs in results.values()),
        )
        for site, counts in size["sites"].items()
    ]
    students = {
        "starting model": trials.result("start-student", lambda w: measure(w, w.student)),
        "federated": results["federated"][0]["student"],
        "federated, ε = 8": results["federated, ε = 8"][0]["student"],
    }
    privacy = [
        (name, f"{_mean(results[name], 'membership_auc'):.3f}") for name in list(students)[1:]
    ]
    return [
        "Sites hold {rows:,} rows. Of {attacks:,} test attacks the parsers settle {settled:,}, the "
        "gate passes {passed:,} and the network decides {asked:,}. It decides {benign_asked:,} "
        "of {benign:,} benign test rows.".format(**size),
        "",
        *table(("hybrid", "recall", "where the network decides", "gap closed", "public AUC"), rows),
        *table(("false alarms", "training values", "benign test rows", *results), alarms),
        *table(("student", "recall"), [(name, _spread([r])) for name, r in students.items()]),
        *table(("model", "membership AUC on real values"), privacy),
    ]


def compression(trials: Trials, seeds: range) -> list[str]:
    names = {"float32": "32 bits, every coordinate", "federated": "8 bits, 75% of coordinates"}
    runs = {title: _runs(trials, name, seeds) for name, title in names.items()}
    rows = [(title, _spread(r), f"{_mean(r, 'smaller'):.2f}") for title, r in runs.items()]
    return table(("upload", "recall", "times smaller than float32"), rows)


def layers(trials: Trials, seeds: range) -> list[str]:
    """More weights take more noise, so they get a lower rate."""
    runs = {
        "the default layers": _runs(trials, "private", seeds),
        "all but the BiLSTM": _runs(trials, "private-encoder", seeds[:1]),
        "everything": _runs(trials, "private-bilstm", seeds[:1]),
    }
    rows = [(name, _spread(r), f"{_mean(r, 'seconds'):.0f}") for name, r in runs.items()]
    return table(("trained, with ε = 8", "recall", "CPU seconds a run"), rows)


def _runs(trials: Trials, name: str, seeds: range) -> list[Result]:
    return [trials.result(f"{name}-{seed}", partial(_federated, name, seed)) for seed in seeds]


def _federated(name: str, seed: int, world: World) -> Result:
    began, settings = time.process_time(), RunSettings(plan=PLANS[name], seed=seed)
    run = federate(world, world.sites, settings)
    rounds = run.report.rounds
    result: Result = {"seconds": time.process_time() - began}
    result |= measure(world, run.model) | {
        "smaller": sum(r.float32_bytes for r in rounds) / sum(r.bytes_sent for r in rounds),
        "epsilon": rounds[-1].epsilon,
        "outcomes": [r.outcome for r in rounds[1:]],
    }
    if name in ("federated", "private"):
        result["membership_auc"] = membership_auc(world, run.model)
        if seed == 0:
            student = copy.deepcopy(world.student)
            distil_change(student, world.hybrid, run.model, world.public, settings)
            result["student"] = measure(world, student)
    return result


def _central(world: World, values: Sequence[Value]) -> nn.Module:
    """As many passes as a federated run makes, with the same loss, and every weight trained."""
    model = copy.deepcopy(world.hybrid)
    clean = ExampleSet([value.clean for value in values])
    variants = ExampleSet([value.variant for value in values if value.variant])
    schedule = Schedule(epochs=hybrid_plan().rounds, batch_size=32, learning_rate=1e-3)
    fit(model, clean, variants, schedule)
    return model


def _pooled(world: World) -> Result:
    values = [value for site in world.sites.values() for value in site.training]
    return measure(world, _central(world, values))


def _alone(world: World) -> Result:
    return {"sites": [measure(world, _central(world, s.training)) for s in world.sites.values()]}


def _size(world: World) -> Result:
    attacks = [row for row in world.all_test if row.label]
    benign = [row for row in world.all_test if not row.label]
    return {
        "rows": sum(map(len, world.rows.values())),
        "attacks": len(attacks),
        "settled": sum(row.conclusive for row in attacks),
        "passed": sum(not row.windows for row in attacks),
        "asked": sum(bool(row.windows) and not row.conclusive for row in attacks),
        "benign": len(benign),
        "benign_asked": sum(bool(row.windows) and not row.conclusive for row in benign),
        "sites": {
            name: [len(site.training), sum(not row.label for row in world.test[name])]
            for name, site in world.sites.items()
        },
    }


def _mean(runs: Sequence[Result], key: str) -> float:
    return fmean(run[key] for run in runs)


def _spread(runs: Sequence[Result]) -> str:
    recalls = [run["recall"] for run in runs]
    spread = f" ({min(recalls):.1%} to {max(recalls):.1%})" if len(runs) > 1 else ""
    return f"{fmean(recalls):.1%}{spread}"
