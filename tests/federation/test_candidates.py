import dataclasses
import shutil

import numpy as np
import pytest
from federating import site_data

from xssguard import Guard
from xssguard.detect.bundle import BUNDLED, MANIFEST, Bundle
from xssguard.detect.model import installing, signing
from xssguard.errors import BundleError
from xssguard.federation.folders import SiteFolder
from xssguard.federation.site.checks import Results, own_threshold
from xssguard.federation.site.decisions import read_decisions
from xssguard.federation.site.review import review


@pytest.fixture
def site(tmp_path):
    site = SiteFolder(tmp_path)
    signing.generate_key(tmp_path / "coordinator.key", site.coordinator_key)
    signing.generate_key(site.signing_key, tmp_path / "shop.pub")
    (tmp_path / "site.toml").write_text('name = "shop"\ndeclared_values = 100\n')
    return site


def candidate(site, threshold=None, key="coordinator.key"):
    folder = shutil.copytree(BUNDLED, site.path / "offer", dirs_exist_ok=True)
    if threshold:
        manifest = dataclasses.replace(Bundle.load(folder).manifest, threshold=threshold)
        (folder / MANIFEST).write_text(manifest.to_json())
    signing.sign(Bundle.load(folder), site.path / key)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_candidate_that_is_no_worse_is_installed_with_the_bundles_threshold(site):
    decision = review(site, site_data(1).held_out, candidate(site))
    assert (decision.refusal, decision.calibrated) == (None, False)
    installed = Bundle.load(site.models / "current")
    assert installed.model_id == Bundle.load().model_id
    assert signing.verify(installed, [site.coordinator_key])
    assert read_decisions(site) == [decision]


@pytest.mark.parametrize(
    ("old", "new", "reason"), [(1 - 1e-14, 1e-14, "flags"), (1e-14, 1 - 1e-14, "catches")]
)
def test_a_worse_candidate_is_refused_even_by_a_site_with_no_rows(site, old, new, reason):
    candidate(site, old)
    installing.install(site.path / "offer", site.models, Bundle.load)
    assert reason in review(site, [], candidate(site, new)).refusal
    assert Bundle.load(site.models / "current").manifest.threshold == old


def test_one_more_false_alarm_or_miss_on_the_sites_own_rows_is_enough():
    current = Results(caught=10, false_alarms=1, generated_caught=100, generated_false_alarms=0)
    assert current._replace(caught=11).shortfall(current) is None
    assert "site's benign" in current._replace(caught=20, false_alarms=2).shortfall(current)
    assert "site's attacks" in current._replace(caught=9, false_alarms=0).shortfall(current)


def test_a_candidate_signed_by_another_key_is_not_run(site):
    with pytest.raises(BundleError, match="trusted key"):
        review(site, [], candidate(site, key="signing.key"))
    assert not site.models.exists()


def test_a_site_with_enough_traffic_sets_its_own_threshold(site, monkeypatch):
    monkeypatch.setattr(Results, "shortfall", lambda self, current: None)
    line = '192.0.2.1 - - [10/Oct/2025:13:55:36 +0000] "GET /?q=shoes HTTP/1.1" 200 1\n'
    (site.path / "access.log").write_text(line * 300)
    with (site.path / "site.toml").open("a") as file:
        file.write('traffic = ["access.log"]\nfalse_alarm_rate = 0.01\n')
    decision = review(site, [], candidate(site, 0.9))
    installed = Bundle.load(site.models / "current")
    assert (decision.calibrated, installed.manifest.threshold) == (True, 0.5)
    assert signing.verify(installed, [site.path / "shop.pub"])
    assert Guard(model=installed.path).check("<svg onload=alert(1)>").is_attack


def test_a_threshold_needs_15000_benign_requests_for_the_default_rate():
    scores = np.linspace(0, 0.9, 15_000)
    assert own_threshold(scores[1:], 0.0002) is None
    assert scores[-4] < own_threshold(scores, 0.0002) < scores[-4] + 0.005
