"""A reading placed in a script by itself.

Any code runs there, so the evidence is what the code sets out to do: probe, hide names, evaluate
strings or read secrets. Honest code sometimes does these too, so the network has the last word.
"""

import re
from collections.abc import Iterator

from tree_sitter import Node

from xssguard.detect.contexts.javascript import Code, has_effect, parse
from xssguard.detect.contexts.urls import judge_url
from xssguard.detect.evidence import Evidence, Sign
from xssguard.limits import Budget
from xssguard.text.escapes import decode_script_escapes
from xssguard.verdict import Context

_COST_PER_NODE = 300
_NAMES = ("identifier", "property_identifier", "shorthand_property_identifier")
_DIALOGS = frozenset({"alert", "confirm", "prompt"})
_EVALUATORS = frozenset({"eval", "Function", "execScript"})
_TIMERS = frozenset({"setTimeout", "setInterval", "setImmediate"})
_SECRETS = frozenset({"cookie", "localStorage", "sessionStorage", "outerHTML", "password"})
_SPELLERS = frozenset({"String", "atob", "decodeURI", "decodeURIComponent", "unescape"})
_PROBED = frozenset({"document", "location", "name", "origin"})
_FUNCTIONS = ("arrow_function", "function_expression")
_SENTENCE = re.compile(r"\w\W? \w|[^\x00-\x7f]")
_ESCAPED_LETTER = re.compile(r"\\(?:x|u00|u\{0*)[4-7][0-9a-fA-F]|\\1[0-7]{2}")
# The sender's way in, when the code is to follow a number or close the page's brackets.
_LEAD_IN = re.compile(r"\w*+[)\]}]*+;|[-+*,|]")


def bare_script(text: str, budget: Budget) -> Iterator[Evidence]:
    lead_in = _LEAD_IN.match(text)
    root = parse(text[lead_in.end() if lead_in else 0 :], budget)
    if isinstance(root, Code):
        return
    signs = {Sign.WORKING_SCRIPT} if has_effect(root) else set()
    names = set()
    has_address = False
    waiting = [root]
    while waiting:
        node = waiting.pop()
        budget.spend(_COST_PER_NODE)
        waiting += node.named_children
        if node.type in _NAMES or node.type == "string":
            source = _source(node)
            name = decode_script_escapes(source).strip("'\"")
            has_address |= "//" in name
            if judge_url(name, budget) is Sign.SCRIPT_URL:
                signs.add(Sign.EVALUATION)
            if _ESCAPED_LETTER.search(source):
                signs.add(Sign.HIDDEN_NAME)
            if node.type != "string" or _is_key(node):
                names.add(name)
                signs.update(_uses(name, node))
        elif node.type == "subscript_expression" and _spells_a_name(node, budget):
            signs.add(Sign.HIDDEN_NAME)
        elif node.type == "template_string":
            has_address |= "//" in _source(node)[:16]
    if has_address and not _SECRETS.isdisjoint(names):
        signs.add(Sign.DATA_THEFT)
    for sign in Sign:
        if sign in signs:
            yield Evidence(sign, Context.SCRIPT, 0, len(text))


def _source(node: Node) -> str:
    return (node.text or b"").decode()


def _is_key(node: Node) -> bool:
    return node.parent is not None and node.parent.type == "subscript_expression"


def _uses(name: str, node: Node) -> Iterator[Sign]:
    if name in _DIALOGS:
        argument = _first_argument(node)
        # A dialog that shows a sentence or a variable is ordinary code.
        shown = _source(argument)[:64] if argument else ""
        variable = argument and argument.type == "identifier" and shown not in _PROBED
        sentence = any(quote in shown for quote in "\"'`") and _SENTENCE.search(shown)
        if not variable and not sentence:
            yield Sign.PROBE
    elif name in _EVALUATORS or (name == "constructor" and _first_argument(node)):
        yield Sign.EVALUATION
    elif name in _TIMERS and (argument := _first_argument(node)):
        named = argument.type == "identifier" and _source(argument) != "name"
        if not named and argument.type not in _FUNCTIONS:
            yield Sign.EVALUATION


def _first_argument(callee: Node) -> Node | None:
    call = callee.parent
    if call is not None and call.type in ("member_expression", "subscript_expression"):
        call = call.parent
    arguments = call.child_by_field_name("arguments") if call else None
    children = arguments.named_children if arguments else []
    return next((child for child in children if child.type != "comment"), None)


def _spells_a_name(subscript: Node, budget: Budget) -> bool:
    """A key that is computed from constants alone could have been written out."""
    key = subscript.child_by_field_name("index")
    if key is None or key.type in ("string", "number", "template_string"):
        return False
    has_text = False
    waiting = [key]
    while waiting:
        node = waiting.pop()
        budget.spend(_COST_PER_NODE)
        if node.type == "this" or (node.type == "identifier" and _source(node) not in _SPELLERS):
            return False
        has_text |= node.type in ("string", "template_string", "regex", "array", "call_expression")
        waiting += node.named_children
    return has_text
