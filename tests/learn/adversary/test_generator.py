import re
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.encodings import ENCODINGS
from xssguard.learn.adversary.grammar import attack, runnable_attack
from xssguard.learn.adversary.samples import (
    HELD_OUT_FAMILIES,
    attack_rows,
    attack_samples,
    lookalike_rows,
    transform_benign,
)
from xssguard.learn.adversary.transformations import (
    ALL_FAMILIES,
    TRAINING_FAMILIES,
    Step,
    transform,
    transform_text,
)
from xssguard.learn.adversary.validity import working_attacks
from xssguard.records.rows import Row
from xssguard.verdict import Context


def test_rows_are_seeded_labelled_and_cover_every_context():
    attacks, lookalikes = list(attack_rows(600, 1)), list(lookalike_rows(600, 1))
    assert attacks == list(attack_rows(600, 1)) != list(attack_rows(600, 2))
    assert lookalikes == list(lookalike_rows(600, 1))
    assert {(row.label, row.source) for row in attacks} == {(1, "generated-attack")}
    assert {(row.label, row.source) for row in lookalikes} == {(0, "generated-lookalike")}
    assert {row.context for row in attacks} == {row.context for row in lookalikes} == set(Context)


def test_rows_need_neither_a_browser_nor_torch():
    code = "import sys, xssguard.learn.adversary.samples; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "playwright"} & set(loaded)


def test_training_uses_every_family_but_the_held_out_ones():
    used = {name for sample in attack_samples(1500, 0) for name in sample.transformations}
    assert used == set(ALL_FAMILIES) - set(HELD_OUT_FAMILIES) != set(ALL_FAMILIES)


def test_most_attacks_call_no_dialog_and_all_hosts_are_reserved():
    texts = [attack(Choices(seed)).text for seed in range(3000)]
    assert sum(bool(re.search("alert|confirm|prompt", text)) for text in texts) < 0.4 * len(texts)
    hosts = {host for text in texts for host in re.findall(r"//([\w-]+\.[\w.]+)/", text)}
    assert len(hosts) > 100
    others = {h for h in hosts if not re.search(r"\.(example(\.(com|org|net))?|test|invalid)$", h)}
    assert others == {"www.w3.org"}  # XML namespaces, which are never fetched.


@given(st.sampled_from(list(ENCODINGS)), st.text(st.characters(codec="utf-8")), st.integers())
def test_each_decoding_undoes_its_encoding(name, text, seed):
    encode, decode = ENCODINGS[name]
    assert decode(encode(text, Choices(seed))) == text


def test_an_encoded_attack_delivers_the_original():
    for seed in range(100):
        sample = attack(Choices(seed))
        assert transform(sample, [Step("nested-encoding", seed)]).delivered == sample.text


@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_every_family_changes_benign_text_too(family):
    text = "It's a fine day, isn't it?"
    assert any(transform_text(text, [Step(family, seed)]) != text for seed in range(5))


def test_only_benign_values_are_transformed():
    value = Row(label=0, text="Tom & Jerry", source="films", group="old")
    others = [Row(label=1, text="<svg onload=f()>"), Row(label=0, raw=b"GET / HTTP/1.1\r\n\r\n")]
    rows = list(transform_benign([*others, *[value] * 20], 0))
    assert Counter((row.label, row.source, row.group) for row in rows) == {(0, "films", "old"): 20}
    assert len({row.text for row in rows}) > 10


def test_most_attacks_run_and_every_family_can_keep_them_running(oracle):
    plain = [runnable_attack(Choices(seed)) for seed in range(40)]
    assert sum(oracle.confirm(plain)) >= 32
    pool = [runnable_attack(Choices(seed)) for seed in range(200)]
    changed = []
    for family in ALL_FAMILIES:
        variants = (transform(sample, [Step(family, 0)]) for sample in pool)
        changed += [sample for sample in variants if sample.transformations][:3]
    kept = Counter(
        sample.transformations[0]
        for sample, ran in zip(changed, oracle.confirm(changed), strict=True)
        if ran
    )
    assert {family for family in ALL_FAMILIES if kept[family] < 2} == set()
    assert set(TRAINING_FAMILIES) < set(kept)


def test_working_attacks_all_run(oracle):
    samples = working_attacks(12, oracle, seed=0)
    assert len({sample.text for sample in samples}) == 12
    assert oracle.confirm(samples) == [True] * 12


def test_lookalikes_run_nowhere(oracle):
    texts = [row.text for row in lookalike_rows(150, 0)]
    assert [t for t, outcome in zip(texts, oracle.run(texts), strict=True) if outcome.ran] == []
