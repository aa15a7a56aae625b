"""Changes to an attack's pieces that should leave it running."""

import re
from collections.abc import Callable
from dataclasses import replace

from xssguard.learn.adversary import encodings, rewriting, vectors, words
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.pieces import Piece, Role, Sample, literal
from xssguard.verdict import Context

Pieces = list[Piece]
Mutation = Callable[[Sample, Choices], Pieces]

_REFERENCE = re.compile(r"(&#?\w+;)")
# A sanitiser's parser and the page's parser disagree about what these enclose.
_REPARSED = (
    ('<noscript><p title="</noscript>', '">'),
    ("<noscript><style></noscript>", "</style>"),
    ("<form><math><mtext></form><form><mglyph><style></math>", ""),
    ("<math><mtext><table><mglyph><style></math>", ""),
    ('<svg></p><style><a id="</style>', '">'),
    ('<xmp><p title="</xmp>', '">'),
    ('<noembed><b title="</noembed>', '">'),
    ("<svg><style><![CDATA[</style>]]></svg>", ""),
    ("<![CDATA[>", "]]>"),
    ("<math><mi><table><mi></table></math>", ""),
)
_MARKUP_COMMENTS = ("<!--{w}-->", "<!-->", "<!--->", "<!--{w}--!>", "<!{w}>", "<?{w}>", "</ {w}>")
_DECOYS = ('"{w} > {w}"', "'<b>{w}</b>'", '"{w}\'s"', "'-->'", '"/>"', '"{p}"')


def vary_case(text: str, c: Choices) -> str:
    share = c.choice((0.3, 0.5, 1))
    return "".join(char.upper() if char.isascii() and c.chance(share) else char for char in text)


def in_code(rewrite: Callable[[str, Choices], str]) -> Mutation:
    def mutate(sample: Sample, c: Choices) -> Pieces:
        return [replace(p, text=rewrite(p.text, c)) if p.is_code else p for p in sample.pieces]

    return mutate


def _around_markup(pieces: Pieces | tuple[Piece, ...], before: str, after: str = "") -> Pieces:
    added = {Role.MARKUP_START: before, Role.MARKUP_END: after}
    return [replace(p, text=p.text + added[p.role]) if p.role in added else p for p in pieces]


def case(sample: Sample, c: Choices) -> Pieces:
    return [
        replace(piece, text=vary_case(piece.text, c))
        if piece.role in (Role.TAG, Role.ATTRIBUTE)
        else replace(piece, scheme=vary_case(piece.scheme, c))
        for piece in sample.pieces
    ]


def _gap_after(previous: Piece, c: Choices) -> str:
    gaps = ["\t", "\n", "\r", "\f", "  ", " /", " \n "]
    if previous.role in (Role.TAG, Role.ATTRIBUTE):
        gaps += ["/", "/", "//"]
    elif previous.quote:
        gaps += ["", "", "/"]
    return c.choice(gaps)


def _split_scheme(scheme: str, c: Choices) -> str:
    cut = c.randint(1, scheme.index(":"))
    return c.choice(("", " ", "\x01", "\t")) + scheme[:cut] + c.choice("\t\n\r") + scheme[cut:]


def whitespace(sample: Sample, c: Choices) -> Pieces:
    pieces = in_code(rewriting.space_out)(sample, c) if c.chance(0.5) else list(sample.pieces)
    for index, piece in enumerate(pieces):
        if piece.role is Role.GAP:
            pieces[index] = replace(piece, text=_gap_after(pieces[index - 1], c))
        elif piece.role is Role.EQUALS:
            pieces[index] = replace(piece, text=c.choice(("=", "=", " = ", "\t=", "=\n")))
        elif piece.scheme:
            pieces[index] = replace(piece, scheme=_split_scheme(piece.scheme, c))
    return pieces


def comments(sample: Sample, c: Choices) -> Pieces:
    before = c.choice(_MARKUP_COMMENTS).format(w=words.word(c)) if c.chance(0.4) else ""
    return _around_markup(in_code(rewriting.comment)(sample, c), before)


def url_escapes(sample: Sample, c: Choices) -> Pieces:
    return [
        replace(p, role=Role.VALUE, text=encodings.percent(p.text, c, "%(")) if p.scheme else p
        for p in sample.pieces
    ]


def character_references(sample: Sample, c: Choices) -> Pieces:
    def encode(piece: Piece) -> Piece:
        parts = _REFERENCE.split(piece.scheme + piece.text)
        parts[::2] = [encodings.entities(part, c, "(:<") for part in parts[::2]]
        return replace(piece, role=Role.VALUE, scheme="", text="".join(parts))

    return [encode(p) if p.quote is not None or p.scheme else p for p in sample.pieces]


def padding(sample: Sample, c: Choices) -> Pieces:
    if sample.context in (Context.SCRIPT, Context.URL):
        form = c.choice(("/* {1} */{0}", "{0}// {1}"))
        return in_code(lambda code, c: form.format(code, words.prose(c)))(sample, c)
    before, after = c.choice(((True, False), (True, True), (False, True)))
    after = after and sample.pieces[-1].role is Role.MARKUP_END
    lead = [literal(words.prose(c) + " ")] if before or not after else []
    return _around_markup([*lead, *sample.pieces], "", f" {words.prose(c)}" if after else "")


def reparsing(sample: Sample, c: Choices) -> Pieces:
    return _around_markup(sample.pieces, *c.choice(_REPARSED))


def decoy_attributes(sample: Sample, c: Choices) -> Pieces:
    pieces = []
    for piece in sample.pieces:
        if piece.role is Role.GAP and c.chance(0.7):
            value = c.choice(_DECOYS).format(w=words.word(c), p=words.prose(c))
            pieces += vectors.attribute(f"data-{words.word(c)}", literal(value))
        pieces.append(piece)
    return pieces


def foreign_script(sample: Sample, c: Choices) -> Pieces:
    """Inside SVG a script is parsed as markup, so references and comments may interrupt it."""

    def interrupt(code: str) -> str:
        cut = c.randint(1, len(code))
        head, tail = (encodings.entities(part, c, "&<") for part in (code[:cut], code[cut:]))
        return head + c.choice(("<!---->", "<![CDATA[]]>", "<g></g>")) + tail

    if not any(piece.role is Role.SCRIPT_BODY for piece in sample.pieces):
        return list(sample.pieces)
    pieces = [
        literal(interrupt(p.text)) if p.role is Role.SCRIPT_BODY else p for p in sample.pieces
    ]
    return _around_markup(pieces, "<svg>", "</svg>")
