"""CMABLSTM: characters, a BiLSTM, multi-head attention, global average pooling and dropout."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from xssguard.errors import TrainingError
from xssguard.learn.models.layers import (
    BiLSTM,
    CharacterEmbedding,
    Classifier,
    SelfAttention,
    masked_mean,
)
from xssguard.learn.models.words import WordNetwork, WordReader, WordVectors
from xssguard.text.windows import PAD, WINDOW

_ROWS_TRIMMED_TOGETHER = 16
# The LSTM kernel is prepared anew for each length that it meets.
_LENGTH_STEP = 8


def build(
    *,
    heads: int = 4,
    width: int = 128,
    pooling: bool = True,
    bidirectional: bool = True,
    words: bool = False,
) -> nn.Module:
    """`width` is that of the embedding and of the LSTM's states, both directions together.

    `heads=0` leaves attention out. `pooling=False` gives every step's state to the classifier in
    place of their mean. `words=True` reads skip-gram vectors, and so needs `learn_words`.
    """
    if heads < 0 or width < 2 or width % 2 or width % max(heads, 1):
        raise TrainingError(f"A width of {width} is not even, or not shared by {heads} heads.")
    body = Body(heads, width, pooling, bidirectional)
    return WordNetwork(OnWords(body, width)) if words else OnCharacters(body, width)


class FusedAttention(SelfAttention):
    """Eqs. 7 and 8 in one kernel, which never stores the weights."""

    def attend(self, query: Tensor, key: Tensor, value: Tensor, present: Tensor) -> Tensor:
        return scaled_dot_product_attention(query, key, value, present[:, None, None, :])


class Body(nn.Module):
    def __init__(self, heads: int, width: int, pooling: bool, bidirectional: bool) -> None:
        super().__init__()
        self.lstm = BiLSTM(width, width // 2) if bidirectional else _OneWay(width)
        self.attention = FusedAttention(width, heads) if heads else None
        self.pooling = pooling
        self.classifier = Classifier(width if pooling else WINDOW * width, 64)

    def forward(self, vectors: Tensor, present: Tensor, signs: Tensor) -> Tensor:
        summary = _by_length(self._summarise, vectors, present)
        logits: Tensor = self.classifier(summary, signs)
        return logits

    def _summarise(self, vectors: Tensor, present: Tensor) -> Tensor:
        states = self.lstm(vectors, present)
        if self.attention:
            states = self.attention(states, present)
        if self.pooling:
            return masked_mean(states, present)
        return pad(states * present.unsqueeze(-1), (0, 0, 0, WINDOW - states.shape[1])).flatten(1)


class OnCharacters(nn.Module):
    def __init__(self, body: Body, width: int) -> None:
        super().__init__()
        self.embedding = CharacterEmbedding(width)
        self.body = body

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        logits: Tensor = self.body(self.embedding(tokens), tokens != PAD, signs)
        return logits

    @torch.no_grad()
    def attention_paid(self, tokens: Tensor) -> Tensor:
        """[batch, head, step]: the share of each head's pooled output that comes from each step."""
        if (attention := self.body.attention) is None:
            raise TrainingError("This network was built with no attention.")
        present = tokens != PAD
        query, key, _ = attention.split(self.body.lstm(self.embedding(tokens), present))
        weights = attention.weigh(query, key, present).transpose(1, 2).flatten(2)
        return masked_mean(weights, present).unflatten(1, (attention.heads, -1))  # type: ignore[no-untyped-call,no-any-return]


class OnWords(WordReader):
    def __init__(self, body: Body, width: int) -> None:
        super().__init__()
        self.words = WordVectors(width)
        self.body = body

    def forward(self, signs: Tensor, words: Tensor) -> Tensor:
        logits: Tensor = self.body(*self.words.look_up(words), signs)
        return logits


class _OneWay(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(width, width, batch_first=True)

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        read: Tensor = self.ahead(states)[0]
        return read


def _by_length(
    read: Callable[[Tensor, Tensor], Tensor], vectors: Tensor, present: Tensor
) -> Tensor:
    """Read rows of like length together, without the padding that they all have."""
    if torch.compiler.is_exporting():
        return read(vectors, present)
    lengths, order = present.sum(1).sort(stable=True)
    parts = []
    for first in range(0, len(order), _ROWS_TRIMMED_TOGETHER):
        rows = order[first : first + _ROWS_TRIMMED_TOGETHER]
        steps = -(-int(lengths[first + len(rows) - 1]) // _LENGTH_STEP) * _LENGTH_STEP
        parts.append(read(vectors[:, :steps].index_select(0, rows), present[rows, :steps]))
    return torch.cat(parts)[order.argsort()]
