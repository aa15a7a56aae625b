"""Every model that an experiment file can name."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from torch import nn

from xssguard.experiments.baselines import neural
from xssguard.experiments.baselines.classical import CLASSIFIERS
from xssguard.experiments.baselines.distilbert import DistilBert
from xssguard.experiments.networks import Trimmed
from xssguard.learn.models import build_model, schedule_for
from xssguard.learn.training.loop import Schedule

PRODUCT, SIGNATURES, PRETRAINED = "xssguard", "rules", "distilbert"


class Recipe(NamedTuple):
    """`options` has the type of each option that a file may set."""

    build: Callable[..., nn.Module]
    options: Mapping[str, type] = {}
    schedule: Schedule = Schedule(batch_size=32)


def _paper_model(name: str, options: Mapping[str, type], **fixed: Any) -> Recipe:
    return Recipe(partial(build_model, name, **fixed), options, schedule_for(name, batch_size=32))


_OF_LSTMS = {"width": int, "pooling": bool, "words": bool}
NETWORKS = {
    "hybrid": Recipe(
        lambda **options: Trimmed(build_model("hybrid", **options)), {"layers": int, "bilstm": bool}
    ),
    "cmablstm": _paper_model("cmablstm", {"heads": int, **_OF_LSTMS}),
    "drgat": _paper_model("drgat", {"attention": bool, "relations": bool}),
    "word-lstm": _paper_model("word-lstm", {"cell": str}),
    "transformer": Recipe(lambda: Trimmed(build_model("hybrid", bilstm=False))),
    "lstm": _paper_model("cmablstm", _OF_LSTMS, heads=0, bidirectional=False),
    "bilstm": _paper_model("cmablstm", _OF_LSTMS, heads=0),
    "cnn": Recipe(lambda: Trimmed(neural.CharacterBaseline(neural.Convolutions))),
    "cnn-lstm": Recipe(lambda: Trimmed(neural.CharacterBaseline(neural.ConvolutionThenLSTM))),
    "word-cnn": Recipe(lambda: neural.on_words(neural.Convolutions)),
    "mlp": Recipe(lambda: neural.on_words(neural.Perceptron)),
    PRETRAINED: Recipe(
        DistilBert, {"pretrained": str}, Schedule(batch_size=16, learning_rate=5e-5)
    ),
}
MODELS = (*NETWORKS, *CLASSIFIERS, SIGNATURES, PRODUCT)


def build_network(name: str, options: Mapping[str, object]) -> nn.Module:
    return NETWORKS[name].build(**options)
