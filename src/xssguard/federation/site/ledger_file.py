"""The ledger as it is stored."""

from typing import Literal

from pydantic import Field

from xssguard.federation.protocol.settings import Strict
from xssguard.federation.storage import FORMAT_VERSION


class Charge(Strict):
    """`steps` Gaussian releases on Poisson samples. A `noise` of 0 is a release with no privacy."""

    account: Literal["update", "vote"]
    run: str
    round: int
    noise: float = Field(ge=0)
    sampling_rate: float = Field(gt=0, le=1)
    steps: int = Field(ge=1)


class LedgerFile(Strict):
    format_version: int = FORMAT_VERSION
    charges: tuple[Charge, ...]
