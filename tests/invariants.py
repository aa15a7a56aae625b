"""What the fast paths promise, checked against the plain ones. Tests and fuzzers share these."""

import copy
import sys

import re2

from xssguard import Request
from xssguard.detect.gate import find_signals, is_inert
from xssguard.detect.signals import CLUES, OPENINGS
from xssguard.detect.skim import Skimmer
from xssguard.detect.tame import is_tame
from xssguard.inputs.extract import extract
from xssguard.limits import MIB, Budget, Limits
from xssguard.memo import Seen
from xssguard.text.decoding import iter_readings
from xssguard.text.patterns import options
from xssguard.text.windows import to_classes

PATTERNS = [*((clue.signal, clue.pattern) for clue in CLUES), *OPENINGS.items()]
_COMPILED = [(s, re2.compile(f"(?i){p}".encode(), options(latin1=True))) for s, p in PATTERNS]


def ample():
    return Budget(sys.maxsize)


def forgetful(guard):
    """The guard's detector with empty memories. Loading another network would be slow."""
    detector = copy.copy(guard._state.detector)
    detector._inert = Seen(MIB)
    detector.skimmer = Skimmer(detector._inert)
    return detector


def judge_in_full(guard, request):
    """The judgement and the work that it took. Unlike `Guard.inspect`, this lets a crash out."""
    fields, gaps, work = extract(request, Limits())
    judgement = forgetful(guard).judge(fields, budget := Budget(work))
    return judgement._replace(gaps=gaps + judgement.gaps), work - budget.left


def flagged_readings(text):
    return [r.text for r in iter_readings(text, ample()) if not is_inert(r.text)]


def check_hints(text):
    classes = to_classes(text)
    matching = {signal for signal, pattern in _COMPILED if pattern.search(classes)}
    assert set(find_signals(classes, ample())) == matching


def check_taming(text):
    if is_tame(text, ample()):
        for field in {text, *text.split("&"), *text.split("="), *text.split(";")}:
            assert flagged_readings(field) == []


def check_skimming(request):
    if Skimmer(Seen(MIB)).skim(request, Limits()).is_clear:
        fields, gaps, _ = extract(request, Limits())
        assert gaps == []
        assert [text for field in fields for text in flagged_readings(field.text)] == []


def check_verdict(guard, request, expected):
    """Whatever the guard has seen before, this very request included."""
    for verdict in (guard.inspect(request), guard.inspect(request)):
        assert [f.field for f in verdict.findings] == [f.field for f in expected.findings]
        assert abs(verdict.score - expected.score) < 1e-4
        assert list(verdict.gaps) == expected.gaps


def check_parsing(raw):
    # Only `bytes` take the fast path.
    assert Request.parse(raw) == Request.parse(raw) == Request.parse(bytearray(raw))
