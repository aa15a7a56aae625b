"""One labelled sample: a single value or a whole request."""

from dataclasses import dataclass

from xssguard.verdict import Context


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """`text` holds a value, or a query string when `kind` is "query"; `raw` holds a request."""

    label: int
    text: str = ""
    raw: bytes | None = None
    kind: str = "value"
    source: str = ""
    group: str = ""
    context: Context | None = None
    doubtful: bool = False
