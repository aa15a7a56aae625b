import base64
import dataclasses

import numpy as np
import pytest
import torch
from corpora import write_corpus
from federating import (
    MARKER,
    ask,
    coordinator,
    public_data,
    quick,
    site_data,
    start_bytes,
    terms_for,
)
from scipy.special import logit

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.signing import generate_key
from xssguard.federation.checks import generated_checks
from xssguard.federation.coordinator import running
from xssguard.federation.coordinator.distillation import distil_change, moved_logits
from xssguard.federation.coordinator.public import PublicData
from xssguard.federation.coordinator.publishing import publish
from xssguard.federation.coordinator.report_page import PAGE, write_page
from xssguard.federation.coordinator.run_folder import prepare_run
from xssguard.federation.errors import FAILED, FederationError
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import weights
from xssguard.federation.protocol.compression import Codec, site_weights
from xssguard.federation.protocol.settings import Plan, Privacy
from xssguard.federation.simulation.network import LocalTransport, build_sites
from xssguard.federation.site.ledger import Grant
from xssguard.federation.site.values import SiteData
from xssguard.learn.training.calibration import score_rows
from xssguard.learn.training.export import load_network
from xssguard.records.runs import read_report

OPEN = {"differential_privacy": False}


def sites_for(tmp_path, settings, count=3):
    return build_sites({f"s{n}": site_data(n % 3 + 1) for n in range(count)}, settings, tmp_path)


def scripted(tmp_path, settings, moves, sizes=None):
    """Sites whose update is the same number in every coordinate."""
    sites = sites_for(tmp_path, settings, len(moves))
    for index, (name, site) in enumerate(sites.items()):

        def update(terms, model, name=name, move=moves[index]):
            vector = np.full_like(
                weights.flatten(model, terms.plan), move * site_weights(terms)[name]
            )
            return Codec(terms, len(vector)).encode(vector, np.random.default_rng(0))[0]

        site.hybrid.update = update
        size = sizes[index] if sizes else 100
        site.settings = site.settings.model_copy(update={"declared_values": size})
    return sites


def play(tmp_path, settings, sites, transport=None):
    run = coordinator(tmp_path, settings, transport or LocalTransport(sites))
    before = weights.flatten(run.model, settings.plan)
    entry = run.play_round(list(sites))
    return entry, weights.flatten(run.model, settings.plan) - before


def test_a_default_round_sends_no_marker_and_a_quarter_of_float32(tmp_path):
    settings = quick(refine=True, cross_validation=True)
    sites, sent = sites_for(tmp_path / "sites", settings), []
    held = b"".join(w[0] for value in sites["s0"].data.training for w in value.clean.windows)
    assert MARKER.encode() in held

    def tap(requests, seconds):
        replies = LocalTransport(sites)(requests, seconds)
        sent.extend(replies.values())
        return replies

    entry, _ = play(tmp_path, settings, sites, tap)
    assert (entry.contributed, entry.dropped) == (["s0", "s1", "s2"], {})
    assert entry.objections in range(4)
    assert 0 < entry.epsilon < 2
    assert entry.bytes_sent == sum(map(len, sent)) < entry.float32_bytes / 4
    assert [charge.account for charge in sites["s0"].ledger.charges()] == ["update", "vote"]
    everything = b"".join(sent) + b"".join(p.read_bytes() for p in tmp_path.glob("*.*"))
    for form in (
        MARKER.encode(),
        MARKER.encode().hex().encode(),
        base64.b64encode(MARKER[:15].encode()),
    ):
        assert form not in everything


def test_sites_teach_the_model_their_labels(tmp_path):
    settings = quick(OPEN | {"local_steps": 4, "local_epochs": 4})
    taught = [row for row in site_data(1).held_out + site_data(2).held_out if row.windows]
    benign = [
        v._replace(clean=v.clean._replace(label=0), variant=None) for v in site_data(1).training
    ]
    sites = build_sites(dict.fromkeys("abc", SiteData(benign, [])), settings, tmp_path)
    run = coordinator(tmp_path, settings, LocalTransport(sites))
    before = score_rows(run.model, taught)
    run.play_round("abc")
    assert score_rows(run.model, taught).sum() < before.sum()


@pytest.mark.parametrize("secure_sum", [True, False])
def test_fedavg_weights_by_declared_size_up_to_the_cap(tmp_path, secure_sum):
    settings = quick(OPEN | {"bits": 32, "kept_share": 1, "secure_sum": secure_sum})
    sites = scripted(tmp_path, settings, [0.001, 0.002, -0.001], sizes=[100, 200, 10**6])
    _, moved = play(tmp_path, settings, sites)
    assert moved == pytest.approx((100 * 0.001 + 200 * 0.002 - 600 * 0.001) / 900, abs=1e-6)


@pytest.mark.parametrize(("median", "expected"), [(True, 0.001), (False, (0.013 - 0.2) / 15)])
def test_the_median_of_groups_withstands_two_sites_of_fifteen(tmp_path, median, expected):
    settings = quick(OPEN | {"bits": 32, "kept_share": 1}, median=median)
    entry, moved = play(tmp_path, settings, scripted(tmp_path, settings, [-0.1] * 2 + [0.001] * 13))
    assert entry.groups == (5 if median else 2)
    assert moved == pytest.approx(expected, abs=1e-6)


def test_a_round_that_ruins_the_public_checks_is_undone(tmp_path):
    settings = quick(OPEN | {"bits": 32, "learning_rate": 1.0}, public_check=True)
    entry, moved = play(tmp_path, settings, scripted(tmp_path, settings, [50.0] * 3))
    assert (entry.kept, entry.outcome) == (False, "undone: worse on public data")
    assert not moved.any()


@pytest.mark.parametrize(("objectors", "kept"), [(["s0"], True), (["s1", "s2"], False)])
def test_each_site_has_one_vote_whatever_its_size(tmp_path, objectors, kept):
    settings = quick(OPEN, cross_validation=True)
    sites = scripted(tmp_path, settings, [0.001] * 3, sizes=[10**6, 100, 100])
    for name, site in sites.items():
        site.hybrid.vote = lambda *_, name=name: np.array([name in objectors], np.int8)
    entry, moved = play(tmp_path, settings, sites)
    assert (entry.kept, entry.objections, moved.any()) == (kept, len(objectors), kept)


def test_a_site_objects_to_harm_and_not_to_help(tmp_path):
    site = sites_for(tmp_path, quick(OPEN))["s0"]
    benign = [dataclasses.replace(row, label=0) for n in (1, 2, 3) for row in site_data(n).held_out]
    site.data = SiteData([], benign)
    calm, alarmed = weights.from_bytes(start_bytes()), weights.from_bytes(start_bytes())
    calm.classifier.logit.bias.data -= 100
    alarmed.classifier.logit.bias.data += 100
    terms = terms_for(["s0"], purpose="vote", plan=quick(OPEN).plan)
    assert [
        site.hybrid.vote(terms, calm, alarmed)[0],
        site.hybrid.vote(terms, alarmed, calm)[0],
    ] == [1, 0]


def test_a_vote_takes_the_noise_that_was_charged(tmp_path, monkeypatch):
    site = build_sites({"a": SiteData([], [])}, quick(), tmp_path)["a"]
    model, terms = weights.from_bytes(start_bytes()), terms_for("abc", purpose="vote")
    monkeypatch.setattr(site.ledger, "debit", lambda *_, **__: Grant(100.0, set()))
    # With no harm at all, a site objects when its noise passes about one deviation.
    votes = [site.hybrid.vote(terms, model, model)[0] for _ in range(2000)]
    assert np.mean(votes) == pytest.approx(0.156, abs=0.045)


def test_an_update_takes_the_noise_and_steps_that_were_charged(tmp_path):
    settings = quick({"bits": 32, "kept_share": 1})
    site, plan = build_sites({"a": SiteData([], [])}, settings, tmp_path)["a"], settings.plan
    size = site.settings.declared_values
    terms = terms_for(dict.fromkeys("abc", size), plan=plan)
    sent = site.hybrid.update(terms, weights.from_bytes(start_bytes()))
    (charge,) = site.ledger.charges()
    a_step = plan.private_learning_rate * plan.clip_norm / (charge.sampling_rate * size)
    expected = charge.noise * a_step * charge.steps**0.5
    assert Codec(terms, len(sent)).decode(sent).std() == pytest.approx(expected, rel=0.04)


def test_a_run_resumes_from_its_checkpoint(tmp_path):
    settings = quick()
    play(tmp_path, settings, sites_for(tmp_path / "sites", settings))
    first = read_report(tmp_path).rounds[1]
    second, _ = play(tmp_path, settings, sites_for(tmp_path / "sites", settings))
    assert [entry.number for entry in read_report(tmp_path).rounds] == [0, 1, 2]
    assert second.epsilon > first.epsilon


def test_a_group_that_loses_too_many_sites_is_tried_again_without_them(tmp_path):
    settings = quick(OPEN)
    sites, dead = scripted(tmp_path, settings, [0.001] * 5), set()

    def failing(requests, seconds):
        if m.unpack_request(next(iter(requests.values()))).kind == "contribute":
            dead.update(("s3", "s4"))
        return LocalTransport(sites)({n: r for n, r in requests.items() if n not in dead}, seconds)

    entry, _ = play(tmp_path, settings, sites, failing)
    assert entry.contributed == ["s0", "s1", "s2"]
    assert entry.dropped["s4"] == "no reply to contribute"


@pytest.mark.parametrize(
    ("plan", "reason"),
    [
        (OPEN, "differential privacy off"),
        ({"secure_sum": False}, "secure sum off"),
        ({"fewest_sites": 2}, "fewer than 3"),
    ],
)
def test_a_job_that_lowers_privacy_is_refused(tmp_path, plan, reason):
    sites = sites_for(tmp_path, quick())
    with pytest.raises(FederationError, match=f"s0: refused: .*{reason}"):
        play(tmp_path, quick(plan), sites)
    site, size = sites["s0"], sites["s0"].settings.declared_values
    terms = terms_for(dict.fromkeys(sites, size), (start_bytes(),), plan=Plan(**plan))
    assert reason in ask(site, m.Open(terms=terms)).reason
    assert "out of order" in ask(site, m.Contribute(models=(start_bytes(),), sealed={})).reason
    assert site.ledger.charges() == ()


def test_a_site_may_ask_for_more_than_the_default():
    with pytest.raises(FederationError, match="fewer than 5"):
        Privacy(fewest_sites=5).check(Plan(fewest_sites=4))


def test_a_site_refuses_another_weight_or_another_model_than_agreed(tmp_path):
    sites = sites_for(tmp_path, quick())
    site, size = sites["s0"], sites["s0"].settings.declared_values
    assert "declared size" in ask(site, m.Open(terms=terms_for(dict.fromkeys(sites, 1)))).reason
    assert ask(site, m.Open(terms=terms_for(dict.fromkeys(sites, size)))).kind == "advert"
    reply = ask(site, m.Contribute(models=(start_bytes(),), sealed={}))
    assert "not the one that its peers signed" in reply.reason


@pytest.mark.parametrize("data", [b"", b"\xc1", b"\x92\xc0\x80", b"\x92\x02\x80", b"\x91" * 5000])
def test_malformed_requests_are_refused(tmp_path, data):
    assert "malformed" in m.unpack_reply(sites_for(tmp_path, quick())["s0"].handle(data)).reason


def test_a_failure_is_charged_and_its_text_stays_at_the_site(tmp_path, monkeypatch):
    def fail(*arguments):
        raise ValueError(MARKER)

    monkeypatch.setattr("xssguard.federation.site.hybrid_steps.train_privately", fail)
    sites = sites_for(tmp_path, quick())
    with pytest.raises(FederationError, match=FAILED) as raised:
        play(tmp_path, quick(), sites)
    assert MARKER not in str(raised.value)
    assert sites["s0"].ledger.epsilon() > 0


def test_update_noise_has_the_stated_size(tmp_path):
    settings = quick(OPEN | {"update_noise": 0.01, "bits": 16, "kept_share": 1})
    sites = build_sites(dict.fromkeys("abcd", SiteData([], [])), settings, tmp_path)
    assert play(tmp_path, settings, sites)[1].std() == pytest.approx(0.005, rel=0.03)


def test_a_run_whose_budgets_are_spent_publishes_what_it_has(tmp_path, monkeypatch):
    published, public = [], public_data()
    monkeypatch.setattr(running, "publish", lambda run, *_: published.append(run.report))
    monkeypatch.setattr(PublicData, "gather", lambda settings: public)
    sites = sites_for(tmp_path, quick())
    for rounds in (1, 2):
        prepare_run(tmp_path / "run", "run", "simulated", quick({"rounds": rounds}))
        running.advance(tmp_path / "run", LocalTransport(sites), sites.keys, tmp_path / "key")
    assert [(r.rounds_done, "spent" in r.note) for r in published] == [(1, False), (1, True)]
    write_page(tmp_path, published[1])
    assert published[1].note in (tmp_path / PAGE).read_text("utf-8")


def test_every_public_corpus_is_read(tmp_path):
    corpora = tuple(write_corpus(tmp_path / name, [name], ["unseen"]) for name in ("one", "two"))
    credits = PublicData.gather(quick(public=corpora)).lessons.credits
    assert {credit["name"] for credit in credits} & {"one", "two", "unseen"} == {"one", "two"}


def test_refining_wins_back_public_auc_and_leaves_a_good_model_alone():
    start, forgetful = weights.from_bytes(start_bytes()), weights.from_bytes(start_bytes())
    forgetful.classifier.logit.weight.data *= -0.01
    before = public_data().standing(forgetful)
    assert public_data().refine(forgetful, start, before.auc, quick(), 1) == (forgetful, 0, before)
    refined = public_data().refine(forgetful, start, 1.0, quick(), 1)
    assert refined.rate > 0
    assert refined.standing.auc > before.auc + 0.1


def test_publishing_with_no_update_leaves_the_model_as_it_was(tmp_path):
    generate_key(tmp_path / "key", tmp_path / "key.pub")
    run = coordinator(tmp_path, quick(), LocalTransport({}))
    publish(run, Bundle.load(), tmp_path / "key", [])
    assert Bundle.load(tmp_path / "bundle").model_id == Bundle.load().model_id
    assert (run.report.candidate, run.report.note) == (None, "No round changed the model.")


@pytest.mark.parametrize("shift", [0.0, 3.0])
def test_the_student_moves_as_its_teacher_did_and_no_more(shift):
    student, old, new = (load_network(Bundle.load(), n) for n in ("student", "hybrid", "hybrid"))
    new.classifier.logit.bias.data += shift
    before = logit(score_rows(student, generated_checks()))
    distil_change(student, old, new, public_data(), quick())
    moved = logit(score_rows(student, generated_checks())) - before
    assert np.median(moved) == pytest.approx(shift, abs=0.001 + 0.6 * shift)
    assert np.abs(moved).max() < 0.001 + 5 * shift


@pytest.mark.parametrize(
    ("own", "before", "after", "wanted"),
    [(2, 15, 15, 2), (2, 15, 6, 2), (2, 3, -4, -4), (-3, -1, 4, 2), (1, -9, 3, 3)],
)
def test_the_student_moves_only_towards_its_teacher(own, before, after, wanted):
    assert moved_logits(*map(torch.tensor, (own, before, after))) == wanted
