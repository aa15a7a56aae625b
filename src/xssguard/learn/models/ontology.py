"""The OWL ontology of XSS, read into the tables that graphs and word vectors are made from."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from rdflib import OWL, RDF, RDFS, Graph, Namespace
from rdflib.term import Node

from xssguard.detect.model.graphs import Relation, Schema
from xssguard.detect.vocabulary import ELEMENTS, EVENTS
from xssguard.text.words import ANY_NAME, fold_name, split_text

XSS = Namespace("urn:xssguard:ontology#")
_LISTS = {"elements": ELEMENTS, "events": EVENTS}


class Ontology(NamedTuple):
    """`descriptions` gives each term's word the sentences that the ontology says of it."""

    schema: Schema
    descriptions: dict[str, list[list[str]]]


@cache
def load_ontology() -> Ontology:
    graph = Graph().parse(data=(files(__package__) / "xss.ttl").read_text("utf-8"), format="turtle")
    classes: dict[str, set[Node]] = {}
    comments: dict[str, set[str]] = {}
    for kind in graph.subjects(RDF.type, OWL.Class):
        for name, term in _members(graph, kind):
            for form in graph.objects(kind, XSS.spelled):
                word = str(form).replace(ANY_NAME, fold_name(name))
                classes.setdefault(word, set()).update(_ancestry(graph, kind))
                said = (*graph.objects(kind, RDFS.comment), *graph.objects(term, RDFS.comment))
                comments.setdefault(word, set()).update(map(str, said))

    def narrowest_first(kinds: set[Node]) -> list[str]:
        depths = {_name(kind): len(_ancestry(graph, kind)) for kind in kinds}
        return sorted(depths, key=lambda name: (-depths[name], name))

    relations = (_relation(graph, node) for node in graph.subjects(RDF.type, OWL.ObjectProperty))
    return Ontology(
        Schema(
            sorted(relations), {word: narrowest_first(classes[word]) for word in sorted(classes)}
        ),
        {word: [*map(split_text, sorted(comments[word]))] for word in sorted(comments)},
    )


def _members(graph: Graph, kind: Node) -> list[tuple[str, Node]]:
    """Each name, with the node that describes it."""
    members = [
        (str(label), term)
        for term in graph.subjects(RDF.type, kind)
        for label in graph.objects(term, RDFS.label)
    ]
    for listed in graph.objects(kind, XSS.listedIn):
        members += ((name, kind) for name in _LISTS[str(listed)])
    if graph.value(kind, XSS.open):
        members.append((ANY_NAME, kind))
    return members


def _ancestry(graph: Graph, kind: Node) -> set[Node]:
    return {node for node in graph.transitive_objects(kind, RDFS.subClassOf) if node is not None}


def _relation(graph: Graph, node: Node) -> Relation:
    until = graph.value(node, XSS.until)
    return Relation(
        name=_name(node),
        domain=_name(graph.value(node, RDFS.domain)),
        range=_name(graph.value(node, RDFS.range)),
        reach=int(str(graph.value(node, XSS.reach))),
        until=None if until is None else _name(until),
    )


def _name(node: Node | None) -> str:
    return str(node).removeprefix(XSS)
