"""Count what xssguard and its peers flag, with all of them judging each row in turn.

Run: python benchmarks/accuracy.py FILE... --ddtrace DIR
Needs Debian's libmodsecurity3 and modsecurity-crs. DIR is from `pip install --target DIR ddtrace`.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

from xssguard import Guard
from xssguard.learn.data.files import read_rows, source_name
from xssguard.learn.data.requests import to_request
from xssguard.learn.evaluation.outcomes import judge

sys.path.insert(0, str(Path(__file__).with_name("speed")))
from peers import Libddwaf, Libinjection, ModSecurity


def peer_flags(peer, row):
    if row.raw is not None:
        return peer.flags_request(row.raw)
    if request := to_request(row):
        target = request.target if isinstance(request.target, bytes) else request.target.encode()
        return peer.flags_request(b"GET %s HTTP/1.1\r\nHost: site.example\r\n\r\n" % target)
    return peer.flags_value(row.text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--ddtrace", type=Path, help="a folder with that package, for its libddwaf")
    arguments = parser.parse_args()
    guard, peers = Guard(), [ModSecurity(), Libinjection()]
    if arguments.ddtrace:
        peers.append(Libddwaf(arguments.ddtrace))
    print("source", "label", "rows", guard.model_id, *(peer.name for peer in peers), sep=" | ")
    for file in arguments.files:
        counts = {1: Counter(), 0: Counter()}
        for row in read_rows(file):
            if not row.doubtful:
                flags = (True, judge(guard, row).is_attack, *(peer_flags(p, row) for p in peers))
                counts[row.label].update(dict(enumerate(map(int, flags))))
        for label, columns in counts.items():
            if columns:
                name = "attacks" if label else "honest"
                print(source_name(file), name, *columns.values(), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
