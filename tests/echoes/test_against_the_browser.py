"""States beside what Chromium does with the same pages."""

import os
import random
from urllib.parse import quote

import pytest
from echo_pages import ATTACKS, HONEST, escapings, page
from playwright.sync_api import sync_playwright
from support import need_program

from xssguard import Request, Response
from xssguard.learn.adversary.browser import SEALING_FLAGS

AT_ONCE = 48
SAMPLE = int(os.environ.get("XSSGUARD_ECHO_PAGES", 300))
RUN = """async pages => {
  const ran = new Set(), pause = () => new Promise(done => setTimeout(done, 30));
  window.hit = number => { ran.add(number) };
  const frames = pages.map(srcdoc => Object.assign(document.createElement("iframe"), {srcdoc}));
  const loaded = frames.map(frame => new Promise(done => frame.onload = done));
  document.body.replaceChildren(...frames);
  await Promise.all(loaded);
  for (const frame of frames)
    for (const element of frame.contentDocument.querySelectorAll("[onclick], a[href^=javascript]"))
      element.dispatchEvent(new MouseEvent("click"));
  // A script URL runs in a later task.
  for (let quiet = 0, before = -1; quiet < 3; before = ran.size, await pause())
    quiet = before == ran.size ? quiet + 1 : 0;
  return [...ran];
}"""


def echoes_of(guard, value, text):
    response = Response(200, {"Content-Type": "text/html; charset=utf-8"}, text)
    return guard.find_echoes(Request("GET", "/?q=" + quote(value)), response)


@pytest.fixture(scope="module")
def run():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=need_program("chromium"), args=[*SEALING_FLAGS]
        )
        tab = browser.new_page()
        yield lambda pages: {
            number
            for start in range(0, len(pages), AT_ONCE)
            for number in tab.evaluate(RUN, pages[start : start + AT_ONCE])
        }
        browser.close()


def test_live_is_what_runs(guard, run):
    cases = [(name, escape, attack) for name, escape, _ in escapings() for attack in ATTACKS]
    cases = random.Random(0).sample(cases, min(SAMPLE, len(cases)))
    values = [attack.replace("§", f"top.hit({n})") for n, (*_, attack) in enumerate(cases)]
    pages = [page(name, escape, v) for (name, escape, _), v in zip(cases, values, strict=True)]
    ran = run(pages)
    live = {
        number
        for number, pair in enumerate(zip(values, pages, strict=True))
        if any(echo.state == "live" for echo in echoes_of(guard, *pair))
    }
    missed, wrong = [pages[n] for n in ran - live], [pages[n] for n in live - ran]
    print(f"{len(ran)} of {len(pages)} ran; {len(missed)} missed, {len(wrong)} wrongly live")
    assert len(ran) > len(pages) / 25
    assert len(missed) <= len(ran) / 100, missed
    assert len(wrong) <= (len(pages) - len(ran)) / 100, wrong
    sound = {(name, escape) for name, escape, is_right in escapings() if is_right}
    assert [cases[n] for n in ran if cases[n][:2] in sound] == []


def test_honest_values_show_the_holes_and_no_others(guard):
    shown = {
        (name, escape, is_right): any(
            echo.is_hole for v in HONEST for echo in echoes_of(guard, v, page(name, escape, v))
        )
        for name, escape, is_right in escapings()
    }
    assert [case for case, is_hole in shown.items() if is_hole == case[2]] == []
