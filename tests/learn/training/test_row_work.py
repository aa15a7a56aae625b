"""A row gets the work that a guard would give it, which grows with its size."""

import pytest

from xssguard.learn.adversary.verification import Result, verify
from xssguard.learn.data import requests
from xssguard.learn.mining import readings_of
from xssguard.learn.training.examples import encode
from xssguard.limits import MIB, Limits
from xssguard.records.rows import Row

HEAD = b"POST / HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\n\r\n"
ATTACK = "<svg onload=f()>"


def padded(mebibytes):
    padding = b"".join(b"p%d=%s&" % (n, b"so.on," * (MIB // 6)) for n in range(mebibytes))
    return Row(label=1, raw=HEAD + padding + b"q=%253Csvg onload=f()%253E")


class BlindOracle:
    def run_each(self, questions):
        return [type("Outcome", (), {"ran": (), "stalled": ()})] * len(questions)


@pytest.mark.parametrize(("work", "is_read"), [(7 * MIB, True), (MIB // 2, False)])
def test_a_large_row_is_read_to_its_end_if_a_guard_could(monkeypatch, work, is_read):
    monkeypatch.setattr(requests, "Limits", lambda: Limits(work=work))
    row = padded(8)
    assert encode(row).conclusive == is_read
    assert (ATTACK in readings_of(row)) == is_read
    assert next(verify([row], BlindOracle()))[1] == (Result.INERT if is_read else Result.UNKNOWN)
