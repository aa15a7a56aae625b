"""Keep each result in a file, so that an interrupted experiment goes on where it stopped."""

from collections.abc import Callable
from pathlib import Path

from xssguard.atomic import write_atomically


def kept(path: Path, make: Callable[[], bytes]) -> Path:
    """`path`, which `make` fills unless an earlier run did."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, make())
    return path
