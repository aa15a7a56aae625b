"""Pass what the hybrid learned at the sites to the student, with none of the sites' data.

Public rows look little like a site's, so on them alone the teacher shows little of what it
learned. Pieces of them, joined anew and mixed with random text, draw more of it out.
"""

import random
import string
from collections.abc import Sequence

from torch import nn

from xssguard.detect.model.scorer import NetworkInput
from xssguard.federation.coordinator.public import PublicData
from xssguard.federation.protocol.settings import RunSettings
from xssguard.learn.training.batches import ExampleSet, predict, to_tensors
from xssguard.learn.training.examples import Example
from xssguard.learn.training.loop import Schedule, fit
from xssguard.text.windows import END, PAD, START, cut_window

_TEACHER_WEIGHT = 2.0
_PROBES_AN_EXAMPLE = 2
_FILLERS = (string.ascii_lowercase, string.punctuation + "    ", string.printable)


def distil(
    student: nn.Module, teacher: nn.Module, public: PublicData, settings: RunSettings
) -> None:
    known = [*public.lessons.clean, *public.lessons.adversarial]
    rng = random.Random(settings.seed)
    windows = [window for example in known for window in example.windows]
    probes = [_probe(windows, rng) for _ in range(_PROBES_AN_EXAMPLE * len(known))]
    logits = predict(teacher, *to_tensors(probes)).tolist()
    taught = ExampleSet(
        [*known, *(Example((p,), int(z > 0)) for p, z in zip(probes, logits, strict=True))]
    )
    taught.learn_from(teacher)
    schedule = Schedule(
        epochs=settings.distillation_epochs,
        learning_rate=2e-3,
        distillation_weight=_TEACHER_WEIGHT,
        withheld_signs=0.1,
        seed=settings.seed,
    )
    fit(student, taught, None, schedule)


def _probe(windows: Sequence[NetworkInput], rng: random.Random) -> NetworkInput:
    pieces, signs = [], 0
    for tokens, own_signs in rng.choices(windows, k=rng.randint(1, 4)):
        text = tokens.strip(bytes((PAD, START, END)))
        first = rng.choice((0, rng.randrange(len(text) + 1)))
        pieces.append(text[first : first + rng.randint(4, 48)])
        pieces.append("".join(rng.choices(rng.choice(_FILLERS), k=rng.randint(0, 6))).encode())
        signs = rng.choice((signs, own_signs))
    return cut_window(b"".join(pieces), -1), signs
