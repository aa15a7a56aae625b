"""Markup and expressions that a page's framework, not the browser, turns into script.

Honest templates are full of directives that call their own component. So, like a bare script, an
expression is judged by what it does: a gadget reaches out of the component, or is hostile itself.
"""

import re

from xssguard import costs
from xssguard.detect.contexts.bare_script import bare_script
from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.contexts.tags import Tag, is_directive
from xssguard.detect.evidence import Sign
from xssguard.limits import Budget
from xssguard.text.names import DIALOGS, EVALUATORS, TIMERS, WINDOWS, any_of

# The ways from a template's scope to the page's window, or to the Function constructor.
_LEAVES_SCOPE = re.compile(
    r"""\bconstructor["'\]\s]*+(?:[(`]|\.\s*+(?:constructor|prototype|fromCharCode)\b)"""
    r"|\b(?:__proto__|defaultView|ownerDocument|composedPath)\b|\$event\.(?:view|path)\b"
    r"|\$eval\s*+\(|\bimport\s*+\(\s*+(?![\"'`][.@])"
    # Alpine and Knockout can name the window's members directly.
    r"""|(?:\b(?:fetch|sendBeacon)\s*+\(|\.(?:src|action)\s*+=)\s*+["'`](?i:https?:)?//"""
    r"""|createElement\s*+\(\s*+["'`]script"""
)
_WORTH_PARSING = re.compile(
    any_of(*DIALOGS, *EVALUATORS, *TIMERS, "cookie|Storage|javascript:|\\\\")
    + rf"|{any_of(*WINDOWS)}\s*+\["
)
# htmx marks the values that it evaluates.
_EVALUATED_PREFIX = re.compile(r"\A\s*+(?:js|javascript):")
_SCRIPT_COMPONENT = re.compile(r"""["'`]?(?:vue:)?script["'`]?""", re.IGNORECASE)
_DATA_URL = re.compile(r"[\x00-\x20]*+data:", re.IGNORECASE)


def leaves_scope(expression: str, budget: Budget) -> bool:
    budget.spend(len(expression) * costs.GADGET_BYTE)
    return _LEAVES_SCOPE.search(expression) is not None


def is_gadget(name: str, value: str, budget: Budget) -> bool:
    """Whether a framework would run script of the sender's choosing for this attribute."""
    if name in ("is", ":is", "v-bind:is") and _SCRIPT_COMPONENT.fullmatch(value.strip()):
        return True
    if not is_directive(name):
        return False
    # Vue evaluates a name in square brackets too.
    if leaves_scope(f"{name} {value}", budget):
        return True
    code = _EVALUATED_PREFIX.sub("", value)
    # These are plain event handlers under another name.
    if name.removeprefix("data-").startswith("hx-on") or code != value:
        return max(judge_code(each, budget) for each in (code, f"({code})")) >= Code.CALLING
    if not _WORTH_PARSING.search(code):
        return False
    found = (evidence for each in (code, f"({{{code}}})") for evidence in bare_script(each, budget))
    return any(evidence.sign is not Sign.WORKING_SCRIPT for evidence in found)


def uses_own_document(tag: Tag) -> bool:
    """SVG's `use` ran the script of a `data:` document in older browsers."""
    addresses = (tag.attributes.get(name, "") for name in ("href", "xlink:href"))
    return tag.name == "use" and any(map(_DATA_URL.match, addresses))
