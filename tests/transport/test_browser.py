"""Attacks run in Chromium against the bare site, and do not run behind the guard."""

import json
from urllib.parse import parse_qs, urlencode

import pytest
from browsing import chromium
from runtime_servers import serve

ATTACKS = ["<b>Hi</b><script>alert(1)</script>", "<b>Hi</b><img src=x onerror=alert(1)>"]
RICH_TEXT = (
    '<h2>Café  notes</h2><p class=lead>Read <a href="/guide?a=1&amp;b=2">the guide</a>,<br/>'
    "<EM>then</EM> check 1 &lt; 2 — 日本語</p>"
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def page(browser):
    page = browser.new_page()
    page.add_init_script("window.ran = false; window.alert = () => { window.ran = true }")
    return page


def reflect(page, base, text):
    return page.goto(f"{base}/reflect?{urlencode({'q': text})}").status


def store(page, base, text):
    """Post through the form, then look at the board as the next visitor would."""
    page.goto(f"{base}/board")
    page.fill("textarea", text)
    with page.expect_navigation() as posted:
        page.evaluate("document.forms[0].submit()")
    page.goto(f"{base}/board")
    return posted.value.status


@pytest.mark.parametrize("deliver", [reflect, store])
def test_attacks_run_without_the_guard(page, unguarded, deliver):
    for attack in ATTACKS:
        assert deliver(page, f"{unguarded.url}/bare", attack) == 200
        assert page.evaluate("ran") is True


@pytest.mark.parametrize("deliver", [reflect, store])
def test_attacks_do_not_run_behind_it(page, site, deliver):
    for attack in ATTACKS:
        assert deliver(page, f"{site.url}/block", attack) == 403
        assert page.evaluate("ran") is False

        assert deliver(page, f"{site.url}/sanitise/{deliver.__name__}", attack) == 200
        assert page.evaluate("ran") is False
        assert page.inner_text("#result b") == "Hi"


@pytest.mark.parametrize("mode", ["block", "sanitise"])
def test_honest_rich_text_arrives_byte_for_byte(page, site, mode):
    page.goto(f"{site.url}/{mode}/honest/board")
    page.fill("textarea", RICH_TEXT)
    with page.expect_navigation() as posted:
        page.evaluate("document.forms[0].action = 'echo'; document.forms[0].submit()")
    arrived = posted.value.json()["body"]
    assert arrived == posted.value.request.post_data
    assert parse_qs(arrived) == {"text": [RICH_TEXT]}


def test_api_page_works_and_loads_nothing_else(browser, tmp_path):
    with serve(tmp_path) as service:
        page, requested = browser.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(service.url)
        form = page.locator("form").first
        form.locator("button").click()
        status, _, answer = form.locator("pre:not(:empty)").text_content().partition("\n")
        assert (status, json.loads(answer)["is_attack"]) == ("200", True)
        assert page.locator("svg").count() == 0
        assert requested == [f"{service.url}{path}" for path in ["/", "/docs", "/v1/check"]]
        page.close()
