"""A vocabulary and its skip-gram vectors, learned from training windows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from gensim.models import Word2Vec
from numpy.typing import NDArray

from xssguard.text.words import shape, split_window

CONTEXT = 5
# The vocabulary goes into the bundle. Rare and long words may be somebody's name or token.
FEWEST_WINDOWS = 5
LONGEST_WORD = 24
_MOST_WORDS = 20_000
_WORDS_TO_READ = 1_000_000
_MOST_PASSES = 10

Vectors = NDArray[np.float32]
Descriptions = Mapping[str, Sequence[Sequence[str]]]


def learn_vectors(
    windows: Iterable[bytes], width: int, seed: int, descriptions: Descriptions
) -> tuple[list[str], Vectors]:
    """Other words are learned as their shapes. A described word takes its description's vector."""
    sentences = [split_window(window) for window in dict.fromkeys(windows)]
    counts = Counter(word for words in sentences for word in dict.fromkeys(words))
    known = set(descriptions) | {
        word
        for word, count in counts.most_common(_MOST_WORDS)
        if count >= FEWEST_WINDOWS and len(word) <= LONGEST_WORD
    }
    read_as = {word: word if word in known else shape(word) for word in counts}
    sentences = [[read_as[word] for word in words] for words in sentences]
    sentences += ([term, *words] for term, said in descriptions.items() for words in said)
    model = Word2Vec(
        sentences,
        sg=1,
        vector_size=width,
        window=CONTEXT,
        min_count=1,
        epochs=max(1, min(_WORDS_TO_READ // sum(map(len, sentences)), _MOST_PASSES)),
        seed=seed % 2**32,
        workers=1,  # More would make the result depend on timing.
    )
    words = sorted(known | set(read_as.values()))
    vectors = [describe(word, descriptions.get(word, ()), model.wv) for word in words]
    return words, _spread(np.array(vectors, np.float32))


def describe(word: str, said: Sequence[Sequence[str]], vectors: Mapping[str, Vectors]) -> Vectors:
    """DR-GAT, eq. 7: the mean over a description's sentences, of which the name is the first."""
    sentences = [np.mean([vectors[part] for part in words], axis=0) for words in ([word], *said)]
    described: Vectors = np.mean(sentences, axis=0)
    return described


def _spread(vectors: Vectors) -> Vectors:
    """Skip-gram vectors all lean one way, so centre them.

    No component may exceed 1: the changed LSTM cell multiplies its state by them at every word,
    and a sender could make it overflow by repeating one.
    """
    centred = vectors - vectors.mean(axis=0)
    spread: Vectors = centred / np.abs(centred).max(axis=1, keepdims=True).clip(min=1e-9)
    return spread
