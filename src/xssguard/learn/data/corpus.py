"""A corpus: a folder of data sets, with their terms and checksums in `sources.json`."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from xssguard.errors import InputError
from xssguard.learn.data.files import source_name

Use = Literal["train", "evaluate"]


@dataclass(frozen=True, slots=True)
class Source:
    """`name` is the `Row.source` of the file's rows. Released models learn only from "train"."""

    name: str
    path: Path
    use: Use
    licence: str
    labelled_by: str
    repositories: tuple[str, ...]
    description: str


def read_sources(folder: Path | str, use: Use | None = None) -> list[Source]:
    """The corpus's sources, or those for one use. Each file returned matches its checksum."""
    index = Path(folder) / "sources.json"
    if not index.is_file():
        raise InputError(f"{folder} is not a corpus: it has no sources.json.")
    try:
        entries = json.loads(index.read_text("utf-8-sig"))
        listed = [(_source(index.parent, entry), entry["sha256"].lower()) for entry in entries]
    except KeyError as error:
        raise InputError(f"{index}: a source lacks {error}.") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{index} is not a list of sources: {error}.") from error
    chosen = [(source, checksum) for source, checksum in listed if use in (None, source.use)]
    for source, checksum in chosen:
        _verify(source.path, checksum)
    return [source for source, _ in chosen]


def data_files(paths: Iterable[Path], use: Use | None = None) -> list[Path]:
    """Each file once, with a corpus folder standing for its files of one use."""
    files: dict[Path, Path] = {}
    for path in paths:
        for file in [s.path for s in read_sources(path, use)] if path.is_dir() else [path]:
            files.setdefault(file.resolve(), file)
    return list(files.values())


def _source(folder: Path, entry: dict[str, Any]) -> Source:
    file = Path(entry["file"])
    if file.is_absolute() or ".." in file.parts:
        raise ValueError(f"{file} lies outside the corpus")
    if entry["use"] not in ("train", "evaluate"):
        raise ValueError(f'the use of {file} must be "train" or "evaluate"')
    return Source(
        name=source_name(file),
        path=folder / file,
        use=entry["use"],
        licence=entry["licence"],
        labelled_by=entry["labelled_by"],
        repositories=tuple(dict.fromkeys(item["repository"] for item in entry.get("upstream", ()))),
        description=entry.get("description", ""),
    )


def _verify(path: Path, checksum: str) -> None:
    if not path.is_file():
        raise InputError(f"{path} is listed in sources.json but missing.")
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
            raise InputError(f"{path} does not match its checksum in sources.json. Copy it again.")
