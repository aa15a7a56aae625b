"""One pass over many fields at once, to prove that the gate would pass each of them.

Text is tame if no stretch between separators, in any reading, could hold a signal. That spares
splitting, decoding and gating field by field. Text that is not tame may still be inert.
"""

import re
from collections.abc import Iterable
from functools import cache

from xssguard.detect.signals import CLUES
from xssguard.limits import Budget
from xssguard.text.escapes import DECODERS
from xssguard.text.octets import percent_decode, to_text
from xssguard.text.patterns import PatternSet
from xssguard.text.tokens import decode_token, tokens_in
from xssguard.text.windows import CURLY_QUOTES, WIDE_SPACES

# Texts are joined with this. It ends a word, a token and an escape.
_JOINER = "&"
_MOST_LAYERS = 8
_GROUPS = 6
TAMED_AT_ONCE = _GROUPS**3
_PASS_COST = 400
_TOKEN_COST = 300
_ESCAPE_COST = 15
_SEPARATOR = "[?&=#;/]"
_UNDONE_HERE = ("percent", "form", "plus")
# RE2 takes this for a K when it ignores case, but the gate sees no letter in it.
_KELVIN = "\u212a"
_SPECIAL = "".join(f"\\x{{{point:x}}}" for point in (*CURLY_QUOTES, *WIDE_SPACES))
_WILD = (
    # What the signals for a reading's opening need, wherever a field may start.
    rf"""[<>"'`\\\x00-\x08\x0b\x0c\x0e-\x1f{_SPECIAL}]|\*/|;[\w.$]+\(""",
    # Percent escapes that only lax decoders know.
    r"%u|%c[01]|%e0%8",
    *(clue.hint.replace("(?:^|", f"(?:^|{_SEPARATOR}|") for clue in CLUES),
)
# A field that starts by closing a bracket. In the set above it would double the states.
_CLOSES_FIRST = re.compile(rf"{_SEPARATOR}[\w.\s-]*+[)\]}}]")
_BEFORE_PATH = re.compile("://[^/?#]*+")


def is_tame(text: str, budget: Budget) -> bool:
    if '"' in text or "%22" in text:
        return False  # JSON is the usual cause, and not worth decoding twice.
    if "%" in text or "+" in text:
        layers = _layers(text, budget)
        if len(layers) > _MOST_LAYERS:
            return False
        text = _JOINER.join(layers)
    budget.spend(_PASS_COST + 4 * len(text))
    if _KELVIN in text or _wild().matches(text.encode("utf-8", "replace")):
        return False
    if (")" in text or "]" in text or "}" in text) and _CLOSES_FIRST.search(_JOINER + text):
        return False
    # Form decoding may have made a space of a token's "+".
    if " " in text and "=" in text:
        text += _JOINER + text.replace(" ", "+")
    if not (tokens := tokens_in(text)):
        return True
    if "://" in text:  # A URL's path is a field, and its start falls inside a token.
        tokens = [*{*tokens, *tokens_in(_BEFORE_PATH.sub(_JOINER, text))}]
    budget.spend(_TOKEN_COST * len(tokens) + 4 * len(text))
    return not any(map(decode_token, tokens))


def untamed(texts: Iterable[str], budget: Budget) -> list[str]:
    """Those of `texts` that were not shown to be tame, without repeats."""
    distinct = dict.fromkeys(texts)
    wild = [t for t in distinct if '"' in t or "'" in t or "<" in t or "%22" in t]
    for text in wild:
        del distinct[text]
    return wild + _untamed_among([*distinct], budget)


def _untamed_among(texts: list[str], budget: Budget) -> list[str]:
    if not texts or is_tame(_JOINER.join(texts), budget):
        return []
    if len(texts) <= _GROUPS:
        return texts
    # Few are wild, so another pass in groups is cheaper than gating each.
    size = -(-len(texts) // _GROUPS)
    groups = (texts[start : start + size] for start in range(0, len(texts), size))
    return [text for group in groups for text in _untamed_among(group, budget)]


def _layers(text: str, budget: Budget) -> list[str]:
    """`text` with percent escapes and pluses undone, in every order."""
    layers = [text]
    for layer in layers:
        budget.spend(_PASS_COST + len(layer) + layer.count("%") * _ESCAPE_COST)
        decoded = to_text(percent_decode(layer.encode("utf-8", "replace")))
        layers += {decoded, layer.replace("+", " ")}.difference(layers)
        if len(layers) > _MOST_LAYERS:
            break
    return layers


@cache
def _wild() -> PatternSet:
    # Any one of a trigger's patterns is a necessary condition, and the last is the rarest.
    triggers = [decoder.trigger[-1] for decoder in DECODERS if decoder.name not in _UNDONE_HERE]
    triggers = [trigger.replace(r"\b", "") for trigger in triggers]
    either = "|".join([*(f"(?i:{wild})" for wild in _WILD), *(f"(?:{t})" for t in triggers)])
    return PatternSet([[either]], latin1=False)
