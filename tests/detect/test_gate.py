import re

import pytest
from fragments import HARMLESS, SYNTAX, soup
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from invariants import PATTERNS, ample, check_hints

from xssguard.detect.gate import find_signals, is_inert
from xssguard.detect.screen import Screen
from xssguard.detect.signals import Signal
from xssguard.detect.vocabulary import EVENTS
from xssguard.text.patterns import Finder, PatternSet

# Characters that `to_classes` puts into the classes that the patterns name.
_FROM_CLASSES = str.maketrans({0x81: "\u3000", 0x82: "\u2019"})


def matches_of(pattern):
    alphabet = st.characters(max_codepoint=0x82)
    found = st.from_regex(re.compile(pattern, re.ASCII), alphabet=alphabet)
    return found.map(lambda text: text.translate(_FROM_CLASSES))


@pytest.mark.parametrize("pattern", [p for _, p in PATTERNS], ids=[s.name for s, _ in PATTERNS])
def test_no_match_of_a_pattern_lacks_its_hint_or_is_cleared(pattern):
    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(matches_of(pattern))
    def check(text):
        check_hints(text)
        if not is_inert(text):
            assert Screen().suspects(["tea", text, "cake"], ample()) == [text]

    check()


@settings(max_examples=300)
@given(soup(HARMLESS + SYNTAX, 12))
def test_hints_change_no_signal(text):
    check_hints(text)


def test_json_arrays_are_no_directives():
    assert is_inert('{"items":[{"url":"/a?b=1&c=2"}],"flags":[true,"a=(1)"]}')


def test_every_event_has_a_hint():
    assert [event for event in EVENTS if is_inert(f"{event}=a")] == []


@pytest.mark.parametrize(
    "gap", ["", " ", "\u3000", "/**/", "/* a */ ", "//a\n", " /*" * 400 + "*/"]
)
@pytest.mark.parametrize(
    ("script", "signal"),
    [
        ("alert§(", Signal.SCRIPT),
        ("eval.§call", Signal.SCRIPT),
        ("top)§['", Signal.SCRIPT),
        ("document.§cookie", Signal.SCRIPT),
        ("location§=", Signal.SCRIPT),
        ("x_onerror=§eval", Signal.SCRIPT),
        ("1..§toString", Signal.SCRIPT),
        ("import§(", Signal.COMMON_CALL),
        ("a=§eval§;", Signal.COMPUTED_CALL),
    ],
)
def test_a_comment_may_stand_in_any_gap(script, signal, gap):
    found = find_signals(
        script.replace("§", gap).replace("\u3000", "\x81").encode("latin-1"), ample()
    )
    assert signal in found


@given(st.lists(st.integers(0, 3000), max_size=6))
def test_a_finder_misses_no_match_at_the_edge_of_its_reach(distances):
    data = b"".join(b"." * distance + b"needle" for distance in distances)
    expected = [match.span() for match in re.finditer(b"needle", data)]
    assert [*Finder("needle").spans(data, ample())] == expected


def test_the_edge_of_a_finders_reach_is_not_the_end_of_the_text():
    assert [*Finder(r"a$|a\b").spans(b"a" * 5000 + b"b", ample())] == []


def test_a_condition_needs_all_of_its_patterns():
    patterns = PatternSet([["a", "b"], ["b"], ["c", "a"]], latin1=True)
    assert [patterns.matches(data) for data in (b"a", b"b", b"ba", b"cab")] == [
        (),
        (1,),
        (0, 1),
        (0, 1, 2),
    ]
