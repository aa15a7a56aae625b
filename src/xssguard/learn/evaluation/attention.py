"""What the networks make of a value: attention over its characters, and its words' neighbours."""

from difflib import get_close_matches
from typing import NamedTuple

import torch

from xssguard.detect.bundle import Bundle
from xssguard.detect.detector import analyse_value
from xssguard.detect.lexicon import FIRST_WORD
from xssguard.detect.model.scorer import to_scores
from xssguard.errors import BundleError, InputError
from xssguard.learn.models.cmablstm import OnCharacters
from xssguard.learn.models.words import WordNetwork
from xssguard.learn.training.batches import predict, to_tensors
from xssguard.learn.training.export import load_network
from xssguard.limits import Budget, Limits, OutOfWorkError
from xssguard.text.windows import END, PAD, START, cut_window, to_classes
from xssguard.text.words import split_text

LONGEST_VALUE = 10_000
_EDGES = {START: "«", END: "»"}


class View(NamedTuple):
    """A window, with the character that each of its tokens stands for."""

    tokens: bytes
    signs: int
    characters: list[str]
    steps: tuple[str, ...]
    gated: bool = False


class Attended(NamedTuple):
    """`heads` has, for each head, a weight for each character. A head's weights add up to 1."""

    view: View
    score: float
    heads: list[list[float]]


def views_of(text: str) -> list[View]:
    """The windows that the guard would cut. If it would cut none, the start of the value."""
    if len(text) > LONGEST_VALUE:
        raise InputError(f"The value is over {LONGEST_VALUE:,} characters. Give the part to show.")
    budget = Budget(Limits().work_for(len(text)))
    try:
        views = [
            View(w.tokens, w.signs, _characters(w.tokens, reading.text, w.start), reading.steps)
            for reading, analysis in analyse_value(text, budget)
            if analysis
            for w in analysis.windows()
        ]
    except OutOfWorkError:
        raise InputError("The value is past limits.work. Give the part to show.") from None
    first = cut_window(to_classes(text), -1)
    return views or [View(first, 0, _characters(first, text, -1), (), gated=True)]


def _characters(tokens: bytes, text: str, start: int) -> list[str]:
    return [_EDGES.get(t) or text[place] for place, t in enumerate(tokens, start) if t != PAD]


def attention_over(bundle: Bundle, text: str, count: int) -> list[Attended]:
    """The windows that `cmablstm` scores highest."""
    model = load_network(bundle, "cmablstm")
    assert isinstance(model, OnCharacters)
    views = views_of(text)
    tokens, signs = to_tensors([(view.tokens, view.signs) for view in views])
    logits, best = predict(model, tokens, signs).topk(min(count, len(views)))
    paid = model.attention_paid(tokens[best].long())
    return [
        Attended(views[index], float(score), heads[:, : len(views[index].characters)].tolist())
        for index, score, heads in zip(best.tolist(), to_scores(logits.numpy()), paid, strict=True)
    ]


def nearest_words(bundle: Bundle, word: str, count: int) -> list[tuple[str, float]]:
    """By the cosine of the vectors that the network reads."""
    names = filter(None, (bundle.manifest.model, bundle.manifest.teacher))
    networks = (load_network(bundle, name) for name in names)
    network = next((n for n in networks if isinstance(n, WordNetwork)), None)
    if network is None:
        raise BundleError(f"{bundle.path} has no word vectors. Train a drgat or a word-lstm.")
    words = network.reader.words.lexicon.words
    spelled = word if word in words else "".join(split_text(word))
    if spelled not in words:
        alike = " ".join(get_close_matches(spelled, words, 5))
        raise InputError("The model does not know this word." + (alike and f" It knows: {alike}"))
    vectors, own = network.reader.words.vectors[FIRST_WORD:], words.index(spelled)
    cosines = torch.cosine_similarity(vectors, vectors[own])
    nearest = [i for i in cosines.argsort(descending=True, stable=True).tolist() if i != own]
    return [(words[index], float(cosines[index])) for index in nearest[:count]]
