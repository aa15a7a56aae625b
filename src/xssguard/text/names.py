"""Names that are special to a browser or an attacker, for every layer that seeks them."""

# Elements whose content is text to the HTML parser, up to their own end tag.
RAW_TEXT_ELEMENTS = (
    "iframe",
    "noembed",
    "noframes",
    "noscript",
    "script",
    "style",
    "textarea",
    "title",
    "xmp",
)

DIALOGS = ("alert", "confirm", "prompt")
# What an attack calls to show that it ran.
PROBES = (*DIALOGS, "eval")
EVALUATORS = ("eval", "Function", "execScript")
TIMERS = ("setTimeout", "setInterval", "setImmediate")
# The global object's own names.
WINDOWS = ("window", "self", "top", "parent", "frames", "globalThis", "this")


def any_of(*patterns: str) -> str:
    return "(?:" + "|".join(patterns) + ")"


PROBE = any_of(*PROBES)
RAW_TEXT_ELEMENT = any_of(*RAW_TEXT_ELEMENTS)
