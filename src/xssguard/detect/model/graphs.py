"""A window's words as a graph with typed, directed edges, drawn by an ontology's relations."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xssguard.text.words import shape

EVERY_WORD = "Word"


class Relation(NamedTuple):
    """Joins a `domain` word to each `range` word among the next `reach`, up to an `until` word."""

    name: str
    domain: str
    range: str
    reach: int
    until: str | None


class Edge(NamedTuple):
    source: int
    target: int
    relation: int


class Schema:
    """What serving needs of the ontology. `classes` gives each term's classes, narrowest first."""

    def __init__(self, relations: Sequence[Relation], classes: Mapping[str, Sequence[str]]) -> None:
        self.relations = list(relations)
        self.classes = {word: tuple(names) for word, names in classes.items()}

    def classes_of(self, word: str) -> tuple[str, ...]:
        return self.classes.get(word) or self.classes.get(shape(word), (EVERY_WORD,))

    def edges(self, words: Sequence[str]) -> Iterator[Edge]:
        """Each edge runs from a word to a later one. The network adds their inverses."""
        classes = [self.classes_of(word) for word in words]
        for number, (_, domain, reached, reach, until) in enumerate(self.relations):
            for source in (place for place, names in enumerate(classes) if domain in names):
                for target, names in enumerate(
                    classes[source + 1 : source + 1 + reach], source + 1
                ):
                    if reached in names:
                        yield Edge(source, target, number)
                    if until in names:
                        break
