"""A model on disk: a versioned manifest, and the files whose checksums it holds."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from xssguard.detect.analysis import ENCODING_VERSION
from xssguard.errors import BundleError

# A release that knows no lessons must refuse a bundle that has some, not serve it without them.
WITHOUT_LESSONS, WITH_LESSONS = 1, 2
BUNDLED = Path(__file__).parent / "bundled"
MANIFEST = "manifest.json"
NETWORK = "model.onnx"
WEIGHTS = "model.safetensors"
TEACHER_NETWORK = "teacher.onnx"
TEACHER_WEIGHTS = "teacher.safetensors"
# A network that reads words has a lexicon: its vocabulary and, for a graph, the ontology's tables.
LEXICON_OF = {NETWORK: "model.lexicon.json", TEACHER_NETWORK: "teacher.lexicon.json"}
LESSONS = "lessons.json"
REFERENCE = "reference.json"
CARD = "MODEL_CARD.md"

_REMEDY = "Copy the bundle again, or omit the model setting to use the bundled model."


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """`files` maps each name to its SHA-256. `training` is for people; serving ignores it."""

    format_version: int = WITHOUT_LESSONS
    encoding_version: int = ENCODING_VERSION
    model: str
    teacher: str | None = None
    threshold: float
    files: dict[str, str]
    training: dict[str, Any] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"


@dataclass(frozen=True)
class Bundle:
    path: Path
    manifest: Manifest
    # The exact bytes that were checked, which are what a signature covers.
    manifest_bytes: bytes = field(repr=False)

    @classmethod
    def load(cls, path: str | Path | None = None) -> Self:
        # Resolved once, so that an install that swaps a link cannot mix two bundles.
        folder = BUNDLED if path is None else Path(path).resolve()
        try:
            data = (folder / MANIFEST).read_bytes()
        except OSError as error:
            raise BundleError(
                f"{path or folder} is not a model bundle: cannot read its {MANIFEST} "
                f"({error.strerror}). Name the folder that `xssguard train --out` wrote."
            ) from error
        bundle = cls(folder, _parse_manifest(data, folder), data)
        for name in {NETWORK, REFERENCE, *bundle.manifest.files}:
            bundle.read(name)
        return bundle

    @property
    def model_id(self) -> str:
        return f"{self.manifest.model}-{hashlib.sha256(self.manifest_bytes).hexdigest()[:12]}"

    def read(self, name: str) -> bytes:
        """A file's bytes, checked as they are read."""
        if name not in self.manifest.files:
            raise BundleError(f"{self.path} is damaged: its manifest lists no {name}. {_REMEDY}")
        try:
            data = (self.path / name).read_bytes()
        except OSError as error:
            raise BundleError(
                f"{self.path} is damaged: cannot read {name} ({error.strerror}). {_REMEDY}"
            ) from error
        if hashlib.sha256(data).hexdigest() != self.manifest.files[name]:
            raise BundleError(
                f"{self.path} is damaged: {name} does not match its checksum. {_REMEDY}"
            )
        return data


def _parse_manifest(data: bytes, folder: Path) -> Manifest:
    damaged = f"{folder} is damaged: {MANIFEST}"
    try:
        entries = json.loads(data)
        if (version := entries["format_version"]) not in (WITHOUT_LESSONS, WITH_LESSONS):
            raise BundleError(
                f"{folder} has bundle format version {version!r}, but this release reads up to "
                f"{WITH_LESSONS}. It comes from a newer release: upgrade xssguard."
            )
        manifest = Manifest(**entries)
        if not 0 < manifest.threshold < 1:
            raise BundleError(f"{damaged} has a threshold outside 0 to 1. {_REMEDY}")
        if any(Path(name).name != name for name, _ in manifest.files.items()):
            raise BundleError(f"{damaged} lists a file outside the bundle. {_REMEDY}")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise BundleError(f"{damaged} is not a valid manifest ({error}). {_REMEDY}") from error
    if manifest.encoding_version != ENCODING_VERSION:
        raise BundleError(
            f"{folder} uses input encoding {manifest.encoding_version!r} and this release uses "
            f"{ENCODING_VERSION}, so its scores would be wrong. Upgrade xssguard if the bundle is "
            "newer; otherwise train it again."
        )
    return manifest
