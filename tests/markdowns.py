"""Real Markdown renderers, with raw HTML on, and documents that try to split them."""

import json
import random

import cmarkgfm
import markdown
import mistune
from markdown_it import MarkdownIt

from xssguard import Request

_markdown_it = MarkdownIt("gfm-like", {"linkify": False})
_markdown_it.validateLink = lambda url: True
_python_markdown = markdown.Markdown(extensions=["fenced_code", "tables"])
RENDERERS = {
    "markdown-it-py": _markdown_it.render,
    "Python-Markdown": lambda text: _python_markdown.reset().convert(text),
    "mistune": mistune.create_markdown(escape=False, plugins=["table", "url", "strikethrough"]),
    "cmark-gfm": lambda text: cmarkgfm.markdown_to_html_with_extensions(
        text, cmarkgfm.Options.CMARK_OPT_UNSAFE, ["table", "autolink", "strikethrough"]
    ),
}

PAYLOADS = [
    "<img src=x onerror=alert(1)>",
    "<script>alert(1)</script>",
    '<div onclick="alert(1)">a</div>',
    "<svg onload=alert(1)>",
    "[a](javascript:alert(1))",
    "<javascript:alert(1)>",
    "' onmouseover=alert(1) x='",
    '" onmouseover=alert(1) x="',
]
SHAPES = [
    "Try this:\n\n```html\n@\n```\n\nDone.",
    "~~~\na\n\n@\n~~~\n",
    "```js\nlet a\n```\n\ntext\n\n````\n```\n@\n````",
    "Use `@` here, and ``a ` b`` there.",
    "# A `@`\n\n- one `a`\n- two `@`\n",
    "> `a` and `@`\n> more",
    "| a | b |\n|---|---|\n| `@` | c |\n",
    "See [`@`](https://a.example/) and *`@`*.",
    "<details>\n\n```\n@\n```\n\n</details>\n\nThen `@`.",
    "<!-- note -->\n<b>a</b> text\n\n`@`\n\n[r]: /a\n",
    "1. Step\n\n```\n@\n```\n2. a <b>b</b> `@`",
]
PIECES = [
    *"`~\\<>[]()|*_#'\"!&-=: \t\n\r\x0c\x02\xa0\u2028",
    *("``", "```", "````", "~~~", "\n\n", "\r\n", "  ", "    ", "\n    ", "> ", "\n> ", "\n- "),
    *("\n```\n", "\n~~~\n", "\n```a b\n", "{a}", "\n1. ", "\n---\n", "\n===\n", "\n-|-\n", "**"),
    *("<div>", "</div>", "\n<div>\n", "<pre>", "</pre>", "<p>", "<b>", "<x>\n", "<hr>", "<svg>"),
    *("<div title='", '<div title="', "<a title='>", "<a ", "'>", '">', "<!--", "-->", "<?", "?>"),
    *("<![CDATA[", "]]>", "<!A ", "<textarea>", "</textarea>", "<style>", "</style>", "</a "),
    *("[a](", "[a](b '", "![", "](b)", "[a]: ", "\n[a]: b\n", "][", "[a]", "~~", "&#96;", "&#"),
    *("http://a.example/", "www.a.example/", "<http://a", "<a@b.example", "a@b.example"),
]


def posted(text):
    return Request("POST", "/", {"Content-Type": "application/json"}, json.dumps({"text": text}))


def mutated_documents(count, seed=0):
    """Payloads in code, with up to four changes to what surrounds them."""
    chance = random.Random(seed)
    for _ in range(count):
        text = "\n\n".join(chance.choices(SHAPES, k=chance.choice([1, 1, 2]))).replace("@", "\0")
        for _ in range(chance.randint(1, 4)):
            marks = [n + chance.randint(0, 1) for n, sign in enumerate(text) if sign in "\0`~\n"]
            at = chance.choice([0, chance.randrange(len(text)), *chance.choices(marks or [0], k=4)])
            if chance.random() < 0.15:
                text = text[:at] + text[at + 1 :]
            else:
                text = text[:at] + chance.choice(PIECES) + text[at:]
        yield text.replace("\0", chance.choice(PAYLOADS))
