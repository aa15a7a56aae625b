"""A guard's policy, rules, lists and model in one value, for machines that lack its files."""

import tempfile
import weakref
from dataclasses import dataclass
from pathlib import Path

from xssguard.detect.bundle import MANIFEST, Bundle
from xssguard.errors import BundleError
from xssguard.guard import Guard
from xssguard.policy.config import Config, ModelSettings
from xssguard.policy.runtime_settings import AlertSettings, ServerSettings

_Files = tuple[tuple[str, bytes], ...]


@dataclass(frozen=True, slots=True)
class PackedGuard:
    config: Config
    model: _Files
    rules: _Files
    lists: _Files
    issued_policy: _Files

    def unpack(self, parent: str | None = None) -> Guard:
        """Its files stay in a folder under `parent` for as long as it lives.

        So other guards can be made from its configuration, as `tune` does.
        """
        config, kept = self.config, tempfile.TemporaryDirectory(prefix="xssguard-", dir=parent)
        folder = Path(kept.name)
        (folder / "model").mkdir()
        for file, data in self.model:
            (folder / "model" / file).write_bytes(data)
        [issued] = _write(folder / "fleet", self.issued_policy) or [folder / "none"]
        rules, lists = _write(folder / "rules", self.rules), _write(folder / "lists", self.lists)
        changes = {
            "model": config.model.model_copy(update={"path": folder / "model"}),
            "rules": config.rules.model_copy(update={"files": rules}),
            "intelligence": config.intelligence.model_copy(update={"files": lists}),
            "fleet": config.fleet and config.fleet.model_copy(update={"file": issued}),
        }
        guard = Guard(config.model_copy(update=changes))
        weakref.finalize(guard, kept.cleanup)
        return guard


def pack_guard(guard: Guard, model: Path | None) -> PackedGuard:
    """`model` is the one that the guard was given, if any."""
    config = guard.config
    bundle = Bundle.load(model or config.model.path)
    if bundle.model_id != guard.model_id:
        raise BundleError(f"{bundle.path} changed as the run began. Run it again.")
    kept = [config.fleet.file] if config.fleet and config.fleet.file else []
    # The signature has been checked here. Alerts' and servers' settings hold credentials.
    left_out = {"model": ModelSettings(), "alerts": AlertSettings(), "server": ServerSettings()}
    return PackedGuard(
        config.model_copy(update=left_out),
        ((MANIFEST, bundle.manifest_bytes), *((n, bundle.read(n)) for n in bundle.manifest.files)),
        _read(*dict.fromkeys(config.rules.files)),
        _read(*config.intelligence.files),
        _read(*filter(Path.exists, kept)),
    )


def _read(*paths: Path) -> _Files:
    return tuple((path.name, path.read_bytes()) for path in paths)


def _write(folder: Path, files: _Files) -> tuple[Path, ...]:
    """Each keeps its name, which findings quote, in a folder of its own."""
    paths = tuple(folder / str(number) / name for number, (name, _) in enumerate(files))
    for path, (_, data) in zip(paths, files, strict=True):
        path.parent.mkdir(parents=True)
        path.write_bytes(data)
    return paths
