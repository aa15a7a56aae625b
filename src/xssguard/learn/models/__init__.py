"""The networks, one to a file. Each maps windows of tokens and their signs to one logit each.

One that reads words has `learn_words(tokens, seed)`, to be called once before it is trained.
"""

from importlib import import_module
from typing import Any

from torch import nn

from xssguard.errors import TrainingError
from xssguard.learn.training.loop import Schedule

# Each is imported when it is named, because the graph libraries take seconds to load.
MODELS = {
    "hybrid": ("hybrid", "Hybrid"),
    "student": ("student", "Student"),
    "cmablstm": ("cmablstm", "build"),
    "drgat": ("drgat", "build"),
    "word-lstm": ("word_lstm", "build"),
}
_WARM_UP_STEPS = 400
_OPTIMISERS: dict[str, dict[str, Any]] = {
    # The paper's "learning rate 1.0" is the factor of min(1 / √step, step / warm-up^1.5) / √width.
    "cmablstm": {
        "batch_size": 32,
        "learning_rate": (128 * _WARM_UP_STEPS) ** -0.5,
        "warm_up_steps": _WARM_UP_STEPS,
        "betas": (0.9, 0.98),
        "weight_decay": 0.0,
    },
}


def build_model(name: str, **options: Any) -> nn.Module:
    """The options are those of the `build` function or class in the network's file."""
    _check_name(name)
    file, builder = MODELS[name]
    model: nn.Module = getattr(import_module(f"{__name__}.{file}"), builder)(**options)
    return model


def schedule_for(name: str, **overrides: Any) -> Schedule:
    """The network's own optimiser settings. `overrides` are fields of `Schedule`."""
    _check_name(name)
    return Schedule(**_OPTIMISERS.get(name, {}) | overrides)


def _check_name(name: str) -> None:
    if name not in MODELS:
        raise TrainingError(f"There is no model named {name!r}. Use: {', '.join(MODELS)}.")
