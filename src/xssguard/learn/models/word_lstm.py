"""The word-vector LSTM: skip-gram vectors, and a cell whose memory is weighed by nearby words."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from xssguard.errors import TrainingError
from xssguard.learn.models.layers import Classifier, masked_max
from xssguard.learn.models.words import WORD_WIDTH, WordNetwork, WordReader, WordVectors

State = tuple[Tensor, Tensor]


def build(*, cell: str = "changed") -> WordNetwork:
    """`cell` is "changed", as the paper prints it, or "standard". Needs `learn_words`."""
    if cell not in ("changed", "standard"):
        raise TrainingError(f"There is no cell named {cell!r}. Use: changed, standard.")
    return WordNetwork(WordLSTM(cell == "changed"))


def neighbour_means(vectors: Tensor, present: Tensor) -> Tensor:
    """Eq. 1, over the word before and the word after. Padding is zero, and is not counted."""
    around = pad(vectors, (0, 0, 1, 1))
    counted = pad(present.to(vectors.dtype), (1, 1))
    counts = (counted[:, :-2] + counted[:, 2:]).clamp(min=1)
    return (around[:, :-2] + around[:, 2:]) / counts.unsqueeze(-1)


class ChangedLSTM(nn.Module):
    """The weights' rows are the input, forget and output gates, and then the candidate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.from_word = nn.Linear(width, 4 * width)
        self.from_output = nn.Linear(width, 4 * width, bias=False)

    def step(self, state: State, from_word: Tensor, neighbours: Tensor) -> State:
        output, memory = state
        gates, candidate = (from_word + self.from_output(output)).split(3 * self.width, -1)
        taken, kept, shown = gates.sigmoid().chunk(3, -1)
        memory = kept * memory * neighbours + taken * candidate.tanh()  # Eqs. 2 and 3
        return shown * memory.softmax(-1), memory  # Eq. 4

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        neighbours = neighbour_means(vectors, present)
        state = (torch.zeros_like(vectors[:, 0]), torch.zeros_like(vectors[:, 0]))
        if torch.compiler.is_exporting():
            return self._scan(state, vectors, neighbours)
        # Packed, each step holds only the rows that are still going.
        both, lengths = torch.cat([vectors, neighbours], -1), present.sum(1).cpu()
        packed = pack_padded_sequence(both, lengths, batch_first=True, enforce_sorted=False)
        words, neighbours = packed.data.chunk(2, -1)
        sizes, outputs = packed.batch_sizes.tolist(), []
        steps = zip(self.from_word(words).split(sizes), neighbours.split(sizes), strict=True)  # type: ignore[no-untyped-call]
        for from_word, around in steps:
            if (rows := len(around)) < len(state[0]):
                state = (state[0][:rows], state[1][:rows])
            state = self.step(state, from_word, around)
            outputs.append(state[0])
        return pad_packed_sequence(packed._replace(data=torch.cat(outputs)), batch_first=True)[0]

    def _scan(self, state: State, vectors: Tensor, neighbours: Tensor) -> Tensor:
        """One ONNX loop, for any number of words. PyTorch has no public name for it yet."""
        from torch._higher_order_ops.scan import scan

        def advance(state: State, word: State) -> tuple[State, Tensor]:
            state = self.step(state, *word)
            return state, state[0].clone()

        steps = (self.from_word(vectors.transpose(0, 1)), neighbours.transpose(0, 1))
        outputs: Tensor = scan(advance, state, steps)[1]
        return outputs.transpose(0, 1)


class WordLSTM(WordReader):
    def __init__(self, changed: bool) -> None:
        super().__init__()
        self.words = WordVectors()
        width = WORD_WIDTH
        self.lstm = ChangedLSTM(width) if changed else nn.LSTM(width, width, batch_first=True)
        # A softmax's outputs are near 1 / width, far too small for the classifier as they are.
        self.norm = nn.LayerNorm(width, eps=1e-8)
        self.classifier = Classifier(width, 64)

    def forward(self, signs: Tensor, words: Tensor) -> Tensor:
        vectors, present = self.words.look_up(words)
        changed = isinstance(self.lstm, ChangedLSTM)
        outputs = self.lstm(vectors, present) if changed else self.lstm(vectors)[0]
        # The changed cell forgets within a few words, so its last output alone would not do.
        logits: Tensor = self.classifier(self.norm(masked_max(outputs, present)), signs)
        return logits
