"""Layers that the networks share. All export to ONNX and give per-row gradients."""

import torch
from torch import Tensor, nn

from xssguard.detect.model.scorer import SIGN_INPUTS
from xssguard.text.windows import PAD, VOCABULARY

_MASKED = -1e4


class CharacterEmbedding(nn.Module):
    """A letter's two cases share a vector, plus a mark, since markup ignores case."""

    folded: Tensor
    capital: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        tokens = torch.arange(VOCABULARY)
        capital = (tokens >= ord("A")) & (tokens <= ord("Z"))
        self.register_buffer("folded", tokens + 32 * capital, persistent=False)
        self.register_buffer("capital", capital.float().unsqueeze(-1), persistent=False)
        self.table = nn.Embedding(VOCABULARY, width - 1, padding_idx=PAD)

    def forward(self, tokens: Tensor) -> Tensor:
        return torch.cat([self.table(self.folded[tokens]), self.capital[tokens]], -1)


class SelfAttention(nn.Module):
    """Built from linear layers, because Opacus rejects `nn.MultiheadAttention`."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.project = nn.Linear(width, 3 * width)
        self.join = nn.Linear(width, width)

    def split(self, states: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values, each [batch, head, step, head width]."""
        projected: Tensor = self.project(states).unflatten(-1, (3, self.heads, self.head_width))
        return projected.permute(2, 0, 3, 1, 4).unbind(0)

    def weigh(self, query: Tensor, key: Tensor, present: Tensor) -> Tensor:
        affinity: Tensor = query @ key.transpose(-1, -2) / self.head_width**0.5
        return affinity.masked_fill(~present[:, None, None, :], _MASKED).softmax(-1)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, present: Tensor) -> Tensor:
        return self.weigh(query, key, present) @ value

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        query, key, value = self.split(states)
        joined: Tensor = self.join(
            self.attend(query, key, value, present).transpose(1, 2).flatten(2)
        )
        return joined


class BiLSTM(nn.Module):
    """Two one-way LSTMs. Reversing only the real steps keeps padding out of both."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.ahead = nn.LSTM(inputs, width, batch_first=True)
        self.back = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        steps = torch.arange(states.shape[1], device=states.device)
        order = torch.where(present, present.sum(1, keepdim=True) - 1 - steps, steps).unsqueeze(-1)
        backward = self.back(states.gather(1, order.expand_as(states)))[0]
        return torch.cat([self.ahead(states)[0], backward.gather(1, order.expand_as(backward))], -1)


class Classifier(nn.Module):
    """Joins what a network read in the window with the parsers' signs."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.signs = nn.Linear(SIGN_INPUTS, width)
        self.text = nn.Sequential(nn.Dropout(0.1), nn.Linear(inputs, width))
        self.logit = nn.Linear(width, 1)

    def forward(self, summary: Tensor, signs: Tensor) -> Tensor:
        logit: Tensor = self.logit(torch.relu(self.text(summary) + self.signs(signs)))
        return logit.squeeze(-1)


def masked_max(states: Tensor, present: Tensor) -> Tensor:
    return states.masked_fill(~present.unsqueeze(-1), _MASKED).amax(1)


def masked_mean(states: Tensor, present: Tensor) -> Tensor:
    return (states * present.unsqueeze(-1)).sum(1) / present.sum(1, keepdim=True)
