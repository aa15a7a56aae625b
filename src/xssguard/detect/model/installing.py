"""A store of installed bundles, in which one symbolic link says which is in force.

    STORE/current -> 2/bundle
    STORE/2/bundle/          the files, never changed once installed
    STORE/2/install.json     the slot that was in force before

Replacing the link is the only step that a running guard can see, and it is atomic.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from xssguard.atomic import flush_to_disk
from xssguard.detect.bundle import MANIFEST, Bundle
from xssguard.detect.model.signing import SIGNATURES
from xssguard.errors import BundleError

STORE_VERSION = 1
CURRENT = "current"
_RECORD = "install.json"

# Loads a bundle as a guard would, and raises BundleError if a guard would refuse it.
Check = Callable[[Path], Bundle]


def install(source: Path, store: Path, check: Check) -> Bundle:
    original = check(source)
    if store.resolve().is_relative_to(source.resolve()):
        raise BundleError(f"{store} is inside the bundle. Choose a folder outside it.")
    store.mkdir(parents=True, exist_ok=True)
    with _locked(store):
        previous = _current_slot(store)
        if previous is not None:
            _previous_slot(store, previous)  # refuses a newer release's store
        numbers = [int(path.name) for path in store.iterdir() if path.name.isdecimal()]
        slot = store / str(max(numbers, default=0) + 1)
        slot.mkdir()
        try:
            _copy(original, slot / "bundle")
            record = {"version": STORE_VERSION, "previous": previous}
            (slot / _RECORD).write_text(json.dumps(record) + "\n", "utf-8")
            bundle = check(slot / "bundle")
            for path in [*slot.rglob("*"), slot]:
                flush_to_disk(path)
        except BaseException:
            shutil.rmtree(slot)
            raise
        _point_at(store, slot.name)
    return bundle


def rollback(store: Path, check: Check) -> Bundle:
    """Undo the last install that is still in force. Nothing is deleted."""
    if not (store / CURRENT).is_symlink():
        raise BundleError(f"Nothing is installed in {store}. Name the folder that holds `current`.")
    with _locked(store):
        current = _current_slot(store)
        previous = current and _previous_slot(store, current)
        if not previous:
            raise BundleError(f"{store} has no earlier model to roll back to.")
        bundle = check(store / previous / "bundle")
        _point_at(store, previous)
    return bundle


def rolled_back(store: Path) -> set[str]:
    """The ids of the models whose installs were undone."""
    undone = {path.parent.name for path in store.glob(f"*/{_RECORD}")}
    slot = _current_slot(store)
    while slot in undone:
        undone.remove(slot)
        slot = _previous_slot(store, slot)
    return {Bundle.load(store / each / "bundle").model_id for each in undone}


def _copy(bundle: Bundle, target: Path) -> None:
    """The copy is readable, so that it can serve another user. A run's private files stay out."""
    target.mkdir()
    for name in (*bundle.manifest.files, MANIFEST, SIGNATURES):
        if (bundle.path / name).exists():
            shutil.copyfile(bundle.path / name, target / name)


def _current_slot(store: Path) -> str | None:
    link = store / CURRENT
    if not os.path.lexists(link):
        return None
    slot = link.readlink().parent if link.is_symlink() else Path()
    if not str(slot).isdecimal():
        raise BundleError(f"{link} was not made by `xssguard model install`. Move it away.")
    return str(slot)


def _previous_slot(store: Path, slot: str) -> str | None:
    path = store / slot / _RECORD
    try:
        record = json.loads(path.read_text("utf-8-sig"))
        if record["version"] > STORE_VERSION:
            raise BundleError(f"{path} was written by a newer release. Upgrade xssguard.")
        return None if record["previous"] is None else str(int(record["previous"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BundleError(f"{path} is missing or damaged. Install into a new folder.") from error


def _point_at(store: Path, slot: str) -> None:
    link = store / f".{CURRENT}.new"
    link.unlink(missing_ok=True)
    link.symlink_to(Path(slot, "bundle"))
    link.replace(store / CURRENT)
    flush_to_disk(store)


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _locked(store: Path) -> Iterator[None]:
    with _opened(store) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
