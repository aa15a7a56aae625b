import json

import numpy as np
import pytest
from federating import terms_for

from xssguard.errors import InputError
from xssguard.federation.coordinator.selection import form_groups, select_sites
from xssguard.federation.errors import FederationError
from xssguard.federation.protocol.compression import Codec
from xssguard.federation.protocol.settings import Plan, RunSettings
from xssguard.federation.simulation.partitions import Partition, partition
from xssguard.records.rows import Row
from xssguard.records.runs import RoundReport, RunReport, list_reports, write_report

ROWS = [Row(label=n % 2, text="x" * (n + 1), source=f"source-{n % 8}") for n in range(400)]


def test_error_feedback_delivers_in_later_rounds_what_one_round_leaves_out():
    rng = np.random.default_rng(0)
    codecs = [Codec(terms_for("abcdefghij", round=number), 1000) for number in range(1, 41)]
    update = rng.uniform(-0.3, 0.3, 1000).astype(np.float32) * codecs[0].limit
    delivered, unsent = np.zeros(1000), np.zeros(1000)
    for codec in codecs:
        integers, unsent = codec.encode(update + unsent, rng)
        assert integers.nbytes == 750
        delivered += codec.decode(integers)
    assert delivered + unsent == pytest.approx(40 * update, abs=1e-4)
    assert np.abs(unsent).max() < 0.5 * codecs[0].limit


def test_a_whole_roster_at_its_limit_cannot_wrap_the_sum_round():
    codec = Codec(terms_for("abcdefghijklmn"), 8)
    integers, _ = codec.encode(np.full(8, 1e9, np.float32), np.random.default_rng(0))
    assert (14 * integers.astype(int)).tolist() == [126] * 6


def test_selection_takes_the_reliable_sites_that_the_bandwidth_allows():
    history = [RoundReport(number=1, selected=list("abcd"), dropped={"a": "no reply"})]

    def chosen(history=history, **settings):
        hybrid = RunSettings(plan={"method": "hybrid"}, **settings)
        return "".join(select_sites("abcdef", history, hybrid, cost=100))

    assert chosen() == "abcdef"
    assert chosen(bandwidth=599) == "bcdef"
    assert chosen(sites_per_round=4) == "bcef"
    assert chosen(bandwidth=1) == "bef"
    later = [RoundReport(number=n, selected=list("bef")) for n in range(2, 7)]
    assert chosen(history + later, sites_per_round=3) == "acd"


@pytest.mark.parametrize("fewest", [3, 8, 20])
def test_groups_hold_every_site_once_and_none_is_too_small(fewest):
    for count in range(fewest, 101):
        names = [f"site-{n}" for n in range(count)]
        groups = form_groups(names, RunSettings(plan=Plan(fewest_sites=fewest)), 1)
        assert sorted(name for group in groups for name in group) == sorted(names)
        assert min(map(len, groups)) >= fewest


@pytest.mark.parametrize(("by", "sites"), [("size", 100), ("source", 4), ("dirichlet", 100)])
def test_every_row_is_dealt_once_and_every_site_holds_both_labels(by, sites):
    hands = partition(ROWS, sites, Partition(by), alpha=0.1)
    assert sorted((row for hand in hands for row in hand), key=lambda row: row.text) == ROWS
    assert [{row.label for row in hand} for hand in hands] == [{0, 1}] * sites


def test_each_partition_is_skewed_in_its_own_way():
    by_size = partition(ROWS, 4, Partition.SIZE)
    assert [max(len(row.text) for row in hand) for hand in by_size] == [100, 200, 300, 400]
    by_source = partition(ROWS, 4, Partition.SOURCE)
    assert [len({row.source for row in hand}) for hand in by_source] == [2] * 4
    skewed, even = (partition(ROWS, 10, Partition.DIRICHLET, alpha=a) for a in (0.05, 1000))
    assert max(map(len, skewed)) > 80 > max(map(len, even))
    with pytest.raises(FederationError, match="too few sources"):
        partition(ROWS, 9, Partition.SOURCE)


def test_reports_are_listed_newest_first_and_a_newer_format_is_refused(tmp_path):
    for name, year in (("old", 2020), ("new", 2024)):
        (tmp_path / name).mkdir()
        started = f"{year}-01-01T00:00:00Z"
        report = RunReport(name=name, kind="federated", planned_rounds=1, started=started)
        write_report(tmp_path / name, report)
    assert [report.name for report in list_reports(tmp_path)] == ["new", "old"]
    (tmp_path / "old" / "report.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="newer release"):
        list_reports(tmp_path)
