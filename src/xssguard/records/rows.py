"""One labelled sample: a single value or a whole request."""

import base64
from dataclasses import dataclass

from xssguard.verdict import Context

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """`text` holds a value, or a query string when `kind` is "query"; `raw` holds a request.

    `place` is where a value was found: a field, a DOM path or a sink.
    """

    label: int
    text: str = ""
    raw: bytes | None = None
    kind: str = "value"
    source: str = ""
    group: str = ""
    context: Context | None = None
    place: str = ""
    doubtful: bool = False


def to_record(row: Row) -> dict[str, object]:
    record: dict[str, object] = {**_content(row), "label": int(row.label), "kind": row.kind}
    optional = {
        "source": row.source,
        "group": row.group,
        "context": row.context,
        "place": row.place,
        "doubtful": row.doubtful,
    }
    record.update((key, value) for key, value in optional.items() if value)
    return {**record, "format": FORMAT_VERSION}


def _content(row: Row) -> dict[str, str]:
    if row.raw is None:
        return {"text": row.text}
    try:
        return {"raw": row.raw.decode()}
    except UnicodeDecodeError:
        return {"raw_b64": base64.b64encode(row.raw).decode()}
