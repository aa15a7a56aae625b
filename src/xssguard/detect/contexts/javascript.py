"""Whether a text may be JavaScript, and how much it would do.

A grammar refuses what it does not know, and a sender can always find something that browsers know
and it does not. So code is called broken only for a fault that no version of the language allows:
two tokens that cannot be neighbours, or brackets that do not pair. That takes linear time, so no
code is too long to judge, and prose fails within a few words.
"""

import re
from enum import IntEnum, auto

from xssguard import costs
from xssguard.detect.contexts.lexer import (
    HEADS,
    KEYWORDS,
    OPERATOR_WORDS,
    PATTERN_REST,
    TEMPLATE_PIECE,
    TOKEN,
)
from xssguard.limits import Budget
from xssguard.text.escapes import SCRIPT_ESCAPES

# Nothing but an attack nests deeper, and each level is copied with the next.
_DEEPEST = 1024
# Conversions call these methods with no call in sight.
_IMPLICIT_CALL = re.compile(r"valueOf|toString|toPrimitive|hasInstance|\bthen\b")
_ACTING_WORDS = frozenset({"delete", "instanceof", "new", "throw"})
_DECLARING_WORDS = frozenset({"let", "using", "var"})
_MODULE_WORDS = frozenset({"export", "import"})

# What the last token leaves the reader at. `_EITHER` is for what only a parser could tell.
_STATEMENT, _ITEM, _OPERAND, _MEMBER, _EITHER, _NAME, _LITERAL = range(7)
# Open brackets are kept as a string. Some have marks of their own.
_HEAD, _SUBSTITUTION, _CONDITION = "h", "$", "?"
# An object literal before a property's colon and after it, and the body of one of its methods.
_KEY, _VALUE, _METHOD = "k", "v", "m"
_OPENERS = {")": "(" + _HEAD, "]": "[", "}": "{" + _SUBSTITUTION + _KEY + _VALUE + _METHOD}
_STARTS_VALUE = (":", "=", "...")
_NEVER_IN_KEY = frozenset({"assignment", "backtick", "dot", "operator", "prefix", "slash", "step"})


class Code(IntEnum):
    BROKEN = auto()
    EMPTY = auto()
    # Only reads names and literals.
    IDLE = auto()
    # Only calls plain names, as paths and patterns with brackets seem to.
    CALLING = auto()
    # Calls a member, assigns, throws or the like, in one expression.
    WORKING = auto()
    # Declares something, or goes on to another statement.
    PROGRAM = auto()


def judge_code(code: str, budget: Budget, *, inside_script: bool = False) -> Code:
    """Code `inside_script` may close the page's brackets, and leave its own for the page."""
    judged = _Reader(code, budget, inside_script=inside_script).read(0, "")[0]
    if judged < Code.CALLING and "<!--" in code:
        # What starts a comment in a classic script is three operators in a module.
        as_module = code.replace("<!--", "<! --")
        return max(judged, judge_code(as_module, budget, inside_script=inside_script))
    return judged


def judge_substitution(text: str, start: int, budget: Budget) -> tuple[Code, int]:
    """The expression from `start` to its closing brace, and the position after that brace."""
    return _Reader(text, budget, inside_script=False).read(start, _SUBSTITUTION)


class _Reader:
    """Each method that takes a token returns whether it can stand there."""

    def __init__(self, text: str, budget: Budget, *, inside_script: bool) -> None:
        self._text, self._budget, self._inside_script = text, budget, inside_script
        self._words: set[str] = set()
        # Where a slash may divide or start a pattern, the second reading waits here.
        self._untried: list[tuple[int, str, int, Code]] = []
        self._forks: set[tuple[int, str]] = set()
        self._position, self._open, self._at, self._code = 0, "", _STATEMENT, Code.EMPTY
        self._last, self._on_new_line, self._is_whole = "", False, True
        self._has_object = False
        # The kinds of the last two tokens.
        self._kinds = ("", "")

    def read(self, start: int, opened: str) -> tuple[Code, int]:
        self._budget.spend(costs.LEXING)
        self._is_whole = not opened
        self._untried.append((start, opened, _OPERAND if opened else _STATEMENT, Code.EMPTY))
        best, end = Code.BROKEN, start
        while self._untried and best < Code.PROGRAM:
            self._position, self._open, self._at, self._code = self._untried.pop()
            self._last, self._kinds = "", ("", "")
            if self._reaches_end() and self._code > best:
                best, end = self._code, self._position
        if best is Code.IDLE and self._has_object and self._may_be_converted(self._text[start:end]):
            best = Code.WORKING
        return best, end

    def _may_be_converted(self, code: str) -> bool:
        plain = SCRIPT_ESCAPES.run(code, self._budget) if "\\" in code else code
        return _IMPLICIT_CALL.search(plain) is not None

    def _reaches_end(self) -> bool:
        while token := self._match(TOKEN):
            kind = token.lastgroup or ""
            self._on_new_line = token.start(1) >= 0
            if kind == "end":
                return self._is_whole and self._may_end()
            if self._at == _MEMBER and kind != "word" and (self._last, kind) != ("?.", "opener"):
                return False
            source = token[kind]
            if self._open.endswith(_KEY):
                if source in _STARTS_VALUE:
                    self._open = self._open[:-1] + _VALUE
                elif kind in _NEVER_IN_KEY and source != "*":
                    return False
            if self._last in _ACTING_WORDS and kind not in ("dot", "separator", "closer"):
                self._does(Code.WORKING)
            elif self._last == ";" and kind in ("word", "opener"):
                self._does(Code.PROGRAM)
            if not _TAKERS[kind](self, source):
                return False
            self._last = "" if kind == "word" and self._at == _NAME else source
            if kind == "slash" and self._at == _OPERAND and self._text[self._position - 1] == "/":
                kind = "operator"
            self._kinds = (self._kinds[1], kind if source not in ("?", "=>", "*") else "")
            if self._code is Code.EMPTY:
                self._code = Code.IDLE
            if len(self._open) > _DEEPEST:
                return self._does(Code.PROGRAM)
            if not self._open and not self._is_whole:
                return True
        return False

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        start = self._position
        if found := pattern.match(self._text, start):
            self._position = end = found.end()
        else:
            # An open string or pattern was read to its line's end, and a template to the text's.
            end = self._text.find("\n", start) if pattern is not TEMPLATE_PIECE else -1
            end = end if end >= 0 else len(self._text)
        self._budget.spend(costs.LEXED_TOKEN + (end - start) * costs.LEXING_BYTE)
        return found

    def _does(self, code: Code) -> bool:
        self._code = max(self._code, code)
        return True

    def _may_end(self) -> bool:
        left_to_page = _SUBSTITUTION not in self._open and _CONDITION not in self._open
        is_closed = left_to_page if self._inside_script else not self._open
        return is_closed and self._at not in (_ITEM, _OPERAND, _MEMBER)

    def _holds_statements(self) -> bool:
        return self._open[-1:] in ("", "{", _METHOD)

    def _may_start_operand(self) -> bool:
        return self._at < _NAME or (self._on_new_line and self._holds_statements())

    def _word(self, word: str) -> bool:
        if self._at == _MEMBER:
            self._at = _NAME
            return True
        if not (self._may_start_operand() or self._is_infix(word)):
            return False
        if self._last in _DECLARING_WORDS:
            self._does(Code.PROGRAM)
        if word in KEYWORDS:
            self._words.add(word)
        self._at = _EITHER if word in KEYWORDS else _NAME
        return word[0] != "#" or "class" in self._words

    def _is_infix(self, word: str) -> bool:
        if word in ("as", "from", "with"):
            return not _MODULE_WORDS.isdisjoint(self._words)
        if word == "extends":
            return "class" in self._words
        return word in ("in", "instanceof") or (word == "of" and self._open.endswith(_HEAD))

    def _literal(self, _: str) -> bool:
        if self._last in ("import", "from"):
            self._does(Code.WORKING)
        fits, self._at = self._may_start_operand(), _LITERAL
        return fits

    def _note_call(self) -> None:
        # A literal cannot be called, so brackets after one only throw.
        if self._at in (_MEMBER, _EITHER, _NAME) and self._last not in OPERATOR_WORDS:
            is_plain = self._kinds[1] == "word" and self._kinds[0] != "dot"
            self._does(Code.CALLING if is_plain else Code.WORKING)

    def _opener(self, bracket: str) -> bool:
        if bracket == "(":
            if not self._open.endswith(_KEY):
                self._note_call()
            if self._last in HEADS or (self._last == "await" and "for" in self._words):
                bracket = _HEAD
        elif bracket == "{":
            return self._brace()
        self._open += bracket
        self._at = _STATEMENT if bracket == _HEAD else _ITEM
        return True

    def _brace(self) -> bool:
        if self._at in (_ITEM, _OPERAND) and self._last != "=>":
            self._open, self._at, self._has_object = self._open + _KEY, _ITEM, True
            return True
        is_body = self._last == ")" or "class" in self._words
        is_block = self._may_start_operand() or not self._words.isdisjoint(("class", "function"))
        fits = self._does(Code.PROGRAM) if is_body else self._may_start_operand()
        self._open, self._at = self._open + ("{" if is_block else _METHOD), _STATEMENT
        return fits

    def _closer(self, bracket: str) -> bool:
        opener, self._open = self._open[-1:], self._open[:-1]
        if self._at == _OPERAND or not (
            opener in _OPENERS[bracket] if opener else self._inside_script
        ):
            return False
        if opener == _SUBSTITUTION and (self._open or self._is_whole):
            return self._template_piece()
        self._at = _EITHER if opener in ("", "{", _HEAD) and bracket != "]" else _NAME
        return True

    def _separator(self, mark: str) -> bool:
        at, inside = self._at, self._open[-1:]
        if mark == ";":
            self._at = _STATEMENT
            return at not in (_ITEM, _OPERAND) and (self._holds_statements() or inside == _HEAD)
        if mark == ",":
            self._at = _ITEM
            if inside == _VALUE:
                self._open = self._open[:-1] + _KEY
            return (at >= _EITHER and inside != _CONDITION) or (at == _ITEM and inside == "[")
        if inside == _CONDITION:
            self._open, self._at = self._open[:-1], _OPERAND
            return at >= _EITHER
        self._at = _OPERAND if inside == _VALUE else _STATEMENT
        return at >= _EITHER and (self._holds_statements() or inside == _VALUE)

    def _prefix(self, _: str) -> bool:
        fits, self._at = self._may_start_operand(), _OPERAND
        return fits

    def _dot(self, _: str) -> bool:
        fits, self._at = self._at >= _EITHER, _MEMBER
        return fits

    def _step(self, _: str) -> bool:
        at = self._at
        if at == _EITHER or self._on_new_line:
            self._at = _EITHER
        else:
            self._at = _LITERAL if at == _NAME else _OPERAND
        return (at != _LITERAL or self._on_new_line) and self._does(Code.WORKING)

    def _assignment(self, _: str) -> bool:
        at, self._at = self._at, _OPERAND
        if at == _NAME and self._kinds == ("operator", "word"):
            return False  # A sum cannot be assigned to.
        names_a_field = at == _LITERAL and "class" in self._words
        return (at in (_EITHER, _NAME) or names_a_field) and self._does(Code.WORKING)

    def _operator(self, operator: str) -> bool:
        at, self._at = self._at, _OPERAND
        if operator == "?":
            self._open += _CONDITION
        elif operator == "=>":
            return at in (_EITHER, _NAME) and self._does(Code.PROGRAM)
        is_member = self._holds_statements() or self._open.endswith(_KEY)
        is_generator = operator == "*" and at != _OPERAND and is_member
        return at >= _EITHER or operator in ("+", "-") or is_generator

    def _slash(self, _: str) -> bool:
        if self._at >= _EITHER and self._last not in OPERATOR_WORDS:
            assigns = self._text.startswith("=", self._position)
            code = max(self._code, Code.WORKING) if assigns else self._code
            divided = (self._position + assigns, self._open, _OPERAND, code)
            if not self._may_start_operand():
                self._position, self._open, self._at, self._code = divided
                return True
            if (fork := (self._position, self._open + code.name)) in self._forks:
                return False
            self._forks.add(fork)
            self._untried.append(divided)
        return self._match(PATTERN_REST) is not None and self._literal("")

    def _backtick(self, _: str) -> bool:
        self._note_call()
        return self._template_piece()

    def _template_piece(self) -> bool:
        if (piece := self._match(TEMPLATE_PIECE)) is None:
            return False
        if piece[1] == "`":
            self._at = _LITERAL
        else:
            self._open, self._at = self._open + _SUBSTITUTION, _OPERAND
        return True


_TAKERS = {kind: getattr(_Reader, "_" + kind) for kind in TOKEN.groupindex if kind != "end"}
