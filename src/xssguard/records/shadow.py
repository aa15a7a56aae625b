"""How a model in shadow differed from the one in force: lines of JSON, in a file beside it."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from xssguard.errors import InputError

SHADOW_VERSION = 1


class Trial(BaseModel):
    """Counts since the line before. `examples` are redacted, but still the senders' text."""

    version: int = SHADOW_VERSION
    model: str
    requests: int = 0
    newly_flagged: int = 0
    newly_passed: int = 0
    examples: list[str] = []

    def to_line(self) -> bytes:
        return json.dumps(self.model_dump()).encode() + b"\n"


def trial_file(bundle: Path) -> Path:
    return bundle.with_name(f"{bundle.name}.shadow.jsonl")


def read_trial(bundle: Path, model_id: str) -> Trial:
    """All workers' lines about that model, added up."""
    path, total = trial_file(bundle), Trial(model=model_id)
    for line in path.read_bytes().splitlines() if path.exists() else ():
        # A full disk or a crash can cut a line short.
        with suppress(ValueError):
            part = Trial.model_validate(json.loads(line))
            if part.version > SHADOW_VERSION:
                raise InputError(f"{path} was written by a newer release. Upgrade xssguard.")
            if part.model == model_id:
                total.requests += part.requests
                total.newly_flagged += part.newly_flagged
                total.newly_passed += part.newly_passed
                total.examples += part.examples
    return total
