"""Rewrite JavaScript without changing what it does."""

from collections.abc import Callable, Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from xssguard.learn.adversary import scripts, words
from xssguard.learn.adversary.choices import Choices

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_INDIVISIBLE = ("string", "template_string", "regex", "comment")
# A line may end after these without ending the statement.
_CONTINUING = ("(", ",", "[", "=", ";")
_EFFECTS = """arguments call_expression assignment_expression augmented_assignment_expression ++ --
new delete throw instanceof import for while with function class ... ="""
_UNICODE_SPACES = "\u00a0\u1680\u2000\u2003\u2009\u202f\u205f\u3000\ufeff\v"
_CONTROL_FLOW = (
    "(function {f}({v}){{{code}}})({n})",
    "[{n}].forEach(function({v}){{{code}}})",
    "(()=>{{switch({n}){{default:{code}}}}})()",
    "(()=>{{const {v}={{{w}:{n},label:'{w}'}};if({v}.label.length){{{code}}}return {v}}})()",
    "new class{{constructor(){{{code}}}}}()",
    "(function*(){{{code}}})().next()",
    "({{get {w}(){{{code}}}}}).{w}",
)


def _tokens(node: Node) -> Iterator[Node]:
    if node.type in _INDIVISIBLE or not node.children:
        yield node
    else:
        for child in node.children:
            yield from _tokens(child)


def count_effects(code: str) -> int:
    """How many parts of `code` do more than read a name."""
    effects, waiting, count = (
        _EFFECTS.split(),
        [Parser(_JAVASCRIPT).parse(code.encode()).root_node],
        0,
    )
    while waiting:
        node = waiting.pop()
        count += node.type in effects
        waiting += node.children
    return count


def _rewrite(code: str, change: Callable[[Node, str], str]) -> str:
    source = code.encode()
    parts, done = [], 0
    for token in _tokens(Parser(_JAVASCRIPT).parse(source).root_node):
        text = source[token.start_byte : token.end_byte].decode()
        parts += [source[done : token.start_byte].decode(), change(token, text)]
        done = token.end_byte
    return "".join(parts) + source[done:].decode()


def _separate(code: str, c: Choices, filler: Callable[[Node], str]) -> str:
    share = c.choice((0.2, 0.5, 1))

    def change(token: Node, text: str) -> str:
        # After a slash, a comment's own slash would start a line comment.
        return text + filler(token) if not text.endswith("/") and c.chance(share) else text

    return _rewrite(code, change)


def space_out(code: str, c: Choices) -> str:
    return _separate(code, c, lambda t: c.choice(" \t\n\r" if t.type in _CONTINUING else "  \t"))


def space_out_unusually(code: str, c: Choices) -> str:
    return _separate(
        code, c, lambda t: c.choice("\u2028\u2029" if t.type in _CONTINUING else _UNICODE_SPACES)
    )


def comment(code: str, c: Choices) -> str:
    return _separate(code, c, lambda _: f"/*{c.choice(('', '', words.word(c), words.token(c)))}*/")


def escape_names(code: str, c: Choices) -> str:
    pattern = c.choice(("\\u{:04x}", "\\u{{{:x}}}", "\\u{{{:06X}}}"))
    share = c.choice((0.2, 0.5, 1))

    def change(token: Node, text: str) -> str:
        if token.type not in ("identifier", "property_identifier") or "\\" in text:
            return text
        return "".join(pattern.format(ord(char)) if c.chance(share) else char for char in text)

    return _rewrite(code, change)


def _index_names(code: str, c: Choices, spell: Callable[[str], str]) -> str:
    """Turn `a.b` into `a[spell(b)]`, and a call of `f` into a call of `self[spell(f)]`."""

    def change(token: Node, text: str) -> str:
        parent = token.parent.type if token.parent else ""
        if parent == "member_expression" and token.type == ".":
            return ""
        if parent == "member_expression" and token.type == "property_identifier":
            return f"[{spell(text)}]"
        if parent == "call_expression" and token.type == "identifier":
            return f"{c.choice(scripts.GLOBALS[:-1])}[{spell(text)}]"
        return text

    return _rewrite(code, change)


def compute_names(code: str, c: Choices) -> str:
    return _index_names(code, c, lambda name: scripts.hidden_string(name, c))


def number_names(code: str, c: Choices) -> str:
    def spell(name: str) -> str:
        # Ten digits of base 36 are the most that a double holds exactly.
        if not (name.isalpha() and name.islower() and len(name) <= 10):
            return f"'{name}'"
        radix = c.randint(int(max(name), 36) + 1, 36)
        return f"{int(name, radix)}..toString({radix})"

    return _index_names(code, c, spell)


def wrap_in_control_flow(code: str, c: Choices) -> str:
    return c.choice(_CONTROL_FLOW).format(
        code=code.removesuffix("//"),
        f=f"{c.choice(words.VERBS)}All",
        v=f"the{c.choice(words.NOUNS).title()}",
        w=c.choice(words.NOUNS),
        n=words.number(c),
    )
