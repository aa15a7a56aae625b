"""Names that browsers know, listed from Chromium itself and from older browsers' manuals."""

from importlib.resources import files


def _names(file: str) -> frozenset[str]:
    return frozenset((files(__name__) / file).read_text("utf-8").split())


EVENTS = _names("events.txt") | _names("legacy_events.txt")
ELEMENTS = _names("elements.txt")
# Patterns for re and RE2: an attribute that AngularJS, Vue, Alpine, htmx or Knockout evaluates, and
# the start of one whose name Vue evaluates.
DIRECTIVE = r"(?:(?:data-)?(?:ng|v|x|hx)-[a-z0-9:.-]+|data-bind|[@:][a-z:.-]+)"
COMPUTED_DIRECTIVE = r"[@:#]\[[a-z_$(]"
