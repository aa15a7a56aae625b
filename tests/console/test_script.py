"""xssguard.js in Chromium, on the demo shop."""

from urllib.parse import quote

import pytest
from consoles import shop

from xssguard.records.traces import read_report

IMAGE = "<img src=x onerror=alert(1)>"
# What a page might do with the text `t`, and text that would turn that into code.
FLAWS = {
    "view.innerHTML = '<p>private ' + t + '</p>'": IMAGE,
    "view.insertAdjacentHTML('beforeend', t.toLowerCase())": IMAGE.upper(),
    'view.innerHTML = `<img src=x alt="${t}">`': '" onerror="alert(1)',
    "view.innerHTML = `<img src=x onerror=\"String('${t}')\">`": "');alert('1",
    'view.innerHTML = `<a href="${t}">x</a>`; view.firstChild.click()': "javascript:alert(1)",
    "view.innerHTML = t": f"<form><input name=attributes><input name=localName></form>{IMAGE}",
    "view.append(document.createRange().createContextualFragment(t))": "<script>alert(1)</script>",
    "view.setAttribute('onclick', t); view.click()": "alert(1)",
    "window.eval(`var found = '${t}'`)": "'-alert(1)-'",
    "setTimeout(t)": "alert(1)",
    "location.href = t": "javascript:alert(1)",
    "view.append(Object.assign(document.createElement('script'), {src: t}))": "data:,alert(1)",
}
WRITES_MARKUP = list(FLAWS)[:3]
ORDINARY = ["Jasmine & rose", "a < b > c", "<b>strong</b> tea", "玉露 100%", "onclick (help)"]
# Traces are taken as they are sent, so that none can arrive while the next page is open.
PROBE = """
    window.ran = false;
    window.alert = () => { top.ran = true };
    window.traces = [];
    window.fetch = ((send) => async (address, options) => address === "/traces"
        ? traces.push(JSON.parse(options.body)) : send(address, options))(fetch);
"""


class Visit:
    def __init__(self, page, url):
        self.page, self.url = page, url
        page.add_init_script(PROBE)

    @property
    def traces(self):
        return self.page.evaluate("traces")

    def open(self, fragment=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.url}/#{quote(fragment)}")

    def do(self, code):
        """As the page's own script would: DevTools' evaluation is exempt from some checks."""
        self.page.evaluate(
            f"""() => new Promise((done) => setTimeout(() => {{
                const t = decodeURIComponent(location.hash.slice(1));
                try {{ {code} }} catch {{}} finally {{ done() }}
            }}))"""
        )

    def settle(self, until=lambda: True):
        for _ in range(200):
            self.page.evaluate(
                "fetch('/x').then(() => new Promise((done) => setTimeout(done, 20)))"
            )
            if until():
                break
        return self.page.evaluate("ran")


@pytest.fixture(scope="module", params=["monitor", "enforce"])
def site(request, tmp_path_factory):
    options = ["--reports", "/traces", *(["--enforce"] if request.param == "enforce" else [])]
    with shop(tmp_path_factory.mktemp("shop"), *options) as server:
        server.enforces = request.param == "enforce"
        yield server


@pytest.fixture
def visit(browser, site):
    with browser.new_context() as context:
        yield Visit(context.new_page(), site.url)


def outcome(visit, site):
    """The one trace, once the attack has run or been refused as the mode demands."""
    ran = visit.settle(lambda: visit.traces and (site.enforces or visit.page.evaluate("ran")))
    assert ran is not site.enforces
    trace = read_report(visit.traces[0])
    assert trace.refused is site.enforces
    return trace


def test_a_fragment_attack_is_reported_and_stopped(visit, site):
    visit.open(f"/search/{IMAGE}")
    trace = outcome(visit, site)
    assert (trace.source, trace.sink, trace.value) == ("fragment", "Element innerHTML", IMAGE)
    assert (trace.page, len(visit.traces)) == (f"{site.url}/", 1)


def test_ordinary_use_reports_nothing(visit):
    page = visit.page
    visit.open()
    for tea in page.locator("li a").all_inner_texts():
        page.click(f'text="{tea}"')
        page.click("text=Buy")
        assert page.inner_text("main") == f"{tea}\nIn the basket"
        page.go_back()
    for words in ORDINARY:
        page.fill("[name=words]", words)
        page.keyboard.press("Enter")
        page.wait_for_selector(f"h2:has-text('{words[-3:]}')")
    page.fill("textarea", "Lovely, isn't it?")
    page.click("text=Send")
    page.wait_for_selector("text=Thank you.")

    for words in ORDINARY:
        visit.page.evaluate("(words) => { location.hash = encodeURIComponent(words) }", words)
        for code in (*WRITES_MARKUP, "window.eval(`var found = '${t}'`)"):
            visit.do(code)
    visit.settle()
    assert visit.traces == []
    visit.open(IMAGE)
    visit.do("view.innerHTML = t.replaceAll('<', '&lt;') + '<a onclick=\"go()\">x</a>'")
    assert (visit.settle(), visit.traces) == (False, [])


def test_each_sink(visit, site):
    for code, attack in FLAWS.items():
        visit.open(attack)
        visit.do(code)
        assert outcome(visit, site).value.lower() in attack.lower()


def test_each_source(visit, site):
    visit.open()
    visit.do(f"history.replaceState(null, '', '?q={quote(IMAGE)}&session=private')")
    visit.do("view.innerHTML = new URLSearchParams(location.search).get('q')")
    trace = outcome(visit, site)
    assert (trace.source, "private" in str(visit.traces)) == ("query", False)

    visit.open()
    hidden = f'{{"a": "{IMAGE}", "a": 1}}'
    visit.do(f"window.name = '{hidden}'; view.innerHTML = window.name")
    assert outcome(visit, site).source == "name"
    visit.do("window.name = ''")

    visit.open()
    sender = f'<script>parent.postMessage({{a: [{IMAGE!r}]}}, "*")</script>'
    visit.do(
        "onmessage = (event) => { view.innerHTML = event.data.a[0] };"
        "const frame = document.createElement('iframe');"
        f"frame.src = 'data:text/html,{quote(sender)}';"
        "document.body.append(frame)"
    )
    trace = outcome(visit, site)
    assert (trace.source, trace.event, trace.value) == ("message", "message", IMAGE)


def test_what_a_person_typed_is_never_sent(visit, site):
    visit.open()
    visit.page.fill("[name=words]", f"my secret {IMAGE}")
    visit.page.keyboard.press("Enter")
    assert outcome(visit, site).value == ""


SECRET = "<img src=x alt=Diagnosis onerror=alert(1)>"


@pytest.mark.parametrize(
    "code",
    [
        "location.hash = '/search/' + encodeURIComponent(first.toLowerCase())",
        "history.pushState(null, '', '/' + encodeURIComponent(first)); view.innerHTML = first",
    ],
    ids=["in another case", "in the path"],
)
def test_typed_text_is_withheld_after_it_left_its_field(visit, site, code):
    visit.open()
    visit.page.fill("[name=words]", SECRET)
    visit.page.keyboard.press("Tab")
    visit.page.fill("[name=words]", "tea")
    visit.do(f"const first = {SECRET!r}; {code}")
    assert outcome(visit, site).value == ""
    assert "diagnosis" not in str(visit.traces).lower()


def test_what_was_typed_on_the_previous_page_is_withheld(visit, site):
    visit.open()
    visit.page.fill("[name=words]", SECRET)
    with visit.page.expect_navigation():
        visit.page.evaluate("location.href = '/?next#/search/' + encodeURI(search.words.value)")
    assert outcome(visit, site).value == ""
