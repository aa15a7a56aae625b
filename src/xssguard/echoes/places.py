"""The context of a place in a page, and whether what came back there could have left it."""

import html
import re
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import unquote

import nh3

from xssguard.detect.vocabulary import ELEMENTS
from xssguard.echo import EchoContext, EchoState
from xssguard.echoes.code import place_in_script
from xssguard.echoes.document import FOLLOWED, SCRIPT_SOURCES, Spot, script_url_code, spots
from xssguard.echoes.locating import Occurrence

_TAG_REACH = 16 * 1024
_TAG_NAME = re.compile(r"<[!/]?([\w-]*+)")
_USUAL_TAGS = ELEMENTS | nh3.ALLOWED_TAGS | {"--", "doctype"}
_ADDRESS = re.compile(r"[/#?]|(?:https?|mailto|tel):", re.IGNORECASE)
_SPACES = " \t\n\r\f"
_TELLING = frozenset("<>\"'`\\")
# Escapers leave these as they are, except those made for the very place.
_NO_USUAL_ESCAPER = (
    EchoContext.SCRIPT_COMMENT,
    EchoContext.SCRIPT_REGEX,
    EchoContext.TEMPLATE_LITERAL,
)


class Wall(NamedTuple):
    """One thing that holds a value in: the marks that end it, once `undo` has been applied."""

    context: EchoContext
    ends: str
    undo: Callable[[str], str] = str


def walls_of(spot: Spot | None, marker: str, before: str) -> list[Wall]:
    """From the outermost to the innermost. `before` is the page's source up to the marker."""
    if spot is None:
        return [Wall(EchoContext.HTML, "<")]
    if spot.is_comment:
        return [Wall(EchoContext.COMMENT, ">")]
    if spot.is_name:
        return [Wall(EchoContext.ATTRIBUTE_NAME, "")]
    if spot.attribute is not None:
        return _attribute_walls(spot, marker, before)
    if spot.is_code:
        inner = script_walls(spot.text, marker)
        return [Wall(inner[0].context if inner else EchoContext.SCRIPT, "<"), *inner]
    if spot.is_raw_text:
        return [Wall(EchoContext.CSS if spot.element == "style" else EchoContext.RAW_TEXT, "<")]
    return [Wall(EchoContext.HTML, "<")]


def script_walls(code: str, marker: str, undo: Callable[[str], str] = str) -> list[Wall]:
    place = place_in_script(code, code.index(marker))
    if place is None:
        return []
    escapable = place.ends and place.context is not EchoContext.SCRIPT_COMMENT
    return [Wall(place.context, place.ends + "\\" if escapable else place.ends, undo)]


def _attribute_walls(spot: Spot, marker: str, before: str) -> list[Wall]:
    opening = rf"""(?i)[\s/"']{re.escape(spot.attribute or "")}\s*+=\s*+(["']?)"""
    quote = "".join(re.findall(opening, before[-_TAG_REACH:])[-1:])
    context = EchoContext.CSS if spot.attribute == "style" else EchoContext.ATTRIBUTE
    own = Wall(context, quote) if quote else Wall(EchoContext.BARE_ATTRIBUTE, _SPACES + ">")
    address = (spot.element, spot.attribute)
    if spot.is_code:
        inner = script_walls(spot.text, marker, html.unescape)
        return [own, *(wall._replace(context=EchoContext.HANDLER) for wall in inner)]
    if address in FOLLOWED and (code := script_url_code(spot.text)):
        inner = script_walls(code, marker, lambda text: unquote(html.unescape(text)))
        return [own, *(wall._replace(context=EchoContext.URL) for wall in inner)]
    if address in FOLLOWED | SCRIPT_SOURCES:
        is_whole = spot.text.lstrip().startswith(marker)
        return [own, Wall(EchoContext.URL, "" if is_whole else quote or ">")]
    if spot.attribute == "srcdoc":
        inside = next(spots(spot.text, marker), None)
        walls = walls_of(inside, marker, spot.text.partition(marker)[0])
        return [own, *(Wall(EchoContext.SRCDOC, w.ends, _after_references(w.undo)) for w in walls)]
    return [own]


def _after_references(undo: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: undo(html.unescape(text))


def judge_walls(
    walls: list[Wall], needle: str, occurrence: Occurrence, *, is_attack: bool
) -> tuple[EchoContext, EchoState] | None:
    """None if nothing that was sent shows how the place is escaped."""
    states = [_judge_wall(wall, needle, occurrence, is_attack=is_attack) for wall in walls]
    if EchoState.UNESCAPED in states:
        is_bare = (
            states[0] is EchoState.UNESCAPED and walls[0].context is EchoContext.BARE_ATTRIBUTE
        )
        return walls[0 if is_bare else -1].context, EchoState.UNESCAPED
    return (walls[-1].context, EchoState.ESCAPED) if EchoState.ESCAPED in states else None


def _judge_wall(
    wall: Wall, needle: str, occurrence: Occurrence, *, is_attack: bool
) -> EchoState | None:
    marks = [(sent, wall.undo(returned)) for sent, returned in occurrence.marks]
    if not wall.ends:
        return _judge_open_place(wall.context, needle, marks)
    ending = [(sent, returned) for sent, returned in marks if sent[0] in wall.ends]
    # Only a script knows backslashes. Elsewhere, a mark is there whatever stands before it.
    in_script = "\\" in wall.ends
    raw = {sent for sent, back in ending if back == sent or (not in_script and back[-1:] == sent)}
    raw -= _harmless(wall, needle, marks, is_attack=is_attack)
    if raw:
        return EchoState.UNESCAPED
    if wall.context in _NO_USUAL_ESCAPER and wall.ends != "<" and not ending:
        # Escaping for HTML, or none, leaves what would end these.
        telling = [(sent, returned) for sent, returned in marks if sent in _TELLING]
        if telling and not any(returned.startswith(("\\", "%")) for _, returned in telling):
            return EchoState.UNESCAPED
    return EchoState.ESCAPED if any(sent != returned for sent, returned in ending) else None


def _harmless(
    wall: Wall, needle: str, marks: list[tuple[str, str]], *, is_attack: bool
) -> set[str]:
    """The marks that came back as sent, and still show no hole."""
    harmless = set()
    if wall.ends == "*/" and ("*/" not in needle or not {("*", "*"), ("/", "/")} <= {*marks}):
        harmless |= {"*", "/"}
    if "${" not in needle or ("{", "{") not in marks:
        harmless.add("$")
    if wall.ends == "<" and wall.context is not EchoContext.HTML and ("/", "\\/") in marks:
        harmless.add("<")  # The element cannot be ended without a slash.
    # A sanitiser lets usual tags through on purpose, and escapes or drops the rest.
    is_usual = all(name.lower() in _USUAL_TAGS for name in _TAG_NAME.findall(needle))
    if wall.context is EchoContext.HTML and is_usual:
        is_cleaned = any(sent == "<" and returned != sent for sent, returned in marks)
        harmless |= {"<"} if is_cleaned or not is_attack else set()
    return harmless


def _judge_open_place(
    context: EchoContext, needle: str, marks: list[tuple[str, str]]
) -> EchoState | None:
    """Escaping cannot protect code, a name, or the start of an address."""
    if context is EchoContext.URL and _ADDRESS.match(needle):
        return None  # The application may have checked its scheme.
    telling = [returned for sent, returned in marks if sent in _TELLING or sent == ":"]
    if not telling:
        return None
    is_encoded = all(returned.startswith("%") or not returned for returned in telling)
    return EchoState.ESCAPED if is_encoded else EchoState.UNESCAPED
