"""From windows to the inputs of a word or graph network. Training and serving both use it."""

import json
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from xssguard.detect.model.graphs import Relation, Schema
from xssguard.errors import BundleError
from xssguard.text.words import WORDS_VERSION, shape, split_window

NO_WORD, UNKNOWN_WORD, FIRST_WORD = 0, 1, 2


class Sentence(NamedTuple):
    """One window's word numbers, and its edges as rows of source, target and relation."""

    words: NDArray[np.int32]
    edges: NDArray[np.int16]


class Lexicon:
    """With a schema, the inputs describe a graph. Without one, they are rows of word numbers."""

    def __init__(self, words: Sequence[str] = (), schema: Schema | None = None) -> None:
        self.words, self.schema = list(words), schema
        self.numbers = {word: number for number, word in enumerate(words, FIRST_WORD)}

    def number(self, word: str) -> int:
        return self.numbers.get(word) or self.numbers.get(shape(word), UNKNOWN_WORD)

    def read(self, window: bytes) -> Sentence:
        words = split_window(window)
        edges = list(self.schema.edges(words)) if self.schema else []
        return Sentence(
            np.array([self.number(word) for word in words], np.int32),
            np.array(edges, np.int16).reshape(-1, 3),
        )

    def to_inputs(self, sentences: Sequence[Sentence]) -> dict[str, NDArray[np.int64]]:
        """A batch's graphs become one, with no edge between them.

        `places` has a row for each window, with the numbers of its nodes from 1, and 0 for padding.
        """
        lengths = np.array([len(sentence.words) for sentence in sentences])
        present = np.arange(lengths.max()) < lengths[:, None]
        words = np.concatenate([sentence.words for sentence in sentences], dtype=np.int64)
        rows = np.full(present.shape, NO_WORD, np.int64)
        if not self.schema:
            rows[present] = words
            return {"words": rows}
        rows[present] = np.arange(1, len(words) + 1)
        edges = np.concatenate([sentence.edges for sentence in sentences], dtype=np.int64)
        firsts = lengths.cumsum() - lengths
        edges[:, :2] += firsts.repeat([len(sentence.edges) for sentence in sentences])[:, None]
        return {"nodes": words, "places": rows, "edges": edges}

    def to_json(self) -> str:
        entries = {"format_version": WORDS_VERSION, "words": self.words}
        if self.schema:
            entries["relations"] = [relation._asdict() for relation in self.schema.relations]
            entries["classes"] = self.schema.classes
        return json.dumps(entries)

    @classmethod
    def from_json(cls, data: bytes, origin: str) -> Self:
        try:
            entries = json.loads(data)
            if (version := entries["format_version"]) != WORDS_VERSION:
                raise BundleError(
                    f"{origin} splits words by version {version!r} and this release by version "
                    f"{WORDS_VERSION}, so its scores would be wrong. Upgrade xssguard if the "
                    "bundle is newer; otherwise train it again."
                )
            relations = [Relation(**relation) for relation in entries.get("relations", ())]
            return cls(
                entries["words"], Schema(relations, entries["classes"]) if relations else None
            )
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise BundleError(f"{origin} is not a valid word list ({error}).") from error
