"""CPU time from raw input to verdict, for each detector."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from peers import Libddwaf, Libinjection, ModSecurity
from tables import print_table

from xssguard import Guard, Request


class XssGuard:
    name = "xssguard"

    def __init__(self, config):
        self._guard = Guard(config)

    def flags_value(self, text):
        return self._guard.check(text).is_attack

    def flags_request(self, raw):
        return self._guard.inspect(Request.parse(raw)).is_attack


def report(files, config, ddtrace):
    """`files` maps a path to its samples. A new process for each starts with every cache cold."""
    each_file = partial(measure, config=config, ddtrace=ddtrace)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as one:
        rows = [row for rows in one.map(each_file, files, files.values()) for row in rows]
    print_table("A value and a request, in µs of CPU", rows)


def measure(path, samples, config, ddtrace):
    detectors = [XssGuard(config), ModSecurity(), Libinjection()]
    detectors += [Libddwaf(ddtrace)] if ddtrace else []
    microseconds = np.zeros((len(detectors), len(samples)))
    flagged = [0] * len(detectors)
    for column, sample in enumerate(samples):
        # They take turns, so that whatever else the machine does slows all alike.
        for row, detector in enumerate(detectors):
            flags = detector.flags_value if isinstance(sample, str) else detector.flags_request
            started = time.process_time_ns()
            is_flagged = flags(sample)
            microseconds[row, column] = (time.process_time_ns() - started) / 1000
            flagged[row] += is_flagged

    figures = {"mean": microseconds.mean(axis=1)}
    figures |= {f"p{rank}": np.percentile(microseconds, rank, axis=1) for rank in (50, 95, 99)}
    ratios = {key: figures[key] / figures[key][1] for key in ("mean", "p99")}
    ratios = {f"{key} / CRS's": each for key, each in ratios.items()}
    if ddtrace:
        ratios["mean / libddwaf's"] = figures["mean"] / figures["mean"][-1]
    name = path.name.partition(".")[0]
    kind = "values" if isinstance(samples[0], str) else "requests"
    return [
        {"input": "" if row else f"{len(samples):,} {kind}, {name}", "detector": detector.name}
        | {"flagged": f"{flagged[row]:,}"}
        | {key: f"{each[row]:,.0f}" for key, each in figures.items()}
        | {key: f"{each[row]:.2f}" for key, each in ratios.items()}
        for row, detector in enumerate(detectors)
    ]
