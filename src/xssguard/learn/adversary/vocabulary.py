"""The browser's own names for events and elements. Run this module to refresh the shipped lists."""

import asyncio
from functools import cache
from importlib.resources import files
from pathlib import Path

# One interface serves many of these tags, or is named unlike its tag. The browser checks each.
_TAGS_WITHOUT_OWN_INTERFACE = """
a abbr acronym address article aside b basefont bdi bdo big blockquote caption center cite code col
colgroup dd del dfn dir dl dt em figcaption figure footer h1 h2 h3 h4 h5 h6 header hgroup i img ins
kbd listing main mark nav nobr noembed noframes noscript ol p plaintext q rb rp rt rtc ruby s samp
search section small strike strong sub summary sup tbody td tfoot th thead tr tt u ul var wbr xmp
"""
# Every MathML element shares one interface, so the browser cannot list or check these.
_MATHML_TAGS = """
annotation annotation-xml maction malignmark math merror mfrac mglyph mi mmultiscripts mn mo mover
mpadded mphantom mprescripts mroot mrow ms mspace msqrt mstyle msub msubsup msup mtable mtd mtext
mtr munder munderover semantics
"""

_ENUMERATE = """tags => {
  const events = new Set(Object.getOwnPropertyNames(window).filter(n => /^on[a-z]+$/.test(n)));
  const elements = new Set();
  const known = tag => !(document.createElement(tag) instanceof HTMLUnknownElement);
  tags.filter(known).forEach(tag => elements.add(tag));
  for (const name of Object.getOwnPropertyNames(window)) {
    const prototype = /^[A-Z]/.test(name) && window[name]?.prototype;
    if (!(prototype instanceof Node)) continue;
    for (const key of Object.getOwnPropertyNames(prototype))
      if (/^on[a-z]+$/.test(key)) events.add(key);
    const [, space, stem] = /^(HTML|SVG)(.+)Element$/.exec(name) ?? [];
    if (space === "HTML" && known(stem)) elements.add(stem.toLowerCase());
    if (space === "SVG") {
      const tag = stem.replace(/^(FE|SVG|TS|MP|.)/, start => start.toLowerCase());
      const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
      if (element.constructor.name === name) elements.add(tag.toLowerCase());
    }
  }
  return {events: [...events], elements: [...elements]};
}"""


@cache
def names(kind: str) -> tuple[str, ...]:
    """A shipped list: "events", "legacy_events" or "elements"."""
    listing = files("xssguard.detect") / "vocabulary" / f"{kind}.txt"
    return tuple(listing.read_text("utf-8").split())


async def enumerate_browser() -> dict[str, list[str]]:
    from playwright.async_api import async_playwright

    from xssguard.learn.adversary.browser import launch

    async with async_playwright() as playwright:
        page = await (await launch(playwright)).new_page()
        # Some interfaces exist only on a secure origin.
        await page.route("**/*", lambda route: route.fulfill(content_type="text/html", body=""))
        await page.goto("https://page.example/")
        found = await page.evaluate(_ENUMERATE, _TAGS_WITHOUT_OWN_INTERFACE.split())
    return {
        "events": sorted(found["events"]),
        "elements": sorted({*found["elements"], *_MATHML_TAGS.split()}),
    }


def refresh(folder: Path) -> None:
    """Names are only ever added: visitors keep old browsers."""
    for kind, found in asyncio.run(enumerate_browser()).items():
        path = folder / f"{kind}.txt"
        kept = path.read_text("utf-8").split() if path.exists() else []
        path.write_text("\n".join(sorted({*kept, *found})) + "\n", "utf-8")


if __name__ == "__main__":
    refresh(Path(__file__).parents[2] / "detect" / "vocabulary")
