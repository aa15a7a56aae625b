"""Read lists of addresses, ranges, domains and URLs: plain, hosts-file, CSV and STIX."""

import logging
import re
from collections.abc import Iterator
from ipaddress import (
    IPv4Network,
    IPv6Network,
    ip_address,
    ip_network,
    summarize_address_range,
)
from pathlib import Path
from typing import NamedTuple

from ada_url import URL

from xssguard.detect.operator.files import read_text
from xssguard.detect.operator.stix import ALWAYS, Period, read_stix
from xssguard.errors import ConfigError
from xssguard.records.tables import Table, fold_name, read_table

log = logging.getLogger("xssguard")


class Page(NamedTuple):
    """A listed URL. It does not list its host, which may be shared with honest pages."""

    host: str
    path: str


Network = IPv4Network | IPv6Network
Indicator = Network | Page | str

_MIXED_COLUMNS = ("indicator", "indicator_value", "ioc", "ioc_value", "value")
_COLUMNS = (
    *_MIXED_COLUMNS,
    *("ip", "ip_address", "ipv4", "ipv6", "src_ip", "dst_ip", "address", "cidr", "network"),
    *("domain", "domain_name", "fqdn", "host", "hostname", "url"),
)
_OTHER_TYPES = re.compile(r"md5|sha\d|hash|file|e-?mail|mutex|cve|yara|reg(istry|key)", re.I)
_HOSTLESS_URL = re.compile(r"\s*(?:about|blob|data|file|javascript|mailto|sms|tel|urn):", re.I)
_COMMENT = re.compile(r"(?:^|(?<=\s))(?:[#;!]|//\s).*")
_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{1,62}")
_DEFANGED = re.compile(r"[\[(]([.:]|://)[\])]")
_LOCAL_NAMES = frozenset({"localhost.localdomain", "0.0.0.0"})


def read_indicators(path: Path) -> Iterator[tuple[Indicator, Period]]:
    text = read_text(path)
    if not text.strip():
        raise ConfigError(
            f"{path} is empty, as a failed download leaves it. "
            "If it is meant to list nothing, put a # comment in it."
        )
    if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
        yield from read_stix(text, path, parse_indicator)
        return
    is_table, unused = path.suffix.lower() in (".csv", ".tsv"), 0
    for number, entry in _read_table(text, path) if is_table else _read_lines(text):
        if _HOSTLESS_URL.match(entry):
            unused += 1
            continue
        try:
            indicators = parse_indicator(entry)
        except ValueError as error:
            raise ConfigError(
                f"{path}, line {number}: {entry[:80]!r} is not an address, a range, a domain or "
                "a URL. Correct or remove it. A table's name must end in .csv or .tsv."
            ) from error
        for indicator in indicators:
            yield indicator, ALWAYS
    if unused:
        log.warning("%s: %d entries are not used, as they are URLs with no host.", path, unused)


def parse_indicator(entry: str) -> list[Indicator]:
    entry = re.sub(r"(?i)^hxxp", "http", _DEFANGED.sub(r"\1", entry.strip()))
    if "://" not in entry:
        if networks := _parse_networks(entry):
            return [*networks]
        entry = entry.removeprefix("||").removesuffix("^").removeprefix("*").removeprefix(".")
        # URL parsers read `10.1` and `010.0.0.1` as addresses, but in a list they are mistakes.
        if re.search(r"[@\s]|^[\d.]+(?:/|$)", entry):
            raise ValueError(entry)
        entry = f"http://{entry}"
    url = URL(entry)
    host = url.hostname.rstrip(".")
    network = host_network(host)
    if network is None and not _DOMAIN.fullmatch(host):
        raise ValueError(entry)
    if url.pathname not in ("", "/") or url.search:
        return [Page(host, url.pathname + url.search)]
    return [network or host]


def host_network(host: str) -> Network | None:
    """The address that a parsed URL's host is, if it is one."""
    networks = _parse_networks(host.strip("[]")) if host[-1:] in "0123456789]" else []
    return networks[0] if networks else None


def _parse_networks(entry: str) -> list[Network]:
    first, dash, last = entry.partition("-")
    try:
        if dash:
            return [*summarize_address_range(ip_address(first.strip()), ip_address(last.strip()))]
        network = ip_network(entry, strict=False)
    except (ValueError, TypeError):
        return []
    if isinstance(network, IPv6Network) and (mapped := network.network_address.ipv4_mapped):
        return [IPv4Network((mapped, network.prefixlen - 96))]
    return [network]


def _read_lines(text: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        words = _COMMENT.sub("", line).replace(" - ", "-").split()
        if len(words) > 1 and _is_sinkhole(words[0]):
            # A hosts file: the address is where the names are sent, and is not itself listed.
            names = (word for word in words[1:] if "." in word and word not in _LOCAL_NAMES)
            yield from ((number, name) for name in names)
        elif words:
            # Feeds follow an entry with a count. Anything else must be an entry too.
            entries = [words[0], *(word for word in words[1:] if not word.isdigit())]
            yield from ((number, entry) for entry in entries)


def _is_sinkhole(word: str) -> bool:
    try:
        address = ip_address(word)
    except ValueError:
        return False
    is_local = address.is_unspecified or address.is_loopback or address.is_link_local
    return is_local or address.is_multicast or address.is_reserved


def _read_table(text: str, path: Path) -> Iterator[tuple[int, str]]:
    table = read_table(_without_comments(text), _COLUMNS)
    columns = [index for index, name in enumerate(table.columns) if name in _COLUMNS]
    if not columns:
        yield from _read_unnamed_column(table, path)
        return
    type_column = table.column("indicator_type", "ioc_type", "type")
    is_mixed = table.column(*_MIXED_COLUMNS) is not None
    for row in table.rows:
        cells = dict(enumerate(row.cells))
        if is_mixed and type_column is not None and _OTHER_TYPES.search(cells.get(type_column, "")):
            continue
        yield from ((row.line, cells[i]) for i in columns if cells.get(i, "").strip())


def _without_comments(text: str) -> Iterator[str]:
    """Some feeds keep their header in a comment."""
    in_preamble = True
    for line in text.split("\n"):
        if not line.startswith("#"):
            in_preamble = in_preamble and not line.strip()
            yield line + "\n"
        elif in_preamble and "," in line and set(map(fold_name, line.split(","))) & set(_COLUMNS):
            yield line.lstrip("# ") + "\n"
        else:
            yield "\n"


def _read_unnamed_column(table: Table, path: Path) -> Iterator[tuple[int, str]]:
    # A first row of domains looks like a header.
    above = [*table.titles, *([table.header] if table.header else [])]
    rows = [*(row for row in above if any(map(_is_indicator, row.cells))), *table.rows]
    if rows and not re.search(r"[.:]", rows[0].text):
        del rows[0]  # the name of a lone column
    columns = {i for row in rows[:100] for i, cell in enumerate(row.cells) if _is_indicator(cell)}
    if rows and len(columns) != 1:
        raise ConfigError(
            f"{path} does not say which column to read. "
            "Add a header that calls it indicator, ip, cidr, domain or url."
        )
    for index in columns:
        yield from ((row.line, c) for row in rows for c in row.cells[index:][:1] if c.strip())


def _is_indicator(cell: str) -> bool:
    try:
        return bool(parse_indicator(cell))
    except ValueError:
        return False
