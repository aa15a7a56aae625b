"""A site's steps in one round, on clean + λ × adversarial loss (FedXSS-Guard, eq. 3)."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from xssguard.federation.protocol.settings import Plan
from xssguard.federation.protocol.weights import freeze
from xssguard.federation.site.values import Value
from xssguard.learn.models.hybrid import Hybrid
from xssguard.learn.training.batches import WITHHELD, Batch, predict, to_tensors
from xssguard.learn.training.examples import Example
from xssguard.learn.training.loop import Schedule, example_losses

Uniform = Callable[[int], NDArray[np.float64]]


def sample(values: Sequence[Value], rate: float, uniform: Uniform) -> list[Value]:
    """Poisson sampling: each value is drawn independently."""
    return [values[index] for index in np.flatnonzero(uniform(len(values)) < rate).tolist()]


def to_batch(
    model: nn.Module, values: Sequence[Value], plan: Plan, uniform: Uniform
) -> tuple[Batch, Tensor]:
    """One window for each example, and the value that each belongs to.

    A variant joins with probability λ, which gives eq. 3 in expectation for less work.
    """
    joins = uniform(len(values)) < plan.adversarial_weight
    owned = [(index, value.clean) for index, value in enumerate(values)]
    owned += [(i, value.variant) for i, value in enumerate(values) if value.variant and joins[i]]
    examples = [example for _, example in owned]
    tokens, signs = _highest_windows(model, examples)
    blind = torch.from_numpy(uniform(len(examples)) < Schedule().withheld_signs)
    signs = torch.where(blind.unsqueeze(-1), WITHHELD, signs)
    labels = torch.tensor([float(example.label) for example in examples])
    batch = Batch(tokens.long(), signs, torch.arange(len(examples)), labels, None)
    return batch, torch.tensor([index for index, _ in owned])


def _highest_windows(model: nn.Module, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Only an example's highest window gets a gradient, and finding it is cheap."""
    rivals = [window for e in examples if len(e.windows) > 1 for window in e.windows]
    logits = dict(zip(rivals, predict(model, *to_tensors(rivals)).tolist(), strict=True))
    return to_tensors([max(e.windows, key=lambda w: logits.get(w, 0.0)) for e in examples])


def train_openly(
    model: Hybrid, values: Sequence[Value], plan: Plan, rate: float, rng: np.random.Generator
) -> None:
    """With no differential privacy."""
    freeze(model, plan)
    optimiser = torch.optim.Adam(model.parameters(), plan.learning_rate)
    for _ in range(plan.local_steps):
        if chosen := sample(values, rate, rng.random):
            batch, _ = to_batch(model, chosen, plan, rng.random)
            optimiser.zero_grad()
            torch.autograd.backward(example_losses(model.train(), batch).sum() / len(chosen))
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
