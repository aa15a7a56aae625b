"""Write trained networks as a bundle, and read them back."""

import hashlib
import json
import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from onnx import GraphProto
from safetensors.torch import load, save
from torch import nn
from torch.export import Dim

from xssguard.detect import bundle as layout
from xssguard.detect.bundle import Bundle, Manifest
from xssguard.detect.model.amending import write_bundle
from xssguard.detect.model.scorer import NetworkInput, Scorer, read_lexicon
from xssguard.errors import BundleError, TrainingError
from xssguard.learn.models import build_model
from xssguard.learn.models.words import WordNetwork
from xssguard.learn.training.batches import predict, to_tensors
from xssguard.learn.training.card import write_card
from xssguard.learn.training.examples import encode
from xssguard.records.rows import Row

# Fixed texts, so that no training data is ever copied into a bundle.
REFERENCE_TEXTS = (
    "<svg onload=alert(1)>",
    "<img src=x onerror=>",
    "';probe(1)//",
    "top['al'+'ert'](1)",
    "{{constructor.constructor('probe()')()}}",
    "javascript:void(0)",
    "Please confirm (by phone) the order.",
    "请在 <form> 元素里 confirm (确认) 订单。",
    "Totals follow. " * 12 + "print(total)  # shown once. " + "Nothing else changes. " * 8,
)
_FILES = {
    "model": (layout.NETWORK, layout.WEIGHTS),
    "teacher": (layout.TEACHER_NETWORK, layout.TEACHER_WEIGHTS),
}


@dataclass(frozen=True)
class Network:
    name: str
    module: nn.Module


def check_destination(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise TrainingError(f"{folder} is a file. Name a folder for the bundle.")


def export_bundle(
    folder: Path,
    model: Network,
    teacher: Network | None,
    threshold: float,
    training: dict[str, Any],
) -> Bundle:
    inputs = reference_inputs()
    files: dict[str, bytes] = {}
    logits: dict[str, list[float]] = {}
    for role, network in (("model", model), ("teacher", teacher)):
        if network:
            onnx_name, weights_name = _FILES[role]
            module = network.module.cpu().eval()
            files[onnx_name] = _to_onnx(module, inputs)
            files[weights_name] = save({k: v.contiguous() for k, v in module.state_dict().items()})
            if isinstance(module, WordNetwork):
                files[layout.LEXICON_OF[onnx_name]] = module.reader.words.lexicon.to_json().encode()
            logits[onnx_name] = predict(module, *to_tensors(inputs)).tolist()
    vectors = [
        {"tokens": list(tokens), "signs": signs, "logits": {n: v[i] for n, v in logits.items()}}
        for i, (tokens, signs) in enumerate(inputs)
    ]
    files[layout.REFERENCE] = json.dumps(vectors).encode()
    teacher_name = teacher.name if teacher else None
    lexicons = [name for name in layout.LEXICON_OF.values() if name in files]
    card = write_card(model.name, teacher_name, threshold, training, lexicons)
    files[layout.CARD] = card.encode()
    manifest = Manifest(
        model=model.name,
        teacher=teacher_name,
        threshold=threshold,
        files={name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())},
        training=training,
    )
    write_bundle(folder, files, manifest.to_json().encode())
    bundle = Bundle.load(folder)
    for network_file in logits:
        Scorer(bundle, network_file)  # Raises unless ONNX Runtime agrees with PyTorch.
    return bundle


def load_network(bundle: Bundle, name: str) -> nn.Module:
    """The bundle's model or its teacher, whichever has that name."""
    roles = {bundle.manifest.teacher: "teacher", bundle.manifest.model: "model"}
    if name not in roles:
        raise BundleError(f"{bundle.path} holds no {name} network.")
    module = build_model(name)
    onnx_name, weights_name = _FILES[roles[name]]
    if isinstance(module, WordNetwork) and (lexicon := read_lexicon(bundle, onnx_name)):
        module.reader.words.adopt(lexicon)
    module.load_state_dict(load(bundle.read(weights_name)))
    return module.eval()


def reference_inputs() -> list[NetworkInput]:
    return [w for text in REFERENCE_TEXTS for w in encode(Row(label=0, text=text)).windows]


def _to_onnx(module: nn.Module, inputs: list[NetworkInput]) -> bytes:
    tokens, signs = to_tensors(inputs)
    batch = {0: Dim("batch")}
    shapes = {
        "tokens": batch,
        "signs": batch,
        "words": batch | {1: Dim("length")},
        "places": batch | {1: Dim("length")},
        "nodes": {0: Dim("nodes")},
        "edges": {0: Dim("edges")},
    }
    feed = {"tokens": tokens.long(), "signs": signs}
    if isinstance(module, WordNetwork):
        module = module.reader
        feed = {"signs": signs, **module.words.inputs(tokens)}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module,
            tuple(feed.values()),
            input_names=list(feed),
            output_names=["logits"],
            dynamic_shapes=tuple(shapes[name] for name in feed),
            dynamo=True,
            verbose=False,
        )
    if program is None:
        raise TrainingError("PyTorch exported no ONNX program.")
    proto = program.model_proto
    _remove_notes(proto.graph)
    serialised: bytes = proto.SerializeToString()
    return serialised


def _remove_notes(graph: GraphProto) -> None:
    """The exporter records stack traces, which hold the paths of the machine that trained."""
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                _remove_notes(attribute.g)
