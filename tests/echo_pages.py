"""Pages that put one value in each context, with right, wrong and no escaping."""

import html
import json
import re
from typing import NamedTuple
from urllib.parse import quote


def script_escape(text):
    return re.sub(r"[^A-Za-z0-9]", lambda mark: f"\\u{ord(mark[0]):04x}", text)


def every_reference(text):
    return re.sub(r"[^A-Za-z0-9]", lambda mark: f"&#x{ord(mark[0]):X};", text)


def css_escape(text):
    return re.sub(r"[^A-Za-z0-9]", lambda mark: f"\\{ord(mark[0]):x} ", text)


def percent(text):
    return quote(text, safe="")


def slashes(text):
    return re.sub(r"""(["'\\])""", r"\\\1", text)


def brackets_only(text):
    return html.escape(text, quote=False)


def plain_json(text):
    return json.dumps(text)[1:-1]


def safe_json(text):
    return plain_json(text).replace("<", "\\u003c")


def safe_address(text):
    return html.escape(text) if text.startswith(("/", "https://")) else "#"


def twice(text):
    return html.escape(html.escape(text))


class Place(NamedTuple):
    """`§` stands for the value. `right` is None where only leaving the value out is right."""

    template: str
    right: object
    wrong: object


PLACES = {
    "text": Place("<p>Results for §</p>", html.escape, slashes),
    "table cell": Place("<table><tr><td>§</td></tr></table>", html.escape, plain_json),
    "option": Place("<select><option>§</option></select>", html.escape, slashes),
    "svg text": Place("<svg><text>§</text></svg>", html.escape, slashes),
    "template": Place("<template><b>§</b></template>", html.escape, slashes),
    "title": Place("<title>§</title>", html.escape, slashes),
    "textarea": Place("<textarea>§</textarea>", html.escape, slashes),
    "noscript": Place("<noscript>§</noscript>", html.escape, slashes),
    "comment": Place("<!-- searched: § -->", html.escape, slashes),
    "double quotes": Place('<input value="§">', html.escape, brackets_only),
    "double quotes, slashed": Place('<p title="a § b">x</p>', html.escape, slashes),
    "single quotes": Place("<input value='§'>", html.escape, lambda t: t.replace('"', "&quot;")),
    "bare value": Place("<input value=§>", every_reference, html.escape),
    "attribute name": Place("<p §>x</p>", None, html.escape),
    "link": Place('<a href="§">x</a>', safe_address, html.escape),
    "link's query": Place('<a href="/find?q=§">x</a>', percent, brackets_only),
    "frame": Place('<iframe src="§"></iframe>', safe_address, html.escape),
    "image": Place('<img alt="" src="/i/§">', percent, slashes),
    "handler's string": Place("<p onclick=\"String('§')\">x</p>", script_escape, html.escape),
    "handler's code": Place('<p onclick="String(§)">x</p>', None, html.escape),
    "script URL": Place("<a href=\"javascript:void('§')\">x</a>", script_escape, percent),
    "srcdoc": Place('<iframe srcdoc="<p>§</p>"></iframe>', twice, html.escape),
    "style element": Place("<style>p::after{content:'§'}</style>", css_escape, slashes),
    "style attribute": Place('<p style="font-family:§">x</p>', css_escape, brackets_only),
    "script, double quotes": Place('<script>var q = "§";</script>', safe_json, plain_json),
    "script, single quotes": Place("<script>var q = '§';</script>", script_escape, safe_json),
    "script, in a call": Place(
        '<script>String({q: "§"}).trim()</script>', safe_json, brackets_only
    ),
    "script, bare": Place("<script>var n = §;</script>", None, html.escape),
    "line comment": Place("<script>// for §\nvar a = 1</script>", script_escape, html.escape),
    "block comment": Place("<script>/* for § */ var a = 1</script>", script_escape, html.escape),
    "pattern": Place("<script>var r = /^§$/i, h = 4 / 2;</script>", script_escape, html.escape),
    "template literal": Place("<script>var t = `${1} §`;</script>", script_escape, html.escape),
    "JSON block": Place('<script type="application/json">["§"]</script>', safe_json, plain_json),
}

ATTACKS = [
    *("<script>§</script>", "<img src=x onerror=§>", "<svg onload=§>", "--><img src=x onerror=§>"),
    *('"><img src=x onerror=§>', '" onclick="§', "' onclick='§", "x onclick=§", "onclick=§"),
    *("javascript:§", "';§;//", '";§;//', "'-§-'", '"-§-"', "');§;//", "§", "${§}", "`;§;`"),
    *("a\n§//", "*/§/*", "a/;§;//", "\\';§;//", "</script><script>§</script>"),
    "</title></textarea></noscript></style></template></select><img src=x onerror=§>",
]
HONEST = ["O'Brien <new>", 'a 27" screen, 2 x 3/4 `mini`', 'Ann O\'Neil said "5 > 4 < 6"']


def page(place, escape, value):
    filled = PLACES[place].template.replace("§", escape(value))
    return f"<!doctype html><html><body><h1>Shop</h1>{filled}<p>End</p></body></html>"


def escapings():
    """Each place with each escaping, and whether that is right."""
    for name, place in PLACES.items():
        yield from [(name, place.right, True)] if place.right else []
        yield from ((name, place.wrong, False), (name, str, False))
