"""Run, in a browser, every generated value that the gate passes.

Run: python benchmarks/gate.py --count 5000
Needs the train extra, the browser, libjs-angularjs and libjs-vue. Exits 1 if a value ran.
"""

import argparse
import sys

from xssguard.learn.adversary.engines import Engine
from xssguard.learn.adversary.gate_check import check_gate
from xssguard.learn.adversary.oracle import Oracle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--browser", type=Engine, choices=Engine, default=Engine.CHROMIUM)
    arguments = parser.parse_args()
    with Oracle(patience=30, engine=arguments.browser, frameworks=True) as oracle:
        report = check_gate(arguments.count, oracle, arguments.seed)
    for leak in report.leaks:
        print(*sorted(leak.contexts), ascii(leak.sample.text))
    print(
        f"{report.generated} generated, {report.passed} passed the gate, {len(report.leaks)} ran, "
        f"{len(report.idle)} only read a name, {report.stalled} stalled"
    )
    sys.exit(1 if report.leaks else 0)


if __name__ == "__main__":
    main()
