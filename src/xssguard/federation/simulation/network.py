"""The same sites and coordinator in one process. Messages still travel as bytes."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from xssguard.federation.checks import Score, Scores
from xssguard.federation.protocol.secure_sum import Identity
from xssguard.federation.protocol.settings import Privacy, RunSettings, SiteSettings
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.ledger_file import LedgerFile
from xssguard.federation.site.participant import Site
from xssguard.federation.site.values import SiteData
from xssguard.federation.storage import write_model
from xssguard.learn.training.examples import Encoded

FALSE_ALARM_RATE = 0.001


class LocalTransport:
    def __init__(self, sites: Mapping[str, Site]) -> None:
        self.sites = dict(sites)

    def __call__(self, requests: Mapping[str, bytes], seconds: float) -> dict[str, bytes]:
        return {name: self.sites[name].handle(request) for name, request in requests.items()}


def build_sites(
    data: Mapping[str, SiteData], settings: RunSettings, folder: Path, epsilon: float = 2.0
) -> dict[str, Site]:
    """Sites that accept the plan, and know each other's keys. Their ledgers go in `folder`."""
    plan = settings.plan
    privacy = Privacy(
        differential_privacy=plan.differential_privacy, secure_sum=plan.secure_sum, epsilon=epsilon
    )
    keys = {name: Ed25519PrivateKey.generate() for name in data}
    peers = {name: key.public_key() for name, key in keys.items()}
    folder.mkdir(parents=True, exist_ok=True)
    sites = {}
    for index, (name, own) in enumerate(data.items()):
        path = folder / f"{name}.json"
        if not path.exists():
            write_model(path, LedgerFile(charges=()))
        (ledger := Ledger(path, privacy)).migrate(value.digest for value in own.values)
        declared = max(10, round(len(own.training), -1))
        sites[name] = Site(
            SiteSettings(name=name, declared_values=declared, privacy=privacy, answer_seconds=0),
            Identity(name, keys[name], peers),
            partial(data.__getitem__, name),
            ledger,
            rng=np.random.default_rng([settings.seed, index]),
        )
    return sites


def first_score_to_pass(benign: Scores) -> float:
    """Flagging all that is higher keeps false alarms within `FALSE_ALARM_RATE`."""
    return float(np.sort(benign)[::-1][int(FALSE_ALARM_RATE * len(benign))])


def recall(score: Score, rows: Sequence[Encoded], threshold: float | None) -> float | None:
    """At that threshold, or else at `FALSE_ALARM_RATE`. None without rows of both labels."""
    attacks = np.array([row.label for row in rows], bool)
    if attacks.all() or not attacks.any():
        return None
    scores = score(rows)
    caught = (scores > (threshold or first_score_to_pass(scores[~attacks]))) | (scores == 1)
    return float(caught[attacks].mean())
