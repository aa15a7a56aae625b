"""FedXSS-Guard's protocol as printed: plain FedAvg, with none of the product's privacy."""

import random
from collections.abc import Iterator, Sequence

import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor, nn

from xssguard.experiments.networks import highest_windows, to_examples
from xssguard.experiments.texts import mutated
from xssguard.federation.simulation.partitions import Partition, partition
from xssguard.learn.adversary.transformations import TRAINING_FAMILIES
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.loop import example_losses
from xssguard.records.rows import Row

Weights = dict[str, Tensor]

_MUTATION_STEPS = 2


class Protocol(BaseModel):
    """`adversarial_share` is mutated rows for each clean one, and so λ of eq. 3."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    clients: int = Field(10, ge=1)
    rounds: int = Field(50, ge=1)
    client_share: float = Field(0.7, gt=0, le=1)
    local_epochs: int = Field(3, ge=1)
    batch_size: int = Field(32, ge=1)
    learning_rate: float = Field(0.001, gt=0, le=1)
    adversarial_share: float = Field(0.1, ge=0, le=1)


def play_rounds(
    network: nn.Module, rows: Sequence[Row], protocol: Protocol, seed: int, done: int = 0
) -> Iterator[int]:
    """Yields the number of rounds done. A run resumed at `done` ends as an unbroken one would."""
    clients = partition(rows, protocol.clients, Partition.SIZE)
    taking_part = max(1, round(protocol.client_share * protocol.clients))
    for number in range(done, protocol.rounds):
        rng = random.Random(f"{seed} {number}")
        torch.manual_seed(rng.getrandbits(32))
        chosen = rng.sample(clients, taking_part)
        start = _copy(network)
        updates = []
        for client in chosen:
            network.load_state_dict(start)
            _train_locally(network, client, protocol, rng)
            updates.append(_copy(network))
        network.load_state_dict(average(updates, [len(client) for client in chosen]))
        yield number + 1


def average(updates: Sequence[Weights], sizes: Sequence[int]) -> Weights:
    """FedAvg (eq. 4): each client counts by its share of the round's rows."""
    shares = torch.tensor(sizes) / sum(sizes)
    return {name: torch.stack([u[name] for u in updates], -1) @ shares for name in updates[0]}


def _train_locally(
    network: nn.Module, rows: list[Row], protocol: Protocol, rng: random.Random
) -> None:
    originals = rng.sample(rows, round(protocol.adversarial_share * len(rows)))
    variants = mutated(originals, TRAINING_FAMILIES, _MUTATION_STEPS, str(rng.random()))
    examples = ExampleSet(highest_windows(network, to_examples(rows + variants)))
    optimiser = torch.optim.Adam(network.parameters(), protocol.learning_rate, fused=True)
    network.train()
    for _ in range(protocol.local_epochs):
        order = torch.randperm(len(examples))
        for chosen in torch.split(order, protocol.batch_size):
            optimiser.zero_grad()
            torch.autograd.backward(example_losses(network, examples.batch(chosen)).mean())
            optimiser.step()


def _copy(network: nn.Module) -> Weights:
    return {name: weights.clone() for name, weights in network.state_dict().items()}
