"""The playground, and every page on a phone."""

from consoles import ATTACK, alert_for, copies, request_with, write_run

from xssguard.console.store import instances
from xssguard.records.instances import InstanceReport

# The left edges of the first and the last character.
EDGES = """(element) => [0, element.firstChild.length - 1].map((at) => {
    const range = document.createRange();
    range.setStart(element.firstChild, at);
    range.setEnd(element.firstChild, at + 1);
    return range.getBoundingClientRect().left;
})"""
CUT_OFF = """() => [...document.querySelectorAll("main :is(td, th, button, .button, .badge, h1)")]
    .filter((cell) => cell.getBoundingClientRect().right > document.documentElement.clientWidth
        || cell.scrollWidth > cell.clientWidth + 1)
    .map((cell) => cell.innerText)"""


def judge(tab, text, context=""):
    # Chromium takes minutes to type thousands of lines.
    tab.open("/playground").page.eval_on_selector("textarea", "(a, text) => a.value = text", text)
    tab.page.select_option("[name=context]", context)
    return tab.click("text=Judge")


def test_the_playground_counts_a_line_break_once_and_gives_the_reason_first(site):
    tab = judge(site.viewer, "a\n" * 9000 + ATTACK)
    assert tab.texts("h2")[0] == "Attack"
    assert tab.page.locator("dd").first.bounding_box()["y"] < tab.page.viewport_size["height"]
    tab.open("/playground").page.fill("textarea", "word " * 4000 + ATTACK)
    assert "Nothing was judged" in tab.click("text=Judge").texts("main")[0]


def test_the_playground_draws_hebrew_from_the_right_and_explains_a_second_opinion(site):
    tab = judge(site.viewer, f"שלום{ATTACK}")
    first, last = tab.page.locator("pre").first.evaluate(EDGES)
    assert first > last
    judge(tab, "javascript:alert(document.cookie)", "html")
    assert (tab.texts("h2"), "thinks it an attack" in tab.texts("dd")[-1]) == (["Clean"], True)
    assert "decides nothing" in tab.texts("[role=status] p")[0]


def test_nothing_is_cut_off_on_a_phone(site):
    long = "a-long-name-" * 5
    [alert] = site.send(*copies(alert_for(request_with(path=f"/{long}")), 1, observer=long))
    counts = dict.fromkeys(("policy", "declined", "requests", "refused", "dropped"), 1_234_567_890)
    texts = dict.fromkeys(("name", "process", "release", "model"), long)
    instances.note(site.database, InstanceReport(mode="block", **texts, **counts), "first")
    write_run(site.folder / "runs/one")
    tab = site.tab(site.admin.password)
    tab.page.set_viewport_size({"width": 360, "height": 740})
    own = tab.alert(alert).page.url.removeprefix(site.url)
    paths = tab.page.locator(".rail nav a").evaluate_all("(all) => all.map((a) => a.pathname)")
    for path in (*paths, own, f"{own}/exception", "/models/run?folder=one"):
        tab.open(path).page.evaluate("document.querySelector('details')?.toggleAttribute('open')")
        assert tab.page.evaluate(CUT_OFF) == [], path
