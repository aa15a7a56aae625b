"""Pass what the hybrid learned at the sites to the student, with none of the sites' data.

Public rows look little like a site's, so on them alone the teacher shows little of what it
learned. Pieces of them, joined anew and mixed with random text, draw more of it out.
"""

import math
import random
import string
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from xssguard.detect.model.scorer import NetworkInput
from xssguard.federation.coordinator.public import PublicData
from xssguard.federation.protocol.settings import RunSettings
from xssguard.learn.training.batches import predict, to_tensors
from xssguard.text.windows import END, PAD, START, cut_window

_TEMPERATURE, _RATE, _BATCH = 2.0, 1e-3, 64
_PROBES_AN_EXAMPLE = 2
_FILLERS = (string.ascii_lowercase, string.punctuation + "    ", string.printable)


def distil_change(
    student: nn.Module, old: nn.Module, new: nn.Module, public: PublicData, settings: RunSettings
) -> None:
    """Move the student's logits as the teacher's moved. Where those stayed, so do the student's."""
    known = [*public.lessons.clean, *public.lessons.adversarial]
    rng = random.Random(settings.seed)
    windows = [window for example in known for window in example.windows]
    probes = [_probe(windows, rng) for _ in range(_PROBES_AN_EXAMPLE * len(known))]
    tokens, signs = to_tensors([*windows, *probes])
    own, before, after = (predict(model, tokens, signs) for model in (student, old, new))
    targets = torch.sigmoid(moved_logits(own, before, after) / _TEMPERATURE)
    batches = math.ceil(len(tokens) / _BATCH)
    steps = settings.distillation_epochs * batches
    # Adam takes full steps even on rounding errors, so a small change gets a small rate.
    rate = _RATE * min(1.0, float((after - before).abs().mean()))
    optimiser = torch.optim.Adam(student.parameters(), rate)
    rates = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    order = torch.Generator().manual_seed(settings.seed)
    for _ in range(settings.distillation_epochs):
        for chosen in torch.randperm(len(tokens), generator=order).tensor_split(batches):
            logits = student(tokens[chosen].long(), signs[chosen]) / _TEMPERATURE
            optimiser.zero_grad()
            torch.autograd.backward(binary_cross_entropy_with_logits(logits, targets[chosen]))
            optimiser.step()
            rates.step()


def moved_logits(own: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Only towards the teacher: its small loss of certainty could turn a modest student round."""
    return (own + after - before).clamp(torch.minimum(own, after), torch.maximum(own, after))


def _probe(windows: Sequence[NetworkInput], rng: random.Random) -> NetworkInput:
    pieces, signs = [], 0
    for tokens, own_signs in rng.choices(windows, k=rng.randint(1, 4)):
        text = tokens.strip(bytes((PAD, START, END)))
        first = rng.choice((0, rng.randrange(len(text) + 1)))
        pieces.append(text[first : first + rng.randint(4, 48)])
        pieces.append("".join(rng.choices(rng.choice(_FILLERS), k=rng.randint(0, 6))).encode())
        signs = rng.choice((signs, own_signs))
    return cut_window(b"".join(pieces), -1), signs
