import dataclasses

import numpy as np
import pytest
from federating import identities, terms_for
from hypothesis import example, given, settings
from hypothesis import strategies as st

from xssguard.federation.coordinator.exchange import Exchange
from xssguard.federation.errors import RefusalError, SumFailedError
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import shamir
from xssguard.federation.protocol.compression import Codec
from xssguard.federation.protocol.secure_sum import SecureSum
from xssguard.federation.protocol.settings import Plan, RunSettings

STAGES = ("open", "share", "contribute", "confirm", "unmask")
NAMES = ("a", "b", "c", "d", "e")
LENGTH = 40


def transport_for(vectors, drops, tamper=lambda name, reply: reply):
    people, sums = identities(vectors), {}

    def answer(name, request):
        match request:
            case m.Open():
                sums[name] = SecureSum(people[name], request.terms)
                return sums[name].advert
            case m.Share():
                return sums[name].share(request.adverts)
            case m.Contribute():
                sums[name].receive(request.sealed)
                return m.Upload(vector=sums[name].mask(vectors[name]).tobytes(), epsilon=None)
            case m.Confirm():
                return sums[name].confirm(request.survivors)
        return sums[name].reveal(request)

    def transport(requests, seconds):
        opened = {name: m.unpack_request(data) for name, data in requests.items()}
        alive = {name: asked for name, asked in opened.items() if drops.get(name) != asked.kind}
        return {name: m.pack(tamper(name, answer(name, asked))) for name, asked in alive.items()}

    return transport


@settings(max_examples=60)
@given(
    stages=st.lists(st.sampled_from([None] * 12 + list(STAGES)), min_size=3, max_size=10),
    bits=st.sampled_from([8, 16, 32]),
    seed=st.integers(0, 1000),
)
@example(stages=[*STAGES, *[None] * 11], bits=16, seed=0)
def test_the_secure_sum_is_the_plain_sum_whoever_drops_out(stages, bits, seed):
    drops = {f"site-{index}": stage for index, stage in enumerate(stages)}
    terms = terms_for(list(drops), plan=Plan(bits=bits, kept_share=1))
    codec, rng = Codec(terms, LENGTH), np.random.default_rng(seed)
    updates = {name: rng.uniform(-codec.limit, codec.limit, LENGTH) for name in drops}
    vectors = {name: codec.encode(update, rng)[0] for name, update in updates.items()}
    exchange = Exchange(transport_for(vectors, drops), RunSettings(), {})
    if stages.count(None) < max(3, 2 * len(stages) // 3 + 1):
        with pytest.raises(SumFailedError):
            exchange.add_up(terms, (b"model",), LENGTH)
        return
    total, contributors, _ = exchange.add_up(terms, (b"model",), LENGTH)
    assert contributors == [n for n, stage in drops.items() if stage not in STAGES[:3]]
    assert total.tolist() == sum(vectors[name].astype(int) for name in contributors).tolist()
    plain = sum(updates[name] for name in contributors)
    assert codec.decode(total) == pytest.approx(plain, abs=len(contributors) * codec.step, rel=1e-6)
    assert exchange.dropped == {n: f"no reply to {stage}" for n, stage in drops.items() if stage}


def test_a_false_share_fails_the_sum_and_does_not_corrupt_it():
    def lie(name, reply):
        if name == "a" and isinstance(reply, m.Revealed):
            return m.Revealed(shares=reply.shares | {"b": bytes(33)})
        return reply

    transport = transport_for(dict.fromkeys(NAMES, np.ones(LENGTH, np.int8)), {}, lie)
    with pytest.raises(SumFailedError, match="b's secret"):
        Exchange(transport, RunSettings(), {}).add_up(terms_for(NAMES), (b"model",), LENGTH)


def opened(**other_terms):
    people = identities((*NAMES, "f"))
    sums = {n: SecureSum(people[n], other_terms.get(n, terms_for(NAMES))) for n in NAMES}
    return sums, {name: own.advert for name, own in sums.items()}


def shared():
    sums, adverts = opened()
    sealed = {name: own.share(adverts).to for name, own in sums.items()}
    return sums, {name: {s: to[name] for s, to in sealed.items() if s != name} for name in sums}


def masked():
    sums, mail = shared()
    for name, own in sums.items():
        own.receive(mail[name])
        own.mask(np.zeros(LENGTH, np.int8))
    return sums


def test_an_upload_of_zeros_looks_uniform():
    sums, mail = shared()
    sums["a"].receive(mail["a"])
    counts = np.bincount(sums["a"].mask(np.zeros(256_000, np.int8)).view(np.uint8), minlength=256)
    assert 800 < counts.min() <= counts.max() < 1200


def test_a_group_that_is_too_small_is_refused_at_every_stage():
    with pytest.raises(RefusalError, match="has 2 sites and needs 3"):
        SecureSum(identities("ab")["a"], terms_for("ab"))
    too_few = pytest.raises(RefusalError, match="has 3 sites and needs 4")
    sums, adverts = opened()
    with too_few:
        sums["a"].share({name: adverts[name] for name in "abc"})
    sums, mail = shared()
    with too_few:
        sums["a"].receive({name: mail["a"][name] for name in "bc"})
    sums = masked()
    with too_few:
        sums["a"].confirm("abcc")
    signatures = {name: sums[name].confirm(NAMES).signature for name in "bcd"}
    with too_few:
        sums["b"].reveal(m.Unmask(confirmations=signatures, seeds_of=NAMES, keys_of=()))


def test_a_peer_with_no_pinned_key_is_refused():
    with pytest.raises(RefusalError, match="no key is pinned for d"):
        SecureSum(identities("abc")["a"], terms_for("abcd"))


@pytest.mark.parametrize("twin", ["a", "b"])
def test_one_key_under_two_names_does_not_fill_a_group(twin):
    own = identities("ab")["a"]
    own = dataclasses.replace(own, peers={**own.peers, "c": own.peers[twin]})
    with pytest.raises(RefusalError, match="same pinned key"):
        SecureSum(own, terms_for("abc"))


@pytest.mark.parametrize("part", ["channel_key", "mask_key", "all"])
def test_a_substituted_peer_key_is_refused(part):
    sums, adverts = opened()
    forged = SecureSum(identities(NAMES)["b"], terms_for(NAMES)).advert
    if part != "all":
        forged = adverts["b"].model_copy(update={part: getattr(forged, part)})
    with pytest.raises(RefusalError, match="b did not sign"):
        sums["a"].share(adverts | {"b": forged})


@pytest.mark.parametrize(
    "other",
    [
        terms_for((*NAMES, "f")),
        terms_for(dict.fromkeys(NAMES, 100) | {"c": 1}),
        terms_for(NAMES, models=(b"another model",)),
        terms_for(NAMES, round=2),
        terms_for(NAMES, seed=1),
        terms_for(NAMES, plan=Plan(kept_share=0.5)),
        terms_for(NAMES, noise=2.0),
    ],
    ids=["roster", "weights", "model", "round", "coordinates", "plan", "noise"],
)
def test_terms_that_its_peers_did_not_see_are_refused(other):
    sums, adverts = opened(a=other)
    with pytest.raises(RefusalError, match="b did not sign"):
        sums["a"].share(adverts)


def test_shares_from_a_peer_that_saw_other_peers_are_refused():
    sums, adverts = opened()
    sealed = {name: sums[name].share(adverts).to for name in "acde"}
    sealed["b"] = sums["b"].share({name: adverts[name] for name in "abcd"}).to
    with pytest.raises(RefusalError, match="b's shares"):
        sums["a"].receive({name: sealed[name]["a"] for name in "bcde"})


def test_both_secrets_of_one_peer_are_never_revealed():
    sums = masked()
    signatures = {name: own.confirm(NAMES).signature for name, own in sums.items()}
    honest = m.Unmask(confirmations=signatures, seeds_of=NAMES, keys_of=())
    key_instead = m.Unmask(confirmations=signatures, seeds_of=NAMES[:4], keys_of=("e",))
    with pytest.raises(RefusalError, match="both secrets"):
        sums["a"].reveal(honest.model_copy(update={"keys_of": ("e",)}))
    with pytest.raises(RefusalError, match="do not match"):
        sums["b"].reveal(key_instead)
    assert sums["c"].reveal(honest).shares.keys() == set(NAMES)
    with pytest.raises(RefusalError, match="out of order"):
        sums["c"].reveal(key_instead)
    with pytest.raises(RefusalError, match="out of order"):
        sums["d"].confirm(NAMES[:4])


def test_a_site_told_of_other_survivors_than_its_peers_reveals_nothing():
    sums = masked()
    signatures = {name: sums[name].confirm(NAMES).signature for name in "bcd"}
    signatures["a"] = sums["a"].confirm(NAMES[:4]).signature
    with pytest.raises(RefusalError, match="b confirmed other survivors"):
        sums["a"].reveal(m.Unmask(confirmations=signatures, seeds_of=NAMES[:4], keys_of=("e",)))


@pytest.mark.parametrize("secret", [bytes(32), b"\xff" * 32, bytes(range(32))])
def test_any_quorum_of_shares_gives_the_secret_and_one_fewer_does_not(secret):
    shares = dict(enumerate(shamir.split(secret, 67, 100), 1))
    for count in (100, 67, 66):
        places = np.random.default_rng(count).permutation(list(shares))[:count].tolist()
        found = shamir.combine([shares[place] for place in places], shamir.recovery_factors(places))
        assert (found == secret) == (count >= 67)
