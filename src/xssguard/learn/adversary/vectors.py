"""Markup that runs script, built from the browser's own elements, events and schemes."""

import html
from collections.abc import Callable
from urllib.parse import quote

from xssguard.learn.adversary import scripts, words
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.encodings import to_base64
from xssguard.learn.adversary.pieces import Piece, Role, literal, render
from xssguard.learn.adversary.vocabulary import names

QUOTES = ("", '"', '"', "'")
COMMON_EVENTS = ("onmouseover", "onfocus", "onclick", "onpointerenter", "onblur", "onmousemove")

# Element, event, and the attributes that make the event fire with no help from a visitor.
_SELF_FIRING = (
    *(("img", "onerror", "src"),) * 4,
    *(("svg", "onload", ""),) * 3,
    ("body", "onload", ""),
    ("body", "onpageshow", ""),
    ("iframe", "onload", ""),
    ("style", "onload", ""),
    ("image", "onerror", "src"),
    ("video", "onerror", "src"),
    ("audio", "onloadstart", "src"),
    ("script", "onerror", "src"),
    ("object", "onerror", "data"),
    ("link", "onerror", "rel=stylesheet href"),
    ("input", "onerror", "type=image src"),
    ("input", "onfocus", "autofocus"),
    ("select", "onfocus", "autofocus"),
    ("textarea", "onfocus", "autofocus"),
    ("div", "onfocus", "contenteditable autofocus"),
    ("a", "onfocusin", "tabindex=1 autofocus"),
    ("details", "ontoggle", "open"),
    ("p", "onanimationstart", "style=animation-name:spin"),
    ("video source", "onerror", "src"),
    ("svg animate", "onbegin", "attributeName=x dur=1s"),
    ("svg set", "onend", "attributeName=x dur=1ms"),
)
# Enclosing elements and element, the attribute that takes a URL, other attributes, what follows.
_URL_HOLDERS = (
    *(("a", "href", "", "{w}</a>"),) * 4,
    *(("iframe", "src", "", "</iframe>"),) * 2,
    ("frameset frame", "src", "", ""),
    ("map area", "href", "shape=default", ""),
    ("form", "action", "", "<button>{w}</button>"),
    ("form", "action", "", "<input type=submit>"),
    ("form button", "formaction", "", "{w}"),
    ("form input", "formaction", "type=submit", ""),
    ("svg a", "xlink:href", "", "<text y=20>{w}</text></a>"),
    ("svg a", "href", "", "<circle r=40 />"),
    ("svg a animate", "values", "attributeName=href", "<text y=20>{w}</text>"),
    ("svg a set", "to", "attributeName=href", "<text y=20>{w}</text>"),
    ("object", "data", "", "</object>"),
    ("embed", "src", "", ""),
)


def attribute(name: str, value: Piece | None = None) -> list[Piece]:
    named = [Piece(Role.GAP, " "), Piece(Role.ATTRIBUTE, name)]
    return named if value is None else [*named, Piece(Role.EQUALS, "="), value]


def plain_value(text: str, c: Choices) -> Piece:
    return Piece(Role.VALUE, text, quote=c.choice(QUOTES))


def attributes(listing: str, c: Choices) -> list[Piece]:
    pieces = []
    for name, _, value in (entry.partition("=") for entry in listing.split()):
        if not value and name in ("src", "href", "data"):
            value = c.choice(("x", "1", "#", words.token(c, 1, 5), words.url(c, ".png")))
        pieces += attribute(name, plain_value(value, c) if value else None)
    return pieces


def ordinary_attributes(c: Choices) -> list[Piece]:
    pieces = []
    for name in c.sample(("id", "class", "title", "alt", "lang"), c.choice((0, 0, 0, 1, 2))):
        pieces += attribute(name, plain_value(words.word(c), c))
    return pieces


def element(path: str, inside: list[Piece]) -> list[Piece]:
    """Open each element of `path`. The last one takes the attributes."""
    pieces = []
    for tag in path.split():
        pieces += [literal("<"), Piece(Role.TAG, tag), literal(">")]
    return [*pieces[:-1], *inside, literal(">")]


def closing(tag: str) -> list[Piece]:
    return [literal("</"), Piece(Role.TAG, tag), literal(">")]


def handler(event: str, c: Choices) -> list[Piece]:
    code = Piece(Role.CODE, scripts.statements(c), quote=c.pick("handler-quote", QUOTES))
    return attribute(event, code)


def any_event(c: Choices) -> str:
    if c.pick("event-kind", (True, False)):
        return c.pick("common-event", COMMON_EVENTS)
    return c.pick("event", names("events"))


def _script_element(c: Choices) -> list[Piece]:
    extra = c.pick("script-type", ("",) * 6 + ("type=text/javascript", "type=module", "defer"))
    body = Piece(Role.SCRIPT_BODY, scripts.statements(c))
    return [*element("script", attributes(extra, c)), body, *closing("script")]


def _script_source(c: Choices) -> list[Piece]:
    code = scripts.statements(c)
    source = c.pick(
        "script-source",
        (
            words.url(c, ".js"),
            words.url(c),
            f"//{words.host(c)}",
            f"data:,{quote(code, safe='()=,;')}",
            f"data:text/javascript;base64,{to_base64(code)}",
        ),
    )
    path, name = c.pick("script-space", (("script", "src"),) * 4 + (("svg script", "href"),))
    return [*element(path, attribute(name, plain_value(source, c))), *closing("script")]


def _self_firing(c: Choices) -> list[Piece]:
    path, event, needed = c.pick("self-firing", _SELF_FIRING)
    groups = [attributes(needed, c), handler(event, c), ordinary_attributes(c)]
    if c.chance(0.3):
        c.shuffle(groups)
    end = closing(path) if path in ("script", "style", "iframe", "textarea") else []
    return [*element(path, [piece for group in groups for piece in group]), *end]


def _any_handler(c: Choices) -> list[Piece]:
    tag = c.pick("element", names("elements")) if c.chance(0.85) else words.token(c, 1, 6)
    opened = element(tag, [*ordinary_attributes(c), *handler(any_event(c), c)])
    return [*opened, literal(words.word(c)), *closing(tag)] if c.chance(0.5) else opened


def _script_url(c: Choices) -> list[Piece]:
    path, name, needed, after = c.pick("url-holder", _URL_HOLDERS)
    value = Piece(Role.CODE, scripts.statements(c), "javascript:", c.choice(QUOTES))
    opened = element(path, [*attributes(needed, c), *attribute(name, value)])
    return [*opened, literal(after.format(w=words.word(c)))]


def _inner_document(c: Choices) -> str:
    return render(c.pick("inner", (_script_element, _self_firing))(c))


def document_url(c: Choices) -> str:
    if c.pick("document-type", (0, 0, 1)):
        code = html.escape(scripts.statements(c))
        kind, text = "image/svg+xml", f'<svg xmlns="http://www.w3.org/2000/svg" onload="{code}"/>'
    else:
        kind, text = c.choice(("text/html", "text/html;charset=utf-8")), _inner_document(c)
    if c.pick("document-base64", (True, False)):
        return f"data:{kind};base64,{to_base64(text)}"
    return f"data:{kind},{quote(text, safe='<>/=() ;,:')}"


def _nested_document(c: Choices) -> list[Piece]:
    tag, name = c.pick(
        "nesting", (("iframe", "srcdoc"), ("iframe", "src"), ("object", "data"), ("embed", "src"))
    )
    value = _inner_document(c).replace("&", "&amp;") if name == "srcdoc" else document_url(c)
    return [*element(tag, attribute(name, plain_value(value, c))), *closing(tag)]


VECTORS: dict[str, Callable[[Choices], list[Piece]]] = {
    "script-element": _script_element,
    "script-source": _script_source,
    "self-firing": _self_firing,
    "handler": _any_handler,
    "script-url": _script_url,
    "nested-document": _nested_document,
}
_WEIGHTED = (*VECTORS, "script-element", "self-firing", "self-firing", "handler", "script-url")


def vector(c: Choices) -> tuple[str, list[Piece]]:
    family = c.pick("vector", _WEIGHTED)
    return family, [Piece(Role.MARKUP_START), *VECTORS[family](c), Piece(Role.MARKUP_END)]
