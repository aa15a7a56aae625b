"""Benign text that shares an attack's punctuation, words and shape, and is no attempt at one."""

import re
from collections.abc import Callable

from xssguard.learn.adversary import vectors, words
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.encodings import to_base64
from xssguard.learn.adversary.pieces import Role, Sample, literal, render
from xssguard.learn.adversary.vocabulary import names

_ACTIVE = """animate animatemotion animatetransform applet base body embed fencedframe frame
frameset head html iframe link meta object param plaintext script set style use xmp"""
ACTIVE_ELEMENTS = frozenset(_ACTIVE.split())

# A hole is a capital letter after `%`, since these texts are full of braces. See `_HOLES`.
_TEXTS = {
    "markup": (
        '<a href="%U">%S</a>',
        '<a href="%U?%W=%N&amp;%W=%K" target="_blank" rel="noopener">%W</a>',
        "<a href='mailto:%W@%H'>%W</a>",
        '<img src="%U.png" alt="%W %W" width="%N">',
        "<img src=%W.jpg>",
        '<img src="data:image/png;base64,iVBORw0KGgo%B">',
        '<p style="color:#%N;margin:%Npx">%S</p>',
        '<div class="alert alert-%W" role="alert">%S</div>',
        '<span data-on="%W" data-action="%I">%S</span>',
        '<svg viewBox="0 0 %N %N"><path d="M%N %NL%N %Nz"/></svg>',
        "<details open><summary>%W</summary>%S</details>",
        '<video controls src="%U.mp4" poster="%W.jpg"></video>',
        '<input type="text" name="%W" value="%W" autofocus>',
        "<table><tr><td>%W</td><td>%N</td></tr></table>",
        "<ul>\n<li>%S</li>\n<li><code>%I(%N)</code></li>\n</ul>",
        "<b>%W</b> %S<br/>",
        "<!-- %S --><h2>%W</h2>",
        '<?xml version="1.0"?><%W id="%N"><description>%S</description></%W>',
        "<math><mi>x</mi><mo>&lt;</mo><mn>%N</mn></math>",
    ),
    "prose": (
        "JavaScript: The %W %W Handbook",
        "Skills - JavaScript: %N years, SQL: %N years",
        "The %E handler does not fire on my %T element. %S",
        "Why is %E called twice when I use addEventListener?",
        "Put the script tag at the end of the body. %S",
        "Weather alert (level %N) for the %W %W",
        "Please confirm (by %N May) and print (both sides) the %W.",
        "A prompt (and %W) reply would be welcome",
        "We read document.cookie only to remember the %W.",
        "Never pass what a user typed to eval. %S",
        "The expression (%N + %N) is on page %N",
        "data: %N rows, source: %W, script: Latin",
        "The constructor takes a %W and its prototype has %N methods",
        "Our window location is on the top floor; %S",
    ),
    "punctuation": (
        '%N" x %N" %W',
        "%N' %N\" tall, <%N kg",
        'She said "%S" and left.',
        "It's the %W's %W; isn't it?",
        "'%W', '%W' or '%W'",
        '"%W %W" -%W site:%H',
        "%W <%W@%H>",
        '"%W, %W" <%W.%W@%H>',
        "%W < %N && %W > %N",
        "%W --> %W --> %W",
        "Home > %W > %W",
        "<3 %S :-) >_<",
        ">> %S\n> %S",
        "%W (%N); %W (%N) // %W",
        "$%N {%W} [%W] `%W`",
        "Hello {0}, you have %d new %Ws",
        "C:\\Users\\%W\\%W (%N).txt",
        "^[a-z]+(?:-\\d{%N})?$",
        "%K!<%N'(%K",
    ),
    "parameters": (
        "%W online=true",
        "%O=%N&%W=%W",
        "%W %O=%W %O=%N",
        "%W=%K; %O=%N; path=/",
        "%U?%W=%W&%O=%N#%W",
        "%U/javascript/%W.js",
        "%U/%W_(%W)",
        "tel:+%N",
        "myapp://%W/%N?%O=1",
        "data:text/plain;base64,%B",
        "%K.%B.%K",
        "%I",
        "%W:%W(%N),%W(%W,%W)",
        "Mozilla/5.0 (%W; rv:%N) %W/%N",
    ),
    "code": (
        "%I(%N)",
        "%I(%I, %N);",
        "%I.%I('%W')",
        "const %I = %Ws.map(x => x.%W);",
        "function %I(a, b) { return a < b ? a : b; }",
        "for (let i = 0; i < %N; i++) { %I += %Ws[i]; }",
        "if (!%I) throw new Error('%W is missing');",
        "document.getElementById('%W').textContent = %I;",
        "window.addEventListener('resize', %I);",
        "setTimeout(%I, %N);",
        "console.log(%I.length);",
        "%I['%W'] = JSON.parse(%I);",
        "$('#%W').addClass('%W');",
        "import { %I } from './%W.js';",
        "Promise.resolve(%I).then(%I)",
        "print(%N)",
        'print("%W %W")',
        "def %I(self):\n    return self.%W[%N:]",
        "List<String> %I = new ArrayList<>();",
        "std::map<int, %W> %I;",
        "#include <%W.h>",
        "SELECT %W FROM %Ws WHERE %W = '%W' AND id < %N;",
        "cat %W.txt | grep '%W' > %W.log",
        "=IF(A%N>%N,SUM(B1:B9),0)",
    ),
    "style": (
        "color:#%N;width:calc(100% - %Npx)",
        "background:url(%U.png) no-repeat",
        ".%W > a:hover { transform: scale(1.%N); }",
        "@media (min-width:%Npx){.%W{display:none}}",
        "font-family:'%W Sans',serif;scroll-behavior:smooth",
    ),
    "structured": (
        '{"%W":"%S","%O":true,"%W":[%N,%N]}',
        '{"type":"alert","event":"%E","%W":{"id":%N}}',
        "[%W](%U) and **%W**",
        "![%W](%U.png)\n\n> %S",
        "Call `%I()` first. %S",
        "[b]%W[/b] [url=%U]%W[/url]",
        "query { %W(id: %N) { %W { %W } } }",
    ),
}
_ON_WORDS = ("online", "once", "only", "onboarding", "one", "onsale", "onsite", "ongoing", "on")
_HOLES: dict[str, Callable[[Choices], str]] = {
    "B": lambda c: to_base64(words.sentence(c)),
    "E": lambda c: c.choice(names("events")),
    "H": words.host,
    "I": words.identifier,
    "K": words.token,
    "N": words.number,
    "O": lambda c: c.choice(_ON_WORDS),
    "S": words.sentence,
    "T": lambda c: c.choice(names("elements")),
    "U": words.url,
    "W": lambda c: c.choice(words.NOUNS),
}
_HOLE = re.compile(f"%([{''.join(_HOLES)}])")
_WEIGHTED = [(family, text) for family, texts in _TEXTS.items() for text in texts]


def _fill(template: str, c: Choices) -> str:
    return _HOLE.sub(lambda hole: _HOLES[hole[1]](c), template)


def lookalike(c: Choices) -> tuple[str, str]:
    """A family's name and a text."""
    family, template = c.choice(_WEIGHTED)
    return family, _fill(template, c)


def twin(attack: Sample, c: Choices) -> str:
    """The attack's own elements with ordinary attributes, or else honest text of its kind.

    The way out of the context and the code are both dropped: either alone is still an attempt.
    """
    tags = dict.fromkeys(piece.text.lower() for piece in attack.pieces if piece.role is Role.TAG)
    inert = [tag for tag in tags if tag in names("elements") and tag not in ACTIVE_ELEMENTS]
    if not inert:
        kind = "prose" if tags else c.choice(("code", "punctuation", "parameters"))
        return _fill(c.choice(_TEXTS[kind]), c)
    inside = vectors.ordinary_attributes(c)
    if inert[-1] in ("img", "image", "video", "audio", "source", "a"):
        name = "href" if inert[-1] == "a" else "src"
        inside += vectors.attribute(name, vectors.plain_value(words.url(c), c))
    pieces = [*vectors.element(" ".join(inert), inside), literal(words.sentence(c))]
    return render(pieces + [piece for tag in reversed(inert) for piece in vectors.closing(tag)])
