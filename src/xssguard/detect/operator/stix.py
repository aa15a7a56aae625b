"""The addresses, domains and URLs that the indicators of STIX bundles and TAXII pages name."""

import json
import logging
import math
import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from xssguard.errors import ConfigError

log = logging.getLogger("xssguard")

Period = tuple[float, float]
ALWAYS: Period = (-math.inf, math.inf)

_Entry = TypeVar("_Entry")
_VERSIONS = ("2.0", "2.1")
_NOT_SPACE = re.compile(r"\S")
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


def read_stix(
    text: str, path: Path, parse: Callable[[str], list[_Entry]]
) -> Iterator[tuple[_Entry, Period]]:
    """Each entry, with the time in which it is valid. `parse` raises `ValueError` to skip one."""
    indicators = _latest_indicators(_objects(text, path), path)
    unused = 0
    for indicator in indicators:
        try:
            values, period = _values(indicator), _period(indicator)
        except (KeyError, TypeError, ValueError):
            values = []
        is_used = bool(values)
        for value in values:
            try:
                yield from ((entry, period) for entry in parse(value))
            except ValueError:
                is_used = False
        unused += not is_used
    if unused:
        log.warning(
            "%s: %d of %d indicators are not used, or not in full. They are malformed, name no "
            "address, domain or web URL, or add a condition to it.",
            *(path, unused, len(indicators)),
        )
    elif not indicators:
        log.warning("%s holds no indicator that is in force.", path)


def _objects(text: str, path: Path) -> list[Any]:
    """A TAXII server gives a feed in pages, which may follow one another in the file."""
    objects: list[Any] = []
    has_more = False
    for document in _documents(text, path):
        for part in document if isinstance(document, list) else [document]:
            if _is_page(part):
                objects += part.get("objects") or []
                has_more = part.get("more") in (True, "true")
            elif isinstance(part, dict) and "type" in part:
                objects.append(part)
            else:
                # Such as a server's error message, in place of a page.
                raise ConfigError(
                    f'{path} is not a STIX 2.1 bundle or a TAXII envelope: it needs "objects".'
                )
    if has_more:
        raise ConfigError(
            f'{path} is only part of a TAXII feed: its last page says "more": true. '
            "Append the remaining pages to this file."
        )
    return objects


def _documents(text: str, path: Path) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, position):
        try:
            document, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"{path} is not valid STIX: {error}.") from error
        yield document


def _is_page(part: Any) -> bool:
    """A bundle or an envelope. Both leave out `objects` when they have none."""
    if not isinstance(part, dict) or not isinstance(part.get("objects") or [], list):
        return False
    if "type" in part:
        return bool(part["type"] == "bundle")
    return "objects" in part or all(key in ("more", "next") or key[:2] == "x_" for key in part)


def _latest_indicators(objects: list[Any], path: Path) -> list[dict[str, Any]]:
    """What is no STIX object at all comes as an indicator with no pattern, to be counted."""
    typed = (each if isinstance(each, dict) and "type" in each else {} for each in objects)
    indicators = [each for each in typed if each.get("type", "indicator") == "indicator"]
    versions = [each.get("spec_version", "2.0") for each in indicators]
    if versions and not any(version in _VERSIONS for version in versions):
        raise ConfigError(f"{path} is STIX {versions[0]}, but this release reads 2.0 and 2.1.")
    indicators.sort(key=_modified)
    latest = {str(each.get("id", number)): each for number, each in enumerate(indicators)}
    return [
        indicator
        for indicator in latest.values()
        if not indicator.get("revoked") and "benign" not in str(indicator.get("indicator_types"))
    ]


def _modified(indicator: dict[str, Any]) -> float:
    try:
        return _time(indicator.get("modified"), -math.inf)
    except (TypeError, ValueError):
        # It may be the revocation, which must not lose to the version that it revokes.
        return math.inf


def _values(indicator: Any) -> list[str]:
    """Only comparisons joined by OR stand alone; half of an AND would list too much."""
    pattern = _TYPE_TEST.sub("", indicator["pattern"])
    joints = re.findall(r"[^\s\[\]()]+", _COMPARISON.sub(" ", pattern))
    is_known = indicator.get("spec_version", "2.0") in _VERSIONS
    if not is_known or indicator.get("pattern_type", "stix") != "stix" or set(joints) - {"OR"}:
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
