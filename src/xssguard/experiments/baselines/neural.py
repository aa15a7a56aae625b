"""The small networks that are not a part of some paper's model."""

import torch
from torch import Tensor, nn

from xssguard.learn.models.layers import CharacterEmbedding, Classifier, masked_max, masked_mean
from xssguard.learn.models.words import WORD_WIDTH, WordNetwork, WordReader, WordVectors
from xssguard.text.windows import PAD

_CHARACTER_WIDTH = 32
_FILTERS = 64


class Perceptron(nn.Module):
    """Two hidden layers over the mean and the maximum of the vectors, whose order it never sees."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(2 * width, 128), nn.ReLU())
        self.classifier = Classifier(128, 64)

    def forward(self, vectors: Tensor, present: Tensor, signs: Tensor) -> Tensor:
        pooled = torch.cat([masked_mean(vectors, present), masked_max(vectors, present)], -1)
        logits: Tensor = self.classifier(self.hidden(pooled), signs)
        return logits


class Convolutions(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(
            nn.Conv1d(width, _FILTERS, size, padding="same") for size in (3, 5, 7)
        )
        self.classifier = Classifier(len(self.filters) * _FILTERS, 64)

    def forward(self, vectors: Tensor, present: Tensor, signs: Tensor) -> Tensor:
        channels = vectors.transpose(1, 2)
        features = torch.cat([each(channels) for each in self.filters], 1).transpose(1, 2)
        logits: Tensor = self.classifier(masked_max(features, present).relu(), signs)
        return logits


class ConvolutionThenLSTM(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv1d(width, _FILTERS, 5, padding="same"), nn.MaxPool1d(2), nn.ReLU()
        )
        self.lstm = nn.LSTM(_FILTERS, _FILTERS, batch_first=True)
        self.classifier = Classifier(_FILTERS, 64)

    def forward(self, vectors: Tensor, present: Tensor, signs: Tensor) -> Tensor:
        states = self.lstm(self.stem(vectors.transpose(1, 2)).transpose(1, 2))[0]
        logits: Tensor = self.classifier(masked_max(states, present[:, ::2]), signs)
        return logits


class CharacterBaseline(nn.Module):
    def __init__(self, body: type[Convolutions | ConvolutionThenLSTM]) -> None:
        super().__init__()
        self.embedding = CharacterEmbedding(_CHARACTER_WIDTH)
        self.body = body(_CHARACTER_WIDTH)

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        logits: Tensor = self.body(self.embedding(tokens), tokens != PAD, signs)
        return logits


class _WordBaseline(WordReader):
    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.words, self.body = WordVectors(), body

    def forward(self, signs: Tensor, words: Tensor) -> Tensor:
        logits: Tensor = self.body(*self.words.look_up(words), signs)
        return logits


def on_words(body: type[Perceptron | Convolutions]) -> WordNetwork:
    return WordNetwork(_WordBaseline(body(WORD_WIDTH)))
