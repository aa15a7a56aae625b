"""Attacks as they arrive in real traffic: cut short, mangled on the way, or inside other text.

A worn attack may no longer run, but it is still a plain attempt. These are the rows that the
parsers cannot settle, so they are the network's real work.
"""

import random
import re
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from xssguard.records.rows import Row

_PROBE = re.compile(r"\b(?:alert|confirm|prompt)(?=\s*[(`])", re.IGNORECASE)
_MARKUP = re.compile(r"<[a-z]|\bon[a-z]+\s*=|script:", re.IGNORECASE)
_LONGEST = 400


def _rename_probe(text: str, rng: random.Random) -> str:
    # In bare script the probe is all that makes the text an attack.
    if not _MARKUP.search(text):
        return text
    return _PROBE.sub("".join(rng.choices(string.ascii_lowercase, k=rng.randint(1, 9))), text)


def _drop(characters: str) -> Callable[[str, random.Random], str]:
    def drop(text: str, rng: random.Random) -> str:
        return text.replace(rng.choice(characters), rng.choice(("", "", " ", "\ufffd")))

    return drop


def _cut_short(text: str, rng: random.Random) -> str:
    probe = _PROBE.search(text)
    shortest = max(probe.end() + 1 if probe else 0, len(text) * 2 // 3)
    return text[: rng.randint(min(shortest, len(text)), len(text))]


def _slip(text: str, rng: random.Random) -> str:
    at = rng.randrange(len(text) + 1)
    return (
        text[:at]
        + rng.choice(("", " ", "\n", *string.punctuation))
        + text[at + rng.randint(0, 1) :]
    )


_WEAR: tuple[Callable[[str, random.Random], str], ...] = (
    _rename_probe,
    _cut_short,
    _slip,
    _drop("\"'"),
    _drop(";/>)"),
    lambda text, _: text.upper(),
    lambda text, _: re.sub(r"""["']""", r"\\\g<0>", text),
    lambda text, _: text.replace(" ", "+"),
    lambda text, _: re.sub(r'"(.*?)"', r"“\1”", text),
)


def _worn(text: str, rng: random.Random) -> str:
    for wear in rng.sample(_WEAR, rng.randint(1, 2)):
        text = wear(text, rng)
    return text


def damaged_benign(rows: Sequence[Row], seed: int) -> Iterator[Row]:
    """The same wear on honest text, so that damage alone does not come to mean an attack."""
    rng = random.Random(seed)
    for row in rows:
        text = _worn(row.text, rng)
        yield replace(row, text=text[: rng.randint(len(text) // 4, len(text))])


def damaged_attacks(
    attacks: Sequence[Row], honest: Sequence[str], count: int, seed: int
) -> Iterator[Row]:
    """`count` worn copies, drawn evenly from each source so that no long list dominates."""
    rng = random.Random(seed)
    by_source: dict[str, list[Row]] = {}
    for row in attacks:
        # Wear turns an encoded attack into noise, so only legible ones get it.
        legible = _MARKUP.search(row.text) or _PROBE.search(row.text)
        if legible and row.kind != "query" and len(row.text) <= _LONGEST:
            by_source.setdefault(row.source, []).append(row)
    lists = list(by_source.values())
    weights = [len(rows) ** 0.3 for rows in lists]
    for rows in rng.choices(lists, weights, k=count) if lists else ():
        row = rng.choice(rows)
        text = _worn(row.text, rng)
        if honest and _MARKUP.search(text) and rng.random() < 0.4:
            before, after = (rng.choice(honest)[: rng.choice((0, 8, 30, 120))] for _ in range(2))
            text = before + text + after
        yield replace(row, text=text)
