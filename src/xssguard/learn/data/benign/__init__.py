"""Honest values that look like attacks to a careless detector."""

from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from random import Random
from typing import NamedTuple

from xssguard.learn.data.benign.grammar import Grammar
from xssguard.records.rows import Row

SOURCE = "generated-benign"
MAX_LENGTH = 4000


class Family(NamedTuple):
    """`name` is both the rows' group and the rule that makes them."""

    name: str
    kind: str
    weight: int


FAMILIES = (
    Family("rich_html", "html", 12),
    Family("page_html", "html", 7),
    Family("mail_html", "html", 4),
    Family("html_fragment", "html", 7),
    Family("stylesheet", "code", 3),
    Family("light_markup", "markdown", 5),
    Family("xml", "text", 4),
    Family("javascript", "code", 8),
    Family("template", "code", 4),
    Family("source_code", "code", 6),
    Family("script_talk", "text", 5),
    Family("error_report", "text", 5),
    Family("analytics", "value", 7),
    Family("link", "url", 6),
    Family("query_language", "code", 4),
    Family("token", "value", 4),
    Family("password", "value", 3),
    Family("junk", "value", 3),
    Family("json", "json", 6),
    Family("everyday", "text", 7),
    Family("quoted", "text", 6),
    Family("world", "text", 4),
)


@cache
def load_grammar() -> Grammar:
    rules = files(__package__).joinpath("rules").iterdir()
    return Grammar(file.read_text("utf-8") for file in rules if file.name.endswith(".txt"))


def benign_rows(count: int, seed: int = 0) -> Iterator[Row]:
    """`count` different rows. A smaller count gives the start of a larger one."""
    rng, grammar = Random(f"{SOURCE} {seed}"), load_grammar()
    weights = [family.weight for family in FAMILIES]
    seen: set[str] = set()
    while len(seen) < count:
        (family,) = rng.choices(FAMILIES, weights)
        text = grammar.expand(family.name, rng)
        if text.strip() and len(text) <= MAX_LENGTH and text not in seen:
            seen.add(text)
            yield Row(text=text, label=0, kind=family.kind, source=SOURCE, group=family.name)
