"""The process in which a site answers a job's requests."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from federating import ask

from xssguard.federation.flare.site_process import SiteProcess
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.settings import Plan
from xssguard.federation.simulation.demo import LocalFederation


def test_overlapping_requests_take_turns_and_the_process_ends_with_its_pipe(tmp_path):
    folder = LocalFederation(tmp_path, {"a": []}, answer_seconds=2).sites["a"].path
    with closing(SiteProcess(folder)) as site, ThreadPoolExecutor() as pool:
        requests = [m.RollCall(run="run", plan=Plan()), m.Confirm(survivors=("a",))] * 3
        replies = pool.map(lambda request: ask(site, request).kind, requests)
        assert list(replies) == ["present", "refused"] * 3
    assert site.process.wait(60) == 0


def test_a_site_that_cannot_open_says_why_only_in_its_own_log(tmp_path, capfd):
    with closing(SiteProcess(tmp_path)) as site, pytest.raises((EOFError, ConnectionError)):
        site.handle(b"")
    assert site.process.wait(60)
    assert str(tmp_path) in capfd.readouterr().err
