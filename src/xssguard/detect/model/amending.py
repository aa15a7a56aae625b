"""Write a bundle, or a copy of one with other lessons or another threshold."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path

from xssguard.atomic import write_atomically
from xssguard.detect.bundle import (
    CARD,
    LESSONS,
    LEXICON_OF,
    MANIFEST,
    TEACHER_NETWORK,
    TEACHER_WEIGHTS,
    WITH_LESSONS,
    WITHOUT_LESSONS,
    Bundle,
)
from xssguard.detect.model.lessons import Lesson, to_json
from xssguard.detect.model.signing import SIGNATURES

_CARD_PART = b"\n## Lessons\n"


def amend(
    base: Bundle, folder: Path, lessons: Sequence[Lesson], threshold: float | None = None
) -> Bundle:
    """With nothing to change, the copy has the same model id. It is never signed."""
    files = {name: base.read(name) for name in base.manifest.files if name != LESSONS}
    if CARD in files:
        files[CARD] = files[CARD].partition(_CARD_PART)[0]
    if lessons:
        files[LESSONS] = to_json(lessons)
        about = f"\nA federation added {len(lessons)}, labelled by its sites. See `{LESSONS}`.\n"
        files[CARD] = files.get(CARD, b"") + _CARD_PART + about.encode()
    manifest = dataclasses.replace(
        base.manifest,
        format_version=WITH_LESSONS if lessons else WITHOUT_LESSONS,
        threshold=threshold or base.manifest.threshold,
        files={name: hashlib.sha256(data).hexdigest() for name, data in sorted(files.items())},
    )
    (folder / SIGNATURES).unlink(missing_ok=True)
    is_same = manifest == base.manifest
    write_bundle(folder, files, base.manifest_bytes if is_same else manifest.to_json().encode())
    return Bundle.load(folder)


def copy_bundle(bundle: Bundle, folder: Path) -> Bundle:
    files = {name: bundle.read(name) for name in bundle.manifest.files}
    write_bundle(folder, files, bundle.manifest_bytes)
    return Bundle.load(folder)


def write_bundle(folder: Path, files: dict[str, bytes], manifest: bytes) -> None:
    """The manifest goes last, so a half-written bundle fails its checksums and is never served."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in (*files.items(), (MANIFEST, manifest)):
        write_atomically(folder / name, data)
    # An earlier bundle's words, teacher or lessons would go out with one whose card omits them.
    for name in {*LEXICON_OF.values(), TEACHER_NETWORK, TEACHER_WEIGHTS, LESSONS} - set(files):
        (folder / name).unlink(missing_ok=True)
