"""The text, attributes and names of an XML document. External entities are never fetched."""

import html
import re
from collections import Counter
from xml.parsers import expat

from xssguard import costs
from xssguard.inputs.collector import Collector, extend_path
from xssguard.inputs.fields import Field
from xssguard.inputs.privacy import Family
from xssguard.limits import PastLimitError
from xssguard.verdict import GapKind, Place

_SPACE = " \t\r\n"
_ENTITY = re.compile(r"""<!ENTITY\s++(?=([^\s"'%<]++)\s++(?:"([^"]*+)"|'([^']*+)'))""")
_ATTRIBUTES = re.compile(r"""(?<!\s)(?:\s++[^\s<>=]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'))++""")
_REFERENCE = re.compile(r"&([^\s&;#]++);")
_CHARACTER_REFERENCE = re.compile(r"&#(x?)0*+([0-9A-Fa-f]{1,7});")
_POSITIONAL = re.compile(r"(?:\w++:)?(?:arg|in|param|value|string)\d*+\Z")
_AMPLIFICATION_ERROR = 43  # XML_ERROR_AMPLIFICATION_LIMIT_BREACH
_RENDERED_NAMESPACE = re.compile(r"w3\.org/(?:1999/xhtml|2000/svg|1998/Math|1999/XSL)")
_RENDERED_ELEMENTS = frozenset(
    {"base", "embed", "frame", "html", "iframe", "math", "object", "script", "style", "svg"}
)
# An HTML parser ends such a comment at once, and reads what follows as markup.
_HIDDEN_FROM_XML = re.compile(r"<!---?>")


def read_xml(text: str, out: Collector) -> bool:
    """Returns whether the fields are the whole story: the document parses, and is no page."""
    if "<!ENTITY" in text:
        out.count_text(expansion := _expansion(text, out))
        out.count_unpacked(expansion)
    # Expat builds all of a tag's attributes before a handler could count them.
    if text.count("=") > out.extras_left and any(
        run[0].count("=") > out.extras_left for run in _ATTRIBUTES.finditer(text)
    ):
        raise PastLimitError(GapKind.TOO_MANY_FIELDS)
    document = _Document(out)
    parser = expat.ParserCreate()
    parser.buffer_text = parser.ordered_attributes = parser.specified_attributes = True
    parser.StartElementHandler = document.start
    parser.EndElementHandler = document.end
    parser.CharacterDataHandler = document.text.append
    parser.CommentHandler = document.aside
    parser.ProcessingInstructionHandler = document.instruction
    parser.StartDoctypeDeclHandler = document.declaration
    parser.EntityDeclHandler = document.declaration
    parser.AttlistDeclHandler = document.declaration
    parser.NotationDeclHandler = document.declaration
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        if error.code == _AMPLIFICATION_ERROR:
            raise PastLimitError(GapKind.TOO_LARGE) from None
        parser.buffer_text = False  # Hands over the text that came before the fault.
        document.flush()
        return False
    return not document.renderable and not _HIDDEN_FROM_XML.search(text)


class _Document:
    def __init__(self, out: Collector) -> None:
        self.text: list[str] = []
        self.renderable = False
        self._out = out
        self._open = [""]
        self._families = [Family(None, False)]
        # An element's text content runs on across its children, and may be read without theirs.
        self._all_text: list[str] = []
        self._own_text: list[list[str]] = [[]]
        self._first_pieces: list[int] = []
        self._paths: dict[tuple[str, str], str] = {}

    def start(self, name: str, attributes: list[str]) -> None:
        self.flush()
        self._out.count_extra()
        self._out.check_depth(len(self._open))
        path = self._path(self._open[-1], ".", name)
        self._open.append(path)
        is_positional = _POSITIONAL.match(name) is not None
        self._families.append(Family(self._families[-1], is_positional, attributes[1::2]))
        self._out.notes.append(self._families[-1])
        self._own_text.append([])
        self._first_pieces.append(len(self._all_text))
        if name.rpartition(":")[2].lower() in _RENDERED_ELEMENTS:
            self.renderable = True
        for key, value in zip(attributes[::2], attributes[1::2], strict=True):
            self._out.count_pair()
            self._out.fields.append(Field(Place.XML, self._path(path, ".@", key), value))
            if key[:2].lower() == "on" or _RENDERED_NAMESPACE.search(value):
                self.renderable = True

    def end(self, name: str) -> None:
        self.flush()
        path, own = self._open.pop(), self._own_text.pop()
        first = self._first_pieces.pop()
        self._families.pop()
        is_mixed = any(piece.strip(_SPACE) for piece in own)
        if is_mixed and len(own) > 1:
            self._join(path, own)
        # The root's text holds every other's, but a break-out counts only from a value's start.
        if len(self._all_text) - first > max(len(own), 1) and (is_mixed or not self._first_pieces):
            self._join(path, self._all_text[first:])

    def _join(self, path: str, pieces: list[str]) -> None:
        text = "".join(pieces)
        self._out.budget.spend(len(pieces) * costs.CUT_TEXT + len(text) * costs.CUT_BYTE)
        self._out.add_extra(Field(Place.XML, path, text, joined=True, needs_proof=True))

    def flush(self) -> None:
        text = "".join(self.text)
        self.text.clear()
        if text:
            self._all_text.append(text)
            self._own_text[-1].append(text)
        if text.strip(_SPACE):
            self._out.count_pair()
            self._out.fields.append(Field(Place.XML, self._open[-1], text))
            for family in self._families[-2:]:
                family.texts.append(text)

    def aside(self, text: str) -> None:
        self._out.add_extra(Field(Place.XML, self._open[-1], text))

    def instruction(self, target: str, text: str) -> None:
        self.renderable |= target == "xml-stylesheet"
        self.aside(text)

    def declaration(self, *parts: str | int | None) -> None:
        for part in parts:
            if isinstance(part, str):
                self.renderable |= _RENDERED_NAMESPACE.search(part) is not None
                self.aside(part)

    def _path(self, parent: str, mark: str, name: str) -> str:
        path = self._paths.get((parent, mark + name))
        if path is None:
            path = self._paths[parent, mark + name] = extend_path(parent, mark + name)
            self._out.fields.append(Field(Place.XML, path, name, True))
        return path


def _expansion(text: str, out: Collector) -> int:
    """At least as many characters as entities will add, worked out before Expat expands any.

    Expat's own guard allows a hundredfold growth, and older releases overflow the C stack on a
    long chain of entities.
    """
    lengths: Counter[str] = Counter()
    uses: dict[str, Counter[str]] = {}
    for match in _ENTITY.finditer(text):
        out.count_extra()
        value = _CHARACTER_REFERENCE.sub(_character, match[2] or match[3] or "")
        lengths[match[1]] += len(value)
        uses.setdefault(match[1], Counter()).update(_references(value, out))

    sizes: dict[str, int] = {}
    heights: dict[str, int] = {}
    for root in uses:
        trail = [(root, iter(uses[root]))]
        while trail:
            out.check_depth(len(trail))  # This also ends a cycle.
            name, remaining = trail[-1]
            inner = next((n for n in remaining if n in uses and n not in sizes), None)
            if inner is not None:
                trail.append((inner, iter(uses[inner])))
                continue
            trail.pop()
            heights[name] = 1 + max((heights.get(n, 0) for n in uses[name]), default=0)
            out.check_depth(heights[name])
            sizes[name] = lengths[name] + _total(uses[name], sizes)
            if sizes[name] > out.text_left:
                raise PastLimitError(GapKind.TOO_LARGE)
    return _total(_references(text, out), sizes)


def _references(text: str, out: Collector) -> Counter[str]:
    counts: Counter[str] = Counter()
    for match in _REFERENCE.finditer(text):
        out.count_extra()
        counts[match[1]] += 1
    return counts


def _total(counts: Counter[str], sizes: dict[str, int]) -> int:
    return sum(count * sizes.get(name, 0) for name, count in counts.items())


def _character(match: re.Match[str]) -> str:
    return html.unescape(f"&#{match[1]}{match[2]};")
