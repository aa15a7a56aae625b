"""The input layer of every network that reads words."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from xssguard.detect.lexicon import FIRST_WORD, NO_WORD, Lexicon, Sentence
from xssguard.errors import TrainingError

if TYPE_CHECKING:
    from xssguard.learn.models.ontology import Ontology

WORD_WIDTH = 128


class WordVectors(nn.Module):
    """Skip-gram vectors, which `learn_words` sets and training leaves alone.

    Called with windows of tokens, it gives vectors [batch, words, width] and a mask [batch, words]
    of the real ones. `words` is the most in any window of the batch, from 1 to 128. Padding and
    unknown words are zero.
    """

    vectors: Tensor

    def __init__(self, width: int = WORD_WIDTH, ontology: "Ontology | None" = None) -> None:
        super().__init__()
        self.register_buffer("vectors", torch.zeros(FIRST_WORD, width))
        self._descriptions = ontology.descriptions if ontology else {}
        self.adopt(Lexicon((), ontology.schema if ontology else None))

    def learn_words(self, tokens: Tensor, seed: int) -> None:
        """Call once, with the training windows, before `fit`."""
        from xssguard.learn.models.skip_gram import learn_vectors

        width = self.vectors.shape[1]
        words, vectors = learn_vectors(_windows(tokens), width, seed, self._descriptions)
        self.adopt(Lexicon(words, self.lexicon.schema))
        self.vectors[FIRST_WORD:] = torch.from_numpy(vectors)

    def adopt(self, lexicon: Lexicon) -> None:
        """Make room for this lexicon's vectors, so that they can be loaded."""
        self.lexicon = lexicon
        self.vectors = self.vectors.new_zeros(
            FIRST_WORD + len(lexicon.words), self.vectors.shape[1]
        )
        self._trained_on: dict[bytes, Sentence] = {}

    def inputs(self, tokens: Tensor) -> dict[str, Tensor]:
        """Training windows are split only once. Others are not kept, so timings are honest."""
        if not self.lexicon.words:
            raise TrainingError("This network has no word vectors yet. Call learn_words first.")
        known = self._trained_on if self.training else {}
        windows = _windows(tokens)
        known.update({w: self.lexicon.read(w) for w in windows if w not in known})
        arrays = self.lexicon.to_inputs([known[window] for window in windows])
        return {name: torch.from_numpy(array).to(tokens.device) for name, array in arrays.items()}

    def look_up(self, words: Tensor) -> tuple[Tensor, Tensor]:
        return nn.functional.embedding(words, self.vectors), words != NO_WORD

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.look_up(self.inputs(tokens)["words"])


class WordReader(nn.Module):
    """The part of a network that is exported: it takes the signs and the lexicon's inputs."""

    words: WordVectors


class WordNetwork(nn.Module):
    """Gives a `WordReader` the inputs of every other network: windows of tokens, and signs."""

    def __init__(self, reader: WordReader) -> None:
        super().__init__()
        self.reader = reader

    def learn_words(self, tokens: Tensor, seed: int) -> None:
        self.reader.words.learn_words(tokens, seed)

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        logits: Tensor = self.reader(signs, **self.reader.words.inputs(tokens))
        return logits


def _windows(tokens: Tensor) -> list[bytes]:
    return [row.tobytes() for row in tokens.to("cpu", torch.uint8).numpy()]
