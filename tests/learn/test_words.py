import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from xssguard.detect.lexicon import FIRST_WORD, UNKNOWN_WORD, Lexicon
from xssguard.errors import BundleError, TrainingError
from xssguard.learn.evaluation.word_graphs import graph_of
from xssguard.learn.models import build_model, schedule_for
from xssguard.learn.models.ontology import load_ontology
from xssguard.learn.models.words import WordNetwork, WordVectors
from xssguard.learn.training.batches import ExampleSet, predict, to_tensors
from xssguard.learn.training.examples import Example
from xssguard.learn.training.loop import fit
from xssguard.text.windows import cut_window, to_classes
from xssguard.text.words import split_text, split_window

VARIANTS = [
    ("cmablstm", {"width": 16}),
    ("cmablstm", {"width": 16, "heads": 0, "bidirectional": False}),
    ("cmablstm", {"width": 16, "heads": 1, "pooling": False, "words": True}),
    ("drgat", {}),
    ("drgat", {"attention": False, "relations": False}),
    ("word-lstm", {}),
    ("word-lstm", {"cell": "standard"}),
]


def window(text):
    return cut_window(to_classes(text), -1)


def tokens_of(texts):
    return to_tensors([(window(text), 0) for text in texts])[0]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<IMG src=x OnError = Alert (12)>", "<img src= x onerror= alert( 0 ) >"),
        ("top['alert'](document.cookie)", "top [ 'alert' ] ( document .cookie )"),
        ("a=https://b.example:80/c.js?d=1</h1>", "a= http://u ? d= 0 </h0 >"),
        ("<img http://a/onerror=f()>", "<img http://u onerror= f( ) >"),
        ("javascript:%3C 请在“\0\x1b", "javascript: %3c TEXT QUOTE CONTROL CONTROL"),
    ],
)
def test_words(text, words):
    assert split_text(text) == words.split()


@given(st.text(max_size=140), st.integers(-1, 3))
def test_any_window_has_from_1_to_128_printable_words(text, start):
    words = split_window(cut_window(to_classes(text), start))
    assert 1 <= len(words) <= 128
    assert all(word.isascii() and word.isprintable() for word in words)


def test_the_ontology_draws_a_payloads_edges():
    graph = graph_of(window('"><img src=http://a.example onerror=eval(atob(x))> b=</i>'))
    edges = {(graph.words[a], name, graph.words[b]) for a, name, b in graph.ontology_edges}
    assert edges == {
        ('"', "breaksOutTo", "<img"),
        (">", "breaksOutTo", "<img"),
        ("<img", "hasAttribute", "src="),
        ("<img", "hasAttribute", "onerror="),
        ("<img", "closedBy", "</i"),
        ("src=", "loads", "http://u"),
        ("onerror=", "runs", "eval("),
        ("onerror=", "runs", "atob("),
        ("eval(", "receives", "atob("),
    }
    assert len(graph.edges) - len(graph.ontology_edges) == len(graph.words) - 1
    assert graph_of(window("a plain sentence, with 3 < 4")).ontology_edges == []


def test_every_term_of_the_ontology_is_one_word():
    terms = [term for term in load_ontology().schema.classes if "NAME" not in term]
    assert len(terms) > 500
    # That one is read as `<annotation`, which is an element too.
    assert [term for term in terms if split_text(term) != [term]] == ["<annotation-xml"]


def test_rare_and_long_words_stay_out_of_the_vocabulary():
    texts = [f"<b {'k' * 30} rare{letter}( {letter}" for letter in "abcde"] + ["secret"] * 9
    layer, again = WordVectors(8), WordVectors(8)
    layer.learn_words(tokens_of(texts), 0)
    again.learn_words(tokens_of(texts), 0)
    assert layer.lexicon.words == ["<b", "END", "NAME", "NAME(", "START"]
    assert [layer.lexicon.number(word) for word in ("new(", "<new")] == [
        FIRST_WORD + 3,
        UNKNOWN_WORD,
    ]
    assert torch.equal(layer.vectors, again.vectors)
    vectors, present = layer(tokens_of(["<b", "a b"]))
    assert (vectors.shape, present.sum(1).tolist()) == ((2, 4, 8), [3, 4])
    # Above 1, a repeated word could make the changed cell's memory overflow.
    assert layer.vectors.abs().max() == 1


def test_a_lexicon_survives_json_and_a_newer_or_broken_one_is_refused():
    lexicon = Lexicon(["<a", "NAME="], load_ontology().schema)
    stored = lexicon.to_json()
    sentences = [
        one.read(window("<a href=x>")) for one in (lexicon, Lexicon.from_json(stored, "f"))
    ]
    assert [sentence.words.tolist() for sentence in sentences] == [[1, 2, 3, 1, 1, 1]] * 2
    assert sentences[0].edges.tolist() == sentences[1].edges.tolist()
    with pytest.raises(BundleError, match="Upgrade xssguard"):
        Lexicon.from_json(json.dumps(json.loads(stored) | {"format_version": 2}), "f")
    with pytest.raises(BundleError, match="f is not a valid word list"):
        Lexicon.from_json("[]", "f")


@pytest.mark.parametrize(("name", "options"), VARIANTS)
def test_a_variant_learns_and_scores_each_window_alone(name, options):
    forms = ("{} a note, no more", "{}<svg onload=alert(1)>")
    texts = [(forms[n % 2].format("a " * (n // 2)), n % 2) for n in range(20)]
    examples = ExampleSet([Example(((window(text), 0),), label) for text, label in texts])
    torch.manual_seed(0)
    model = build_model(name, **options)
    if isinstance(model, WordNetwork):
        model.learn_words(examples.tokens, 0)
    epochs = []
    schedule = schedule_for(name, epochs=14, learning_rate=0.01, warm_up_steps=2, withheld_signs=0)
    fit(model, examples, None, schedule, after_epoch=epochs.append)
    assert epochs == list(range(1, 15))
    together = predict(model, examples.tokens, examples.signs)
    assert (together > 0).tolist() == examples.labels.bool().tolist()
    alone = [predict(model, t[None], examples.signs[:1]).item() for t in examples.tokens]
    assert together.tolist() == pytest.approx(alone, rel=1e-4, abs=1e-4)


def test_misuse_is_named():
    with pytest.raises(TrainingError, match="Call learn_words first"):
        build_model("word-lstm")(*to_tensors([(window("a"), 0)]))
    with pytest.raises(TrainingError, match="3 heads"):
        build_model("cmablstm", heads=3)
    with pytest.raises(TrainingError, match="no cell named 'gru'"):
        build_model("word-lstm", cell="gru")
    with pytest.raises(TrainingError, match="no model named 'svm'"):
        schedule_for("svm")
