import re
from random import Random

import pytest

from xssguard.detect.analysis import analyse
from xssguard.learn.data.benign import FAMILIES, benign_rows, load_grammar
from xssguard.learn.data.benign.filters import FILTERS
from xssguard.learn.data.benign.grammar import Choice, Grammar, Reference
from xssguard.learn.data.benign.terminals import ALPHABETS, TERMINALS
from xssguard.learn.data.splits import deduplicate
from xssguard.limits import Budget
from xssguard.text.decoding import readings


@pytest.fixture(scope="module")
def rows():
    return list(benign_rows(5000, seed=1))


def references(templates):
    for part in (part for template in templates for part in template):
        if isinstance(part, Reference):
            yield part
        elif isinstance(part, Choice):
            yield from references(part.alternatives)


def expansions(text):
    grammar = Grammar([text])
    return {grammar.expand("a", Random(seed)) for seed in range(100)}


def test_the_notation():
    assert expansions("§ a\n<⟦b¦⟦i¦⟧⟧>¶\n§§ a comment") == {"<b>\n", "<i>\n", "<>\n"}
    assert expansions("§ a\n‹@b›=‹@b:upper›\n§ b:\nx y") == {"x=X", "y=Y"}
    assert expansions("§ a\n‹b*1-2~, ›‹7-8›\n§ b\nx") == {"x7", "x8", "x, x7", "x, x8"}


@pytest.mark.parametrize("text", ["§ a\n⟦x", "§ a\nx⟧", "§ a\n‹no such›", "§ a\nx\n§ a\ny"])
def test_a_slip_in_a_template_is_an_error(text):
    with pytest.raises(ValueError, match=r"not closed|stray|cannot read|twice"):
        Grammar([text])


def test_every_rule_is_defined_and_used():
    rules = load_grammar().rules
    used = [reference for rule in rules.values() for reference in references(rule)]
    names = {reference.name for reference in used} | {family.name for family in FAMILIES}
    assert names == {*rules, *TERMINALS, *ALPHABETS}
    assert {step for reference in used for step in reference.filters} == set(FILTERS)


def test_every_rule_can_end():
    rules = load_grammar().rules
    ending = {*TERMINALS, *ALPHABETS}
    for _ in rules:
        ending |= {
            name
            for name, rule in rules.items()
            if name not in ending and all(part.name in ending for part in references(rule[:1]))
        }
    assert set(rules) - ending == set()


def test_rows_follow_the_seed(rows):
    assert list(benign_rows(50, seed=1)) == rows[:50]
    assert set(benign_rows(50, seed=2)).isdisjoint(rows[:50])


def test_rows_are_many_and_different(rows):
    assert len({row.text for row in rows}) == 5000
    assert len(deduplicate(rows)) > 4900
    assert {row.group for row in rows} == {family.name for family in FAMILIES}
    assert {(row.label, row.source) for row in rows} == {(0, "generated-benign")}


@pytest.mark.parametrize(
    "pattern",
    [
        r"<iframe ",
        r"<svg",
        r"(?i)javascript:",
        r"\bon\w+=",
        r"\{\{",
        r"\$\{",
        r"document\.",
        "[а-я]",
    ],
)
def test_rows_hold_what_careless_detectors_flag(rows, pattern):
    assert sum(bool(re.search(pattern, row.text)) for row in rows) >= 10


def test_the_parsers_find_no_attack_in_any_reading(rows):
    def is_conclusive(text):
        budget = Budget(10**9)
        analyses = (analyse(reading.text, budget) for reading in readings(text, budget))
        return any(analysis and analysis.conclusive for analysis in analyses)

    assert is_conclusive("<svg onload=alert(1)>")
    assert [row.text for row in rows if is_conclusive(row.text)] == []
