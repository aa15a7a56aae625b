"""Tell logs and captures from labelled data sets, and read them."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from xssguard.captures.reader import read_records
from xssguard.captures.records import WHOLE_FILE, Record
from xssguard.captures.snapshots import KIND as SNAPSHOT
from xssguard.captures.streams import Source, decompressed
from xssguard.errors import InputError
from xssguard.learn.data.files import JSON_LINES_SUFFIXES, TABLE_SUFFIXES, read_rows

_SAMPLED_RECORDS = 50
_STRUCTURED = (*JSON_LINES_SUFFIXES, *TABLE_SUFFIXES)
# How a data set's first row begins, or the label column of a table's header.
_LABEL = re.compile(
    rb'^.{0,3}\{"(?:label|text|raw|raw_b64)"\s*:|(?:^|[,;\t])"?label"?\s*(?:[,;\t]|$)', re.I
)


def read_traffic(path: Path) -> Iterator[Record]:
    with path.open("rb") as file:
        for record in read_records(file.read1, str(path)):
            if record.unread and record.line == WHOLE_FILE:
                raise InputError(f"{path} cannot be read: {record.unread}.")
            yield record


def is_traffic(path: Path, has_default_label: bool = False) -> bool:
    """Whether it is unlabelled traffic or a snapshot. A faulty data set must not pass for one."""
    is_structured = path.name.lower().removesuffix(".gz").endswith(_STRUCTURED)
    try:
        next(read_rows(path, 0 if has_default_label and is_structured else None), None)
    except InputError:
        records = islice(read_traffic(path), _SAMPLED_RECORDS)
        is_raw = any(r.requests or r.kind == SNAPSHOT for r in records)
        return is_raw and not _looks_like_data_set(path)
    return False


def _looks_like_data_set(path: Path) -> bool:
    with path.open("rb") as file:
        head = decompressed(Source(file.read1)).look(lambda head: b"\n" in head.lstrip())
    return _LABEL.search(head.lstrip().partition(b"\n")[0]) is not None
