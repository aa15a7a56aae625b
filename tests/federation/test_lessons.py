"""The default run, with real masks and ledgers, in one process."""

import json

import numpy as np
import pytest
from federating import ask, identities, lesson_for, lesson_run, terms_for
from hypothesis import given, settings
from hypothesis import strategies as st

from xssguard import Guard
from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import amend
from xssguard.detect.model.lessons import FEATURES, Lesson, features, to_json
from xssguard.detect.model.scorer import lessons_in
from xssguard.federation.coordinator.evidence import Evidence, HonestText
from xssguard.federation.coordinator.exchange import Exchange
from xssguard.federation.coordinator.lesson_rounds import NOTHING_NEW
from xssguard.federation.coordinator.run_folder import prepare_run
from xssguard.federation.errors import FederationError
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import randomness
from xssguard.federation.protocol.questions import UNIT, Question
from xssguard.federation.protocol.settings import Plan, Privacy, RunSettings, SiteSettings
from xssguard.federation.simulation.families import FAMILIES, members
from xssguard.federation.simulation.network import LocalTransport, build_sites
from xssguard.federation.site import pacing
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.tallying import tally
from xssguard.federation.site.values import SiteData, prepare_site_data
from xssguard.learn.training.examples import encode
from xssguard.records.rows import Row
from xssguard.records.runs import write_report

FAMILY = members("key-logger", 400, seed=1)
EVERYTHING = Question(known=to_json([]), interest=b"\xff" * FEATURES)


@pytest.fixture(autouse=True)
def seeded_noise(monkeypatch):
    """Real noise would veto one lesson in 700, and fail a test."""
    rng = np.random.default_rng(0)
    monkeypatch.setattr(
        randomness, "discrete_normal", lambda n, sigma: rng.normal(0, sigma, n).round().astype(int)
    )


def sites_with(tmp_path, first, count=4, **others):
    data = {f"s{n}": SiteData() for n in range(count)} | {"s0": first} | others
    return build_sites(data, RunSettings(), tmp_path / "ledgers")


def caught(folder, rows=FAMILY[300:]):
    guard = Guard(model=folder and folder / "bundle")
    return sum(guard.check(row.text).is_attack for row in rows)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_bundled_product_misses_each_family(family):
    assert caught(None, members(family, 100, seed=0)) < 20


def test_what_one_site_met_is_caught_within_the_budget_and_no_text_leaves(tmp_path):
    sites, sent = sites_with(tmp_path, prepare_site_data(FAMILY[:200])), []

    def tap(requests, seconds):
        sent.extend((replies := LocalTransport(sites)(requests, seconds)).values())
        return replies

    report = lesson_run(tmp_path, sites, tap)
    assert caught(tmp_path) >= 90
    assert report.offered_to == list(sites)
    assert 1.7 < sites["s0"].ledger.epsilon() < 1.9
    assert b"sendBeacon" not in b"".join(sent)


def test_twenty_attacks_that_are_not_private_teach_even_when_the_budget_is_spent(tmp_path):
    sites = sites_with(tmp_path, prepare_site_data([], not_private=FAMILY[:20]))
    for name in ("first", "second"):
        lesson_run(tmp_path / name, sites, name=name)
        assert caught(tmp_path / name) >= 90
    assert {c.steps for c in sites["s0"].ledger.charges() if c.run == "second"} == {0}


def test_honest_rows_stay_private_whatever_the_file_says():
    honest = Row(label=0, text="Fill in the <form> and send it.")
    data = prepare_site_data([], not_private=[honest, FAMILY[0]])
    assert {value.label: value.is_private for value in data.values} == {0: True, 1: False}


def test_a_private_row_cannot_change_the_sum_that_has_no_noise():
    alone, disputed = (
        prepare_site_data(rows, not_private=FAMILY[:1]).passed
        for rows in ([], [Row(label=0, text=FAMILY[0].text)])
    )
    assert alone == disputed != []


def test_a_run_with_no_updates_leaves_the_model_as_it_was(tmp_path):
    report = lesson_run(tmp_path, sites_with(tmp_path, SiteData()))
    assert (report.candidate, report.offered_to, report.note) == (None, [], NOTHING_NEW)
    assert Bundle.load(tmp_path / "bundle").model_id == Bundle.load().model_id


def test_noise_alone_never_makes_a_lesson():
    rng = np.random.default_rng(0)
    for _ in range(300):
        evidence = Evidence()
        for number in (1, 2, 3):
            evidence.add(rng.normal(0, 7, int(evidence.asked.sum())), 7, number / 3)
        assert evidence.lessons("run", honest=None) == []


def test_a_later_run_keeps_earlier_lessons_and_does_not_learn_them_again(tmp_path):
    sites = sites_with(tmp_path, prepare_site_data([], not_private=FAMILY[:20]))
    lesson_run(tmp_path / "one", sites, name="one")
    start = Bundle.load(tmp_path / "one" / "bundle")
    sites["s1"].data = prepare_site_data([], not_private=members("overlay", 20, seed=0))
    lesson_run(tmp_path / "two", sites, name="two", start=start)
    first, second = lessons_in(Bundle.load(tmp_path / "two" / "bundle"))
    assert ([first], second.name) == (lessons_in(start), "two/open")
    assert len(first.weights.keys() & second.weights.keys()) < len(first.weights) / 10


def test_honest_traffic_vetoes_a_lesson_that_flags_it(tmp_path):
    honest = prepare_site_data(Row(label=0, text=row.text) for row in FAMILY[100:200])
    sites = sites_with(tmp_path, prepare_site_data([], not_private=FAMILY[:20]), s1=honest)
    report = lesson_run(tmp_path, sites)
    assert (report.candidate, "was vetoed" in report.note) == (None, True)
    assert report.rounds[-1].objections == pytest.approx(len(honest.passed), abs=25)


def test_the_coordinator_withholds_what_sites_would_refuse(tmp_path, monkeypatch):
    blunt = Lesson("run/open", dict.fromkeys(range(FEATURES), 1.0))
    monkeypatch.setattr(Evidence, "lessons", lambda *_: [blunt])
    report = lesson_run(tmp_path, sites_with(tmp_path, SiteData()), cross_validation=False)
    assert (report.candidate, report.offered_to) == (None, [])
    assert "withheld: it flags more honest values" in report.note
    assert Bundle.load(tmp_path / "bundle").model_id == Bundle.load().model_id


@pytest.mark.parametrize("change", ["newcomer", "rotated", "trusts nobody"])
def test_one_site_that_is_not_pinned_is_left_out_and_stops_nobody(tmp_path, change):
    sites = sites_with(tmp_path, SiteData())
    if change == "newcomer":
        for site in sites.values():
            site.identity.peers.pop("s3", None)
    else:
        own, peers = sites["s3"].identity, sites["s3"].identity.peers
        key = identities(["s3"])["s3"].key if change == "rotated" else own.key
        sites["s3"].identity = type(own)("s3", key, peers if change == "rotated" else {})
    (_, entry) = lesson_run(tmp_path, sites, plan=Plan(rounds=1)).rounds
    assert entry.contributed == ["s0", "s1", "s2"]
    assert entry.dropped == {"s3": "keys are not pinned both ways with s0, s1, s2"}


@settings(max_examples=40)
@given(
    seed=st.integers(0, 1000), kept=st.sampled_from([0.01, 0.3, 1]), top=st.sampled_from([2, 256])
)
def test_one_value_moves_a_sum_by_one_unit_at_most_whatever_is_asked(seed, kept, top):
    rng = np.random.default_rng(seed)
    interest = rng.integers(0, top, FEATURES) * (rng.random(FEATURES) < kept)
    long = encode(
        Row(label=1, text=(" and so on" * 20).join(r.text for r in FAMILY[seed % 99 :][:4]))
    )
    twice = to_json([Lesson(name, dict.fromkeys(range(FEATURES), 1.0)) for name in "ab"])
    question = Question(known=to_json([]), proposed=twice, interest=interest.astype("u1").tobytes())
    assert len(long.windows) > 1
    assert np.linalg.norm(question.feature_sum([long])) <= UNIT
    assert question.alarm_counts([long]).tolist() == [UNIT, 0]


@pytest.mark.parametrize(("count", "trusted"), [(3, 2), (4, 2), (6, 3), (10, 4), (100, 34)])
def test_the_noise_suffices_when_the_most_drop_out_and_a_third_collude(
    tmp_path, monkeypatch, count, trusted
):
    monkeypatch.undo()
    site = sites_with(tmp_path, SiteData())["s0"]
    terms = terms_for([f"s{n}" for n in range(count)], plan=Plan(), noise=6.0)
    vector = tally(terms, EVERYTHING, site.data, site.ledger).vector
    (charge,) = site.ledger.charges()
    assert (terms.trusted(terms.quorum), charge.noise, charge.steps) == (trusted, 6, 1)
    assert vector.std() * trusted**0.5 == pytest.approx(6 * UNIT, rel=0.05)


@pytest.mark.parametrize(
    ("count", "lost", "stage", "parts", "trusted"),
    [
        (10, 0, "contribute", 10, 7),
        (10, 1, "contribute", 9, 4),
        # A site that goes later leaves its spare noise in: a part of 1/4 beside nine of 1/7.
        (10, 1, "unmask", 9 + 7 / 4, 7),
        (20, 1, "contribute", 19, 13),
        (20, 2, "contribute", 18, 8),
    ],
)
def test_spare_noise_is_taken_back_only_if_nearly_all_sites_survive(
    tmp_path, count, lost, stage, parts, trusted
):
    sites, models = sites_with(tmp_path, SiteData(), count), (EVERYTHING.pack(),)
    gone = list(sites)[:lost]

    def losing(requests, seconds):
        kept = {
            name: request
            for name, request in requests.items()
            if name not in gone or m.unpack_request(request).kind != stage
        }
        return LocalTransport(sites)(kept, seconds)

    roster = {name: site.settings.declared_values for name, site in sites.items()}
    terms = terms_for(roster, models, plan=Plan(), noise=6.0)
    result = Exchange(losing, RunSettings(), {}).add_up(terms, models, FEATURES)
    assert result.noise == pytest.approx(6 * (parts / trusted) ** 0.5)
    assert result.total.std() == pytest.approx(UNIT * result.noise, rel=0.03)
    assert len(result.contributors) - count // 3 >= trusted


def test_a_site_that_adds_its_own_noise_takes_none_back(tmp_path):
    site = sites_with(tmp_path, SiteData())["s0"]
    ledger = Ledger(tmp_path / "ledgers" / "s0.json", Privacy(own_noise=True))
    terms = terms_for([f"s{n}" for n in range(10)], plan=Plan(), noise=6.0)
    assert tally(terms, EVERYTHING, site.data, ledger).spare is None
    assert tally(terms, EVERYTHING, site.data, site.ledger).spare is not None


@pytest.mark.parametrize("pinned", [10, 30, 100])
def test_colluders_in_a_chosen_roster_cannot_confirm_two_lists_of_survivors(pinned):
    """With two, one half of the honest sites would give away each secret that the other kept."""
    for size in range(pinned // 3 + 2, pinned + 1):
        terms = terms_for([f"s{n}" for n in range(size)], plan=Plan(), colluders=pinned // 3)
        assert size >= terms.quorum > (size + pinned // 3) / 2


@pytest.mark.parametrize("strength", [20, 2000])
def test_two_chance_features_on_top_of_honest_text_are_not_enough(strength):
    honest = HonestText([*map(encode, FAMILY[:10] + members("overlay", 300, seed=0))])
    (shared,) = features(b"addEventListener")
    sums = np.zeros(FEATURES)
    sums[[shared, *range(40)]] = strength
    weights = honest.lesson("run", sums).weights
    assert 0.8 < weights[shared] + 1.9 * weights[0] < 1


def test_a_site_cannot_take_back_more_noise_than_it_added(tmp_path):
    sites, models = sites_with(tmp_path, SiteData(), 10), (EVERYTHING.pack(),)

    def lying(requests, seconds):
        replies = LocalTransport(sites)(requests, seconds)
        if isinstance(reply := m.unpack_reply(replies["s0"]), m.Revealed):
            spare = m.SpareNoise(vector=b"", deviation=100)
            replies["s0"] = m.pack(reply.model_copy(update={"spare": spare}))
        return replies

    exchange = Exchange(lying, RunSettings(), {})
    terms = terms_for(dict.fromkeys(sites, 10), models, plan=Plan(), noise=6.0)
    assert exchange.add_up(terms, models, FEATURES).noise > 6
    assert exchange.dropped == {"s0": "invalid reply to unmask"}


def test_a_roster_that_shares_no_noise_still_survives_dropouts():
    assert terms_for([f"s{n}" for n in range(10)], plan=Plan(), colluders=10).quorum == 7


def test_a_run_keeps_to_one_roster_and_the_next_takes_others(tmp_path):
    sites, rosters = sites_with(tmp_path, SiteData(), 6), set()
    for name in ("one", "two"):
        chosen = {"plan": Plan(budget_share=0.4), "sites_per_round": 3}
        rounds = lesson_run(tmp_path / name, sites, name=name, **chosen).rounds[1:]
        assert [entry.selected for entry in rounds] == [rounds[0].selected] * 3
        rosters.add(tuple(rounds[0].selected))
    assert len(rosters) == 2


def test_a_coordinator_that_asks_for_too_little_noise_gets_no_private_value(tmp_path):
    site = sites_with(tmp_path, prepare_site_data(FAMILY[:200]))["s0"]
    answer = tally(terms_for("abc", plan=Plan(), noise=0.5), EVERYTHING, site.data, site.ledger)
    assert np.abs(answer.vector).max() < 3 * UNIT
    assert (site.ledger.epsilon(), site.ledger.read().values) == (0, {})


def test_a_refusal_during_the_work_does_not_take_the_mask_off(tmp_path):
    sites, models = sites_with(tmp_path, SiteData()), (EVERYTHING.pack(),)
    roster = {name: site.settings.declared_values for name, site in sites.items()}
    opening = m.Open(terms=terms_for(roster, models, plan=Plan()))
    sharing = m.Share(adverts={name: ask(site, opening) for name, site in sites.items()})
    boxes = {name: ask(site, sharing).to for name, site in sites.items()}
    site = sites["s0"]
    site.load = lambda: site.handle(b"junk") and SiteData()
    sealed = {name: to["s0"] for name, to in boxes.items() if name != "s0"}
    upload = ask(site, m.Contribute(models=models, sealed=sealed))
    assert np.frombuffer(upload.vector, "<i4").std() > 2**29
    assert ask(site, m.Confirm(survivors=tuple(sites))).kind == "refused"


@pytest.mark.parametrize("known", [b"{}", json.dumps({"version": 1, "lessons": [[]]}).encode()])
def test_a_malformed_question_is_refused(tmp_path, known):
    site = build_sites({"a": SiteData()}, RunSettings(plan=Plan(secure_sum=False)), tmp_path)["a"]
    for models in ((b"\xc1",), (Question(known=known).pack(),)):
        terms = terms_for({"a": 10}, models, plan=Plan(secure_sum=False))
        assert ask(site, m.Open(terms=terms)) == m.Received()
        assert "malformed" in ask(site, m.Contribute(models=models, sealed={})).reason


@pytest.mark.parametrize("fails", [False, True])
@pytest.mark.parametrize(("work", "total"), [(0.1, 15), (2.4, 15), (14.9, 15), (16, 30), (29, 30)])
def test_a_reply_takes_as_long_whatever_the_work(tmp_path, monkeypatch, work, total, fails):
    class Clock:
        now = 0.0
        monotonic = staticmethod(lambda: Clock.now)

        @staticmethod
        def sleep(seconds):
            Clock.now += seconds

    def load():
        Clock.sleep(work)
        return 1 / 0 if fails else SiteData()

    monkeypatch.setattr(pacing, "time", Clock)
    plan, models = Plan(secure_sum=False), (Question(known=to_json([lesson_for("<form>")])).pack(),)
    site = build_sites({"a": SiteData()}, RunSettings(plan=plan), tmp_path)["a"]
    site.load, privacy = load, site.settings.privacy
    site.settings = SiteSettings(name="a", declared_values=1000, privacy=privacy)
    ask(site, m.Open(terms=terms_for({"a": 1000}, models, plan=plan)))
    reply = ask(site, m.Contribute(models=models, sealed={}))
    assert (reply.kind, Clock.now) == ("refused" if fails else "upload", pytest.approx(total))


def test_a_round_that_no_site_can_pay_for_erases_nothing(tmp_path, monkeypatch):
    sites = sites_with(tmp_path, prepare_site_data(FAMILY[:300]))

    def spent_before_the_last(requests, seconds):
        is_call = m.unpack_request(requests["s0"]).kind == "roll-call"
        if is_call and len(sites["s0"].ledger.charges()) == 2:
            monkeypatch.setattr(Ledger, "noise_needed", lambda *_: None)
        return LocalTransport(sites)(requests, seconds)

    lesson_run(tmp_path, sites, spent_before_the_last)
    assert [charge.steps for charge in sites["s0"].ledger.charges()] == [1, 1, 0, 0]
    assert caught(tmp_path) >= 90


def test_a_run_goes_on_from_the_last_offer_and_makes_only_one(tmp_path):
    report = prepare_run(tmp_path / "one", "one", "federated", RunSettings())
    amend(Bundle.load(), tmp_path / "one" / "bundle", lessons := [lesson_for("<form>")])
    report.state, report.offered_to = "finished", ["shop"]
    write_report(tmp_path / "one", report)
    assert prepare_run(tmp_path / "one", "one", "federated", RunSettings()).state == "finished"
    with pytest.raises(FederationError, match="has made its one offer"):
        prepare_run(tmp_path / "one", "one", "federated", RunSettings(plan=Plan(rounds=5)))
    prepare_run(tmp_path / "two", "two", "federated", RunSettings())
    assert lessons_in(Bundle.load(tmp_path / "two" / "start")) == lessons
