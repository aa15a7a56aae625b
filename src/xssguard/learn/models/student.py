"""The network that serves traffic: a small convolutional one, distilled from the hybrid."""

from torch import Tensor, nn

from xssguard.learn.models.layers import CharacterEmbedding, Classifier


class Student(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = CharacterEmbedding(16)
        self.convolutions = nn.Sequential(
            nn.Conv1d(16, 64, 6, stride=2, padding=2),
            nn.ReLU(),
            nn.Conv1d(64, 64, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv1d(64, 96, 5, stride=2, padding=2),
            nn.ReLU(),
        )
        self.classifier = Classifier(96, 64)

    def forward(self, tokens: Tensor, signs: Tensor) -> Tensor:
        states = self.convolutions(self.embedding(tokens).transpose(1, 2))
        logits: Tensor = self.classifier(states.amax(-1), signs)
        return logits
