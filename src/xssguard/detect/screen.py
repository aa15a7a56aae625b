"""Clears many texts at once: proves that no reading of them holds a signal.

It undoes the usual layers (percent escapes, JSON, a URL's parameters, base64, hex and deflate) a
level at a time, and gates each level in one pass. A text with any other layer is a suspect, as is
one with a hint of a signal. A suspect may still be harmless: the screen decides nothing.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, filterfalse

from xssguard import costs
from xssguard.detect.gate import has_hint, has_opening
from xssguard.detect.signals import CLUES
from xssguard.inputs.collector import FiledHeader
from xssguard.inputs.request import HeaderLine
from xssguard.limits import MIB, Budget
from xssguard.memo import Memo, Seen
from xssguard.text.containers import JSON_START, PUNCTUATED, parameters_in
from xssguard.text.decoding import BACKSLASHES
from xssguard.text.deflated import inflate_token, leading_tokens
from xssguard.text.escapes import DECODERS, decode_percent, decode_plus
from xssguard.text.json_strings import strings_of_json
from xssguard.text.patterns import PatternSet
from xssguard.text.tokens import decode_token, long_words, may_hold_tokens, tokens_in, unwrapped
from xssguard.text.windows import CURLY_QUOTES, WIDE_SPACES, to_classes

# Whether an operator's rule or list might match in some stretch of a text.
Condition = Callable[[str, Budget], bool]

# The bar ends a word, a token and an escape. After a space, a hint matches as at a text's start.
_JOINER = "| "
_DEEPEST = 8
# A longer text gains nothing from company, and would be copied for it.
_LONGEST = 16 * 1024
_GROUPS = 6
_UNDONE_HERE = ("percent", "form", "plus", *BACKSLASHES)
# The gate reads these as quotes and spaces. RE2 takes the last two for letters, and the gate not.
_RECLASSED = (*CURLY_QUOTES, *WIDE_SPACES, 0x17F, 0x212A)

_CLOSING_MARKS = "\"'`>)\\]};" + "".join(map(chr, CURLY_QUOTES))
_MAY_OPEN = re.compile(rf"[{_CLOSING_MARKS}]|\*/")
# What only a look at the text by itself can settle.
_MARKED = re.compile(rf"[%+=\\*{_CLOSING_MARKS}]")
_HINTED, _NEEDS_CLASSES, _HAS_MARKS = range(3)
_find_hints = PatternSet(
    [
        [
            "|".join(
                [f"(?i:{clue.hint})" for clue in CLUES]
                # Any one of a trigger's patterns is a necessary condition. The last is the rarest.
                + [f"(?:{d.trigger[-1]})" for d in DECODERS if d.name not in _UNDONE_HERE]
            )
        ],
        ["[" + "".join(f"\\x{{{point:x}}}" for point in _RECLASSED) + "]"],
        [_MARKED.pattern],
    ],
    latin1=False,
).any_of
_IS_JSON = re.compile(JSON_START, re.ASCII)


class Screen:
    """Safe to share between threads. All that it remembers is harmless."""

    def __init__(self, conditions: Sequence[Condition] = ()) -> None:
        self.conditions, self.has_conditions = conditions, bool(conditions)
        # Names, cookies and headers repeat from one request to the next.
        self.harmless: Seen[str] = Seen(4 * MIB)
        self.harmless_headers: Memo[HeaderLine, FiledHeader] = Memo(3 * MIB)

    def suspects(self, texts: Iterable[str], budget: Budget, depth: int = 0) -> list[str]:
        """Those of `texts` that are not cleared, in order and without repeats."""
        new = dict.fromkeys(filterfalse(self.harmless.__contains__, texts))
        if depth == _DEEPEST or not new:
            return [*new]
        rest: Collection[str] = new
        found: set[str] = set()
        joined = _JOINER.join(rest)
        if len(joined) > _LONGEST or "<" in joined:
            # Markup is the usual hint, and is found more quickly by itself.
            found = {text for text in new if "<" in text or len(text) > _LONGEST}
            joined = _JOINER.join(rest := [*filterfalse(found.__contains__, new)])
        data = joined.encode("utf-8", "replace")
        budget.spend(2 * costs.SCREEN_PASS + len(new) * costs.SCREENED_TEXT + 2 * len(data))
        hints = _find_hints(data) or ()
        if (hints and _has_hint(hints, joined)) or (
            self.conditions and self._meets(joined, budget)
        ):
            found.update(_narrow([*rest], lambda text: self._is_wild(text, budget)))
            rest = [*filterfalse(found.__contains__, rest)]
            data = (joined := _JOINER.join(rest)).encode("utf-8", "replace")

        inner: dict[str, list[str]] = {}
        for text in filter(_MARKED.search, rest) if _HAS_MARKS in hints else ():
            budget.spend(costs.MARKED_TEXT + len(text) * costs.MARKED_BYTE)
            if (layer := _next_layer(text)) is None:
                found.add(text)
            elif layer:
                inner[text] = layer
        if "\n" in joined:  # Base64 may be wrapped into lines.
            decoded = _decoded_in(joined, budget)
        else:
            decoded = _decode_tokens(long_words(data), budget) if may_hold_tokens(data) else []
            decoded += _inflate_tokens(data, budget)
        if inner or decoded:
            below = chain(decoded, *inner.values())
            if deeper := set(self.suspects(below, budget, depth + 1)):
                found.update(text for text, layer in inner.items() if not deeper.isdisjoint(layer))
                if not deeper.isdisjoint(decoded):
                    found.update(_narrow([*rest], lambda text: _holds(text, deeper, budget)))

        if not found:
            self.harmless.keep(rest, len(joined))
            return []
        self.harmless.keep([*filterfalse(found.__contains__, rest)], len(joined))
        return [*filter(found.__contains__, new)]

    def _is_wild(self, text: str, budget: Budget) -> bool:
        budget.spend(costs.SCREEN_PASS + len(text) * costs.SCREEN_BYTE)
        hints = _find_hints(text.encode("utf-8", "replace")) or ()
        return _has_hint(hints, text) or self._meets(text, budget)

    def _meets(self, text: str, budget: Budget) -> bool:
        return any(meets(text, budget) for meets in self.conditions)


def _has_hint(hints: Collection[int], text: str) -> bool:
    return _HINTED in hints or (_NEEDS_CLASSES in hints and has_hint(to_classes(text)))


def _narrow(texts: list[str], holds: Callable[[str], bool]) -> list[str]:
    """Which of `texts` make `holds` true of them together. Few do, so they are tried in groups."""
    if len(texts) == 1:
        return texts
    size = -(-len(texts) // _GROUPS)
    groups = (texts[start : start + size] for start in range(0, len(texts), size))
    return [
        text for group in groups if holds(_JOINER.join(group)) for text in _narrow(group, holds)
    ]


def _next_layer(text: str) -> list[str] | None:
    """The readings one step on, but for tokens. None if the text is a suspect by itself."""
    if _MAY_OPEN.search(text) and has_opening(to_classes(text)):
        return None
    layer: list[str] = []
    is_json = '"' in text and _IS_JSON.match(text)
    if "\\" in text:
        # Only JSON's own backslashes are undone here.
        if not is_json or (strings := strings_of_json(text.encode("utf-8", "replace"))) is None:
            return None
        layer += strings
    elif is_json:
        layer += filter(PUNCTUATED.search, text.split('"')[1::2])
    if "%" in text:
        layer.append(decode_percent(text))
    if "+" in text:
        if "%" in text:
            layer.append(decode_percent(text.replace("+", " ")))
        if "(" in text:
            layer.append(decode_plus(text))
    if "=" in text:
        layer += [decode_percent(value.replace("+", " ")) for value in parameters_in(text)]
        if " " in text and text.endswith("="):  # Form decoding made spaces of a token's pluses.
            layer.append(text.replace(" ", "+"))
    return [reading for reading in layer if reading != text] if text in layer else layer


def _decode_tokens(tokens: list[bytes], budget: Budget) -> list[str]:
    budget.spend(len(tokens) * costs.UNPACKING + sum(map(len, tokens)) * costs.UNPACKING_BYTE)
    return [decoded for found in map(decode_token, tokens) for _, decoded in found]


def _inflate_tokens(data: bytes, budget: Budget) -> list[str]:
    return [text for token in leading_tokens(data) for _, text in inflate_token(token, budget)]


def _decoded_in(text: str, budget: Budget) -> list[str]:
    return _decode_tokens(tokens_in(text), budget) + _inflate_tokens(unwrapped(text), budget)


def _holds(text: str, decoded: set[str], budget: Budget) -> bool:
    budget.spend(costs.SCREEN_PASS + len(text) * costs.SCREEN_BYTE)
    return not decoded.isdisjoint(_decoded_in(text, budget))
