"""W3C extended logs, as IIS and CloudFront write them. A `#Fields:` line names the columns."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from xssguard.captures.named import is_dialect, read_named
from xssguard.captures.records import Paths, Record, Value, unread_line
from xssguard.captures.streams import TOO_LONG, Line
from xssguard.captures.wrappers import unwrapped

FIELDS = "#Fields:"
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')
_QUOTED_OR_BARE = re.compile(rf"{_QUOTED.pattern}(?!\S)|(\S++)")
_WITH_PLUSES = ("cs(user-agent)", "cs(cookie)", "x-forwarded-for", "cs(x-forwarded-for)")


def starts_w3c(lines: list[str]) -> bool:
    bare = [*map(_bare, lines[:10])]
    return bare[0].startswith("#") and any(line.startswith(FIELDS) for line in bare)


def columns_after(lines: Iterable[Line], names: tuple[str, ...]) -> tuple[str, ...]:
    """IIS names them again at each restart, and they may have changed."""
    for text in (_bare(line.text) for line in lines if FIELDS in line.text):
        names = tuple(text.split()[1:]) if text.startswith(FIELDS) else names
    return names


def read_w3c(lines: Iterable[Line], names: tuple[str, ...]) -> Iterator[Record]:
    for line in lines:
        if (text := _bare(line.text)).startswith("#"):
            names = columns_after([line], names)
            yield Record(line=line.number, kind="", values=[Value("", text)])
        elif line.is_cut:
            yield unread_line(line.number, text, TOO_LONG, hidden=True)
        elif text:
            yield _read_row(line.number, text, names)


def _bare(text: str) -> str:
    # IIS pads a file that is still open with NULs.
    return unwrapped(text.lstrip("\ufeff")).strip().strip("\0")


def _unquoted(cell: str) -> str:
    return quoted[1].replace('""', '"') if (quoted := _QUOTED.fullmatch(cell)) else cell


def _read_row(number: int, text: str, names: tuple[str, ...]) -> Record:
    # Syslog writes a tab as `#011`.
    text = text.replace("#011", "\t") if " " not in text else text
    cells = text.split("\t" if "\t" in text else " ")
    # Where spaces part the cells, IIS quotes none, so a quote there is the sender's.
    if "\t" in text and '"' in text:
        cells = [*map(_unquoted, cells)]
    if len(cells) != len(names):
        cells = [
            bare or quoted.replace('""', '"') for quoted, bare in _QUOTED_OR_BARE.findall(text)
        ]
    if len(cells) != len(names):
        return unread_line(number, text, "it does not have the columns of #Fields", hidden=True)
    paths, with_pluses = _columns(names)
    for at in with_pluses:
        cells[at] = cells[at].replace("+", " ")
    return read_named(number, "IIS or W3C log", paths, cells)


@lru_cache(maxsize=8)
def _columns(names: tuple[str, ...]) -> tuple[Paths, list[int]]:
    """Their paths, and the indexes of those in which a plus stands for a space."""
    if is_dialect(paths := tuple(zip(names))):
        return paths, []
    return paths, [at for at, name in enumerate(names) if name.lower() in _WITH_PLUSES]
