"""Steps 3 and 4 for one reading: gate it, place it, and cut the windows that the network reads.

Training and serving both come through here, so they see the same input.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from xssguard import costs
from xssguard.detect.contexts.bare_script import bare_script
from xssguard.detect.contexts.lookalikes import EXPLANATIONS
from xssguard.detect.contexts.markup import markup_breakouts, markup_evidence, stray_handlers
from xssguard.detect.contexts.scripts import string_breakouts
from xssguard.detect.contexts.templates import template_expressions
from xssguard.detect.contexts.urls import judge_url
from xssguard.detect.evidence import CONCLUSIVE, Evidence, Sign
from xssguard.detect.gate import Spans, find_signals
from xssguard.detect.signals import OPENINGS, Signal
from xssguard.limits import Budget
from xssguard.text.escapes import prose_edges
from xssguard.text.windows import MARGIN, WINDOW, cut_window, to_classes, window_start
from xssguard.verdict import Context

# Raise this when the same text would give a network other windows or signs.
ENCODING_VERSION = 1
SIGNS = tuple(sign for sign in Sign if sign not in CONCLUSIVE)
# Serving asks no network about conclusive evidence. Training shows it as the attempt at the same.
_SIGN_BIT = {sign: 1 << SIGNS.index(CONCLUSIVE.get(sign, sign)) for sign in Sign}
_SIGN_ORDER = {sign: position for position, sign in enumerate(Sign)}
_LONGEST_ONE_LINER = 300

# Only the parsers read these. A decoded reading shows the network more than an encoded URL does.
_NEVER_ASKED = (Signal.ENCODED_URL, Signal.DIRECTIVE)
_MARKUP = (Signal.ACTIVE_ELEMENT, Signal.HANDLER, Signal.SCRIPT_URL, *_NEVER_ASKED)
# Evidence that says no more than the signal in its tag did.
_ATTEMPTS = (Sign.IDLE_HANDLER, Sign.REMOTE_CONTENT)
_TALKED_ABOUT = (Signal.SCRIPT, Signal.HANDLER, Signal.SCRIPT_URL, Signal.CSS)
_BARE_SCRIPT = (Signal.SCRIPT, Signal.COMMON_CALL, Signal.COMPUTED_CALL)
_ATTRIBUTE = (*_MARKUP, Signal.LEAVES_MARKUP, Signal.CSS, Signal.SCRIPT)
_IN_SCRIPT = (Signal.ACTIVE_ELEMENT, Signal.SCRIPT, Signal.COMMON_CALL)
# The contexts in which each of the script parsers can find evidence.
_IN_STRING = (Context.SCRIPT_STRING, Context.TEMPLATE_LITERAL)
_IN_TEMPLATE = (Context.TEMPLATE_LITERAL, Context.CLIENT_TEMPLATE)
_AS_SCRIPT = (Context.SCRIPT, Context.CLIENT_TEMPLATE)
# What the network is asked about when the caller names the context.
_RELEVANT = {
    Context.HTML: (Signal.ACTIVE_ELEMENT, Signal.CSS),
    Context.ATTRIBUTE: _ATTRIBUTE,
    Context.BARE_ATTRIBUTE: _ATTRIBUTE,
    Context.RAW_TEXT: (Signal.ACTIVE_ELEMENT, Signal.LEAVES_MARKUP),
    Context.COMMENT: (Signal.ACTIVE_ELEMENT, Signal.LEAVES_MARKUP),
    Context.SCRIPT_STRING: _IN_SCRIPT,
    Context.TEMPLATE_LITERAL: (*_IN_SCRIPT, Signal.TEMPLATE),
    Context.SCRIPT: (*_IN_SCRIPT, Signal.LEAVES_BRACKETS, Signal.TEMPLATE),
    Context.URL: (Signal.ACTIVE_ELEMENT, Signal.SCRIPT_URL),
    Context.CSS: (Signal.ACTIVE_ELEMENT, Signal.CSS, Signal.SCRIPT_URL),
    Context.CLIENT_TEMPLATE: (Signal.ACTIVE_ELEMENT, Signal.TEMPLATE, Signal.HANDLER),
}


class Window(NamedTuple):
    """`signs` has a bit for each of `SIGNS` whose evidence overlaps the window."""

    tokens: bytes
    signs: int
    start: int
    signal: Signal | None
    evidence: Evidence | None


class Analysis:
    """What the gate and the parsers make of a reading that has at least one signal."""

    def __init__(
        self, text: str, classes: bytes, spans: Spans, budget: Budget, context: Context | None
    ) -> None:
        self._text, self._classes, self._budget, self._context = text, classes, budget, context
        self._spans = spans
        budget.spend(costs.ANALYSIS)
        self.evidence: list[Evidence] = []
        self.conclusive: Evidence | None = None
        for found in self._place():
            budget.spend(costs.EVIDENCE)
            if context is None or found.portable or found.context is context:
                self.evidence.append(found)
                if found.conclusive:
                    self.conclusive = found
                    break

    def _place(self) -> Iterator[Evidence]:
        text, spans, budget = self._text, self._spans, self._budget
        if Signal.SCRIPT_URL in spans and (sign := judge_url(text, budget)):
            yield Evidence(sign, Context.URL, 0, len(text))
        if points := _points_in_tags(spans):
            yield from markup_evidence(text, points, budget)
        if Signal.LEAVES_STRING in spans and self._may_be(*_IN_STRING):
            yield from string_breakouts(text, budget)
        if Signal.LEAVES_MARKUP in spans:
            yield from markup_breakouts(text, budget)
        if Signal.TEMPLATE in spans and self._may_be(*_IN_TEMPLATE):
            yield from template_expressions(text, spans[Signal.TEMPLATE], budget)
        if not spans.keys().isdisjoint(_BARE_SCRIPT) and self._may_be(*_AS_SCRIPT):
            yield from bare_script(text, budget)
        if Signal.HANDLER in spans and self._may_be(Context.BARE_ATTRIBUTE):
            yield from stray_handlers(text, spans[Signal.HANDLER], budget)

    def _may_be(self, *contexts: Context) -> bool:
        return self._context is None or self._context in contexts

    def windows(self) -> list[Window]:
        """Overlapping windows that hold every signal and all evidence, with text on both sides."""
        length = len(self._text)
        evidence = sorted(self.evidence, key=lambda found: found.start)
        windows: list[Window] = []
        covered, upcoming = -1, 0
        near: dict[Sign, Evidence] = {}
        for point, signal in sorted(self._points(), key=lambda pair: pair[0]):
            if point <= covered:
                continue
            self._budget.spend(costs.CUT_WINDOW)
            start = window_start(point, length)
            end = start + WINDOW
            covered = length if end > length else end - MARGIN
            while upcoming < len(evidence) and (found := evidence[upcoming]).start < end:
                if found.sign not in near or found.end > near[found.sign].end:
                    near[found.sign] = found
                upcoming += 1
            overlapping = [found for found in near.values() if found.end > start]
            foremost = min(overlapping, key=lambda found: _SIGN_ORDER[found.sign], default=None)
            signs = sum({_SIGN_BIT[found.sign] for found in overlapping})
            tokens = cut_window(self._classes, start)
            windows.append(Window(tokens, signs, start, signal, foremost))
        return windows

    def _unexplained(self) -> Spans:
        unexplained = dict(self._spans)
        for signal in EXPLANATIONS.keys() & unexplained:
            spans, explains = unexplained[signal], EXPLANATIONS[signal]
            self._budget.spend(costs.EXPLAINED_SIGNAL * len(spans))
            unexplained[signal] = [span for span in spans if not explains(self._text, *span)]
        return unexplained

    def _points(self) -> Iterator[tuple[int, Signal | None]]:
        unexplained = self._unexplained()
        # Code that rich text only talks about cannot be a bare script or an attribute.
        mentions = [end - 1 for signal in _TALKED_ABOUT for _, end in unexplained.get(signal, ())]
        mentions += [found.start for found in self.evidence if found.sign is Sign.STRAY_HANDLER]
        prose = prose_edges(self._text, mentions, self._budget) if mentions else ()
        backtick = self._text.find("`")
        for signal, spans in unexplained.items():
            if self._is_asked(signal):
                for start, end in spans:
                    # After a backtick, a substitution is in the sender's own template literal.
                    if 0 <= backtick < start and self._text.startswith("${", start):
                        continue
                    if signal not in _TALKED_ABOUT or bisect_right(prose, end - 1) % 2 == 0:
                        yield (end if signal in OPENINGS else (start + end) // 2), signal
                        yield end, signal
        in_tags = _points_in_tags(unexplained) if self.evidence else []
        for found in self.evidence:
            is_alone = bisect_left(in_tags, found.start) == bisect_left(in_tags, found.end)
            if found.sign in _ATTEMPTS and is_alone:
                continue
            talked_about = found.sign is Sign.STRAY_HANDLER and bisect_right(prose, found.start) % 2
            if found.sign is not Sign.WORKING_SCRIPT and not talked_about:
                yield found.start, None

    def _is_asked(self, signal: Signal) -> bool:
        if signal in _NEVER_ASKED:
            return False
        if self._context is not None and signal not in _RELEVANT[self._context]:
            return False
        one_liner = len(self._text) <= _LONGEST_ONE_LINER
        if signal is Signal.COMMON_CALL:
            # Most languages print, open and write.
            return one_liner and any(found.sign is Sign.WORKING_SCRIPT for found in self.evidence)
        if signal is Signal.SCRIPT and not one_liner:
            # Ordinary code is a whole program that neither probes, hides, evaluates nor steals.
            return {found.sign for found in self.evidence} != {Sign.WORKING_SCRIPT}
        return True


def _points_in_tags(spans: Spans) -> list[int]:
    """The character before a match's last lies inside the tag that the match is about."""
    return sorted({max(s, e - 2) for signal in _MARKUP for s, e in spans.get(signal, ())})


def analyse(text: str, budget: Budget, context: Context | None = None) -> Analysis | None:
    """None means that the gate passed the reading."""
    classes = to_classes(text)
    spans = find_signals(classes, budget)
    return Analysis(text, classes, spans, budget, context) if spans else None
