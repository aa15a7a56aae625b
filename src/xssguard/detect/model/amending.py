"""Write a copy of a bundle with other lessons, or another threshold."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path

from xssguard.atomic import write_atomically
from xssguard.detect.bundle import CARD, LESSONS, MANIFEST, WITH_LESSONS, WITHOUT_LESSONS, Bundle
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
    files[MANIFEST] = manifest.to_json().encode()
    if manifest == base.manifest:
        files[MANIFEST] = base.manifest_bytes
    folder.mkdir(parents=True, exist_ok=True)
    for name in {LESSONS, SIGNATURES} - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, data in files.items():
        write_atomically(folder / name, data)
    return Bundle.load(folder)
