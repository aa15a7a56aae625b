"""A value's word graph, as `drgat` reads it, and its picture."""

from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch

from xssguard.detect.model.graphs import EVERY_WORD
from xssguard.errors import InputError
from xssguard.learn.models.ontology import load_ontology
from xssguard.text.words import split_window

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
NEXT_WORD = "precedes"
_LONGEST_LABEL = 24


class WordGraph(NamedTuple):
    """`classes` has each word's narrowest class. An edge is a source, a relation and a target."""

    words: list[str]
    classes: list[str]
    edges: list[tuple[int, str, int]]

    @property
    def ontology_edges(self) -> list[tuple[int, str, int]]:
        return [edge for edge in self.edges if edge[1] != NEXT_WORD]


def graph_of(window: bytes) -> WordGraph:
    schema, words = load_ontology().schema, split_window(window)
    edges = [(e.source, schema.relations[e.relation].name, e.target) for e in schema.edges(words)]
    classes = (schema.classes_of(word)[0] for word in words)
    return WordGraph(words, ["" if name == EVERY_WORD else name for name in classes], sorted(edges))


def draw_graph(graph: WordGraph, path: Path) -> None:
    """The words run down the page, with the ontology's relations as arcs beside them."""
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"Cannot draw to {path}. End the name in {', '.join(PICTURE_SUFFIXES)}.")
    rows = max(len(graph.words), 6)
    figure = Figure(figsize=(7, 0.32 * rows))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-11, 11), ylim=(rows - 0.4, -0.6))
    axes.set_axis_off()
    axes.plot([0] * len(graph.words), range(len(graph.words)), "o", color="black", markersize=4)
    for row, (word, kind) in enumerate(zip(graph.words, graph.classes, strict=True)):
        label = word if len(word) <= _LONGEST_LABEL else word[: _LONGEST_LABEL - 1] + "…"
        axes.text(-0.5, row, label, ha="right", va="center", family="monospace", parse_math=False)
        axes.text(-10.7, row, kind, va="center", color="grey", size=8)
    relations = [relation.name for relation in load_ontology().schema.relations]
    colours = {name: f"C{number}" for number, name in enumerate(relations)} | {NEXT_WORD: "silver"}
    for source, relation, target in graph.edges:
        # Two relations may join the same words, so each bends differently.
        bend = (0.5 + 0.12 * relations.index(relation)) * min(1, 10 / (target - source))
        style = f"arc3,rad={0 if relation == NEXT_WORD else -bend}"
        arrow = FancyArrowPatch((0, source), (0, target), arrowstyle="-|>", connectionstyle=style)
        arrow.set(color=colours[relation], mutation_scale=9)
        axes.add_patch(arrow)
    used = sorted({relation for _, relation, _ in graph.edges})
    if used:
        axes.legend([Line2D([], [], color=colours[name]) for name in used], used, loc="upper right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
