"""Expand the templates in `rules/`.

The notation uses signs that no markup or program does, so templates need no escaping:

    § name           starts a rule; each following line is one alternative
    § name:          starts a word list; each following word is one alternative
    §§ text          a comment
    ⟦a¦b¦⟧           a, b or nothing
    ‹name›           a rule, or a terminal from terminals.py
    ‹@name›          the same, but one choice holds for the whole line
    ‹name*2-5~, ›    two to five of them, joined by ", "
    ‹name:json›      the result through a filter from filters.py
    ‹1-500›          a number
    ¶ ⇥ ␣            a line break, a tab, a space

A rule that can reach itself must start with an alternative that cannot.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from random import Random

from xssguard.learn.data.benign.filters import FILTERS
from xssguard.learn.data.benign.terminals import ALPHABETS, TERMINALS

MAX_DEPTH = 12
WHITESPACE = str.maketrans({"¶": "\n", "⇥": "\t", "␣": " "})
TOKEN = re.compile(r"‹[^›]*›|[⟦¦⟧]|[^‹⟦¦⟧]+")
NUMBER = re.compile(r"‹(\d+)-(\d+)›")
REFERENCE = re.compile(r"‹(@)?(\w+)(?:\*(\d+)(?:-(\d+))?)?((?::\w+)*)(?:~(.*))?›", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Reference:
    name: str
    sticky: bool
    fewest: int
    most: int
    filters: tuple[str, ...]
    separator: str


@dataclass(frozen=True, slots=True)
class Choice:
    alternatives: tuple["Template", ...]


Template = tuple[str | range | Reference | Choice, ...]


class Grammar:
    def __init__(self, texts: Iterable[str]) -> None:
        self.rules: dict[str, list[Template]] = {}
        for text in texts:
            self._add(text)

    def _add(self, text: str) -> None:
        alternatives: list[Template] = []
        is_word_list = False
        for line in filter(None, text.split("\n")):
            if line.startswith("§ "):
                name = line[2:].removesuffix(":")
                if name in self.rules or name in TERMINALS or name in ALPHABETS:
                    raise ValueError(f"{name} is defined twice")
                alternatives = self.rules[name] = []
                is_word_list = line.endswith(":")
            elif not line.startswith("§§"):
                alternatives.extend(map(_parse, line.split(" ") if is_word_list else [line]))

    def expand(self, name: str, rng: Random, depth: int = 0) -> str:
        if name in TERMINALS:
            return TERMINALS[name](rng)
        alternatives = self.rules[name]
        # Past the depth limit, only rules that refer on are cut short: word lists stay varied.
        template = rng.choice(alternatives)
        if depth > MAX_DEPTH and not all(isinstance(part, str) for part in template):
            template = alternatives[0]
        return self._fill(template, rng, depth + 1, {})

    def _fill(self, template: Template, rng: Random, depth: int, held: dict[str, str]) -> str:
        parts = []
        for part in template:
            if isinstance(part, str):
                parts.append(part)
            elif isinstance(part, range):
                parts.append(str(rng.choice(part)))
            elif isinstance(part, Choice):
                parts.append(self._fill(rng.choice(part.alternatives), rng, depth, held))
            else:
                parts.append(self._refer(part, rng, depth, held))
        return "".join(parts)

    def _refer(self, reference: Reference, rng: Random, depth: int, held: dict[str, str]) -> str:
        name, count = reference.name, rng.randint(reference.fewest, reference.most)
        if reference.sticky and name in held:
            text = held[name]
        elif name in ALPHABETS:
            text = reference.separator.join(rng.choices(ALPHABETS[name], k=count))
        else:
            text = reference.separator.join(self.expand(name, rng, depth) for _ in range(count))
        if reference.sticky:
            held[name] = text
        for step in reference.filters:
            text = FILTERS[step](text, rng)
        return text


def _parse(line: str) -> Template:
    template, end = _parse_until_end(iter(TOKEN.findall(line.translate(WHITESPACE))))
    if end:
        raise ValueError(f"stray {end} in: {line}")
    return template


def _parse_until_end(tokens: Iterator[str]) -> tuple[Template, str]:
    parts: list[str | range | Reference | Choice] = []
    for token in tokens:
        if token in ("¦", "⟧"):
            return tuple(parts), token
        if token == "⟦":
            parts.append(_parse_choice(tokens))
        else:
            parts.append(_parse_reference(token) if token.startswith("‹") else token)
    return tuple(parts), ""


def _parse_choice(tokens: Iterator[str]) -> Choice:
    alternatives, end = [], "¦"
    while end == "¦":
        template, end = _parse_until_end(tokens)
        alternatives.append(template)
    if not end:
        raise ValueError(f"a choice is not closed: {alternatives}")
    return Choice(tuple(alternatives))


def _parse_reference(token: str) -> range | Reference:
    if number := NUMBER.fullmatch(token):
        return range(int(number[1]), int(number[2]) + 1)
    if not (match := REFERENCE.fullmatch(token)):
        raise ValueError(f"cannot read {token}")
    sticky, name, fewest, most, filters, separator = match.groups("")
    steps = tuple(filters.split(":")[1:])
    return Reference(
        name, bool(sticky), int(fewest or 1), int(most or fewest or 1), steps, separator
    )
