"""What settles a trained model. Two rows with the same settings share one trial."""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from xssguard.experiments.federated import Protocol
from xssguard.experiments.models import MODELS, NETWORKS

_KINDS = {bool: "true or false, with no quotes", int: "a whole number from 0", str: "text"}


class Settings(BaseModel):
    """`rows` counts all three parts. `follow` measures the model as it learns.

    `cleaned` puts the training rows through the word-vector LSTM paper's cleaning.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    model: str
    options: dict[str, bool | int | str] = {}
    sources: list[str] = Field(["xssed-dmoz", "kaggle-xss"], min_length=1)
    rows: int = Field(8000, ge=100)
    test_share: float = Field(0.2, ge=0.05, le=0.25)
    epochs: int = Field(3, ge=1)
    protocol: Protocol | None = None
    cleaned: bool = False
    follow: bool = False

    @field_validator("model")
    @classmethod
    def _is_known(cls, model: str) -> str:
        if model not in MODELS:
            raise ValueError(f"there is no model named {model!r}. Use: {', '.join(MODELS)}")
        return model

    @model_validator(mode="after")
    def _suits_the_model(self) -> Self:
        if self.model not in NETWORKS and (self.options or self.protocol):
            raise ValueError(f"{self.model} is not a network, so it takes no options or protocol")
        for name, value in self.options.items():
            known = NETWORKS[self.model].options
            if name not in known:
                raise ValueError(
                    f"{self.model} has no option {name!r}. It has: {', '.join(known) or 'none'}"
                )
            if type(value) is not known[name] or (isinstance(value, int) and value < 0):
                raise ValueError(f"the option {name} is {_KINDS[known[name]]}")
        return self


class Trial(Settings):
    seed: int = 0
