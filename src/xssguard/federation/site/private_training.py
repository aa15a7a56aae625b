"""DP-SGD through Opacus, with one value as the unit and a cryptographic source of noise."""

import warnings
from collections.abc import Sequence

import torch
from opacus import GradSampleModule
from opacus.layers import DPLSTM
from opacus.optimizers import DPOptimizer
from torch import Tensor, nn

from xssguard.federation.protocol import randomness
from xssguard.federation.protocol.settings import Plan
from xssguard.federation.protocol.weights import freeze
from xssguard.federation.site.local_training import sample, to_batch
from xssguard.federation.site.values import Value
from xssguard.learn.models.hybrid import Hybrid
from xssguard.learn.training.loop import example_losses

# Per-example gradients for this many values still fit in the processor's cache.
_VALUES_AT_ONCE = 32


class _ValueOptimiser(DPOptimizer):  # type: ignore[misc]
    def begin(self) -> None:
        for part in self.params:
            part.summed_grad = torch.zeros_like(part)

    def absorb(self, owners: Tensor, values: int) -> None:
        """Sum each value's gradients, and only then clip."""
        for part in self.params:
            summed = part.new_zeros(values, *part.shape).index_add_(0, owners, part.grad_sample)
            # Crafted weights could overflow on one value, and a NaN would survive any noise.
            part.grad_sample = summed.nan_to_num_(0.0, 0.0, 0.0)
        self.clip_and_accumulate()
        for part in self.params:
            part.grad_sample = None

    def finish(self) -> None:
        """Opacus's own secure noise needs torchcsprng."""
        deviation = self.noise_multiplier * self.max_grad_norm
        for part in self.params:
            noise = torch.from_numpy(deviation * randomness.normal(part.numel())).view_as(part)
            part.grad = ((part.summed_grad + noise) / self.expected_batch_size).float()
        self.original_optimizer.step()


def train_privately(
    model: Hybrid, values: Sequence[Value], plan: Plan, declared: int, noise: float
) -> None:
    """The true number of values is private, so the declared one sets the rate and the scale."""
    rate = plan.sampling_rate(declared)
    lstms = dict(model.bilstm.named_children()) if plan.trains("bilstm") else {}
    for name, lstm in lstms.items():
        setattr(model.bilstm, name, _with_value_gradients(lstm))
    freeze(model, plan)
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            # Its masks go by position in the batch, so one value would change the others'.
            module.p = 0.0
    hooks = GradSampleModule(model.train(), loss_reduction="sum")
    trained = [part for part in model.parameters() if part.requires_grad]
    optimiser = _ValueOptimiser(
        torch.optim.SGD(trained, plan.private_learning_rate),
        noise_multiplier=noise,
        max_grad_norm=plan.clip_norm,
        expected_batch_size=rate * declared,
    )
    for _ in range(plan.local_steps):
        optimiser.begin()
        chosen = sample(values, rate, randomness.uniform)
        for first in range(0, len(chosen), _VALUES_AT_ONCE):
            some = chosen[first : first + _VALUES_AT_ONCE]
            batch, owners = to_batch(model, some, plan, randomness.uniform)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Full backward hook is firing")
                torch.autograd.backward(example_losses(model.train(), batch).sum())
            optimiser.absorb(owners, len(some))
        optimiser.finish()
    hooks.remove_hooks()
    for name, lstm in lstms.items():
        lstm.load_state_dict(
            {key: getattr(model.bilstm, name).get_parameter(key) for key in lstm.state_dict()}
        )
        setattr(model.bilstm, name, lstm)


def _with_value_gradients(lstm: nn.Module) -> DPLSTM:
    replacement = DPLSTM(lstm.input_size, lstm.hidden_size, batch_first=True)
    replacement.load_state_dict(lstm.state_dict())
    return replacement
