"""Everything that a reload replaces, held together so that it is replaced at once."""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from ipaddress import IPv4Network, IPv6Network
from pathlib import Path
from typing import TYPE_CHECKING

from xssguard.detect.bundle import Bundle
from xssguard.detect.detector import Detector
from xssguard.detect.screen import Screen
from xssguard.errors import ConfigError
from xssguard.inputs.request import Request
from xssguard.policy.field_types import CureInForce
from xssguard.policy.paths import PathIndex, path_forms
from xssguard.policy.router import Router
from xssguard.policy.sources import Sources
from xssguard.verdict import Action, Verdict

if TYPE_CHECKING:
    from xssguard.detect.operator.intelligence import Intelligence
    from xssguard.detect.operator.rules import Rules
    from xssguard.policy.config import Config

log = logging.getLogger("xssguard")


@dataclass(frozen=True, kw_only=True)
class State:
    config: Config | None = None
    router: Router
    detector: Detector
    model_id: str
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    rules: Rules | None = None
    intelligence: Intelligence | None = None
    issued_policy: tuple[int, int] = 0, 0
    cures: PathIndex[CureInForce] | None = None

    def cures_for(self, request: Request | None) -> Collection[CureInForce]:
        if self.cures is None or request is None:
            return ()
        mount = request.mount.decode("utf-8", "replace").rstrip("/")
        forms = path_forms(request.target) or ()
        return [cure for form in forms for cure in self.cures.find(form, mount)]

    @cached_property
    def clean_verdict(self) -> Verdict:
        return Verdict(action=Action.ALLOW, score=0.0, findings=(), gaps=(), model_id=self.model_id)


def load_state(config: Config | Path | None, model: Path | None, sources: Sources) -> State:
    """Libraries that only a configuration needs are imported only when it asks for them."""
    if isinstance(config, Path):
        from xssguard.policy.config_file import load_config

        sources.watch([config])
        config = load_config(config)
    if config is None:
        bundle = _load_bundle(model, (), sources)
        return State(router=Router(), detector=Detector(bundle), model_id=bundle.model_id)

    rules = intelligence = None
    if config.rules.starter or config.rules.files:
        from xssguard.detect.operator.rules import Rules

        sources.watch(config.rules.files)
        rules = Rules(config.rules.files, starter=config.rules.starter)
    if config.intelligence.files:
        from xssguard.detect.operator.intelligence import Intelligence

        sources.watch(config.intelligence.files)
        intelligence = Intelligence(config.intelligence.files)
    screen = Screen([each.may_match for each in (rules, intelligence) if each])
    bundle = _load_bundle(model or config.model.path, config.model.trusted_keys, sources)
    for entry in config.exceptions:
        if entry.expires < datetime.now(UTC).date():
            log.warning(
                "The exception for %s on %s expired on %s.", entry.field, entry.route, entry.expires
            )
    router, cures, issued_policy = None, None, (0, 0)
    if (fleet := config.fleet) and fleet.key and fleet.file:
        from xssguard.policy.issued import read_kept
        from xssguard.records.instances import application_of

        if not fleet.file.parent.is_dir():
            raise ConfigError(f"fleet.file: {fleet.file.parent} is not a folder.")
        sources.watch([fleet.file])
        issued = read_kept(fleet.file, fleet.key).reaching(application_of(fleet.name))
        taken = issued.within(fleet.may_change)
        router, cures = config.router(taken.routes, taken.exceptions), taken.by_path()
        issued_policy = issued.number, len(issued.cures) - len(taken.cures)
    return State(
        config=config,
        router=router or config.router(),
        issued_policy=issued_policy,
        cures=cures,
        detector=Detector(bundle, screen),
        model_id=bundle.model_id,
        trusted_proxies=config.trusted_proxies,
        rules=rules,
        intelligence=intelligence,
    )


def _load_bundle(path: Path | None, trusted_keys: tuple[Path, ...], sources: Sources) -> Bundle:
    if path is None:
        # The bundled model is part of the package, and is trusted as its code is.
        return Bundle.load()
    sources.watch(trusted_keys)
    sources.watch_folder(path)
    return load_trusted(path, trusted_keys)


def load_trusted(path: Path, trusted_keys: Sequence[Path]) -> Bundle:
    """With keys, the signature is checked before any of the bundle reaches ONNX Runtime."""
    bundle = Bundle.load(path)
    if trusted_keys:
        from xssguard.detect.model.signing import verify

        verify(bundle, trusted_keys)
    return bundle
