"""The ledger as it is stored."""

from pydantic import AwareDatetime, Field

from xssguard.federation.protocol.messages import Purpose
from xssguard.federation.protocol.settings import Strict
from xssguard.federation.storage import FORMAT_VERSION


class Charge(Strict):
    """`steps` Gaussian releases on Poisson samples. A `noise` of 0 is a release with no privacy.

    With no steps, the site took part but used no private value. If the noise was shared,
    `own_noise` is the site's part of it. Period 0 is all that came before there were periods.
    """

    account: Purpose
    run: str
    round: int
    noise: float = Field(ge=0)
    sampling_rate: float = Field(gt=0, le=1)
    steps: int = Field(ge=0)
    own_noise: float | None = Field(default=None, gt=0)
    period: int = Field(default=0, ge=0)


class LedgerFile(Strict):
    """`periods` says when each began, from period 1 on.

    `values` gives the period and account of each value that was ever used, by its digest. Those
    of period 0 are not known until the site next reads its data.
    """

    format_version: int = FORMAT_VERSION
    charges: tuple[Charge, ...]
    periods: tuple[AwareDatetime, ...] = ()
    values: dict[str, tuple[int, Purpose]] | None = None
