"""The ledger's periods, and its accounts of shared noise."""

import json
from datetime import UTC, datetime, timedelta

import opendp.prelude as dp
import pytest
from federating import terms_for
from opacus.accountants import RDPAccountant

from xssguard.federation.errors import FederationError
from xssguard.federation.protocol.settings import Plan, Privacy, RunSettings, SiteSettings
from xssguard.federation.site.accounting import step_cost, to_epsilon
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.ledger_file import LedgerFile
from xssguard.federation.storage import write_model

ROSTER = list("abcdefghij")


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "ledger.json", LedgerFile(charges=()))
    return tmp_path / "ledger.json"


def on_day(path, day, **privacy):
    now = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(days=day)
    return Ledger(path, Privacy(**privacy), lambda: now)


def used(ledger, run, values, purpose="update", rounds=(1, 2, 3), plan=None):
    """The values that took part in each round."""
    plan, grants = plan or Plan(), []
    for number in rounds:
        noise = ledger.noise_needed(purpose, run, plan) or 5.0
        terms = terms_for(ROSTER, run=run, round=number, purpose=purpose, plan=plan, noise=noise)
        grants.append("".join(sorted(ledger.debit_shared(terms, values).digests)))
    return grants


def test_a_value_is_used_only_in_the_period_in_which_it_first_was(path):
    assert used(on_day(path, 0), "one", "ab") == ["ab"] * 3
    first = on_day(path, 0).epsilon()
    assert used(on_day(path, 6), "two", "abc") == [""] * 3
    assert used(on_day(path, 7), "three", "abcd") == ["cd"] * 3
    assert on_day(path, 7).epsilon() == on_day(path, 7).epsilon(period=2) == first < 1.9


def test_a_relabelled_value_is_not_charged_to_both_accounts(path):
    used(on_day(path, 0), "one", "a")
    assert used(on_day(path, 0), "one", "ab", "vote", rounds=[3]) == ["b"]


def test_a_default_run_leaves_enough_to_repeat_a_round_and_never_spends_all(path):
    ledger = on_day(path, 0)
    assert used(ledger, "one", "a", rounds=(1, 2, 2, 2, 3)) == ["a"] * 4 + [""]
    assert 1.9 < ledger.epsilon() < 1.99


def test_no_series_of_runs_takes_a_value_past_the_budget(path):
    for number, share in enumerate((0.1, 1, 0.5, 0.001, 0.3, 0.09, 1, 0.2)):
        plan = Plan(budget_share=share, rounds=1)
        used(on_day(path, 0), f"run-{number % 3}", "a", plan=plan)
    assert 1.9 < on_day(path, 0).epsilon() <= 2


def test_the_bound_without_trust_is_weaker_unless_the_site_adds_its_own_noise(path):
    used(on_day(path, 0), "one", "a")
    assert on_day(path, 0).epsilon(1, trusting=False) == pytest.approx(5.5, abs=0.05)
    own = on_day(path, 7, own_noise=True)
    used(own, "two", "b")
    assert own.epsilon(2, trusting=False) == own.epsilon(2) < 1.9


def test_what_a_ledger_of_version_1_spent_stays_spent(path):
    charge = {"account": "update", "run": "old", "round": 1, "noise": 1.0}
    charges = [charge | {"sampling_rate": 0.2, "steps": 20}]
    path.write_text(json.dumps({"format_version": 1, "charges": charges}))
    ledger = on_day(path, 0)
    spent = ledger.epsilon()
    with pytest.raises(FederationError, match="not been migrated"):
        used(ledger, "one", "ab")
    ledger.migrate("ab")
    ledger.migrate("abc")
    assert used(ledger, "old", "abc") == ["c"] * 3
    assert ledger.epsilon() == ledger.epsilon(period=0) == spent > 7


@pytest.mark.parametrize(("version", "own"), [({}, True), ({"format_version": 2}, False)])
def test_an_upgrade_does_not_make_a_site_trust_its_peers_noise(version, own):
    file = {"name": "shop", "declared_values": 10, "privacy": {"epsilon": 8}} | version
    assert SiteSettings.model_validate(file).privacy.own_noise is own


@pytest.mark.parametrize(
    ("given", "method", "rounds"),
    [
        ({}, "lessons", 3),
        ({"plan": {"rounds": 20, "budget_share": 0.5}}, "lessons", 20),
        ({"plan": {"method": "hybrid"}}, "hybrid", 10),
        ({"plan": {"local_steps": 3}}, "hybrid", 10),
        ({"momentum": 0}, "hybrid", 10),
    ],
)
def test_a_setting_of_the_hybrid_chooses_it(given, method, rounds):
    settings = RunSettings.model_validate(given)
    assert (settings.plan.method, settings.plan.rounds) == (method, rounds)
    assert RunSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize(("noise", "count"), [(4.45, 3), (2.57, 1), (1.0, 1), (10.0, 20)])
def test_the_accountant_agrees_with_opendp_and_opacus(noise, count):
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T="i32")), dp.l2_distance(T="i32")
    composed = dp.c.make_composition([dp.m.make_gaussian(*space, 1024 * noise)] * count)
    by_opendp = dp.c.make_zCDP_to_approxDP(composed).map(1024).epsilon(1e-5)
    (accountant := RDPAccountant()).history = [(noise, 1.0, count)]
    ours = to_epsilon(count * step_cost(1.0, noise), 1e-5)
    for theirs in (by_opendp, accountant.get_epsilon(1e-5)):
        assert theirs - 1e-9 <= ours <= 1.01 * theirs


@pytest.mark.parametrize("colluders", [1, 33])
def test_a_small_roster_of_a_large_federation_is_not_trusted(path, colluders):
    terms = terms_for("abc", plan=Plan(), noise=5.0, colluders=colluders)
    ledger = on_day(path, 0)
    assert ledger.debit_shared(terms, "a", sites=100).noise >= ledger.noise_needed(
        "update", "run", Plan()
    )
    assert ledger.epsilon(trusting=False) == ledger.epsilon() > 0
