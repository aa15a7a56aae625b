"""A training run's state at the end of an epoch, as one safetensors file."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from xssguard.atomic import write_atomically
from xssguard.errors import TrainingError

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """`fingerprint` covers the data, the settings, the teacher and the starting weights."""

    path: Path
    fingerprint: str

    def save(self, model: nn.Module, optimiser: Optimizer, epochs_done: int) -> None:
        tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": value for name, value in state.items()}
        notes = {
            "format_version": str(FORMAT_VERSION),
            "fingerprint": self.fingerprint,
            "epochs_done": str(epochs_done),
        }
        self.path.parent.mkdir(parents=True, exist_ok=True)
        stored = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        write_atomically(self.path, save(stored, notes))

    def restore(self, model: nn.Module, optimiser: Optimizer) -> int:
        """The number of epochs already done."""
        if not self.path.exists():
            return 0
        restart = f"Delete {self.path.parent} to start again."
        try:
            with safe_open(self.path, "pt") as file:
                notes = file.metadata() or {}
            tensors = load_file(self.path)
        except SafetensorError as error:
            raise TrainingError(f"{self.path} is damaged ({error}). {restart}") from error
        if notes.get("format_version") != str(FORMAT_VERSION):
            raise TrainingError(f"{self.path} comes from a newer release of xssguard. {restart}")
        if notes["fingerprint"] != self.fingerprint:
            raise TrainingError(
                f"{self.path} belongs to an unfinished run with other data or settings. Repeat "
                f"that run's command to resume it. {restart}"
            )
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, value in tensors.items():
            owner, _, name = key.partition("/")
            groups[owner][name] = value
        model.load_state_dict(groups.pop("model"))
        state = {int(index): values for index, values in groups.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return int(notes["epochs_done"])
