"""W3C extended logs, as IIS and CloudFront write them. A `#Fields:` line names the columns."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

from xssguard.captures.named import Leaf, read_named
from xssguard.captures.records import Record, Value, unread_line
from xssguard.captures.streams import TOO_LONG, Line

_FIELDS = "#Fields:"
_QUOTED_OR_BARE = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S++)')
_WITH_PLUSES = ("cs(user-agent)", "cs(cookie)")


def starts_w3c(lines: list[str]) -> bool:
    return lines[0].startswith("#") and any(line.startswith(_FIELDS) for line in lines[:10])


def read_w3c(lines: Iterable[Line]) -> Iterator[Record]:
    names: list[str] = []
    for number, whole, is_cut, _ in lines:
        text = whole.strip().lstrip("\ufeff")
        if text.startswith("#"):
            # IIS writes these again at each restart, perhaps with other columns.
            names = text.split()[1:] if text.startswith(_FIELDS) else names
            yield Record(line=number, kind="", values=[Value("", text)])
        elif is_cut:
            yield unread_line(number, text, TOO_LONG, hidden=True)
        elif text:
            yield _read_row(number, text, names)


def _read_row(number: int, text: str, names: list[str]) -> Record:
    cells = text.split("\t" if "\t" in text else " ")
    if len(cells) != len(names):
        cells = [
            bare or quoted.replace('""', '"') for quoted, bare in _QUOTED_OR_BARE.findall(text)
        ]
    if len(cells) != len(names):
        return unread_line(number, text, "it does not have the columns of #Fields", hidden=True)
    is_cloudfront = "x-edge-location" in names
    leaves = []
    for name, cell in zip(names, cells, strict=True):
        if is_cloudfront:  # It escapes what was sent once more.
            cell = unquote(cell, errors="surrogateescape")
        elif name.lower() in _WITH_PLUSES:
            cell = cell.replace("+", " ")
        leaves.append(Leaf((name,), cell))
    return read_named(number, "CloudFront log" if is_cloudfront else "IIS or W3C log", leaves)
