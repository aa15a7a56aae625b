"""Read labelled rows from files, and write them as JSON Lines."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TextIO

from xssguard.atomic import replacing
from xssguard.errors import InputError
from xssguard.learn.data.labels import parse_label
from xssguard.learn.data.published import read_table_rows
from xssguard.learn.data.stored import check_version, from_record
from xssguard.records.rows import Row, to_record

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson", ".json")
TABLE_SUFFIXES = (".csv", ".tsv")


def source_name(path: Path) -> str:
    """`values/sms.jsonl.gz` is the source `sms`."""
    return _uncompressed(path).stem


def read_rows(path: Path | str, label: int | None = None) -> Iterator[Row]:
    """Stream a JSON Lines, CSV or one-value-a-line file, gzipped or not, as its suffix says.

    `label` is for rows that carry none.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the files in it.")
    suffix = _uncompressed(path).suffix.lower()
    try:
        if suffix in JSON_LINES_SUFFIXES:
            yield from _read_json_lines(path, label)
        elif suffix in TABLE_SUFFIXES:
            with _open_text(path, newline="") as lines:
                yield from read_table_rows(lines, path, label, source_name(path))
        else:
            yield from _read_list(path, label)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is cut short, damaged or not a gzip file.") from error


def read_data_sets(paths: Iterable[Path], label: int | None = None) -> Iterator[Row]:
    """An empty file is an error: it is more likely a failed export than a data set."""
    for path in paths:
        rows = read_rows(path, label)
        if (first := next(rows, None)) is None:
            raise InputError(f"{path} has no rows. Leave it out, or write it again.")
        yield first
        yield from rows


def write_rows(path: Path | str, rows: Iterable[Row]) -> int:
    """Replace `path` once every row is written, and return their number.

    The same rows give the same bytes. They may be visitors' text, so only the owner can read them.
    """
    path = Path(path)
    check_output_name(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    count = 0
    with replacing(path, 0o600) as file:
        packed = path != _uncompressed(path)
        with gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file) as out:
            for row in rows:
                # ASCII escapes carry lone surrogates, which UTF-8 cannot.
                out.write(json.dumps(to_record(row)).encode("ascii") + b"\n")
                count += 1
    return count


def check_output_name(path: Path) -> None:
    if _uncompressed(path).suffix.lower() not in JSON_LINES_SUFFIXES or path.is_dir():
        raise InputError(f"Cannot write rows to {path}. Name a .jsonl or .jsonl.gz file.")


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _open_text(path: Path, newline: str | None = None) -> TextIO:
    if path == _uncompressed(path):
        return path.open(encoding="utf-8-sig", newline=newline)
    return gzip.open(path, "rt", encoding="utf-8-sig", newline=newline)


def _read_json_lines(path: Path, label: int | None) -> Iterator[Row]:
    source = source_name(path)
    with _open_text(path) as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                try:
                    yield _parse_line(line, label, source)
                except ValueError as error:
                    raise InputError(f"{path}, line {number}: {error}.") from error


def _parse_line(line: str, label: int | None, source: str) -> Row:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise ValueError("expected one whole JSON object on each line")
    check_version(record)
    attack_type = str(record.get("attack_type") or "")
    return from_record(record, parse_label(record.get("label"), label, attack_type), source)


def _read_list(path: Path, label: int | None) -> Iterator[Row]:
    source = source_name(path)
    with _open_text(path) as lines:
        if label is None:
            raise InputError(
                f"{path} is read as one value a line, with no labels. Give --label xss or "
                "--label benign, or use the suffix .jsonl, .csv or .tsv if it is such a file."
            )
        for line in lines:
            if line.strip():
                yield Row(text=line.removesuffix("\n"), label=label, source=source)
