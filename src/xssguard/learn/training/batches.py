"""Examples packed into tensors."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from xssguard.detect.model.scorer import SIGN_INPUTS, NetworkInput, to_arrays
from xssguard.learn.training.examples import Example

_SCORING_BATCH = 512
WITHHELD = torch.eye(SIGN_INPUTS)[-1]


class Batch(NamedTuple):
    """`owners` gives each window's example. `soft` is the teacher's logit for each window."""

    tokens: Tensor
    signs: Tensor
    owners: Tensor
    labels: Tensor
    soft: Tensor | None

    def to(self, device: torch.device) -> "Batch":
        soft = None if self.soft is None else self.soft.to(device)
        tokens, signs, owners, labels = (part.to(device) for part in self[:4])
        return Batch(tokens, signs, owners, labels, soft)


class ExampleSet:
    def __init__(self, examples: Sequence[Example]) -> None:
        self.tokens, self.signs = to_tensors([w for example in examples for w in example.windows])
        self.labels = torch.tensor([example.label for example in examples], dtype=torch.float32)
        self._counts = torch.tensor([len(e.windows) for e in examples], dtype=torch.int64)
        self._firsts = self._counts.cumsum(0) - self._counts
        self._soft: tuple[Tensor, Tensor] | None = None
        self._teacher = ""

    def __len__(self) -> int:
        return len(self.labels)

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self._teacher.encode())
        for part in (self.tokens, self.signs, self.labels, self._counts):
            digest.update(part.numpy().tobytes())
        return digest.hexdigest()

    def learn_from(self, teacher: nn.Module) -> None:
        """Record the teacher's logits once, with the signs shown and withheld."""
        # Its logits would not do for the fingerprint: they vary with the thread count.
        self._teacher = weights_fingerprint(teacher)
        withheld = WITHHELD.expand_as(self.signs)
        self._soft = (
            predict(teacher, self.tokens, self.signs),
            predict(teacher, self.tokens, withheld),
        )

    def batch(self, chosen: Tensor, withhold: float = 0.0) -> Batch:
        """Signs are withheld from a share of the examples, so that the text is learned too."""
        counts = self._counts[chosen]
        owners = torch.repeat_interleave(counts)
        within = torch.arange(len(owners)) - (counts.cumsum(0) - counts)[owners]
        windows = self._firsts[chosen][owners] + within
        blind = (torch.rand(len(chosen)) < withhold)[owners]
        signs = torch.where(blind.unsqueeze(-1), WITHHELD, self.signs[windows])
        soft = self._soft and torch.where(blind, self._soft[1][windows], self._soft[0][windows])
        return Batch(self.tokens[windows].long(), signs, owners, self.labels[chosen], soft)


def weights_fingerprint(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for weights in model.state_dict().values():
        digest.update(weights.cpu().numpy().tobytes())
    return digest.hexdigest()


def to_tensors(windows: Sequence[NetworkInput]) -> tuple[Tensor, Tensor]:
    tokens, signs = to_arrays(windows)
    return torch.from_numpy(np.array(tokens)), torch.from_numpy(signs)


@torch.no_grad()
def predict(model: nn.Module, tokens: Tensor, signs: Tensor) -> Tensor:
    if not len(tokens):
        return torch.empty(0)
    model.eval()
    device = next(model.parameters()).device
    pieces = zip(tokens.split(_SCORING_BATCH), signs.split(_SCORING_BATCH), strict=True)  # type: ignore[no-untyped-call]
    return torch.cat([model(t.to(device).long(), s.to(device)).cpu() for t, s in pieces])
