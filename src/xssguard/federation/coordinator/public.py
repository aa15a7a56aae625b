"""The global optimiser (FedXSS-Guard, eq. 5), on public and generated data only."""

import copy
import random
from functools import partial
from typing import NamedTuple

from torch import nn

from xssguard.federation.checks import Standing, standing_of
from xssguard.federation.protocol.settings import RunSettings
from xssguard.learn.training.batches import ExampleSet
from xssguard.learn.training.calibration import score_rows
from xssguard.learn.training.loop import Schedule, fit
from xssguard.learn.training.pipeline import Lessons, prepare
from xssguard.learn.training.training_set import Origins, gather

_REFINING_RATES = (5e-4, 1.5e-3)
_REFINING_EXAMPLES = 256
# μ.
_TEACHER_WEIGHT = 0.5


class Refined(NamedTuple):
    model: nn.Module
    rate: float
    standing: Standing


class PublicData:
    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons

    @classmethod
    def gather(cls, settings: RunSettings) -> "PublicData":
        origins = Origins(files=settings.public, generated=settings.generated)
        return cls(prepare(gather(origins, settings.seed), settings.seed))

    def standing(self, model: nn.Module) -> Standing:
        return standing_of(partial(score_rows, model))

    def refine(
        self,
        averaged: nn.Module,
        teacher: nn.Module,
        goal: float,
        settings: RunSettings,
        number: int,
    ) -> Refined:
        """At the gentlest rate that brings the AUC up to `goal`, or else at the best.

        Sites' data is narrow, so their average forgets what the teacher, the starting model, knew.
        But refining also undoes some of what they taught.
        """
        tried = [Refined(averaged, 0.0, self.standing(averaged))]
        if tried[0].standing.auc >= goal:
            return tried[0]
        rng = random.Random(f"{settings.seed} {number}")
        # Benign look-alikes count as clean here. Among the variants they would crowd out attacks.
        clean = [*self.lessons.clean, *(e for e in self.lessons.adversarial if not e.label)]
        attacks = [example for example in self.lessons.adversarial if example.label]
        samples = [
            ExampleSet(rng.sample(examples, min(len(examples), _REFINING_EXAMPLES)))
            for examples in (clean, attacks)
        ]
        for sample in samples:
            sample.learn_from(teacher)
        for rate in _REFINING_RATES:
            schedule = Schedule(
                epochs=1,
                batch_size=24,
                learning_rate=rate,
                adversarial_weight=settings.plan.adversarial_weight,
                distillation_weight=_TEACHER_WEIGHT,
                seed=settings.seed + number,
            )
            fit(model := copy.deepcopy(averaged), samples[0], samples[1], schedule)
            tried.append(Refined(model, rate, self.standing(model)))
            if tried[-1].standing.auc >= goal:
                break
        return max(tried, key=lambda refined: refined.standing.auc)
