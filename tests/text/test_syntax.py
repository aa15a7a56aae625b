import sys

import pytest
from fragments import HARMLESS, SYNTAX, soup
from hypothesis import given, settings
from hypothesis import strategies as st
from invariants import ample
from tree_sitter import Parser

from xssguard.limits import Budget, OutOfWorkError
from xssguard.text import syntax
from xssguard.text.syntax import syntax_tree

STATEMENTS = ["a;", 'é="中😀";', "f(`${a}`);", "a\n", "/* a long comment, é */", "x=/[/]/;"]
# Until its end, each could be an arrow function's parameters or a pattern.
AMBIGUOUS = ["(a=b)", "(a=b)// note", "(a[1]=b\n) ", "({a:b})", "[a,b]", "(a,b)", "if(1)(a=b)"]
PADDING = ";abcdefghijklmnopqrstuvwxyz=1" * 10


def work_to_refuse(code):
    budget = ample()
    assert syntax_tree(code, budget) is None
    return sys.maxsize - budget.left


@settings(max_examples=150)
@given(soup(STATEMENTS, 6), soup(HARMLESS + SYNTAX, 2), st.booleans())
def test_long_code_is_refused_exactly_when_a_whole_parse_has_an_error(start, fault, is_last):
    code = start + PADDING + fault if is_last else start + fault + PADDING
    whole = Parser(syntax._LANGUAGE).parse(code.encode()).root_node
    assert syntax._has_error(code.encode(), ample()) is whole.has_error
    assert (syntax_tree(code, ample()) is None) is whole.has_error


@pytest.mark.parametrize("end", AMBIGUOUS)
def test_long_code_that_reads_two_ways_to_its_end_is_parsed(end):
    assert syntax_tree(f"{PADDING};{end}", ample()) is not None
    assert syntax_tree(f"{PADDING};{end}\n@", ample()) is None


def test_nothing_after_the_first_error_is_read():
    """Repairing all of these errors would take seconds, and hundreds of megabytes."""
    assert work_to_refuse(PADDING + " & a=" * 10) == work_to_refuse(PADDING + " & a=" * 1000)


def test_a_chain_of_awaits_is_charged_for_its_square():
    assert syntax_tree("await +" * 30 + "a", Budget(10_000_000))
    with pytest.raises(OutOfWorkError):
        syntax_tree("await +" * 300 + "a", Budget(10_000_000))


def test_reading_stops_soon_after_the_work_runs_out():
    budget = Budget(1_000_000)
    with pytest.raises(OutOfWorkError):
        syntax_tree("a+" * 8000 + "a", budget)
    assert budget.left > -100_000


@pytest.mark.parametrize("offset", range(12))
def test_reading_stops_safely_inside_wide_text(offset):
    assert syntax_tree(" " * offset + "a @" + "😀" * 80, ample()) is None
    assert syntax_tree(" " * offset + '"' + "😀" * 80 + '"', ample()) is not None
