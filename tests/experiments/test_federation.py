from types import SimpleNamespace

import pytest
from corpora import write_corpus
from federating import site_data

from xssguard.experiments.federation import membership, trials
from xssguard.federation.errors import FederationError
from xssguard.federation.site.values import SiteData
from xssguard.learn.models import build_model


def test_results_are_taken_up_only_for_the_same_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "build_world", lambda corpus, folder: corpus.name)
    one, two = (write_corpus(tmp_path / name, [name]) for name in ("one", "two"))

    def result(corpus, trial):
        return trials.Trials(corpus, tmp_path / "out", print).result("size", trial)

    with pytest.raises(ZeroDivisionError):
        result(two, lambda world: 1 / 0)
    first = result(one, lambda world: {"world": world})
    assert first["world"] == "one"
    assert result(one, None) == first
    with pytest.raises(FederationError, match="another corpus"):
        result(two, None)


def test_canaries_are_planted_at_sites_of_any_size(monkeypatch):
    sizes = []

    def federate(world, data, settings):
        sizes.extend(len(site.training) for site in data.values())
        return SimpleNamespace(model=world.hybrid)

    monkeypatch.setattr(membership, "federate", federate)
    values = site_data(1).training[:1]
    sites = {f"s{count}": SiteData(values * count, []) for count in (0, 5, 50)}
    world = SimpleNamespace(sites=sites, hybrid=build_model("hybrid"))
    assert membership._canaries(False, world) == {"auc": 0.5}
    assert sizes == [60, 65, 100]
