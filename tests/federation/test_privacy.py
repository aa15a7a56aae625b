import json
from urllib.parse import quote, urlencode

import numpy as np
import pytest
import torch
from federating import site_data, start_bytes, terms_for
from opacus.accountants import RDPAccountant

from xssguard.federation.errors import FederationError, RefusalError
from xssguard.federation.protocol import randomness, weights
from xssguard.federation.protocol.settings import Plan, Privacy
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.ledger_file import LedgerFile
from xssguard.federation.site.local_training import sample
from xssguard.federation.site.private_training import train_privately
from xssguard.federation.site.values import Value, prepare_site_data, values_of
from xssguard.federation.storage import write_model
from xssguard.learn.training.examples import Example
from xssguard.records.rows import Row


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "ledger.json", LedgerFile(charges=()))
    return tmp_path / "ledger.json"


def debit(path, number, purpose="update", run="run", **plan):
    """A new `Ledger` each time, as after a restart."""
    chosen = Plan(**{"method": "hybrid", "budget_share": 1} | plan)
    terms = terms_for("abc", round=number, purpose=purpose, run=run, plan=chosen)
    return Ledger(path, Privacy()).debit(terms, [], 0.2, 6).noise


def test_a_run_spends_its_budget_and_then_the_site_stops(path):
    noises = [debit(path, number) for number in range(1, 11)]
    accountant = RDPAccountant()
    accountant.history = [(noise, 0.2, 6) for noise in noises]
    assert 1.95 < accountant.get_epsilon(1e-5) <= Ledger(path, Privacy()).epsilon() <= 2
    for run in ("run", "another"):
        with pytest.raises(RefusalError, match="budget is spent"):
            debit(path, 1, run=run)


def test_a_repeated_round_is_charged_again_and_the_rest_get_more_noise(path):
    noises = [debit(path, number, rounds=3) for number in (1, 2, 2, 3)]
    assert noises[0] == pytest.approx(noises[1], rel=1e-4)
    assert noises[2] > 1.1 * noises[1]
    assert Ledger(path, Privacy()).epsilon() <= 2


def test_a_share_of_the_budget_leaves_the_rest_for_another_run(path):
    debit(path, 1, rounds=1, budget_share=0.5)
    with pytest.raises(RefusalError):
        debit(path, 1, rounds=1, budget_share=0.5)
    first = Ledger(path, Privacy()).epsilon()
    debit(path, 1, run="another", rounds=1)
    assert first < 1.5 < Ledger(path, Privacy()).epsilon() <= 2


def test_votes_are_charged_to_the_held_out_values(path):
    debit(path, 1, "vote", rounds=1)
    assert Ledger(path, Privacy()).epsilon() > 0
    with pytest.raises(RefusalError):
        debit(path, 1, "vote", rounds=1)
    assert debit(path, 1, "update", rounds=1) > 0


def test_no_bound_is_claimed_after_a_release_without_noise(path):
    assert Ledger(path, Privacy()).epsilon() == 0
    assert debit(path, 1, differential_privacy=False) == 0
    assert Ledger(path, Privacy()).epsilon() is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "missing"),
        ("{", "parsed"),
        ("{}", "charges"),
        (json.dumps({"format_version": 3}), "newer"),
    ],
)
def test_a_lost_ledger_is_not_an_empty_one(path, content, message):
    path.unlink()
    if content:
        path.write_text(content)
    with pytest.raises(FederationError, match=message):
        debit(path, 1)


def step(values, noise=0.0, model=None, **changes):
    """The sum of clipped gradients and noise, from one step that samples every value."""
    plan = Plan(local_steps=1, adversarial_weight=1, private_learning_rate=1, **changes)
    model = model or weights.from_bytes(start_bytes())
    before = weights.flatten(model, plan)
    train_privately(model, values, plan, declared=1, noise=noise)
    return weights.flatten(model, plan) - before


@pytest.mark.parametrize("frozen", [None, ()])
def test_one_value_moves_the_sum_by_the_clip_norm_at_most(monkeypatch, frozen):
    monkeypatch.setattr(randomness, "uniform", lambda count: np.full(count, 0.5))
    values = site_data(1).training
    windows = tuple(value.clean.windows[0] for value in values[:4])
    # One of the two labels is wrong, and twice so: clipped apart, they would add up to double.
    moves = []
    for label in (0, 1):
        twice = Value(Example(windows, label), Example(windows, label))
        with_it, without = (
            step(some, clip_norm=0.1, frozen=frozen) for some in ([twice, *values], values)
        )
        moves.append(np.linalg.norm(with_it - without))
    assert max(moves) == pytest.approx(0.1, rel=0.01)


def test_noise_has_the_stated_size_even_with_no_data_and_ignores_seeds():
    draws = []
    for _ in range(2):
        torch.manual_seed(0)
        np.random.seed(0)
        draws.append(step([], noise=2.0, clip_norm=0.5))
    assert draws[0].std() == pytest.approx(1.0, rel=0.04)
    assert abs(np.corrcoef(draws)[0, 1]) < 0.05


def test_each_step_draws_its_own_poisson_sample_at_the_declared_rate(monkeypatch):
    draws = []
    monkeypatch.setattr(
        "xssguard.federation.site.private_training.sample",
        lambda *arguments: draws.append(sample(*arguments)) or [],
    )
    plan = Plan(local_steps=8, local_epochs=8, batch_size=100)
    train_privately(weights.from_bytes(start_bytes()), range(20_000), plan, declared=1000, noise=1)
    sizes = [len(draw) for draw in draws]
    assert sizes == pytest.approx([2000] * 8, abs=250)
    assert len(set(sizes)) > 1


def test_a_value_keeps_its_side_of_the_split_from_release_to_release():
    """One that changed sides would be charged to both of the ledger's accounts."""
    rows = {letter: Row(label=0, text=letter) for letter in "abcdefghijklmnopqrstuvwxyz"}
    held_out = [letter for letter, row in rows.items() if prepare_site_data([row]).held_out]
    assert "".join(held_out) == "dfjnpsu"


def test_weights_crafted_to_overflow_give_a_bounded_update():
    model = weights.from_bytes(start_bytes())
    model.embedding.table.weight.data[ord("e")] = 3e38
    values = site_data(1).training
    assert np.linalg.norm(step(values, model=model)) <= len(values)


def test_a_value_is_one_unit_however_many_requests_carry_it():
    texts = [f"Please confirm ({word}) the <form>." for word in "abcdefghij"]
    rows = [
        Row(label=0, kind="query", text=f"page={'x' * page}&note={text}")
        for page in range(20)
        for text in texts
    ]
    data = prepare_site_data(rows)
    assert len(data.training) + len(data.held_out) == 10
    fewer = prepare_site_data(Row(label=0, text=text) for text in texts[3:])
    assert set(fewer.training) <= set(data.training)
    assert set(fewer.held_out) <= set(data.held_out)


def test_one_field_of_an_attack_never_displaces_another():
    short, long = "<svg onload=a()>", "<svg onload=something_longer()>"

    def values(*texts):
        query = urlencode(dict(zip("ab", texts, strict=False)))
        return {value.text for value in values_of(Row(label=1, kind="query", text=query))}

    assert values(short) == {short}
    assert values(short, long) == {short, long}


@pytest.mark.parametrize("search", ["my <form> is broken", "confirm(order) fails"])
def test_a_search_and_the_addresses_that_repeat_it_are_one_unit(search):
    page = f"https://shop.test/search?{urlencode({'q': search})}"
    referers = [page, f"{page}&page=2", f"{page}&sort=price#top"]
    referers += [f"https://shop.test/login?{urlencode({'next': page})}"]
    referers += [f"https://shop.test/search/{quote(search)}?page=3"]
    head = "GET {} HTTP/1.1\r\nHost: shop.test\r\nReferer: {}\r\n\r\n"
    targets = ["/cart", f"/search/{quote(search)}", page.removeprefix("https://shop.test")]
    rows = [Row(label=0, raw=head.format(t, r).encode()) for t in targets for r in referers]
    rows += [Row(label=0, text=text) for text in (search, *referers)]
    assert {value.text for row in rows for value in values_of(row)} == {search}
    assert len(prepare_site_data(rows).values) == 1
