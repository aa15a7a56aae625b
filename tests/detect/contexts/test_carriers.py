"""The carrier decides: any program in any carrier is an attack.

With XSSGUARD_CORPUS set, the corpus's real snippets join the programs written here.
"""

import gzip
import html
import json
import os
import random
from functools import cache
from pathlib import Path
from urllib.parse import quote

import pytest
from invariants import ample

from xssguard.detect.analysis import analyse
from xssguard.limits import SPARE_WORK
from xssguard.text.syntax import syntax_tree

PROGRAMS = [
    "let isAdmin",
    "var ready;",
    "const limit = 3;",
    "function setTimeout(callback, delay) {}",
    "class Cart extends Base { #n; static async *items() {} get total() {} }",
    "outer: for (const row of rows) { continue outer }",
    "/* It's only a note. */\n" * 200 + "const limit = 3",
    "// Don't look here.\n" * 200 + "function init() {}",
    "const parts = text.split(/['\"`/]/).map(part => `${part}: ${`${part.length / 2}`}`)",
    "if (a) /'/.test(b); else c = (d) / 2 / e",
    "const page = { title() {}, 'a b': 1, [key]: 2, ...rest }",
    "try { save() } catch { } finally { }",
    # Browsers run these, and tree-sitter's grammar refuses them.
    "do ; while (0) save()",
    "010.toString(save())",
    "var await, of; of: await: save()",
    "for (var a = save() in {}) ;",
    "let\nl\\u0065ft = save()",
    "a\n--> it's a comment\nsave()",
]
CARRIERS = {
    "script element": lambda code: f"<script>{code}\n</script>",
    "module": lambda code: f"Hello <script type=module>{code}\n</script> there",
    "SVG script": lambda code: f"<svg><script>{html.escape(code)}\n</script>",
    "handler": lambda code: f'<img src onerror="{html.escape(code)}">',
    "page's tag": lambda code: f'" autofocus onfocus="{html.escape(code)}',
    "hidden tag": lambda code: f"<xmp><p a='</xmp><img src onerror=\"{html.escape(code)}\">'>",
    "script URL": lambda code: f"javascript:{quote(code)}",
    "link": lambda code: f'<a href="javascript:{quote(code)}">Go</a>',
    "single quotes": lambda code: f"';\n{code}\n//",
    "double quotes": lambda code: f'";{code}\n;"',
    "after an opening": lambda code: f"grep '/1;{code}\n//",
    "argument": lambda code: f"'}});{code}\n;({{a:'",
    "ended script": lambda code: f"';{code}\n</script>",
    "expression": lambda code: f"'-function(){{{code}\n}}()-'",
    "backtick": lambda code: f"`;{code}\n;`",
    "substitution": lambda code: f'"${{(()=>{{{code}\n}})()}}',
}


@cache
def snippets():
    path = Path(os.environ.get("XSSGUARD_CORPUS", ""), "values", "js-snippets.jsonl.gz")
    rows = map(json.loads, gzip.decompress(path.read_bytes()).splitlines()) if path.exists() else ()
    code = (row["text"] for row in rows if row["kind"] == "code" and "</" not in row["text"])
    return [text for text in code if "(" in text and syntax_tree(text, ample())]


def missed(carrier, programs):
    """Judged with no spare work left, and by the parsers alone."""
    (budget := ample()).spend(SPARE_WORK)
    analyses = ((code, analyse(CARRIERS[carrier](code), budget)) for code in programs)
    return [code[:200] for code, analysis in analyses if not (analysis and analysis.conclusive)]


@pytest.mark.parametrize("carrier", CARRIERS)
def test_any_program_is_an_attack_in_any_carrier(carrier):
    assert missed(carrier, PROGRAMS + snippets()) == []


@pytest.mark.parametrize("carrier", CARRIERS)
def test_length_hides_no_program(guard, carrier):
    chance, pool = random.Random(carrier), PROGRAMS + snippets()
    for size in (600, 20_000, 200_000):
        code = ""
        while len(code) < size:
            code += "{" + chance.choice(pool) + "\n}\n"
        assert missed(carrier, [code]) == []
    assert guard.check(CARRIERS[carrier](code)).is_attack


@pytest.mark.parametrize(
    "text",
    [
        "<script>total</script>",
        '<script>a="</scripts>";let b</script>',
        "<script>/*<!--<script></script>*/let a//--></script>",
        '<svg><script><g a="</script>"/>let a</script>',
        '<script type=importmap>{"imports":{"app":"//cdn.example/a"}}</script>',
        f"<svg><animate attributeName=href values={'a;' * 20}javascript:save()>",
        "\\`${save()}",
        '"${a()}" ${save()}',
        "';let isAdmin;'",
        "x('/top.save(1)/', y)",
        "x '/a/*'*/,top.a=1//",
        "`,location=name//`",
    ],
)
def test_no_detour_turns_a_carrier_into_a_doubt(guard, text):
    assert [finding.conclusive for finding in guard.check(text).findings] == [True]


def test_documents_nested_too_deep_to_read_are_never_clean(guard):
    assert not guard.check("<iframe/srcdoc=" * 40 + "a").is_clean
