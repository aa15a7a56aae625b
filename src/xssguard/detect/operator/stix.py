"""The addresses, domains and URLs that a STIX 2.1 bundle's indicators name."""

import json
import logging
import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from xssguard.errors import ConfigError

log = logging.getLogger("xssguard")

Period = tuple[float, float]
ALWAYS: Period = (-math.inf, math.inf)

_STRING = r"'(?:[^'\\]|\\.)*+'"
_COMPARISON = re.compile(
    r"(?P<path>[\w-]++:(?:[\w.-]|\[[*\d]++\]|'[\w-]++')++)\s*+(?P<operator>=|IN|ISSUBSET)\s*+"
    rf"(?P<values>{_STRING}|\((?:\s*+{_STRING}\s*+,?)++\))"
)
_NETWORK_PATH = re.compile(
    r"(?:ipv[46]-addr|domain-name|url):value|network-traffic:(?:src|dst)_ref\.value"
)
# Exporters write `dst_ref.type = 'ipv4-addr' AND dst_ref.value = ...`, which narrows nothing.
_TYPE_TEST = re.compile(rf"network-traffic:(?:src|dst)_ref\.type\s*+=\s*+{_STRING}\s*+AND\b")


def read_stix(text: str, path: Path) -> Iterator[tuple[str, str, Period]]:
    """Each entry, with its indicator's id and the time in which it is valid."""
    try:
        indicators = _latest_indicators(json.loads(text), path)
        entries = [
            [(indicator["id"], value, _period(indicator)) for value in _values(indicator)]
            for indicator in indicators
        ]
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid STIX: {error}.") from error
    except (KeyError, TypeError, AttributeError) as error:
        raise ConfigError(
            f'{path} is not a STIX 2.1 bundle: it needs a list of "objects", '
            'and each indicator needs an "id" and a "pattern".'
        ) from error
    if unused := entries.count([]):
        log.warning(
            "%s: %d of %d indicators are not used, as they name no address, domain or URL, "
            "or add a condition to it.",
            *(path, unused, len(entries)),
        )
    elif not entries:
        log.warning("%s holds no indicator that is in force.", path)
    return (entry for group in entries for entry in group)


def _latest_indicators(document: Any, path: Path) -> list[Any]:
    if isinstance(document, list):
        objects = document
    else:
        objects = document.get("objects", []) if "type" in document else document["objects"]
        objects = [document] if document.get("type") == "indicator" else objects
    indicators = [item for item in objects if item["type"] == "indicator"]
    for indicator in indicators:
        if (version := indicator.get("spec_version", "2.0")) not in ("2.0", "2.1"):
            raise ConfigError(f"{path} is STIX {version}, but this release reads 2.0 and 2.1.")
    indicators.sort(key=lambda indicator: _time(indicator.get("modified"), -math.inf))
    latest = {indicator["id"]: indicator for indicator in indicators}
    return [
        indicator
        for indicator in latest.values()
        if not indicator.get("revoked") and "benign" not in indicator.get("indicator_types", ())
    ]


def _values(indicator: Any) -> list[str]:
    """Only comparisons joined by OR stand alone; half of an AND would list too much."""
    pattern = _TYPE_TEST.sub("", indicator["pattern"])
    joints = re.findall(r"[^\s\[\]()]+", _COMPARISON.sub(" ", pattern))
    if indicator.get("pattern_type", "stix") != "stix" or set(joints) - {"OR"}:
        return []
    return [
        re.sub(r"\\(.)", r"\1", literal[1:-1])
        for comparison in _COMPARISON.finditer(pattern)
        if _NETWORK_PATH.fullmatch(comparison["path"])
        for literal in re.findall(_STRING, comparison["values"])
    ]


def _period(indicator: Any) -> Period:
    start, end = indicator.get("valid_from"), indicator.get("valid_until")
    return _time(start, -math.inf), _time(end, math.inf)


def _time(text: str | None, default: float) -> float:
    if text is None:
        return default
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
