"""What the fast paths promise, checked against the plain ones. Tests and fuzzers share these."""

import copy
import dataclasses
import sys

import re2

from xssguard import Request
from xssguard.detect.gate import find_signals, is_inert
from xssguard.detect.screen import Screen
from xssguard.detect.signals import CLUES, OPENINGS
from xssguard.inputs.collector import Collector
from xssguard.inputs.extract import extract, extract_marked, read_request
from xssguard.limits import MIB, Budget, Limits
from xssguard.memo import Memo
from xssguard.policy.judging import judge
from xssguard.text.decoding import iter_readings
from xssguard.text.patterns import options
from xssguard.text.windows import to_classes

PATTERNS = [*((clue.signal, clue.pattern) for clue in CLUES), *OPENINGS.items()]
_COMPILED = [(s, re2.compile(f"(?i){p}".encode(), options(latin1=True))) for s, p in PATTERNS]


def ample():
    return Budget(sys.maxsize)


class NoScreen(Screen):
    def suspects(self, texts, budget):
        return [*dict.fromkeys(texts)]


def judge_fields(guard, fields, budget, context=None, screen=Screen):
    """With the guard's network, since loading another is slow, and none of its memories."""
    detector = copy.copy(guard._state.detector)
    detector.screen, detector._scores = screen(), Memo(MIB)
    state = dataclasses.replace(guard._state, detector=detector)

    def fields_of(texts):
        wanted = set(texts)
        return [field for field in fields if field.text in wanted]

    suspects = detector.screen.suspects([field.text for field in fields], budget)
    return judge(state, state.router.default, suspects, fields_of, budget, context)


def judge_in_full(guard, request):
    """The judgement of every field with no screen, and the work that it took. A crash comes out."""
    fields, gaps, _ = extract(request, Limits())
    judgement = judge_fields(guard, fields, budget := ample(), screen=NoScreen)
    return judgement._replace(gaps=gaps + judgement.gaps), sys.maxsize - budget.left


def screened(request, screen=None, **limits):
    """The collector after the request was read, and the texts that the screen left."""
    read_request(request, out := Collector(Limits(**limits), request.size, screen or Screen()))
    return out, out.suspects()


def flagged_readings(text):
    return [r.text for r in iter_readings(text, ample()) if not is_inert(r.text)]


def check_hints(text):
    classes = to_classes(text)
    matching = {signal for signal, pattern in _COMPILED if pattern.search(classes)}
    assert set(find_signals(classes, ample())) == matching


def check_screen_of_text(text):
    if not Screen().suspects(["tea", text, "cake"], ample()):
        assert flagged_readings(text) == []


def check_screen_of_request(request):
    """Every field with a signal in some reading survives the screen, with its name and origin."""
    out, suspects = screened(request)
    fields, gaps, _ = extract_marked(request, Limits())
    kept = out.fields_of(suspects)
    assert [field for field in fields if field not in kept and flagged_readings(field.text)] == []
    assert out.gaps == gaps


def check_verdict(guard, request, expected):
    """Whatever the guard has seen before, this very request included."""
    for verdict in (guard.inspect(request), guard.inspect(request)):
        assert [f.field for f in verdict.findings] == [f.field for f in expected.findings]
        assert abs(verdict.score - expected.score) < 1e-4
        # With no screen, harmless text can be too deep.
        assert set(verdict.gaps) <= set(expected.gaps)


def check_parsing(raw):
    # Only `bytes` take the fast path.
    assert Request.parse(raw) == Request.parse(raw) == Request.parse(bytearray(raw))
