from collections import Counter

import pytest

from xssguard.errors import TrainingError
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.gan import ChoiceGan
from xssguard.learn.adversary.gate_check import Leak, _is_idle, check_gate
from xssguard.learn.adversary.grammar import runnable_attack
from xssguard.learn.adversary.pieces import Piece, Role, Sample
from xssguard.learn.adversary.search import search_escapes, search_false_alarms
from xssguard.learn.adversary.vectors import attribute, element
from xssguard.records.rows import Row
from xssguard.verdict import Action, Context, Finding, Gap, GapKind, Place, Verdict

FINDING = Finding(
    place=Place.VALUE, name="", steps=(), span=(0, 1), context=None, reason="test", score=1.0
)


def verdict(flagged, score=None, gaps=()):
    return Verdict(
        action=Action.BLOCK if flagged or gaps else Action.ALLOW,
        score=float(flagged) if score is None else score,
        findings=(FINDING,) if flagged else (),
        gaps=gaps,
        model_id="test",
    )


def handler_attack(event):
    pieces = element("b", attribute(event, Piece(Role.CODE, "alert(1)", quote='"')))
    return Sample(pieces=tuple(pieces), context=Context.HTML, family="handler")


def test_the_search_climbs_past_a_weak_detector(oracle):
    def judge(text):
        signs = sum(sign in text for sign in ("onclick", "alert"))
        return verdict(signs > 0, signs / 2)

    families = ("case", "computed-names", "padding")
    (escape,) = search_escapes([handler_attack("onclick")], judge, oracle, 50, families)
    assert {"case", "computed-names"} <= set(escape.sample.transformations) <= set(families)
    assert judge(escape.sample.text).is_clean
    assert oracle.confirm([escape.sample]) == [True]


def test_what_passes_but_is_no_working_attack_is_no_escape(oracle):
    ordinary = Sample(pieces=(Piece(Role.CODE, "f(1)"),), context=Context.SCRIPT, family="code")
    seeds = [handler_attack("onclik"), ordinary, handler_attack("onclick")]
    escapes = search_escapes(seeds, lambda _: verdict(False), oracle, queries=3)
    assert [(escape.seed, escape.queries) for escape in escapes] == [(seeds[2], 1)]


@pytest.mark.parametrize(
    "refusal",
    [verdict(True), verdict(False, gaps=(Gap(kind=GapKind.TOO_DEEP, field="", reason=""),))],
)
def test_refused_candidates_use_the_budget_and_never_reach_the_browser(refusal):
    asked = []

    def judge(text):
        asked.append(text)
        return refusal

    assert search_escapes([handler_attack("onclick")], judge, oracle=None, queries=30) == []
    assert len(asked) == len(set(asked)) == 30


def test_false_alarms_keep_their_label():
    rows = [Row(label=0, text="a b c", source="notes"), Row(label=1, text="%")]
    (alarm,) = search_false_alarms(rows, lambda text: verdict("%" in text), queries=60)
    assert (alarm.label, alarm.source, "%" in alarm.text) == (0, "notes", True)


def test_the_gan_learns_which_decisions_go_together():
    wanted = {(Context.URL, "script-url"), (Context.COMMENT, "script-element")}
    pool = [runnable_attack(Choices(seed)) for seed in range(2000)]
    examples = [sample for sample in pool if (sample.context, sample.family) in wanted]
    assert len(examples) < 0.15 * len(pool)
    made = ChoiceGan(examples, steps=250).synthesise(200)
    kinds = Counter((sample.context, sample.family) for sample in made)
    assert sum(kinds[kind] for kind in wanted) > 160
    assert min(kinds[kind] for kind in wanted) > 5
    assert len({sample.text for sample in made}) > 180


def test_the_gan_is_seeded_and_needs_examples():
    examples = [runnable_attack(Choices(seed)) for seed in range(20)]
    first, second = (ChoiceGan(examples, steps=3, seed=4).synthesise(5) for _ in range(2))
    assert first == second
    with pytest.raises(TrainingError, match="at least one"):
        ChoiceGan([])


def test_the_gate_check_finds_a_gate_that_looks_only_for_brackets(oracle):
    report = check_gate(40, oracle, gate=lambda text: "<" not in text)
    assert Context.SCRIPT_STRING in {context for leak in report.leaks for context in leak.contexts}


@pytest.mark.parametrize(
    ("value", "idle"),
    [
        ("'%word%'", True),
        ("${a.b}", True),
        ("'-name++-'", False),
        ("',f(),'", False),
        ("'-f`1`-'", False),
    ],
)
def test_only_reading_a_name_is_idle(value, idle):
    sample = Sample(pieces=(Piece(Role.LITERAL, value),), context=Context.HTML, family="test")
    contexts = frozenset({Context.SCRIPT_STRING, Context.TEMPLATE_LITERAL})
    assert _is_idle(Leak("test", sample, contexts)) is idle


def test_nothing_that_the_gate_passes_runs(oracle):
    report = check_gate(500, oracle)
    assert report.passed > 50
    assert (report.stalled, [leak.sample.delivered for leak in report.leaks]) == (0, [])
