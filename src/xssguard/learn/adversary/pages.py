"""What either browser is given: the harness, its orders, and an answer to every request."""

import json
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from xssguard.learn.adversary.placements import FRAMEWORKS, Placement

HARNESS = (files("xssguard.learn.adversary") / "harness.js").read_text("utf-8")
NESTED = (files("xssguard.learn.adversary") / "nested.js").read_text("utf-8")
SITE = "http://page.example/"
HOST_PAGE = SITE + "?stage"
UNKNOWN_FRAME = -1


class Trial(NamedTuple):
    placement: Placement
    value: str


class Answer(NamedTuple):
    status: int
    content_type: str = "text/html"
    body: str = ""

    @property
    def headers(self) -> dict[str, str]:
        return {"Content-Type": self.content_type, "Access-Control-Allow-Origin": "*"}


def answer_for(url: str, destination: str) -> Answer | None:
    """Nothing is ever passed on. A remote script is the marker, as its host could make it."""
    if url == HOST_PAGE:
        return Answer(200, body="<!doctype html><body>")
    if library := FRAMEWORKS.get(url.removeprefix(SITE)):
        return Answer(200, "text/javascript", library.read_text("utf-8"))
    if destination == "script" and not url.startswith(SITE):
        return Answer(200, "text/javascript", "alert()")
    # "No content" leaves the frame on its page.
    return Answer(204) if destination in ("document", "frame", "iframe") else None


def order_for(trials: Sequence[Trial], spoilt: Sequence[int] = ()) -> str:
    """As text, because the drivers' own encodings are slow and cannot carry a lone surrogate."""
    pages = [
        dict(zip(("before", "value", "after"), placement.fill(value), strict=True))
        | {"reparsed": placement.reparsed, "framework": bool(placement.framework)}
        for placement, value in trials
    ]
    return json.dumps({"pages": pages, "spoilt": spoilt})
