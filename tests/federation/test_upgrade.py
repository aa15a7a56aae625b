"""A federation that the first release set up, and parties of different releases."""

import json
from urllib.parse import quote

import msgpack
import numpy as np
import pytest
from federating import marked_rows, quick, site_data, start_bytes, terms_for
from opacus.accountants.analysis.rdp import compute_rdp

from xssguard import Guard, Request
from xssguard.captures.records import Record
from xssguard.cli.federate_options import run_settings
from xssguard.detect.model.signing import generate_key
from xssguard.federation.coordinator import publishing, running
from xssguard.federation.coordinator.exchange import Exchange
from xssguard.federation.coordinator.hybrid_rounds import HybridCoordinator
from xssguard.federation.coordinator.run_folder import prepare_run
from xssguard.federation.errors import FederationError
from xssguard.federation.flare.hardening import migrate_coordinator
from xssguard.federation.folders import RUN_SETTINGS
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import weights
from xssguard.federation.protocol.settings import MOST_SITES, Plan, RunSettings
from xssguard.federation.simulation.network import LocalTransport, build_sites
from xssguard.federation.site import hybrid_steps
from xssguard.federation.site.accounting import ORDERS, step_cost
from xssguard.federation.site.values import every_digest, prepare_site_data
from xssguard.learn.data.importing.labelling import Labeller
from xssguard.records.rows import Row
from xssguard.records.runs import RoundReport, read_report, write_report

MISSED = "parent.postMessage(localStorage.jwt, '*')"
ADDRESS, BODY = f"/s?q={quote(MISSED)}", "worker 7 saved <img src=x onerror=f(1)> for ann"
CHARGE = {"account": "update", "run": "run", "round": 1, "noise": 3, "sampling_rate": 0.5}


def old_run(folder, **progress):
    """Version 1 stored every setting, and had no `method`."""
    settings = RunSettings(plan=Plan(method="hybrid", budget_share=1, rounds=4), generated=200)
    report = prepare_run(folder, "run", "federated", settings)
    stored = settings.model_dump_json(exclude={"plan": {"method"}})
    (folder / RUN_SETTINGS).write_text(json.dumps(json.loads(stored) | {"format_version": 1}))
    write_report(folder, report.model_copy(update=progress))


def upgraded_sites(folder, settings):
    folder.mkdir()
    for name in "abc":
        ledger = {"format_version": 1, "charges": [CHARGE | {"steps": 2}]}
        (folder / f"{name}.json").write_text(json.dumps(ledger))
    return build_sites(dict.fromkeys("abc", site_data(1)), settings, folder, epsilon=8)


@pytest.mark.parametrize("text", ["generated = 200", "[plan]\nrounds = 4\nlocal_steps = 6"])
def test_an_old_run_resumes_with_its_settings_file(tmp_path, text):
    old_run(run := tmp_path / "run", state="stopped")
    (file := tmp_path / "settings.toml").write_text(text)
    settings = run_settings(run, file, None, None)
    assert (settings.plan.method, settings.plan.budget_share) == ("hybrid", 1)
    assert prepare_run(run, "run", "federated", settings).state == "running"
    file.write_text("generated = 300")
    with pytest.raises(FederationError, match="other settings"):
        prepare_run(run, "run", "federated", run_settings(run, file, None, None))


def test_an_old_run_that_ended_early_does_not_replace_its_bundle(tmp_path):
    run = tmp_path / "run"
    old_run(run, state="finished", candidate="student-1", rounds=[RoundReport(number=2)])
    report = prepare_run(run, "run", "federated", run_settings(run, None, None, None))
    assert (report.state, report.candidate) == ("finished", "student-1")
    with pytest.raises(FederationError, match="its one offer"):
        prepare_run(run, "run", "federated", run_settings(run, None, 9, None))


def test_an_old_private_run_ends_with_the_rounds_that_were_paid_for(tmp_path, monkeypatch):
    settings, run = quick({"rounds": 4}), tmp_path / "run"
    prepare_run(run, "run", "federated", settings)
    generate_key(key := tmp_path / "key", tmp_path / "key.pub")
    monkeypatch.setattr(HybridCoordinator, "build_candidate", lambda _, start, *rest: start)
    monkeypatch.setattr(publishing, "objection", lambda *_: "it is unfit")
    earlier = build_sites(dict.fromkeys("abc", site_data(1)), settings, tmp_path / "earlier")
    running.advance(run, LocalTransport(earlier), lambda: "abc", key, most_rounds=1)
    sites = upgraded_sites(tmp_path / "sites", settings)
    before = sites["a"].ledger.read()
    running.advance(run, LocalTransport(sites), lambda: "abc", key)
    report = read_report(run)
    assert (report.state, report.rounds_done, sites["a"].ledger.read()) == ("finished", 1, before)
    assert report.note.startswith("It ended early")
    assert report.note.endswith("withheld: it is unfit.")


def test_an_old_run_without_privacy_still_has_its_vote(tmp_path, monkeypatch):
    settings = quick({"differential_privacy": False})
    site = upgraded_sites(tmp_path / "sites", settings)["a"]
    old, worse = (weights.from_bytes(start_bytes()) for _ in range(2))
    monkeypatch.setattr(
        hybrid_steps,
        "score_rows",
        lambda model, rows: np.array([float(row.label == (model is old)) for row in rows]),
    )
    terms = terms_for("abc", plan=settings.plan, purpose="vote")
    assert site.hybrid.vote(terms, old, worse).tolist() == [1]


@pytest.mark.parametrize(
    ("stored", "sent"),
    [
        (f"/search/all/{MISSED}", Request("GET", f"/search/all/{quote(MISSED)}")),
        (ADDRESS, Request("GET", f"/in?next={quote(ADDRESS)}")),
        (BODY, Request("POST", "/", [("Content-Type", "text/plain")], BODY.encode())),
    ],
)
def test_what_an_old_import_stored_whole_stays_spent_when_imported_again(stored, sent):
    (labeller := Labeller(Guard())).add(Record(kind="request", line=1, requests=[sent]), "log")
    again = prepare_site_data(Row(label=1, text=row.text) for row in labeller.rows).values
    assert again
    assert stored not in [row.text for row in labeller.rows]
    assert {value.digest for value in again} <= set(every_digest([Row(label=1, text=stored)]))


@pytest.mark.parametrize("rate", [1e-6, 0.17, 0.999])
@pytest.mark.parametrize("noise", [0.5, 1.9, 300])
def test_sampled_charges_cost_what_opacus_says(rate, noise):
    theirs = compute_rdp(q=rate, noise_multiplier=noise, steps=1, orders=ORDERS)
    assert step_cost(rate, noise) == pytest.approx(theirs, rel=1e-8, abs=1e-13)


@pytest.mark.parametrize(("step", "behind"), [(-1, "the coordinator"), (1, "this site")])
def test_a_site_says_who_must_upgrade_in_the_coordinators_version(tmp_path, step, behind):
    site = build_sites({"a": prepare_site_data(marked_rows(1, 1))}, quick(), tmp_path)["a"]
    version = m.PROTOCOL_VERSION + step
    reason = f"{behind} runs an older release of xssguard, and must be upgraded"
    reply = site.handle(msgpack.packb([version, {"kind": "roll-call"}]))
    assert msgpack.unpackb(reply) == [version, {"kind": "refused", "reason": reason}]


def test_the_coordinator_names_the_sites_of_other_releases():
    replies = {
        name: m.pack(m.Refused(reason=""), m.PROTOCOL_VERSION + step)
        for name, step in (("old", -1), ("new", 1))
    }
    exchange = Exchange(lambda *_: replies, RunSettings(), {})
    exchange.ask(dict.fromkeys(replies, m.RollCall(run="run", plan=Plan())), m.Present)
    assert "an older release" in exchange.dropped["old"]
    assert "a newer release" in exchange.dropped["new"]


@pytest.mark.parametrize(("before", "after"), [(100, MOST_SITES), (40, 40)])
def test_an_old_kit_admits_as_many_sites_as_a_new_one(tmp_path, before, after):
    (tmp_path / "local").mkdir()
    file = tmp_path / "local" / "resources.json"
    file.write_text(json.dumps({"servers": [{"max_num_clients": before}]}))
    migrate_coordinator(tmp_path)
    assert json.loads(file.read_text()) == {"servers": [{"max_num_clients": after}]}
