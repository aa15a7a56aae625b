"""Read one row from a JSON object: the public corpus's keys, and those of `to_record`."""

import base64
from typing import Any

from xssguard.learn.data.labels import Label
from xssguard.records.rows import FORMAT_VERSION, Row
from xssguard.verdict import Context

CONTENT_KEYS = ("text", "raw", "raw_b64")


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def check_version(record: dict[str, Any]) -> None:
    version = record.get("format", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"the row has format {version}, but this release reads up to {FORMAT_VERSION}. "
            "Upgrade xssguard"
        )


def from_record(record: dict[str, Any], label: Label, source: str) -> Row:
    """Raises `ValueError` with a reason that quotes no traffic."""
    keys = [key for key in CONTENT_KEYS if record.get(key) is not None]
    if len(keys) != 1:
        raise ValueError('a row needs exactly one of "text", "raw" and "raw_b64"')
    key, content = keys[0], record[keys[0]]
    if not isinstance(content, str):
        raise ValueError(f'"{key}" must be a string')
    doubtful = record.get("doubtful") or False
    if doubtful not in (True, False):
        raise ValueError('"doubtful" must be true or false')
    context = record.get("context") or None
    if context is not None and context not in tuple(Context):
        raise ValueError(f'"context" must be one of {", ".join(Context)}')
    return Row(
        label=label.value,
        text=content if key == "text" else "",
        raw=None if key == "text" else _request(key, content),
        kind=_name(record, "kind") or ("value" if key == "text" else "request"),
        source=_name(record, "source") or source,
        group=_name(record, "group"),
        context=None if context is None else Context(context),
        place=_name(record, "place"),
        doubtful=label.doubtful or bool(doubtful),
    )


def _request(key: str, content: str) -> bytes:
    if key == "raw":
        return to_bytes(content)
    try:
        return base64.b64decode(content, validate=True)
    except ValueError:
        raise ValueError('"raw_b64" is not base64') from None


def _name(record: dict[str, Any], key: str) -> str:
    value = record.get(key)
    if isinstance(value, dict | list):
        raise ValueError(f'"{key}" must be a string')
    return "" if value is None else str(value)
