"""Threat intelligence: listed senders, and listed URLs inside values."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Address, IPv6Address
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from ada_url import URL

from xssguard import costs
from xssguard.detect.operator.list_files import Page, host_network, read_indicators
from xssguard.detect.operator.stix import Period
from xssguard.inputs.fields import Field
from xssguard.limits import MIB, Budget
from xssguard.memo import Seen
from xssguard.text.decoding import Reading
from xssguard.verdict import Finding, FindingKind, Place

# Browsers take `\` for `/`, need no slashes after a web scheme, and drop tabs and newlines.
_SCHEME, _SLASHES = "(?i:https?|wss?|ftp):", r"[/\\\t\r\n]*+"
_SECOND_SLASH = r"[\t\r\n]*+[/\\]"
_NAME = rf"{_SLASHES}((?:(?!{_SCHEME})[^ \"'`<>/\\?#])*+)"
_AUTHORITY = re.compile(rf"(?:{_SCHEME}|[/\\]{_SECOND_SLASH}){_NAME}")
# This finds the same and a few more. It starts at a mark, to which `re` can skip ahead.
_ANY_AUTHORITY = re.compile(rf"[:/\\](?:(?<=[pPsSſ]:)|(?<!:){_SECOND_SLASH}){_NAME}")
_HOST = re.compile(r"\[[0-9A-Fa-f:.]++\]|[^\s:,;!&|*$=+()\[\]{}“”‘’«»，、）]++")
_PATH = re.compile(r"[^\s\"'`<>]{0,2048}")
_MAX_NAME = 253


class _Listing(NamedTuple):
    source: str
    period: Period


class _Range(NamedTuple):
    version: int
    host_bits: int
    prefix: int


class Intelligence:
    """A listed domain covers its subdomains. A look-up costs the same however long the lists."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._listings: dict[_Range | Page | str, tuple[_Listing, ...]] = {}
        self._range_sizes: set[tuple[int, int]] = set()
        self._page_hosts: set[str] = set()
        self._unlisted: Seen[str] = Seen(MIB)
        for path in files:
            shared: dict[Period, tuple[_Listing]] = {}
            for indicator, period in read_indicators(path):
                key: _Range | Page | str
                if isinstance(indicator, str):
                    key = indicator
                elif isinstance(indicator, Page):
                    key = indicator
                    self._page_hosts.add(key.host)
                else:
                    bits = indicator.max_prefixlen - indicator.prefixlen
                    key = _Range(indicator.version, bits, int(indicator.network_address) >> bits)
                    self._range_sizes.add((key.version, bits))
                listing = shared.setdefault(period, (_Listing(path.name, period),))
                known = self._listings.get(key, ())
                if listing[0] not in known:
                    self._listings[key] = known + listing

    def find_sender(self, address: IPv4Address | IPv6Address) -> Finding | None:
        source = self._source(self._ranges(address))
        if source is None:
            return None
        return Finding(
            kind=FindingKind.LISTED_SENDER,
            place=Place.SENDER,
            name="",
            steps=(),
            span=(0, 0),
            context=None,
            reason=f"the sender is listed in {source}",
            score=1.0,
        )

    def find(
        self,
        fields: Iterable[tuple[Field, Sequence[Reading]]],
        budget: Budget,
        findings: list[Finding],
    ) -> None:
        """Append a finding for the first listed URL of each field."""
        for field, readings in fields:
            for reading in readings:
                if hit := self._first_url(reading.text, budget):
                    span, source = hit
                    finding = Finding(
                        kind=FindingKind.LISTED_URL,
                        place=field.place,
                        name=field.name,
                        in_name=field.in_name,
                        steps=reading.steps,
                        span=span,
                        context=None,
                        reason=f"a URL that is listed in {source}",
                        score=1.0,
                        reading=reading.text,
                        origin=field.origin,
                    )
                    findings.append(finding)
                    break

    def may_match(self, text: str, budget: Budget) -> bool:
        """Whether it names a host that is listed at any time, or has a listed page."""
        budget.spend(len(text))
        for authority in filterfalse(self._unlisted.__contains__, _ANY_AUTHORITY.findall(text)):
            budget.spend(costs.LISTED_URL)
            for host in _hosts(authority):
                if host in self._page_hosts or not self._listings.keys().isdisjoint(
                    self._host_keys(host)
                ):
                    return True
            self._unlisted.keep((authority,), len(authority))
        return False

    def _first_url(self, text: str, budget: Budget) -> tuple[tuple[int, int], str] | None:
        budget.spend(len(text))
        for match in _AUTHORITY.finditer(text):
            budget.spend(costs.LISTED_URL)
            for host in _hosts(match[1]):
                source = self._source(self._host_keys(host))
                if source is None and host in self._page_hosts:
                    budget.spend(4 * costs.LISTED_URL)
                    source = self._source(_pages(host, text, match.end()))
                if source is not None:
                    return match.span(), source
        return None

    def _source(self, keys: Iterable[_Range | Page | str]) -> str | None:
        for key in keys:
            for source, (start, end) in self._listings.get(key, ()):
                if start <= time.time() < end:
                    return source
        return None

    def _ranges(self, address: IPv4Address | IPv6Address) -> Iterator[_Range]:
        for version, bits in self._range_sizes:
            if version == address.version:
                yield _Range(version, bits, int(address) >> bits)

    def _host_keys(self, host: str) -> Iterable[_Range | str]:
        if network := host_network(host):
            return self._ranges(network.network_address)
        labels = host[-_MAX_NAME - 1 :].split(".")
        return (".".join(labels[index:]) for index in range(len(labels) - 1))


def _hosts(authority: str) -> Iterator[str]:
    """The host as a browser has it, both where a line break ends the URL and where it does not."""
    pieces = re.split(r"[\t\r\n]", authority)
    for candidate in {pieces[0], "".join(pieces)}:
        if match := _HOST.match(candidate.rpartition("@")[2]):
            try:
                yield URL(f"http://{match[0]}").hostname.rstrip(".")
            except ValueError:
                continue


def _pages(host: str, text: str, position: int) -> Iterator[Page]:
    match = _PATH.match(text, position)
    rest = match[0] if match else ""
    for candidate in {rest, rest.rstrip(".,;:!?)]}")}:
        try:
            url = URL(f"http://{host}{candidate}")
        except ValueError:
            continue
        yield Page(host, url.pathname + url.search)
        yield Page(host, url.pathname)
