"""What a site does with offers, a hostile coordinator's too."""

import dataclasses
import json

import msgpack
import pytest
from federating import ask, lesson_for, marked_rows, terms_for
from safetensors.torch import load, save

from xssguard import Guard, Request
from xssguard.alerts.redaction import redact
from xssguard.detect.bundle import BUNDLED, NETWORK, WEIGHTS, Bundle
from xssguard.detect.model import installing, signing
from xssguard.detect.model.amending import amend
from xssguard.detect.model.lessons import to_json
from xssguard.detect.model.scorer import lessons_in
from xssguard.federation.checks import Results, bundled, generated_checks
from xssguard.federation.errors import FederationError
from xssguard.federation.folders import INVITATION, Invitation, SiteFolder
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.settings import Plan
from xssguard.federation.site import approval, building
from xssguard.federation.site.decisions import read_decisions
from xssguard.federation.site.ledger_file import LedgerFile
from xssguard.federation.site.loading import open_site
from xssguard.federation.site.review import review_waiting
from xssguard.federation.site.values import prepare_site_data
from xssguard.federation.status import model_status, site_status
from xssguard.federation.storage import write_model
from xssguard.learn.adversary.samples import attack_rows
from xssguard.learn.data.files import write_rows
from xssguard.learn.training.examples import encode
from xssguard.policy.config import Config, ModelSettings
from xssguard.records.rows import Row
from xssguard.signatures import Purpose
from xssguard.transport.enforcer import Enforcer

MISSED = "parent.postMessage(localStorage.jwt, '*')"
HONEST = "Fill in the <form> and send it to us."
GOOD, BAD = lesson_for(MISSED, "one/private"), lesson_for(HONEST, "one/open")


@pytest.fixture
def site(tmp_path):
    site = SiteFolder(tmp_path)
    signing.generate_key(tmp_path / "coordinator.key", site.coordinator_key)
    signing.generate_key(site.signing_key, tmp_path / "shop.pub")
    settings = 'name = "shop"\ndeclared_values = 100\nanswer_seconds = 0\n'
    (tmp_path / "site.toml").write_text(settings)
    write_model(site.ledger, LedgerFile(charges=()))
    write_rows(tmp_path / "data" / "rows.jsonl", [*marked_rows(20, 1), Row(label=0, text=HONEST)])
    return site


def send(site, run, lessons=(), key="coordinator.key", took_part=True, **parts):
    participant = open_site(site)
    if took_part:
        participant.ledger.debit_shared(terms_for("abc", run=run, plan=Plan()), [])
    offer = m.Offer(run=run, lessons=to_json(lessons), **{"threshold": 0.5} | parts)
    signature = Purpose.OFFER.sign(signing.read_private_key(site.path / key), offer.statement())
    return ask(participant, offer.model_copy(update={"signature": signature}))


def decided(site, run, lessons=(), **parts):
    assert send(site, run, lessons, **parts) == m.Received()
    (decision,) = review_waiting(site)
    return decision


def test_a_candidate_waits_in_shadow_until_it_is_tried_and_approved(site):
    decision = decided(site, "one", [GOOD])
    assert (decision.is_in_shadow, (site.models / "current").exists()) == (True, False)
    with pytest.raises(FederationError, match="No guard has tried"):
        approval.install(site)

    model = ModelSettings(shadow=site.candidate, trusted_keys=(site.path / "shop.pub",))
    enforcer = Enforcer(Guard(Config(model=model)))
    enforcer.watch_files = lambda: None
    enforcer.reload()
    for text in (MISSED, HONEST, "shoes"):
        head = Request("POST", "/", [("Content-Type", "text/plain")])
        assert enforcer.rule(head, enforcer.route(head), text.encode()).refusal is None
    enforcer.reload()
    *_, counts, example = approval.describe_candidate(site, decision)
    assert counts == "Live traffic: of 3 requests it would newly flag 1 and newly pass 0."
    assert example.startswith("  flags body")

    approval.install(site)
    installed = Bundle.load(site.models / "current")
    assert signing.verify(installed, [site.path / "shop.pub"])
    assert Guard(model=installed.path).check(MISSED).is_attack
    assert [d.step for d in read_decisions(site)] == ["installed"]
    assert "rolled back" not in "".join(model_status(site))
    assert installing.rollback(site.models, Bundle.load).model_id == Bundle.load().model_id
    (told,) = (line for line in model_status(site) if installed.model_id in line)
    assert told.endswith("from one. Since rolled back.")


def test_an_offer_is_only_stored_before_the_reply(site, monkeypatch):
    (site.path / "data" / "rows.jsonl").write_text("unreadable")
    monkeypatch.setattr(Bundle, "load", None)
    assert send(site, "one", [GOOD]) == m.Received()
    assert read_decisions(site) == []


def test_an_offer_cannot_hold_a_graph(site):
    graph = (BUNDLED / NETWORK).read_bytes()
    for body in ({"files": {NETWORK: graph}}, {"run": "one", "lessons": b"", NETWORK: graph}):
        request = msgpack.packb([m.PROTOCOL_VERSION, {"kind": "offer", "threshold": 0.5} | body])
        assert "malformed" in m.unpack_reply(open_site(site).handle(request)).reason
    assert "not those of this release's network" in decided(site, "one", student=graph).refusal


def test_only_one_signed_offer_is_taken_for_a_run_that_the_site_was_in(site):
    assert "no part in that run" in send(site, "one", [GOOD], took_part=False).reason
    assert "not signed" in send(site, "one", [GOOD], key="signing.key").reason
    decided(site, "one", [GOOD])
    assert "has had that run's offer" in send(site, "one", [BAD]).reason
    assert send(site, "one", [GOOD]) == m.Received()
    assert review_waiting(site) == []


def test_a_series_of_slightly_worse_networks_cannot_wear_the_model_down(site, monkeypatch):
    monkeypatch.setattr(
        building, "network_for", lambda _, offer, to: amend(Bundle.load(), to, [], offer.threshold)
    )
    scores = bundled().score([row for row in generated_checks() if row.label])
    passing = sorted(scores[scores >= bundled().threshold])
    everything = len(passing)
    caught, refusals = [], []
    for lost in range(1, 6):
        decision = decided(site, f"run-{lost}", student=b"", threshold=passing[lost] - 1e-9)
        refusals.append(decision.refusal)
        if decision.is_in_shadow:
            caught.append(approval.install(site, untried=True).results["generated_caught"])
    assert refusals[0] is None
    assert "it catches fewer generated attacks than the baseline" in refusals
    assert min(caught) == everything - 3


def test_offered_weights_become_the_sites_own_graph_with_its_own_threshold(site):
    line = '192.0.2.1 - - [10/Oct/2025:13:55:36 +0000] "GET /?q=shoes HTTP/1.1" 200 1\n'
    (site.path / "access.log").write_text(line * 300)
    with (site.path / "site.toml").open("a") as file:
        file.write('traffic = ["access.log"]\nfalse_alarm_rate = 0.01\n')
    weights = load((BUNDLED / WEIGHTS).read_bytes())
    weights["classifier.logit.bias"] -= 1.2
    decision = decided(site, "one", student=save(weights), threshold=0.9)
    assert (decision.refusal, decision.calibrated, decision.threshold) == (None, True, 0.5)
    assert decision.replaces_network
    assert Guard(model=site.candidate).check("<img src=x onerror=>").is_attack


def test_a_lesson_that_flags_honest_values_here_is_left_out_and_bars_no_other(site):
    assert decided(site, "one", [BAD]).refusal == "it flags honest values here"
    decision = decided(site, "two", [BAD, GOOD])
    assert (decision.lessons, decision.left_out) == ((GOOD.name,), (BAD.name,))
    assert lessons_in(Bundle.load(site.candidate)) == [GOOD]


def test_a_rejected_lesson_stays_out_even_under_another_name(site):
    decided(site, "one", [GOOD])
    approval.reject(site)
    assert not site.candidate.exists()
    assert decided(site, "two", [GOOD._replace(name="two/open")]).refusal == "it adds nothing new"


def test_lessons_move_to_a_new_baseline(site):
    decided(site, "one", [GOOD])
    approval.install(site, untried=True)
    newer = amend(Bundle.load(), site.path / "newer", [])
    (newer.path / NETWORK).write_bytes(graph := newer.read(NETWORK) + b"\x32\x01x")
    files = newer.manifest.files | {NETWORK: m.model_hashes([graph])[0].hex()}
    (newer.path / "manifest.json").write_text(
        dataclasses.replace(newer.manifest, files=files).to_json()
    )
    with (site.path / "site.toml").open("a") as file:
        file.write('baseline = "newer"\n')
    other = lesson_for('" data-method="delete" href="/account', "two/open")
    decided(site, "two", [other])
    candidate = Bundle.load(site.candidate)
    assert (candidate.read(NETWORK), lessons_in(candidate)) == (graph, [GOOD, other])


def install_weaker_network(site):
    """As after an upgrade that brings a better bundled model."""
    weaker = amend(Bundle.load(), site.path / "weaker", [], threshold=0.999)
    (weaker.path / NETWORK).write_bytes(graph := weaker.read(NETWORK) + b"\x32\x01x")
    files = weaker.manifest.files | {NETWORK: m.model_hashes([graph])[0].hex()}
    (weaker.path / "manifest.json").write_text(
        dataclasses.replace(weaker.manifest, files=files).to_json()
    )
    return installing.install(weaker.path, site.models, Bundle.load)


def test_lessons_leave_a_federated_network_that_fell_behind_the_baseline(site):
    weaker = install_weaker_network(site)
    decision = decided(site, "one", [GOOD])
    assert (decision.refusal, decision.replaces_network) == (None, True)
    assert building.share_network(Bundle.load(site.candidate), Bundle.load())
    approval.install(site, untried=True)
    assert installing.rollback(site.models, Bundle.load).model_id == weaker.model_id


def test_lessons_stay_on_an_outdated_network_that_suits_the_site_better(site):
    weaker = install_weaker_network(site)
    attacks = [row for row in attack_rows(400, 1) if not encode(row).conclusive]
    scores = bundled().score([encode(row) for row in attacks])
    row = next(r for r, s in zip(attacks, scores, strict=True) if bundled().threshold < s < 0.99)
    write_rows(site.path / "data" / "more.jsonl", [Row(label=0, text=row.text)])
    decision = decided(site, "one", [GOOD])
    assert (decision.refusal, decision.replaces_network) == (None, False)
    assert building.share_network(Bundle.load(site.candidate), weaker)


def test_one_more_false_alarm_or_miss_on_the_sites_own_rows_is_enough():
    current = Results(caught=10, false_alarms=1, generated_caught=100, generated_false_alarms=0)
    assert current._replace(caught=11).shortfall(current) is None
    assert "more honest" in current._replace(caught=20, false_alarms=2).shortfall(current)
    assert "fewer attacks" in current._replace(caught=9, false_alarms=0).shortfall(current)


def test_an_old_ledger_counts_unreviewed_and_newly_redacted_values_as_spent(site):
    charge = {"account": "update", "run": "old", "round": 1, "noise": 1, "sampling_rate": 1}
    site.ledger.write_text(json.dumps({"format_version": 1, "charges": [charge | {"steps": 1}]}))
    old = f"{MISSED}; api_key=sk81Hq7Lp20xYzW4"
    rows = [Row(label=1, text=old), Row(label=0, text=f"{MISSED} again", doubtful=True)]
    write_rows(site.path / "data" / "more.jsonl", rows)
    place = {"host": "localhost", "port": 1, "authority_fingerprint": "", "bundle_key": ""}
    write_model(site.path / INVITATION, Invitation(name="ours", **place))
    assert "Spent ε = 0.00 of 2, at δ = 1e-05, on any other value." in list(site_status(site))
    later = [Row(label=1, text=text) for text in (redact(old), f"{MISSED} again", f"{MISSED} new")]
    used = open_site(site).ledger.read().values
    assert redact(old) != old
    assert [value.digest in used for value in prepare_site_data(later).values] == [
        True,
        True,
        False,
    ]
