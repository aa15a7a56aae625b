"""A reading placed in a script by itself.

Any code runs there, so the evidence is what the code sets out to do: probe, hide names, evaluate
strings or read secrets. Programs sometimes do these too, so only a short script that plainly does
so is conclusive, and the network judges the rest.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from xssguard import costs
from xssguard.detect.contexts.idioms import is_attack_idiom
from xssguard.detect.contexts.trees import has_effect, parse
from xssguard.detect.contexts.urls import judge_url
from xssguard.detect.evidence import Evidence, Sign
from xssguard.limits import Budget
from xssguard.text.escapes import decode_script_escapes
from xssguard.text.names import DIALOGS, EVALUATORS, TIMERS, WINDOWS
from xssguard.verdict import Context

_SIGNS = tuple(Sign)
_MOST_TOKENS = 150
_LONGEST_TOKEN = 400
_GLOBALS = frozenset({*WINDOWS, "document"})
_NO_SYNTAX = str.maketrans("", "", "()[]{}`=")
_NAMES = ("identifier", "property_identifier", "shorthand_property_identifier")
_EVALUATORS = frozenset({*EVALUATORS, "constructor"})
_WATCHED = _EVALUATORS.union(DIALOGS, TIMERS)
_SECRETS = frozenset({"cookie", "localStorage", "sessionStorage", "outerHTML", "password"})
_SPELLERS = frozenset({"String", "atob", "decodeURI", "decodeURIComponent", "unescape"})
_PROBED = frozenset({"document", "location", "name", "origin"})
_FUNCTIONS = ("arrow_function", "function_expression")
_SENTENCE = re.compile(r"\w\W? \w|[^\x00-\x7f]")
_ESCAPED_LETTER = re.compile(r"\\(?:x|u00|u\{0*)[4-7][0-9a-fA-F]|\\1[0-7]{2}")
# The sender's way in, when the code is to follow a number or close the page's brackets.
_LEAD_IN = re.compile(r"\w*+[)\]}]*+;|[-+*,|]")


class _Branch(NamedTuple):
    """A node and the way to it: tree-sitter finds a node's parent by walking down from the root."""

    node: Node
    up: "_Branch | None"


def bare_script(text: str, budget: Budget) -> Iterator[Evidence]:
    lead_in = _LEAD_IN.match(text)
    code = text[lead_in.end() if lead_in else 0 :]
    if (root := parse(code, budget)) is None:
        return
    budget.spend(costs.BARE_SCRIPT)
    signs = {Sign.WORKING_SCRIPT} if has_effect(root, budget) else set()
    reads_secret = has_address = calls_hidden_name = False
    waiting: list[tuple[Node, _Branch | None]] = [(root, None)]
    while waiting:
        node, up = waiting.pop()
        budget.spend(costs.VISITED_NODE)
        kind = node.type
        if kind in _NAMES or kind == "string":
            source = _source(node)
            name = (decode_script_escapes(source) if "\\" in source else source).strip("'\"")
            is_key = up is not None and up.node.type == "subscript_expression"
            has_address |= "//" in name
            if ":" in name and judge_url(name, budget) is Sign.SCRIPT_URL:
                signs.add(Sign.EVALUATION)
            if "\\" in source and _ESCAPED_LETTER.search(source):
                signs.add(Sign.HIDDEN_NAME)
                if kind != "string":
                    calls_hidden_name |= Sign.WORKING_SCRIPT in signs
                elif up and is_key:
                    calls_hidden_name |= _is_called_or_global(up)
            if kind != "string" or is_key:
                reads_secret |= name in _SECRETS
                if name in _WATCHED:
                    budget.spend(costs.WATCHED_NAME)
                    signs.update(_uses(name, _arguments(up)))
            continue
        if kind.startswith("jsx"):
            return  # The grammar knows JSX; browsers do not.
        branch = _Branch(node, up)
        waiting += [(child, branch) for child in node.named_children]
        if kind == "subscript_expression" and _spells_a_name(node, budget):
            signs.add(Sign.HIDDEN_NAME)
            calls_hidden_name |= _is_called_or_global(branch)
        elif kind == "template_string":
            has_address |= "//" in _source(node)[:16]
    if has_address and reads_secret:
        signs.add(Sign.DATA_THEFT)
    for sign in _SIGNS:
        if sign in signs:
            yield Evidence(sign, Context.SCRIPT, 0, len(text))
    # A script URL is also a labelled statement, but its own context has the better claim.
    hostile = calls_hidden_name or is_attack_idiom(_tokens(root, budget))
    if hostile and judge_url(text, budget) is not Sign.SCRIPT_URL:
        # Double braces are also two blocks.
        context = Context.CLIENT_TEMPLATE if text.startswith("{{") else Context.SCRIPT
        yield Evidence(Sign.HOSTILE_SCRIPT, context, 0, len(text))


def _tokens(root: Node, budget: Budget) -> str:
    """A short script without its spaces, comments and escapes. A longer one gives nothing."""
    tokens: list[str] = []
    waiting = [root]
    while waiting and len(tokens) <= _MOST_TOKENS:
        node = waiting.pop()
        budget.spend(costs.VISITED_NODE)
        if node.child_count and node.type not in ("string", "regex"):
            waiting += reversed(node.children)
        elif node.type not in ("comment", "html_comment"):
            tokens.append(_token(node))
    budget.spend(len(tokens) * costs.IDIOM_TOKEN)
    return "" if waiting else "".join(tokens)


def _token(node: Node) -> str:
    token = decode_script_escapes(_source(node)[:_LONGEST_TOKEN])
    if node.type in ("string", "string_fragment", "regex"):
        # What a string says is not what the script does.
        return token.translate(_NO_SYNTAX)
    # A keyword must not join the name after it.
    return token + " " if node.type.isalpha() and not node.is_named else token


def _is_called_or_global(subscript: _Branch) -> bool:
    called = subscript.up is not None and subscript.up.node.type == "call_expression"
    owner = subscript.node.child_by_field_name("object")
    return called or (owner is not None and _source(owner)[:12] in _GLOBALS)


def _source(node: Node) -> str:
    return (node.text or b"").decode()


def _uses(name: str, arguments: Node | None) -> Iterator[Sign]:
    children = arguments.named_children if arguments else []
    argument = next((child for child in children if child.type != "comment"), None)
    if name in DIALOGS:
        # A dialog that shows a sentence or a variable is ordinary code.
        shown = _source(argument)[:64] if argument else ""
        variable = argument and argument.type == "identifier" and shown not in _PROBED
        sentence = any(quote in shown for quote in "\"'`") and _SENTENCE.search(shown)
        if arguments is not None and not variable and not sentence:
            yield Sign.PROBE
    elif name in _EVALUATORS and argument:
        yield Sign.EVALUATION
    elif name in TIMERS and argument:
        named = argument.type == "identifier" and _source(argument) != "name"
        if not named and argument.type not in _FUNCTIONS:
            yield Sign.EVALUATION


def _arguments(above_callee: _Branch | None) -> Node | None:
    call = above_callee
    if call is not None and call.node.type in ("member_expression", "subscript_expression"):
        call = call.up
    return call.node.child_by_field_name("arguments") if call else None


def _spells_a_name(subscript: Node, budget: Budget) -> bool:
    """A key that is computed from constants alone could have been written out."""
    key = subscript.child_by_field_name("index")
    if key is None or key.type in ("string", "number", "template_string", "sequence_expression"):
        return False
    has_text = False
    waiting = [key]
    while waiting:
        node = waiting.pop()
        budget.spend(costs.VISITED_NODE)
        if node.type == "this" or (node.type == "identifier" and _source(node) not in _SPELLERS):
            return False
        has_text |= node.type in ("string", "template_string", "regex", "array", "call_expression")
        waiting += node.named_children
    return has_text
