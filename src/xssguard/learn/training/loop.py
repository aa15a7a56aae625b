"""The one training loop, for every model."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from xssguard.learn.training.batches import Batch, ExampleSet, weights_fingerprint
from xssguard.learn.training.checkpoints import Checkpoint

_WARM_UP = 0.05
_TEMPERATURE = 2.0

# Called with a stage's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """A `Progress` that shows nothing."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """`adversarial_weight` and `distillation_weight` are λ and μ of FedXSS-Guard, eqs. 3 and 5.

    `learning_rate` is the peak. After it the rate follows a cosine down to 0 or, with
    `warm_up_steps`, falls as the inverse square root of the step.
    """

    epochs: int = 6
    batch_size: int = 64
    learning_rate: float = 3e-3
    warm_up_steps: int | None = None
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.02
    adversarial_weight: float = 0.5
    distillation_weight: float = 0.5
    withheld_signs: float = 0.3
    seed: int = 0

    def rate_at(self, step: int, total: int) -> float:
        """Steps count from 0."""
        if self.warm_up_steps:
            warmed = (step + 1) / self.warm_up_steps
            return self.learning_rate * min(warmed, 1 / math.sqrt(warmed))
        done = (step + 0.5) / total
        return self.learning_rate * min(done / _WARM_UP, (1 + math.cos(math.pi * done)) / 2)


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def example_losses(model: nn.Module, batch: Batch, distillation_weight: float = 0.0) -> Tensor:
    """One loss for each example, whose logit is the highest of its windows'."""
    logits = model(batch.tokens, batch.signs)
    empty = torch.zeros_like(batch.labels)
    highest = empty.scatter_reduce(0, batch.owners, logits, "amax", include_self=False)
    losses = cross_entropy(highest, batch.labels, reduction="none")
    if batch.soft is None:
        return losses
    # Cross-entropy with the teacher differs from the KL divergence only by a constant.
    taught = cross_entropy(
        logits / _TEMPERATURE, torch.sigmoid(batch.soft / _TEMPERATURE), reduction="none"
    )
    taught = empty.scatter_reduce(0, batch.owners, taught, "mean", include_self=False)
    return losses + distillation_weight * _TEMPERATURE**2 * taught


def fit(
    model: nn.Module,
    clean: ExampleSet,
    adversarial: ExampleSet | None,
    schedule: Schedule,
    *,
    stage: str = "training",
    checkpoint_path: Path | None = None,
    progress: Progress = silent,
    after_epoch: Callable[[int], None] | None = None,
) -> None:
    """Minimise clean + λ × adversarial loss. A resumed run ends as an unbroken one would.

    `after_epoch` gets the number of epochs done, from 1. It may put the model in eval mode.
    """
    device = best_device()
    model.to(device)
    optimiser = torch.optim.AdamW(
        model.parameters(),
        schedule.learning_rate,
        schedule.betas,
        weight_decay=schedule.weight_decay,
    )
    weighted = [(clean, 1.0)]
    if adversarial and schedule.adversarial_weight:
        weighted.append((adversarial, schedule.adversarial_weight))
    checkpoint = checkpoint_path and Checkpoint(
        checkpoint_path, _fingerprint(model, weighted, schedule)
    )
    first_epoch = checkpoint.restore(model, optimiser) if checkpoint else 0
    steps = math.ceil(len(clean) / schedule.batch_size)
    total = steps * schedule.epochs
    for epoch in range(first_epoch, schedule.epochs):
        torch.manual_seed(schedule.seed * 100_003 + epoch)
        model.train()
        orders = [torch.randperm(len(examples)).tensor_split(steps) for examples, _ in weighted]
        for step, choices in enumerate(zip(*orders, strict=True), epoch * steps):
            for group in optimiser.param_groups:
                group["lr"] = schedule.rate_at(step, total)
            optimiser.zero_grad()
            for (examples, weight), chosen in zip(weighted, choices, strict=True):
                if len(chosen):
                    batch = examples.batch(chosen, schedule.withheld_signs).to(device)
                    losses = example_losses(model, batch, schedule.distillation_weight)
                    torch.autograd.backward(weight * losses.mean())
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            progress(stage, step + 1, total)
        if checkpoint:
            checkpoint.save(model, optimiser, epoch + 1)
        if after_epoch:
            after_epoch(epoch + 1)
    model.eval()


def _fingerprint(
    model: nn.Module, weighted: list[tuple[ExampleSet, float]], schedule: Schedule
) -> str:
    parts = (schedule, [e.fingerprint() for e, _ in weighted], weights_fingerprint(model))
    return hashlib.sha256(repr(parts).encode()).hexdigest()
