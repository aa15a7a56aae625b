"""What a text must hold before any of the operator's YARA rules can match it.

YARA-X has no way to ask, and runs on one reading at a time. So this reads the rules' source, and
gives their strings to RE2's filter, which looks for the literals that each needs. A rule that it
cannot be sure of may match anything.
"""

import re
from collections.abc import Iterable, Iterator

import re2

from xssguard import costs
from xssguard.limits import Budget
from xssguard.text.patterns import options

_TEXT = r'"(?:[^"\\\n]|\\.)*+"'
_PATTERN = r"/(?![/*])(?:[^/\\\n]|\\.)++/[is]*+"
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)\*/"
_HEX = rf"(?<==)\s*+\{{(?:{_COMMENT}|[^}}])*+\}}"
_TOKEN = re.compile(rf"{_COMMENT}|({_HEX}|{_TEXT}|{_PATTERN}|[$#@!]?\w++\*?|[<>=!]=|\S)")
_HEX_TOKEN = re.compile(rf"{_COMMENT}|(\[[^\]]*\]|~?[\w?]{{2}}|[(|)])")
_ESCAPE = re.compile(rb"\\(?:x(..)|(.))")
_ESCAPED_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"0": b"\0"}
# With any other, such as `xor`, a string matches bytes that it does not spell.
_PLAIN_MODIFIERS = frozenset({"ascii", "fullword", "nocase", "private"})
# RE2 would read these in another way than YARA does.
_DIFFERS_IN_RE2 = re.compile(r"\{\s*,|\{[\d,]*\s|\\[<>]|\\b\{")
# Conditions that are false where no string occurs.
_POSITIVE = r"0*[1-9]\d*"
_NEEDS_A_STRING = re.compile(
    rf"\$\w+(?: (?:at|in) .*)?"
    rf"|(?:any|all|{_POSITIVE}(?: %)?) of (?:them|\( \$[^()]*\))(?: (?:at|in) .*)?"
    rf"|#\w+(?: \+ #\w+)* (?:> \d+|(?:>=|==) {_POSITIVE})"
)


class RuleFilter:
    def __init__(self, sources: Iterable[str]) -> None:
        self._filter: re2.Filter | None = re2.Filter()
        try:
            patterns = [pattern for source in sources for pattern in _patterns(source)]
            # With no rule at all, the filter still needs a pattern.
            for pattern in patterns or [r"\x00{64}"]:
                self._filter.Add(pattern.encode(), options(latin1=True))
            self._filter.Compile()
        except (_UnsureError, re2.error):
            self._filter = None

    def may_match(self, text: str, budget: Budget) -> bool:
        """Whether a rule could match some stretch of `text`."""
        if self._filter is None:
            return True
        budget.spend(costs.SCREEN_PASS + len(text) * costs.SCREEN_BYTE)
        return bool(self._filter.Match(text.encode("utf-8", "replace"), potential=True))


class _UnsureError(Exception):
    pass


def _patterns(source: str) -> Iterator[str]:
    """`source` is valid YARA."""
    tokens = [token.strip() for token in _TOKEN.findall(source) if token]
    starts = [index for index, token in enumerate(tokens) if token == "rule"]
    for start, stop in zip(starts, [*starts[1:], len(tokens)], strict=False):
        rule = tokens[start:stop]
        condition = rule.index("condition")
        # A private rule is never reported, and a rule that names it needs a string of its own.
        if "private" in tokens[max(start - 2, 0) : start]:
            continue
        if not _needs_a_string(rule[condition + 2 : rule.index("}", condition)]):
            raise _UnsureError
        strings = rule[rule.index("strings") + 2 : condition]
        for before, token in zip(["", *strings], strings, strict=False):
            if before == "=":
                yield _as_re2(token)
            elif token not in _PLAIN_MODIFIERS and token[0] not in "$=":
                raise _UnsureError


def _needs_a_string(condition: list[str]) -> bool:
    if len(either := _split(condition, "or")) > 1:
        return all(map(_needs_a_string, either))
    if len(both := _split(condition, "and")) > 1:
        return any(map(_needs_a_string, both))
    if condition[0] == "(" and _split(condition, "") == [condition]:
        return _needs_a_string(condition[1:-1])
    return _NEEDS_A_STRING.fullmatch(" ".join(condition)) is not None


def _split(tokens: list[str], operator: str) -> list[list[str]]:
    """At `operator` outside brackets or, with none, after each group that closes."""
    pieces: list[list[str]] = [[]]
    depth = 0
    for token in tokens:
        if not depth and (token == operator or (not operator and pieces[-1])):
            pieces.append([])
        if depth or token != operator:
            pieces[-1].append(token)
        depth += (token == "(") - (token == ")")
    return pieces


def _as_re2(string: str) -> str:
    """The filter ignores letter case."""
    if string.startswith('"'):
        data = _ESCAPE.sub(_unescape, string[1:-1].encode())
        return "".join(f"\\x{byte:02x}" for byte in data)
    if string.startswith("{"):
        return "".join(map(_hex_as_re2, filter(None, _HEX_TOKEN.findall(string))))
    pattern = string[1:].rpartition("/")[0]
    if _DIFFERS_IN_RE2.search(pattern):
        raise _UnsureError
    return pattern


def _unescape(escape: re.Match[bytes]) -> bytes:
    return bytes([int(escape[1], 16)]) if escape[1] else _ESCAPED_LETTERS.get(escape[2], escape[2])


def _hex_as_re2(token: str) -> str:
    return token if token in "(|)" else f"\\x{token}" if token.isalnum() else ".*"
