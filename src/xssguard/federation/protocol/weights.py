"""A network's weights as bytes for the wire, and as one vector for arithmetic."""

from typing import TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from xssguard.federation.errors import RefusalError
from xssguard.federation.protocol.compression import Vector
from xssguard.federation.protocol.settings import Plan
from xssguard.learn.models.hybrid import Hybrid

Model = TypeVar("Model", bound=nn.Module)


def to_bytes(model: nn.Module) -> bytes:
    return save({name: part.cpu().contiguous() for name, part in model.state_dict().items()})


def from_bytes(data: bytes) -> Hybrid:
    return filled(Hybrid(), data)


def filled(model: Model, data: bytes) -> Model:
    try:
        model.load_state_dict(load(data))
    except (SafetensorError, RuntimeError, KeyError):
        raise RefusalError("the weights are not those of this release's network") from None
    if not all(part.isfinite().all() for part in model.parameters()):
        raise RefusalError("the weights are not finite")
    return model.eval()


def freeze(model: nn.Module, plan: Plan) -> None:
    for name, part in model.named_parameters():
        part.requires_grad_(plan.trains(name))


def flatten(model: nn.Module, plan: Plan) -> Vector:
    """The weights that sites train."""
    return torch.cat([part.flatten() for part in _trained(model, plan)]).cpu().numpy()


def add_update(model: nn.Module, plan: Plan, update: Vector) -> None:
    parts = _trained(model, plan)
    pieces = torch.split(torch.from_numpy(update), [part.numel() for part in parts])
    for part, piece in zip(parts, pieces, strict=True):
        part += piece.view_as(part).to(part)


def _trained(model: nn.Module, plan: Plan) -> list[Tensor]:
    parts = sorted(model.state_dict().items())
    return [part for name, part in parts if plan.trains(name)]
