import sys

import pytest
from invariants import ample

from xssguard.detect.contexts.javascript import Code, judge_code, judge_substitution

EXAMPLES = {
    Code.BROKEN: [
        *(
            "the good parts",
            "f(1",
            "f(1]",
            "'open",
            "a +",
            "a ? b",
            "(a; b)",
            "a..b",
            "1 = 2",
            "a ^ b = 1",
        ),
        *("why?", "a, b!", "({a; b})", "({a.b})", "`${a`", "$a->b()", "2nd", "a @b", "one of them"),
    ],
    Code.EMPTY: ["", " // note", "/* a */\n<!-- b", "#!/bin/sh"],
    Code.IDLE: ["a", "'%' % a % '%'", "{save}", "a ? b : c", "return false", "void(0)", "'a'(b)"],
    Code.CALLING: ["f()", "f`a`", "a / f(b) / c"],
    Code.WORKING: [
        "a.f()",
        "f()()",
        "a = 1",
        "a++",
        "new A",
        "a?.(b)",
        "({valueOf: f}) + 1",
        "a/=2",
    ],
    Code.PROGRAM: ["let a", "a; b", "function f() {}", "class A {}", "a => b", "({a() {}})"],
}


@pytest.mark.parametrize(
    ("code", "expected"), [(code, kind) for kind in EXAMPLES for code in EXAMPLES[kind]]
)
def test_code_is_judged_by_how_much_it_does(code, expected):
    assert judge_code(code, ample()) is expected


@pytest.mark.parametrize("code", ["{}/'/.test(a)", "a=function(){}/f('/')", "yield/1/f()"])
def test_a_slash_that_only_a_parser_could_place_is_read_both_ways(code):
    assert judge_code(code, ample()) >= Code.CALLING


def test_both_readings_of_many_slashes_take_linear_work():
    def work(count):
        budget = ample()
        assert judge_code("{}/a/g;" * count + "@", budget) is Code.BROKEN
        return sys.maxsize - budget.left

    assert work(1000) < 12 * work(100)


def test_a_substitution_ends_at_its_own_brace():
    assert judge_substitution("${f({a: '}'}, `${b}`)} and }", 2, ample()) == (Code.CALLING, 22)
