import json
import os

import pytest
from markdowns import PAYLOADS, RENDERERS, SHAPES, mutated_documents, posted
from policies import ATTACK, flagged
from support import need_program

from xssguard import Guard
from xssguard.learn.adversary.oracle import Oracle
from xssguard.policy.config import Config
from xssguard.verdict import Context

SEARCHED = int(os.environ.get("XSSGUARD_MARKDOWN_DOCUMENTS", "200"))
# Each runs under at least one renderer, although it looks like code or like an inert tag.
TRAPS = [
    f"- a\n\n  ```html\n\n  {ATTACK}\n\n  ```",
    f"```js{{4}}\n\n{ATTACK}\n\n```",
    f"```\n\n{ATTACK}",
    f"<div>\n```\n{ATTACK}\n```\n</div>",
    f"<div>\n\n`{ATTACK}`\n\n</div>",
    f"<pre>\n\n```\n{ATTACK}\n```\n\n</pre>",
    f"\\`{ATTACK}`",
    f"`a\nb `{ATTACK}`",
    f"a | b\n-|-\n`{ATTACK} | `",
    f"http://a.example/`{ATTACK}`",
    f'<a title="`">{ATTACK}`',
    "<div title='\n\n```\n' onmouseover=alert(1) x\n```",
    "a <script>/*\n\n```\n*/alert(1)/*\n```\n\n*/</script>",
    "> <img src=x\n> onerror=alert(1)>",
    "<img src=x one\x02rror=alert(1)>",
    "[a](javascript:alert(1))",
    "[a](java&#115;cript&colon;alert(1) 'b')",
    "[a](<javascript\\:alert\\(1\\)>)",
    "[a]\n\n[a]:\n  javascript:alert(1)",
    "<javascript:alert(1)>",
]


@pytest.fixture(scope="module")
def guard():
    return Guard(Config(mode="sanitise", fields={"json:text": "markdown"}))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """Those of some documents that run in Chromium under any renderer."""
    need_program("chromium")
    with Oracle(tmp_path_factory.mktemp("oracle"), patience=60) as oracle:

        def find(documents):
            pages = {render(text): text for text in documents for render in RENDERERS.values()}
            outcomes = oracle.run(pages, [Context.HTML])
            ran = {page for page, outcome in zip(pages, outcomes, strict=True) if outcome.ran}
            return [t for t in documents if any(r(t) in ran for r in RENDERERS.values())]

        yield find


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_code_passes_and_is_watched(guard, shape, line_end):
    documents = [shape.replace("@", payload).replace("\n", line_end) for payload in PAYLOADS[:4]]
    for verdict in map(guard.inspect, map(posted, documents)):
        assert verdict.is_clean
        assert [finding.field for finding in verdict.watched] == ["json:text"]


@pytest.mark.parametrize("text", TRAPS)
def test_what_some_renderer_leaves_active_is_refused(guard, text):
    assert flagged(guard.inspect(posted(text))) == ["json:text"]


def test_the_traps_do_run(running):
    assert running(TRAPS) == TRAPS


def test_no_allowed_document_runs_under_any_renderer(guard, running):
    verdicts = {text: guard.inspect(posted(text)) for text in mutated_documents(SEARCHED)}
    assert not any(verdict.gaps for verdict in verdicts.values())
    allowed = [text for text, verdict in verdicts.items() if verdict.is_clean]
    assert len(allowed) > len(verdicts) / 4
    assert running(allowed) == []


def test_sanitising_changes_only_the_offences(guard):
    kept = f"> Tom & Jerry <b style='a'>\n\n```html\n{ATTACK}\n```\n\n`<script>a()</script>` "
    request = posted(f"{kept}{ATTACK} [a](javascript:alert(1)) <javascript:alert(1)>")
    cleaned = guard.sanitise(request, guard.inspect(request))
    disarmed = f"&lt;{ATTACK[1:]} [a](#javascript:alert(1)) &lt;javascript:alert(1)>"
    assert json.loads(cleaned.body)["text"] == kept + disarmed


@pytest.mark.parametrize("text", ["```html\n<script>a()</script>\n```", f"Use `{ATTACK}`."])
def test_an_untyped_field_is_refused_before_its_code_is_emptied(text):
    guard = Guard(Config(mode="sanitise"))
    assert guard.sanitise(posted(text), guard.inspect(posted(text))) is None
