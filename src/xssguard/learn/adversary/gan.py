"""A GAN over the grammar's decisions. The grammar writes the text, so it stays well-formed.

It is a Wasserstein GAN with a gradient penalty, and one softmax for each slot of the grammar.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from xssguard.errors import TrainingError
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.grammar import runnable_attack
from xssguard.learn.adversary.pieces import Sample

NOISE = 32
WIDTH = 96
BATCH = 64
CRITIC_STEPS = 2
PENALTY = 10.0


def _network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, WIDTH),
        nn.LeakyReLU(0.2),
        nn.Linear(WIDTH, WIDTH),
        nn.LeakyReLU(0.2),
        nn.Linear(WIDTH, outputs),
    )


class ChoiceGan:
    """Learns which decisions go together in `examples`, such as the attacks that escaped."""

    def __init__(self, examples: Sequence[Sample], steps: int = 400, seed: int = 0) -> None:
        made = [{d.slot: d for d in sample.decisions} for sample in examples if sample.decisions]
        if not made:
            raise TrainingError("The GAN needs at least one attack from the grammar to learn from.")
        self._options = {slot: d.among for each in made for slot, d in each.items()}
        # Each slot has one more class, for a sample that never came to that decision.
        self._sizes = [among + 1 for among in self._options.values()]
        classes = torch.tensor(
            [
                [
                    each[slot].option if slot in each else among
                    for slot, among in self._options.items()
                ]
                for each in made
            ]
        )
        real = torch.cat(
            [nn.functional.one_hot(classes[:, i], size) for i, size in enumerate(self._sizes)], 1
        ).float()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self._generator = _network(NOISE, sum(self._sizes))
            self._train(real, steps)

    def _fake(self) -> Tensor:
        logits = self._generator(torch.randn(BATCH, NOISE))
        noisy = logits - torch.empty_like(logits).exponential_().log()
        return torch.cat([part.softmax(1) for part in (2 * noisy).split(self._sizes, 1)], 1)

    def _train(self, real: Tensor, steps: int) -> None:
        critic = _network(real.shape[1], 1)
        critic_optimiser = torch.optim.Adam(critic.parameters(), 2e-3, betas=(0.5, 0.9))
        optimiser = torch.optim.Adam(self._generator.parameters(), 1e-3, betas=(0.5, 0.9))
        for _ in range(steps):
            for _ in range(CRITIC_STEPS):
                true = real[torch.randint(len(real), (BATCH,))]
                with torch.no_grad():
                    fake = self._fake()
                between = torch.lerp(true, fake, torch.rand(BATCH, 1)).requires_grad_()
                (slope,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
                penalty = (slope.norm(dim=1) - 1).square().mean()
                critic_optimiser.zero_grad()
                (critic(fake).mean() - critic(true).mean() + PENALTY * penalty).backward()
                critic_optimiser.step()
            optimiser.zero_grad()
            (-critic(self._fake()).mean()).backward()
            optimiser.step()

    @torch.no_grad()
    def synthesise(self, count: int, seed: int = 0) -> list[Sample]:
        """New attacks. Names, words and any slot that the examples never used are random."""
        random = torch.Generator().manual_seed(seed)
        logits = self._generator(torch.randn(count, NOISE, generator=random))
        drawn = {
            slot: torch.multinomial(part[:, :-1].softmax(1), 1, generator=random)[:, 0].tolist()
            for slot, part in zip(self._options, logits.split(self._sizes, 1), strict=True)
        }
        return [
            runnable_attack(Choices(f"gan {seed} {i}", {slot: drawn[slot][i] for slot in drawn}))
            for i in range(count)
        ]
