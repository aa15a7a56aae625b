"""The teacher: a Transformer encoder, then a BiLSTM, then a classifier (FedXSS-Guard, eq. 1)."""

import torch
from torch import Tensor, nn

from xssguard.learn.models.layers import (
    BiLSTM,
    CharacterEmbedding,
    Classifier,
    SelfAttention,
    masked_max,
)
from xssguard.text.windows import PAD, WINDOW

WIDTH = 64
STRIDE = 4


class EncoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.attention = SelfAttention(WIDTH, heads=4)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        states = states + self.attention(self.norm(states), present)
        encoded: Tensor = states + self.feed_forward(states)
        return encoded


class _NoStates(nn.Module):
    def forward(self, states: Tensor, present: Tensor) -> Tensor:
        return states[..., :0]


class Hybrid(nn.Module):
    """With no `layers` there is no Transformer. Windows may be cut short after their last token."""

    def __init__(self, layers: int = 2, bilstm: bool = True) -> None:
        super().__init__()
        self.embedding = CharacterEmbedding(16)
        # Pooling shortens the sequence for the dear layers, and unlike a strided convolution it
        # finds a word at whatever offset the sender puts it.
        self.stem = nn.Sequential(nn.Conv1d(16, WIDTH, 5, padding=2), nn.MaxPool1d(STRIDE))
        self.position = nn.Embedding(WINDOW // STRIDE, WIDTH)
        nn.init.normal_(self.position.weight, std=0.1)
        self.encoder = nn.ModuleList(EncoderLayer() for _ in range(layers))
        self.norm = nn.LayerNorm(WIDTH)
        self.bilstm = BiLSTM(WIDTH, WIDTH // 2) if bilstm else _NoStates()
        self.classifier = Classifier(2 * WIDTH if bilstm else WIDTH, WIDTH)

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        present = tokens[:, ::STRIDE] != PAD
        states = self.stem(self.embedding(tokens).transpose(1, 2)).transpose(1, 2).relu()
        steps = torch.arange(present.shape[1], device=tokens.device).expand_as(present)
        states = states + self.position(steps)
        for layer in self.encoder:
            states = layer(states, present)
        states = self.norm(states)
        # The encoder's states also bypass the BiLSTM, so a site can learn with the BiLSTM frozen.
        summary = masked_max(torch.cat([states, self.bilstm(states, present)], -1), present)
        logits: Tensor = self.classifier(summary, signs)
        return logits
