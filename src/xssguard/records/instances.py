"""What one process of an instance tells the console about itself."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, Field

REPORT_SECONDS = 5
MOST_USES = 500

_Text = Annotated[str, Field(max_length=200)]
_Count = Annotated[int, Field(ge=0, le=10**15)]
_New = Annotated[int, Field(ge=0, le=10**9)]


def application_of(instance: str) -> str:
    """`shop/web-1` and `shop` are instances of `shop`. Any name gives one that a cure can have."""
    return re.sub(r"[^\w.:@-]", "-", instance.partition("/")[0][:64]) or "-"


class InstanceReport(BaseModel):
    """Counts run from the process's start. `policy` is None unless it takes the console's."""

    format: Literal[1] = 1
    name: Annotated[str, Field(min_length=1, max_length=64)]
    process: _Text
    release: _Text
    model: _Text
    mode: _Text
    policy: _Count | None
    # The cures in that policy that its own file does not allow.
    declined: _Count
    requests: _Count
    refused: _Count
    dropped: _Count
    # These two count only what is new since the last report that was answered.
    uses: Annotated[
        dict[Annotated[str, Field(pattern="^[0-9a-f]{16}$")], _New], Field(max_length=MOST_USES)
    ] = {}
    dropped_reports: _New = 0
