"""What a parser made of a reading in one page context."""

from enum import Enum
from typing import NamedTuple

from xssguard.verdict import Context


class Sign(Enum):
    """The order is part of the networks' input encoding. Each value explains a finding."""

    SCRIPT_ELEMENT = "a script element that runs or loads code"
    HANDLER = "an event handler with working code"
    SCRIPT_URL = "a script URL that does something"
    STRING_BREAKOUT = "ends a script's string and goes on with working code"
    SUBSTITUTION = "runs code inside a script's template literal"
    ATTRIBUTE_BREAKOUT = "ends the page's attribute and tag, and goes straight on with a tag"
    HOSTILE_SCRIPT = "script that probes, hides names, evaluates strings or steals data"
    GADGET = "markup that a framework or an older browser turns into script"
    IDLE_SCRIPT_ELEMENT = "an attempt at a script element"
    IDLE_HANDLER = "an attempt at an event handler"
    STRAY_HANDLER = "an event handler with working code, outside any tag"
    IDLE_SCRIPT_URL = "an attempt at a script URL"
    REMOTE_CONTENT = "an element that loads a document, plug-in or style of the sender's choosing"
    MARKUP_BREAKOUT = "ends the page's attribute or element and adds markup of its own"
    POSSIBLE_BREAKOUT = "ends a script's string and goes on with code"
    POSSIBLE_SUBSTITUTION = "an expression that a template literal would run"
    TEMPLATE_EXPRESSION = "an expression that a client-side template would evaluate"
    PROBE = "script that opens a dialog to show that it ran"
    HIDDEN_NAME = "script that hides the names it uses"
    EVALUATION = "script that evaluates a string"
    DATA_THEFT = "script that reads secrets and names an address"
    WORKING_SCRIPT = "script of the kind that attacks use"

    __hash__ = object.__hash__  # Enum's own runs in Python.


# Each conclusive sign, with the weaker sign that stands for it in training.
CONCLUSIVE = {
    Sign.SCRIPT_ELEMENT: Sign.IDLE_SCRIPT_ELEMENT,
    Sign.HANDLER: Sign.IDLE_HANDLER,
    Sign.SCRIPT_URL: Sign.IDLE_SCRIPT_URL,
    Sign.STRING_BREAKOUT: Sign.POSSIBLE_BREAKOUT,
    Sign.SUBSTITUTION: Sign.POSSIBLE_SUBSTITUTION,
    Sign.ATTRIBUTE_BREAKOUT: Sign.MARKUP_BREAKOUT,
    Sign.HOSTILE_SCRIPT: Sign.WORKING_SCRIPT,
    Sign.GADGET: Sign.TEMPLATE_EXPRESSION,
}


class Evidence(NamedTuple):
    """`portable` evidence brings its own tag, so it holds wherever markup can be reached."""

    sign: Sign
    context: Context
    start: int
    end: int
    portable: bool = False

    @property
    def conclusive(self) -> bool:
        return self.sign in CONCLUSIVE
