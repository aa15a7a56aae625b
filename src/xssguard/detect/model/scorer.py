"""A bundle's network under ONNX Runtime."""

import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from xssguard.detect.analysis import SIGNS
from xssguard.detect.bundle import LESSONS, LEXICON_OF, NETWORK, REFERENCE, Bundle
from xssguard.detect.model.lessons import Lesson, Lessons, from_json
from xssguard.errors import BundleError
from xssguard.text.windows import WINDOW

if TYPE_CHECKING:
    from xssguard.detect.lexicon import Lexicon

# The runtime reads this as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

# One input for each sign, and one that training sets when it withholds them all.
SIGN_INPUTS = len(SIGNS) + 1
LOGIT_TOLERANCE = 2e-3
_BATCH = 64
_BITS = np.arange(SIGN_INPUTS)
# Each network's time on its dearest windows, as a multiple of the student's.
_RELATIVE_COSTS = {"student": 1, "hybrid": 4, "cmablstm": 20, "drgat": 25, "word-lstm": 30}

NetworkInput = tuple[bytes, int]


def to_arrays(inputs: Sequence[NetworkInput]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    tokens = np.frombuffer(b"".join(tokens for tokens, _ in inputs), np.uint8).reshape(-1, WINDOW)
    signs = np.array([signs for _, signs in inputs], np.int64)
    return tokens, (signs[:, None] >> _BITS & 1).astype(np.float32)


def to_scores(logits: NDArray[np.floating]) -> NDArray[np.float64]:
    odds_against: NDArray[np.float64] = np.exp(-np.clip(logits.astype(np.float64), -30, 30))
    return 1 / (1 + odds_against)


def read_lexicon(bundle: Bundle, network: str = NETWORK) -> "Lexicon | None":
    """None for a network that reads characters, which then never imports the word splitter."""
    if (name := LEXICON_OF[network]) not in bundle.manifest.files:
        return None
    from xssguard.detect.lexicon import Lexicon

    return Lexicon.from_json(bundle.read(name), f"{bundle.path}: {name}")


def lessons_in(bundle: Bundle) -> list[Lesson]:
    if LESSONS not in bundle.manifest.files:
        return []
    return from_json(bundle.read(LESSONS), f"{bundle.path}: {LESSONS}")


class Scorer:
    """Starts no threads of its own, so it survives a fork."""

    def __init__(self, bundle: Bundle, network: str = NETWORK) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        model, reference = bundle.read(network), bundle.read(REFERENCE)
        self._lexicon = read_lexicon(bundle, network)
        name = bundle.manifest.model if network == NETWORK else bundle.manifest.teacher
        self.relative_cost = _RELATIVE_COSTS.get(str(name), max(_RELATIVE_COSTS.values()))
        lessons = lessons_in(bundle) if network == NETWORK else []
        self._lessons, self._threshold = lessons and Lessons(lessons), bundle.manifest.threshold
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            vectors = json.loads(reference)
            actual = self.logits([(bytes(v["tokens"]), v["signs"]) for v in vectors])
            expected = [vector["logits"][network] for vector in vectors]
        except Exception as error:  # The runtime's errors share no narrower base class.
            raise BundleError(f"{bundle.path}: {network} cannot be run ({error}).") from error
        if not np.allclose(actual, expected, rtol=0, atol=LOGIT_TOLERANCE):
            raise BundleError(
                f"{bundle.path}: {network} does not reproduce the bundle's reference vectors under "
                f"onnxruntime {onnxruntime.__version__}, so its scores cannot be trusted."
            )

    def logits(self, inputs: Sequence[NetworkInput]) -> NDArray[np.float32]:
        batches = []
        for start in range(0, len(inputs), _BATCH):
            tokens, signs = to_arrays(inputs[start : start + _BATCH])
            if (lexicon := self._lexicon) is None:
                feed = {"tokens": tokens.astype(np.int64)}
            else:
                feed = lexicon.to_inputs([lexicon.read(window.tobytes()) for window in tokens])
            batches.append(self._session.run(None, {"signs": signs, **feed})[0])
        return np.concatenate(batches)

    def score(self, inputs: Sequence[NetworkInput]) -> list[float]:
        scores: list[float] = to_scores(self.logits(inputs)).tolist()
        if self._lessons:
            for index, (tokens, _) in enumerate(inputs):
                if scores[index] < self._threshold and self._lessons.flagging([tokens]):
                    scores[index] = (1 + self._threshold) / 2
        return scores
