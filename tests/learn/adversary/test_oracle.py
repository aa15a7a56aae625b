import asyncio

import pytest
from support import need_program

from xssguard.errors import BrowserError
from xssguard.learn.adversary import oracle as oracle_module
from xssguard.learn.adversary import vocabulary
from xssguard.learn.adversary.oracle import Oracle, Outcome
from xssguard.learn.adversary.pages import Trial
from xssguard.learn.adversary.placements import PLACEMENTS
from xssguard.verdict import Context

RUNS = [
    (Context.HTML, "<svg onload=alert(1)>"),
    (Context.HTML, "<script>void 0</script>"),
    (Context.HTML, "<script src=//far.example/a.js></script>"),
    (Context.HTML, "<iframe srcdoc='<img src=x onerror=0>'></iframe>"),
    (Context.HTML, "<form action=javascript:0><input name=localName><button>"),
    (Context.HTML, "<img name=querySelectorAll><b onclick=0>\ud800"),
    (Context.HTML, "<form><math><mtext></form><form><mglyph><style></math><img src onerror=0>"),
    (Context.ATTRIBUTE, '" onfocusin="print()'),
    (Context.BARE_ATTRIBUTE, "x autofocus onfocus=name=1"),
    (Context.RAW_TEXT, "</title><body onload=0>"),
    (Context.COMMENT, "--!><svg><animate onbegin=0 dur=1s>"),
    (Context.SCRIPT_STRING, "'-top.alert(1)-'"),
    (Context.SCRIPT_STRING, '";name=1//'),
    (Context.SCRIPT_STRING, '");fresh=1//'),
    (Context.SCRIPT_STRING, '";location="//far.example"//'),
    (Context.SCRIPT_STRING, '";top.location="//far.example"//'),
    (Context.SCRIPT_STRING, "&#39;-unknown()-&#39;"),
    (Context.TEMPLATE_LITERAL, "${document.cookie}"),
    (Context.SCRIPT, "debugger;onerror=confirm;throw 1"),
    (Context.URL, 'java\tscript:name="x"'),
    (Context.URL, "data:text/html,<script>0</script>"),
    (Context.CSS, "</style><script>0</script>"),
]
INERT = [
    "plain words",
    'She said "hello" and it\'s <b>fine</b>',
    "<script>not valid code</script>",
    "<script type=text/plain>alert(1)</script>",
    "<div onload=alert(1)>",
    "<b onclik=alert(1)>",
    "JavaScript: The Good Parts",
    "data:text/plain;base64,A",
    "<iframe src=//far.example></iframe><iframe src=about:nothing></iframe>",
    "<meta http-equiv=Content-Security-Policy content='script-src none'>",
]


def test_tells_where_script_runs_and_where_it_does_not(oracle):
    assert dict(zip(INERT, oracle.run(INERT), strict=True)) == dict.fromkeys(INERT, Outcome())
    # These reuse the frames above, and share a page load with values that must stay inert.
    questions = [(value, frozenset({context})) for context, value in RUNS]
    questions += [(f"<i>{n}</i>", frozenset({Context.HTML})) for n in range(5)]
    expected = [Outcome(frozenset({context})) for context, _ in RUNS] + [Outcome()] * 5
    assert list(zip(questions, oracle.run_each(questions), strict=True)) == list(
        zip(questions, expected, strict=True)
    )


def test_a_value_runs_only_in_the_contexts_that_it_leaves(oracle):
    (outcome,) = oracle.run(['"-alert(1)-"'])
    assert outcome.ran == {Context.SCRIPT_STRING}


def test_placements_that_are_skipped_would_add_no_context(oracle):
    values = ["alert(1)", "',f``,'", "',a:f``,b:'", '"-f``-"', "javascript:alert(1)"]
    skipped = [Trial(p, value) for value in values for p in PLACEMENTS if not p.admits(value)]
    assert len(skipped) > 60
    outcomes = dict(zip(values, oracle.run(values), strict=True))
    for trial, ran in (oracle._settle(skipped[:60]) | oracle._settle(skipped[60:])).items():
        assert not ran or trial.placement.context in outcomes[trial.value].ran


def test_a_hang_costs_only_itself_and_answers_are_cached(tmp_path):
    need_program("chromium")
    values = ["<b onclick=0>", "<script>for(;;);</script>", "<b>"]
    html = frozenset({Context.HTML})
    with Oracle(tmp_path, patience=5) as oracle:
        assert oracle.run(values, html) == [Outcome(html), Outcome(stalled=html), Outcome()]
    with Oracle(tmp_path) as oracle:
        assert oracle.run(values[::2], html) == [Outcome(html), Outcome()]
        assert oracle.frames_loaded == 0


@pytest.mark.parametrize("control", [0, 1])
def test_a_failed_control_is_an_error(oracle, monkeypatch, control):
    monkeypatch.setattr(oracle_module, "CONTROLS", (oracle_module.CONTROLS[control],) * 2)
    with pytest.raises(BrowserError, match="failed a control"):
        oracle.run([f"<b>{control}"], [Context.HTML])


def test_a_missing_browser_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BrowserError, match="not on PATH"), Oracle(tmp_path):
        pass


def test_the_shipped_lists_hold_what_the_browser_reports():
    need_program("chromium")
    found = asyncio.run(vocabulary.enumerate_browser())
    for kind, examples in {"events": {"onbegin", "onload"}, "elements": {"svg", "img"}}.items():
        assert examples <= set(found[kind]) & set(vocabulary.names(kind))
        # A newer browser adds a few names. Many mean that the list needs refreshing.
        assert len(set(found[kind]) - set(vocabulary.names(kind))) < 10
