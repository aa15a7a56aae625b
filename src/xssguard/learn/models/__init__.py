"""The networks, one to a file. Each maps windows of tokens and their signs to one logit each."""

from collections.abc import Callable

from torch import nn

from xssguard.errors import TrainingError
from xssguard.learn.models.hybrid import Hybrid
from xssguard.learn.models.student import Student

MODELS: dict[str, Callable[[], nn.Module]] = {"hybrid": Hybrid, "student": Student}


def build_model(name: str) -> nn.Module:
    if name not in MODELS:
        raise TrainingError(f"There is no model named {name!r}. Use: {', '.join(MODELS)}.")
    return MODELS[name]()
