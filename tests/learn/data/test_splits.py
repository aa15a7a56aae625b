from collections import Counter
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xssguard.errors import InputError
from xssguard.learn.data.splits import (
    deduplicate,
    fold,
    folded_form,
    split_at_random,
    split_by_group,
    split_by_source,
)
from xssguard.records.rows import Row

SPLITS = [split_at_random, split_by_group, split_by_source]
ROWS = [
    Row(label=int(a < "e"), text=a + b + c, source=a, group=a + b)
    for a, b, c in product("abcdefghij", repeat=3)
]


@pytest.mark.parametrize(
    "copy", ["<SVG onload=alert(42)>", "%253Csvg+onload%3Dalert(7)%3E", "<svg\nonload=alert( 1 )>"]
)
def test_near_copies_fold_together(copy):
    assert fold(copy) == "<svgonload=alert(0)>"


def test_different_text_stays_different():
    assert len({fold(text) for text in ("%D6%D0", "%CE%C4", "<b>", "&lt;b&gt;")}) == 4


def test_deduplication_keeps_the_first_and_drops_disputes():
    first, request = Row(label=1, text="<a 1>"), Row(label=0, raw=b"GET /\xff1")
    rows = [first, Row(label=0, text="x"), Row(label=1, text="<A 22>"), Row(label=1, text="X")]
    assert deduplicate([*rows, request, Row(label=0, raw=b"GET /\xff2")]) == [first, request]


def test_a_doubtful_row_neither_wins_nor_disputes():
    sure, unsure = Row(label=0, text="a"), Row(label=1, text="A", doubtful=True)
    assert deduplicate([unsure, sure]) == deduplicate([sure, unsure]) == [sure]
    assert deduplicate([unsure]) == [unsure]


@pytest.mark.parametrize("split", SPLITS)
def test_each_label_is_held_out_in_proportion(split):
    assert Counter(row.label for row in split(ROWS, 0.5).held_out) == {1: 200, 0: 300}


@pytest.mark.parametrize(
    ("split", "unit"), [(split_by_group, "group"), (split_by_source, "source")]
)
def test_units_stay_whole(split, unit):
    result = split(ROWS)
    held_out = {getattr(row, unit) for row in result.held_out}
    assert held_out
    assert held_out.isdisjoint(getattr(row, unit) for row in result.train)


@pytest.mark.parametrize("split", SPLITS)
def test_the_seed_decides_and_the_order_does_not(split):
    chosen = set(split(ROWS, seed=1).held_out)
    assert chosen == set(split(ROWS[::-1], seed=1).held_out)
    assert chosen != set(split(ROWS, seed=2).held_out)


def test_rows_with_no_group_are_split_at_random():
    rows = [replace(row, group="") for row in ROWS]
    assert len(split_by_group(rows, 0.2).held_out) == 200


@given(
    st.lists(
        st.builds(
            Row,
            label=st.integers(0, 1),
            text=st.text("aAb 12", max_size=3),
            source=st.sampled_from("xyz"),
            group=st.sampled_from(["", "g", "h", "i"]),
        ),
        max_size=40,
    ),
    st.sampled_from(SPLITS),
    st.floats(0.01, 0.99),
)
def test_no_form_is_on_both_sides_and_no_row_vanishes(rows, split, share):
    result = split(rows, share)
    trained = set(map(folded_form, result.train))
    assert trained.isdisjoint(map(folded_form, result.held_out))
    assert trained.issuperset(map(folded_form, result.leaked))
    assert Counter(result.train + result.held_out + result.leaked) == Counter(rows)
    assert bool(result.train) == bool(rows)


@pytest.mark.parametrize("share", [0, 1, 20, float("nan")])
def test_the_share_is_a_fraction(share):
    with pytest.raises(InputError, match="between 0 and 1"):
        split_at_random(ROWS, share)
