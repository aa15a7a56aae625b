"""How the guard's cost grows with a request's size, and what crafted requests cost at most.

Run: python benchmarks/hostile.py
Needs Linux with glibc. Prints three Markdown tables, and takes about four minutes.
"""

import argparse
import ctypes
import multiprocessing
import random
import re
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import brotli
from shapes import GROWING, HOSTILE, Shape

from xssguard import Guard, Request
from xssguard.detect.bundle import Bundle
from xssguard.detect.model.scorer import Scorer
from xssguard.limits import MIB, pacer
from xssguard.text.windows import WINDOW

SIZES = (16_000, 160_000, 1_600_000, 16_000_000)
WARMING_SIZES = (2000, 15_000)
ENOUGH_SECONDS = 2.0
MOST_RUNS = 5
WIRE_SIZES = (200, 1000, 5000, 50_000, 250_000)
REPEATED_BYTES = 100
_brotli = partial(brotli.compress, quality=5)
PACKERS = {"identity": bytes, "br": _brotli, "br, repeated": _brotli}


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    outcome: str


def resident(line: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{line}:\s+(\d+)", status)[1]) / 1024


def inspect(guard: Guard, request: Request) -> Cost:
    ctypes.CDLL(None).malloc_trim(0)  # Memory freed earlier would hide what this request adds.
    # Writing 5 here resets the peak.
    Path("/proc/self/clear_refs").write_text("5")
    before, started = resident("VmRSS"), time.process_time()
    verdict = guard.inspect(request)
    seconds = time.process_time() - started
    outcome = "gap" if verdict.gaps else "attack" if verdict.is_attack else "clean"
    return Cost(seconds, resident("VmHWM") - before, outcome)


def measure_once(shape: Shape, size: int) -> Cost:
    """In a fork, so that no run remembers the request."""

    def run(results: multiprocessing.SimpleQueue) -> None:
        guard = Guard()
        for warming in WARMING_SIZES:  # Loads what this shape needs, which would flatter growth.
            guard.inspect(shape(warming))
        results.put(inspect(guard, shape(size)))

    forks = multiprocessing.get_context("fork")
    process = forks.Process(target=run, args=(results := forks.SimpleQueue(),))
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit("A run failed.")
    return results.get()


def measure(shape: Shape, sizes: list[int]) -> list[Cost]:
    """The best of a few runs. The sizes take turns, because a shared machine's speed drifts."""
    runs: dict[int, list[Cost]] = {size: [] for size in sizes}
    for _ in range(MOST_RUNS):
        for size, costs in runs.items():
            if sum(cost.seconds for cost in costs) < ENOUGH_SECONDS:
                costs.append(measure_once(shape, size))
    return [min(costs) for costs in runs.values()]


def student_seconds(scorer: Scorer) -> float:
    """To score every byte of 1 MiB once, from a sample of an eighth."""
    numbers = random.Random(0)
    windows = [
        (bytes(numbers.choices(range(32, 127), k=WINDOW)), 0) for _ in range(MIB // 8 // WINDOW)
    ]
    started = time.process_time()
    scorer.score(windows)
    return 8 * (time.process_time() - started)


def growth(sizes: list[int]) -> None:
    print("| text | ms | growth | added MB | growth | verdict |", "|---" * 6 + "|", sep="\n")
    for name, shape in GROWING.items():
        costs = measure(shape, sizes)
        # Memory comes in pages and arenas, so less than 1 MB counts as 1.
        cells = (
            [f"{1000 * cost.seconds:,.1f}" for cost in costs],
            [f"{b.seconds / a.seconds:.1f}" for a, b in pairwise(costs)],
            [f"{cost.megabytes:.0f}" for cost in costs],
            [f"{max(b.megabytes, 1) / max(a.megabytes, 1):.1f}" for a, b in pairwise(costs)],
            dict.fromkeys(cost.outcome for cost in costs),
        )
        print(f"| {name} |", " | ".join(" / ".join(cell) for cell in cells), "|", flush=True)


def worst(names: list[str]) -> None:
    scorer = Scorer(Bundle.load())
    print("| 1 MiB of | seconds | times the student's | verdict |", "|---" * 4 + "|", sep="\n")
    for name in names:
        student = student_seconds(scorer)
        [(seconds, _, outcome)] = measure(HOSTILE[name], [MIB])
        student = min(student, student_seconds(scorer))
        print(f"| {name} | {seconds:.2f} | {seconds / student:.1f} | {outcome} |", flush=True)


def by_the_wire(names: list[str]) -> None:
    """What each shape costs at its dearest size and coding, against 20 ms and 20 µs a byte sent."""
    print("| shape | coding | bytes sent | ms | of the allowance | longest step, ms |")
    print("|---" * 6 + "|")
    guard = Guard()
    for name in names:
        guard.inspect(HOSTILE[name](WARMING_SIZES[0]))
        rows = [
            wire_cost(guard, plain, coding)
            for plain in map(HOSTILE[name], WIRE_SIZES)
            for coding in PACKERS
        ]
        share, coding, sent, seconds, _ = max(rows)
        step = max(row[-1] for row in rows)
        cells = f"{coding} | {sent:,} | {1000 * seconds:.0f} | {share:.0%} | {1000 * step:.0f}"
        print(f"| {name} | {cells} |", flush=True)


def wire_cost(guard: Guard, plain: Request, coding: str) -> tuple[float, str, int, float, float]:
    body = plain.body
    if coding == "br, repeated":  # The same start over and over packs into next to nothing.
        body = body[:REPEATED_BYTES] * (len(body) // REPEATED_BYTES) or body
    headers = [*plain.headers, ("Content-Encoding", coding.partition(",")[0])]
    request = Request("POST", "/", headers, PACKERS[coding](body))
    times = [time.process_time()]
    token = pacer.set(lambda _: times.append(time.process_time()))
    guard.inspect(request)
    pacer.reset(token)
    times.append(time.process_time())
    seconds, step = times[-1] - times[0], max(b - a for a, b in pairwise(times))
    return seconds / (0.02 + 20e-6 * request.size), coding, request.size, seconds, step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=SIZES, help="for the first table")
    parser.add_argument("--shapes", nargs="*", default=[*HOSTILE], help="for the later tables")
    parser.add_argument("--only-wire", action="store_true", help="print only the third table")
    arguments = parser.parse_args()
    if unknown := set(arguments.shapes) - set(HOSTILE):
        parser.error(f"no shape is named {min(unknown)!r}. Use: {', '.join(HOSTILE)}")
    if arguments.sizes and not arguments.only_wire:
        growth(arguments.sizes)
        print()
    if arguments.shapes:
        if not arguments.only_wire:
            worst(arguments.shapes)
            print()
        by_the_wire(arguments.shapes)


if __name__ == "__main__":
    main()
