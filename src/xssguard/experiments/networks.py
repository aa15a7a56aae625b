"""Run a network on whole texts, and spend no time on padding."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xssguard.detect.model.scorer import NetworkInput
from xssguard.experiments.texts import windows
from xssguard.learn.training.batches import predict, to_tensors
from xssguard.learn.training.examples import Example
from xssguard.records.rows import Row
from xssguard.text.windows import PAD

Scores = NDArray[np.float64]

# Few shapes, because the CPU kernels are prepared anew for each.
_WIDTH_STEP, _COUNT_STEP = 8, 4
# A second call costs about as much as this many tokens do.
_CALL_COST = 700


class Trimmed(nn.Module):
    """The same logits, from a batch's short and long windows run apart and cut to length."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        lengths, order = (tokens != PAD).sum(1).sort(stable=True)
        widths = [-(-length // _WIDTH_STEP) * _WIDTH_STEP for length in lengths.tolist()]
        savings = {
            cut: cut * (widths[-1] - widths[cut - 1]) - _CALL_COST
            for cut in range(_COUNT_STEP, len(widths), _COUNT_STEP)
        } | {0: 0}
        cut = max(savings, key=savings.__getitem__)
        pieces = [(order[:cut], widths[cut - 1]), (order[cut:], widths[-1])]
        logits = [self.network(tokens[at, :width], signs[at]) for at, width in pieces if len(at)]
        return torch.cat(logits)[order.argsort()]


def window_logits(network: nn.Module, inputs: Sequence[NetworkInput]) -> dict[NetworkInput, float]:
    by_length = sorted(set(inputs), key=lambda window: (window[0].count(PAD), window))
    return dict(zip(by_length, predict(network, *to_tensors(by_length)).tolist(), strict=True))


def score_texts(network: nn.Module, texts: Sequence[str]) -> Scores:
    """The highest logit among each text's windows."""
    cut = [windows(text) for text in texts]
    logits = window_logits(network, [window for own in cut for window in own])
    return np.array([max(logits[window] for window in own) for own in cut])


def to_examples(rows: Sequence[Row]) -> list[Example]:
    return [Example(windows(row.text), row.label) for row in rows]


def highest_windows(network: nn.Module, examples: Sequence[Example]) -> list[Example]:
    """Each example with only the window that decides its score, as no other gets a gradient."""
    logits = window_logits(network, [w for e in examples if len(e.windows) > 1 for w in e.windows])
    return [
        Example((max(example.windows, key=lambda w: logits.get(w, 0.0)),), example.label)
        for example in examples
    ]
