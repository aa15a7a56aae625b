"""Search for slow inputs, by repeating a stretch of one that explore.py found.

Usage: stretch.py TARGET FOLDER SECONDS

This runs without coverage, which would distort the times. Exits with 1 if an input is too slow.
"""

import random
import sys
import time
from pathlib import Path
from typing import NamedTuple

from targets import TARGETS, WORDS

SIZE = 8192
NANOSECONDS_PER_UNIT = 10
# Building an automaton's states, and reading a file's first lines, count no work.
FIXED_WORK = 200_000
TOO_SLOW = 4
KEPT = 12


class Shape(NamedTuple):
    before: bytes
    repeated: bytes
    after: bytes

    def at(self, size):
        """A NUL stands for a serial number, so that no memory makes the later copies free."""
        copies = range(size // (len(self.repeated) + 3 * self.repeated.count(0)))
        middle = b"".join(self.repeated.replace(b"\0", b"%04d" % number) for number in copies)
        return self.before + middle + self.after


def draw(data, chance):
    start = chance.randint(min(2, len(data)), len(data))
    end = start + chance.choice((0, 1, 1, 2, 3, 5, 8, 20, 60, 300))
    repeated = data[start:end]
    while not repeated or chance.random() < 0.3:
        repeated += chance.choice((b" ", b"\0", chance.choice(WORDS)))
    # A pattern backtracks when what follows the run is not what it hoped for.
    return Shape(data[:start], repeated, chance.choice((b"", b"", b"!")) + data[end:])


def slowness(target, data):
    """CPU time, as a multiple of what the counted work and the size allow."""
    started = time.process_time_ns()
    work = target.run(data)
    allowed = NANOSECONDS_PER_UNIT * (FIXED_WORK + work + target.work_per_byte * len(data))
    return (time.process_time_ns() - started) / allowed


def main(name, folder, seconds):
    target, chance = TARGETS[name], random.Random()
    found = target.seeds() + [path.read_bytes() for path in Path(folder, name).glob("*")]
    slowest, tried = {}, 0
    while time.process_time() < float(seconds):
        if slowest and chance.random() < 0.15:
            shape = draw(b"".join(chance.choice([*slowest])), chance)
        else:
            shape = draw(chance.choice(found), chance)
        tried += 1
        least = min(slowest.values()) if len(slowest) == KEPT else 0
        try:
            if slowness(target, shape.at(SIZE)) > least:
                # The first time may have been noise.
                slowest[shape] = slowness(target, shape.at(SIZE))
        except Exception:
            Path(folder, f"{name}-crash-stretched").write_bytes(shape.at(SIZE))
            raise
        if len(slowest) > KEPT:
            del slowest[min(slowest, key=slowest.get)]

    print(f"{name}: {tried} shapes. The slowest, at {SIZE} bytes and at four times that:")
    worst = 0
    for number, shape in enumerate(sorted(slowest, key=slowest.get, reverse=True)):
        Path(folder, f"{name}-slow-{number}").write_bytes(shape.at(SIZE))
        at_larger = slowness(target, shape.at(4 * SIZE))
        worst = max(worst, slowest[shape], at_larger)
        pieces = (shape.before[-30:], shape.repeated[:40], shape.after[:20])
        print(f"{slowest[shape]:6.1f}{at_larger:6.1f} ", *pieces)
    return int(worst > TOO_SLOW)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
