"""What a coordinator asks for, and what a site insists on."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from xssguard.federation.errors import RefusalError
from xssguard.federation.storage import FORMAT_VERSION

FEWEST_SITES = 3
MOST_SITES = 1000
# As multiples of what one value can change.
LEAST_NOISE, MOST_NOISE = 0.5, 1e5
# Names become file names, certificate subjects and table cells.
Name = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,39}$")]
Layer = Literal["embedding", "stem", "position", "encoder", "norm", "bilstm"]
Size = Annotated[int, Field(ge=1, le=10**9)]
_COMMON_TO_PLANS = {"rounds", "differential_privacy", "budget_share", "secure_sum", "fewest_sites"}
_OF_THE_HYBRID = {"median", "momentum", "refine", "public_check", "distillation_epochs"}


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Plan(Strict):
    """The part of a run's settings that sites see and sign."""

    method: Literal["lessons", "hybrid"] = "lessons"
    rounds: int = Field(default=3, ge=1, le=10_000)
    differential_privacy: bool = True
    budget_share: float = Field(default=0.85, ge=0.001, le=1)
    secure_sum: bool = True
    fewest_sites: int = Field(default=FEWEST_SITES, ge=1, le=MOST_SITES)
    update_noise: float = Field(default=0.0, ge=0, le=1)
    local_steps: int = Field(default=6, ge=1, le=1000)
    local_epochs: float = Field(default=1.0, ge=0.01, le=100)
    batch_size: int = Field(default=256, ge=1, le=4096)
    learning_rate: float = Field(default=1.2e-3, gt=0, le=1)
    private_learning_rate: float = Field(default=0.3, gt=0, le=100)
    clip_norm: float = Field(default=1.0, ge=1e-3, le=100)
    adversarial_weight: float = Field(default=0.5, ge=0, le=1)
    frozen: tuple[Layer, ...] | None = None
    weight_cap: float = Field(default=3.0, ge=1, le=100)
    bits: Literal[8, 16, 32] = 8
    kept_share: float = Field(default=0.75, ge=0.01, le=1)

    @model_validator(mode="before")
    @classmethod
    def _choose_method(cls, given: Any) -> Any:
        """A setting that only the hybrid has chooses it, and the hybrid needs more rounds."""
        if not isinstance(given, dict):
            return given
        if given.get("method", "hybrid" if given.keys() - _COMMON_TO_PLANS else None) == "hybrid":
            return {"method": "hybrid", "rounds": 10} | given
        return given

    def trains(self, weight: str) -> bool:
        """Each trained weight takes noise, and the encoder's many gain less than they lose."""
        usual = ("position", "encoder", "bilstm") if self.differential_privacy else ("bilstm",)
        return weight.partition(".")[0] not in (usual if self.frozen is None else self.frozen)

    def sampling_rate(self, values: float) -> float:
        return min(1.0, self.local_epochs / self.local_steps, self.batch_size / values)

    def kept(self, coordinates: int) -> int:
        return math.ceil(self.kept_share * coordinates)


class RunSettings(Strict):
    """`bandwidth` is in bytes a round, up and down. `start` and `public` stay with the run."""

    format_version: int = FORMAT_VERSION
    plan: Plan = Plan()
    start: Path | None = None
    public: tuple[Path, ...] = ()
    generated: int = Field(default=8000, ge=200)
    sites_per_round: int | None = Field(default=None, ge=1)
    bandwidth: int | None = Field(default=None, ge=1)
    median: bool = True
    momentum: float = Field(default=0.5, ge=0, lt=1)
    refine: bool = True
    public_check: bool = True
    cross_validation: bool = True
    distillation_epochs: int = Field(default=3, ge=1)
    rounds_per_job: int = Field(default=10, ge=1)
    reply_seconds: float = Field(default=60, gt=0)
    training_seconds: float = Field(default=900, gt=0)
    seed: int = Field(default=0, ge=0, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _choose_method(cls, given: Any) -> Any:
        is_hybrid = isinstance(given, dict) and given.keys() & _OF_THE_HYBRID
        if is_hybrid and isinstance(plan := given.get("plan", {}), dict):
            return given | {"plan": {"method": "hybrid"} | plan}
        return given

    def overlaid(self, other: Self) -> Self:
        """These settings, with those that `other` was given and did not take by default."""
        given = other.model_dump(exclude_unset=True, exclude={"format_version"})
        plan = self.plan.model_copy(update=given.get("plan"))
        return self.model_copy(update=given | {"plan": plan})


class Privacy(Strict):
    """A site's minimums. It works out the noise that it needs: no request can name ε or δ."""

    differential_privacy: bool = True
    epsilon: float = Field(default=2.0, ge=0.5, le=100)
    delta: float = Field(default=1e-5, ge=1e-12, le=1e-2)
    period_days: float = Field(default=7, gt=0, le=36_500)
    own_noise: bool = False
    not_private: tuple[Path, ...] = ()
    secure_sum: bool = True
    fewest_sites: int = Field(default=FEWEST_SITES, ge=FEWEST_SITES, le=MOST_SITES)

    def check(self, plan: Plan) -> None:
        if self.differential_privacy and not plan.differential_privacy:
            raise RefusalError("the job switches differential privacy off")
        if self.secure_sum and not plan.secure_sum:
            raise RefusalError("the job switches the secure sum off")
        if plan.fewest_sites < self.fewest_sites:
            raise RefusalError(f"the job allows groups of fewer than {self.fewest_sites} sites")


class SiteSettings(Strict):
    """site.toml. `declared_values` is public, and stands in for the true size everywhere."""

    format_version: int = FORMAT_VERSION
    name: Name
    declared_values: Size
    data: Path = Path("data")
    traffic: tuple[Path, ...] = ()
    false_alarm_rate: float = Field(default=0.0002, gt=0, lt=1)
    baseline: Path | None = None
    answer_seconds: float | None = Field(default=None, ge=0, le=3600)
    privacy: Privacy = Privacy()

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, given: Any) -> Any:
        """Version 1 promised a bound that rests on no other site. An upgrade never loosens it."""
        is_first = isinstance(given, dict) and given.get("format_version", 1) == 1
        if is_first and isinstance(privacy := given.get("privacy", {}), dict):
            return given | {"privacy": {"own_noise": True} | privacy}
        return given

    def answer_time(self, plan: Plan | None = None) -> float:
        """It follows from public figures only."""
        usual = min(200.0, 10 + self.declared_values / 200)
        seconds = usual if self.answer_seconds is None else self.answer_seconds
        return seconds * (4 if plan and plan.method == "hybrid" else 1)
