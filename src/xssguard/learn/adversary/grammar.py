"""One attack for a page context: a way out of the context, then something that runs."""

from collections.abc import Callable
from dataclasses import replace

from xssguard.learn.adversary import scripts, vectors, words
from xssguard.learn.adversary.attempts import ATTEMPTS
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.pieces import Piece, Role, Sample, literal
from xssguard.verdict import Context

Built = tuple[str, list[Piece]]

RAW_TEXT_TAGS = ("textarea", "title", "noscript", "xmp")
_OPERATORS = ("-", "+", "*", "/", "%", "^", "|", "&", "<", "==", " in ", " instanceof ")
# What closes the code around the string, and what mends the rest of the line.
_STATEMENT_EXITS = (
    (";", "//"),
    (";", ";//"),
    ("; ", "; var {v}={q}"),
    (";", ";{q}"),
    ("\n", "\n//"),
    (");", "//"),
    (");", ";({q}"),
    ("});", "//"),
    ("});", ";({{{v}:{q}"),
)


def _lead(c: Choices) -> str:
    """The honest start of a value."""
    return c.pick("lead", ("", "", "", words.word(c), words.number(c), words.token(c, 1, 4)))


def _markup_after(way_out: list[Piece], c: Choices) -> Built:
    family, markup = vectors.vector(c)
    tail = c.pick("tail", ("",) * 7 + ("<!--", "//", '<a title="'))
    return family, [literal(_lead(c)), *way_out, *markup, *([literal(tail)] if tail else [])]


def _html(c: Choices) -> Built:
    way_out = c.pick("html-exit", ("",) * 8 + ("</p>", "</div>", "<", ">"))
    return _markup_after([literal(way_out)], c)


def _new_attribute(quote: str, c: Choices) -> Built:
    event = vectors.any_event(c)
    extra = "autofocus" if event == "onfocus" else c.choice(("", "", "", "style=display:block"))
    pieces = [*vectors.attributes(extra, c), *vectors.handler(event, c)]
    ending = c.pick("attribute-ending", ("open", "spare", "gap", "close"))
    if quote and ending == "open":
        pieces[-1] = replace(pieces[-1], quote=quote, left_open=True)
    elif quote and ending == "spare":
        spare = Piece(Role.VALUE, quote=quote, left_open=True)
        pieces += vectors.attribute(words.token(c, 1, 3), spare)
    elif ending == "close":
        pieces.append(literal(">"))
    elif quote:
        pieces.append(literal(c.choice((" ", " //"))))
    return "new-attribute", [literal(_lead(c) + quote if quote else _lead(c) or "x"), *pieces]


def _attribute(c: Choices) -> Built:
    quote = c.pick("attribute-quote", '""\'')
    if c.pick("stay-in-tag", (True, False)):
        return _new_attribute(quote, c)
    way_out = c.pick("attribute-exit", ("{q}>", "{q}>", "{q}/>", "{q} >", "'\">", "{q}></a>"))
    return _markup_after([literal(way_out.format(q=quote))], c)


def _bare_attribute(c: Choices) -> Built:
    if c.pick("stay-in-bare-tag", (True, True, False)):
        return _new_attribute("", c)
    return _markup_after([literal(c.choice((">", " >", "/>")))], c)


def _raw_text(c: Choices) -> Built:
    tags = [c.pick("raw-text", RAW_TEXT_TAGS)]
    if c.chance(0.2):
        tags += c.sample((*RAW_TEXT_TAGS, "style", "script", "noembed", "template"), 3)
    return _markup_after([piece for tag in tags for piece in vectors.closing(tag)], c)


def _comment(c: Choices) -> Built:
    return _markup_after([literal(c.pick("comment-exit", ("-->", "-->", "--!>", "'\"-->")))], c)


def _string_exit(quote: str, c: Choices) -> Built:
    kind = c.pick("string-exit", ("operator", "statement") * 3 + ("element", "list"))
    if kind == "element":
        return _markup_after([literal(c.choice(("", quote))), *vectors.closing("script")], c)
    if kind == "operator":
        before = c.pick("operator", _OPERATORS)
        after = c.choice((before + quote, before + quote, "+" + quote, "//"))
        code = scripts.operand(c)
    elif kind == "list":
        before = after = c.pick("list", (",", f",{c.choice(words.NOUNS)}:"))
        after, code = after + quote, scripts.operand(c)
    else:
        before, after = c.pick("statement-exit", _STATEMENT_EXITS)
        after = after.format(q=quote, v=words.identifier(c))
        code = scripts.statements(c).removesuffix("//")
    return f"string-{kind}", [
        literal(_lead(c) + quote + before),
        Piece(Role.CODE, code),
        literal(after),
    ]


def _script_string(c: Choices) -> Built:
    return _string_exit(c.pick("string-quote", "\"'"), c)


def _template_literal(c: Choices) -> Built:
    if c.pick("substitute", (True, True, False)):
        code = Piece(Role.CODE, scripts.operand(c))
        return "substitution", [literal(_lead(c) + "${"), code, literal("}")]
    code = Piece(Role.CODE, scripts.operand(c))
    operator = c.choice("-+*;")
    return "string-operator", [literal(f"{_lead(c)}`{operator}"), code, literal(f"{operator}`")]


def _script(c: Choices) -> Built:
    return "bare-script", [Piece(Role.CODE, scripts.hostile_statements(c))]


def _url(c: Choices) -> Built:
    kind = c.pick("url", ("script",) * 4 + ("disguised", "document"))
    if kind == "document":
        return "nested-document", [literal(vectors.document_url(c))]
    scheme = "javascript:" + (f"//{words.host(c)}/%0A" if kind == "disguised" else "")
    return "script-url", [Piece(Role.CODE, scripts.statements(c), scheme)]


def _css(c: Choices) -> Built:
    return _markup_after([literal(c.choice(("", "red}", ";}"))), *vectors.closing("style")], c)


_BUILDERS: dict[Context, Callable[[Choices], Built]] = {
    Context.HTML: _html,
    Context.ATTRIBUTE: _attribute,
    Context.BARE_ATTRIBUTE: _bare_attribute,
    Context.RAW_TEXT: _raw_text,
    Context.COMMENT: _comment,
    Context.SCRIPT_STRING: _script_string,
    Context.TEMPLATE_LITERAL: _template_literal,
    Context.SCRIPT: _script,
    Context.URL: _url,
    Context.CSS: _css,
}
_WEIGHTED = (
    *_BUILDERS,
    *(Context.HTML, Context.ATTRIBUTE, Context.SCRIPT_STRING) * 2,
    Context.SCRIPT,
    Context.URL,
)


def runnable_attack(c: Choices) -> Sample:
    """Well-formed, and meant to run in Chromium. Only the oracle can say that it does."""
    context = c.pick("context", _WEIGHTED)
    family, pieces = _BUILDERS[context](c)
    return Sample(
        pieces=tuple(pieces),
        context=context,
        family=family,
        hostile_code=context is Context.SCRIPT,
        decisions=c.decisions,
    )


def attempt(c: Choices) -> Sample:
    family = c.pick("attempt", (*ATTEMPTS, "probe", "old-browser"))
    context, pieces = ATTEMPTS[family](c)
    return Sample(pieces=tuple(pieces), context=context, family=family, confirmable=False)


def attack(c: Choices) -> Sample:
    return attempt(c) if c.chance(0.22) else runnable_attack(c)
