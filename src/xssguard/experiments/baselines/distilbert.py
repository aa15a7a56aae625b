"""A pretrained DistilBERT behind the interface of every other network."""

import os

import torch
from torch import Tensor, nn

from xssguard.errors import TrainingError
from xssguard.text.windows import END, PAD, START

# Padding is dear here, so only this many windows of like length are read together.
_READ_TOGETHER = 8


class DistilBert(nn.Module):
    """`pretrained` is a name on the Hugging Face Hub, or a folder."""

    def __init__(self, pretrained: str = "distilbert/distilbert-base-uncased") -> None:
        super().__init__()
        # The Hub's client reads this as it is imported.
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        try:
            import transformers
        except ModuleNotFoundError as error:
            raise TrainingError(
                "DistilBERT needs the 'bert' extra. "
                'In a clone of xssguard, run: pip install -c constraints.txt ".[bert]"'
            ) from error
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self.tokeniser = transformers.AutoTokenizer.from_pretrained(pretrained)
            self.network = transformers.AutoModelForSequenceClassification.from_pretrained(
                pretrained, num_labels=1, use_safetensors=True
            )
        except (OSError, ValueError) as error:
            raise TrainingError(f"{pretrained} cannot be loaded: {error}") from error

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        marks = bytes([PAD, START, END])
        texts = [bytes(row).strip(marks).decode("ascii", "replace") for row in tokens.tolist()]
        pieces = self.tokeniser(texts)["input_ids"]
        order = torch.tensor([len(own) for own in pieces]).argsort(stable=True)
        logits = []
        for some in torch.split(order, _READ_TOGETHER):
            inputs = {"input_ids": [pieces[index] for index in some.tolist()]}
            padded = self.tokeniser.pad(inputs, return_tensors="pt").to(tokens.device)
            logits.append(self.network(**padded).logits[:, 0])
        return torch.cat(logits)[order.argsort()]
