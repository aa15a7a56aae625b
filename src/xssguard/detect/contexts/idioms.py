"""The ways in which a short script gives away that it is an attack and not a program.

These patterns read a script's tokens with no spaces, comments or escapes between them.
"""

import re
from functools import cache

from xssguard.text.names import DIALOGS, EVALUATORS, TIMERS, WINDOWS, any_of

_GLOBAL = any_of(*WINDOWS)
_Q = r"""["'`]"""


def _global(names: str) -> str:
    return rf"(?<![\w$.])(?:(?:{_GLOBAL}\.)?(?:{names})|{_GLOBAL}\[{_Q}(?:{names}){_Q}\])(?![\w$])"


def _member(names: str) -> str:
    return rf"(?:\.(?:{names})\b|\[{_Q}(?:{names}){_Q}\])"


_DIALOG = _global(any_of(*DIALOGS))
_EVAL = _global(any_of(*EVALUATORS))
_TIMER = _global(any_of(*TIMERS))
_COOKIE = rf"document{_member('cookie')}"
_PROBED = rf"(?:\d+|/\w+/|{_Q}(?:\d+|(?i:xss)){_Q}|document{_member('domain')}|{_COOKIE}|origin)"
_CALL = r"\)*+(?:\?\.)?\("
_CALLERS = _member("every|filter|find|findIndex|forEach|map|replace|some")
_TEXT = rf"(?:{_Q}|\[|/|name\b|window\.name|location\b|atob\(|unescape\(|String\b)"
_ADDRESS = rf"{_Q}(?:https?:)?//[^\"'`]*+{_Q}"

_IDIOMS = (
    # Probes: a dialog that shows nothing of use, or is called in a roundabout way.
    rf"{_DIALOG}{_CALL}{_PROBED}\)",
    rf"{_DIALOG}(?:`|{_member('apply|bind|call')})",
    rf"(?:\]|{_Q}){_CALLERS}\((?:/\./,)?(?:{_DIALOG}|{_EVAL})\)",
    rf"\({_PROBED}\){_member('then')}\({_DIALOG}\)",
    rf"document{_member('write|writeln')}\({_COOKIE}",
    rf"(?:onerror|valueOf|toString|hasInstance\]?)[\"'\]]*[=:](?:{_DIALOG}|{_EVAL})",
    rf"(?<![\w$])(?P<alias>[\w$]++)={_DIALOG}[,;](?P=alias)\(",
    rf"Reflect{_member('apply')}\({_DIALOG}",
    # A string, or text that the sender controls, is run as code.
    rf"(?:{_EVAL}|{_TIMER}){_CALL}{_TEXT}",
    rf"{_EVAL}{_member('call')}?`|\]:{_EVAL}",
    rf"{_member('constructor')}(?:`|\({_TEXT}.*\)\(\))",
    rf"{_member('apply|bind|call')}`[^`]*\$\{{",
    rf"(?<![\w$.])import ?\((?:{_Q}(?:data:|[/\\]{{2}})|name\b|location\b|atob\()",
    rf"\Aimport ?\({_ADDRESS}",
    rf"location={_Q}javascript:",
    # A secret is joined to an address.
    rf"{_ADDRESS}.{{0,80}}(?:{_COOKIE}|outerHTML)",
    rf"{_ADDRESS}(?:\+|,\{{body:).{{0,40}}(?:localStorage|sessionStorage|password\W+value)",
)


@cache
def _pattern() -> re.Pattern[str]:
    """Compiled when first needed, because that takes 10 ms of start-up."""
    return re.compile("|".join(_IDIOMS))


def is_attack_idiom(tokens: str) -> bool:
    return _pattern().search(tokens) is not None
