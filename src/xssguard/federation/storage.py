"""Files that must survive a crash, and settings files."""

import fcntl
import json
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from xssguard.atomic import write_atomically
from xssguard.federation.errors import FederationError

FORMAT_VERSION = 2
Model = TypeVar("Model", bound=BaseModel)


def write_model(path: Path, model: BaseModel) -> None:
    write_atomically(path, model.model_dump_json(indent=2).encode() + b"\n")


def read_model(path: Path, kind: type[Model]) -> Model:
    """Read TOML or JSON, as the suffix says."""
    try:
        text = path.read_text("utf-8-sig")
        document = tomllib.loads(text) if path.suffix.lower() == ".toml" else json.loads(text)
    except UnicodeDecodeError as error:
        raise FederationError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise FederationError(f"{path} cannot be parsed: {error}.") from error
    return validated(kind, document, str(path))


def validated(kind: type[Model], document: object, origin: str) -> Model:
    version = document.get("format_version") if isinstance(document, dict) else None
    newest = kind.model_fields.get("format_version")
    if newest and isinstance(version, int) and version > newest.default:
        raise FederationError(f"{origin} was written for a newer release. Upgrade xssguard.")
    try:
        return kind.model_validate(document)
    except ValidationError as error:
        faults = (
            f"{'.'.join(map(str, fault['loc'])) or 'its content'}: {fault['msg']}"
            for fault in error.errors()
        )
        raise FederationError(f"{origin}: {'; '.join(faults)}.") from error


@contextmanager
def locked(folder: Path, busy: str | None = None) -> Iterator[None]:
    """Wait for the folder's lock or, given `busy`, fail with that message if it is held."""
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if busy else 0))
        except BlockingIOError as error:
            raise FederationError(busy) from error
        yield


def is_locked(folder: Path) -> bool:
    try:
        with locked(folder, busy="in use"):
            return False
    except FederationError:
        return True


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
