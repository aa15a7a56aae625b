"""DR-GAT: relational attention over a window's word graph, then convolution and pooling."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad
from torch_geometric.utils import scatter, softmax

from xssguard.learn.models.layers import Classifier, masked_max
from xssguard.learn.models.ontology import load_ontology
from xssguard.learn.models.words import WORD_WIDTH, WordNetwork, WordReader, WordVectors

WIDTH = 48
KEY_WIDTH = 8
LAYERS = 2
FILTERS = 64


def build(*, attention: bool = True, relations: bool = True) -> WordNetwork:
    """Needs `learn_words`.

    `attention=False` weighs a relation's neighbours alike (eq. 19 as printed). `relations=False`
    keeps the edges, but gives them all one type.
    """
    return WordNetwork(DRGAT(attention, relations))


class RelationalAttention(nn.Module):
    """Eq. 19, with the attention of eqs. 12 to 15 for 1 / c.

    `RGATConv` shares its query and key kernels between relations, has no dot product over their
    width, and copies a weight matrix for every edge.
    """

    def __init__(self, width: int, relations: int, key_width: int | None) -> None:
        """Without `key_width` there is no attention."""
        super().__init__()
        self.relations = relations
        self.weights = _kernels(relations, width, width)
        self.queries = _kernels(relations, width, key_width) if key_width else None
        self.keys = _kernels(relations, width, key_width) if key_width else None
        self.own = nn.Linear(width, width, bias=False)

    def forward(self, states: Tensor, sources: Tensor, targets: Tensor, types: Tensor) -> Tensor:
        # One row for each node under each relation, so that attention is normalised within it.
        senders, receivers = sources * self.relations + types, targets * self.relations + types
        messages = _under_relations(states, self.weights, senders)  # Eq. 8
        if self.queries is None or self.keys is None:
            affinity = torch.zeros_like(messages[:, 0])
        else:
            queries = _under_relations(states, self.weights @ self.queries, receivers)  # Eq. 13
            keys = _under_relations(states, self.weights @ self.keys, senders)
            affinity = (queries * keys).sum(-1)  # Eq. 14
        shares = softmax(affinity, receivers, num_nodes=states.shape[0] * self.relations)  # Eq. 15
        gathered = scatter(shares.unsqueeze(-1) * messages, targets, dim_size=states.shape[0])
        updated: Tensor = gathered.relu() + self.own(states)
        return updated


def _kernels(relations: int, inputs: int, outputs: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(relations, inputs, outputs) / (2 * inputs) ** 0.5)


def _under_relations(states: Tensor, kernels: Tensor, rows: Tensor) -> Tensor:
    projected = states @ kernels.transpose(0, 1).flatten(1)
    return projected.reshape(-1, kernels.shape[-1]).index_select(0, rows)


class DRGAT(WordReader):
    def __init__(self, attention: bool, relations: bool) -> None:
        super().__init__()
        ontology = load_ontology()
        self.words = WordVectors(ontology=ontology)
        self.typed = relations
        # Each relation has an inverse, with weights of its own.
        types = 2 * len(ontology.schema.relations) if relations else 1
        self.narrow = nn.Linear(WORD_WIDTH, WIDTH)
        self.layers = nn.ModuleList(
            RelationalAttention(WIDTH, types, KEY_WIDTH if attention else None)
            for _ in range(LAYERS)
        )
        self.convolution = nn.Conv1d(WIDTH, FILTERS, 3, padding=1)
        self.classifier = Classifier(FILTERS, 64)

    def forward(self, signs: Tensor, nodes: Tensor, places: Tensor, edges: Tensor) -> Tensor:
        earlier, later, relation = edges.unbind(1)
        types = torch.cat([2 * relation, 2 * relation + 1]) * int(self.typed)
        sources, targets = torch.cat([earlier, later]), torch.cat([later, earlier])
        states = self.narrow(self.words.look_up(nodes)[0])
        for layer in self.layers:
            states = layer(states, sources, targets, types)
        rows = embedding(places, pad(states, (0, 0, 1, 0)), padding_idx=0)
        features = self.convolution(rows.transpose(1, 2)).transpose(1, 2)
        logits: Tensor = self.classifier(masked_max(features, places != 0).relu(), signs)
        return logits
