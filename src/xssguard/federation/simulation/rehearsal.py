"""Whole runs in one process: a simulation on a data set, and a site's dry run."""

import dataclasses
import hashlib
import json
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.lessons import Lesson
from xssguard.detect.model.signing import generate_key
from xssguard.federation.coordinator.lesson_rounds import LessonCoordinator
from xssguard.federation.coordinator.run_folder import START, prepare_run
from xssguard.federation.coordinator.running import advance, open_coordinator
from xssguard.federation.errors import FederationError
from xssguard.federation.folders import SiteFolder
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.simulation.network import LocalTransport, build_sites, recall
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.loading import read_site_data
from xssguard.federation.site.values import SiteData, prepare_site_data
from xssguard.learn.training.examples import encode
from xssguard.records.rows import Row
from xssguard.records.runs import RoundReport, RunReport, read_report


def simulate(
    hands: Sequence[Sequence[Row]],
    test: Sequence[Row],
    settings: RunSettings,
    out: Path,
    epsilon: float,
    show: Callable[[RoundReport], None],
) -> RunReport:
    """Repeating it resumes it."""
    dealt = hashlib.sha256(repr((hands, test, epsilon)).encode()).hexdigest()
    stamp, key = out / "data.sha256", out / "bundles.key"
    if stamp.exists() and stamp.read_text("utf-8") != dealt:
        raise FederationError(f"{out} holds a simulation of other sites. Name another folder.")
    if not stamp.exists() and out.exists() and any(out.iterdir()):
        raise FederationError(f"{out} is not empty. Name another folder.")
    if prepare_run(out, "simulation", "simulated", settings).state != "finished":
        stamp.write_text(dealt, "utf-8")
        if not key.exists():
            generate_key(key, key.with_suffix(".pub"))
        data = {f"site-{n}": prepare_site_data(rows) for n, rows in enumerate(hands, 1)}
        sites = build_sites(data, settings, out / "ledgers", epsilon)
        # Lessons keep the threshold. A new hybrid has none yet.
        kept = settings.plan.method == "lessons" and Bundle.load(out / START).manifest.threshold
        measure = partial(recall, rows=[encode(row) for row in test], threshold=kept or None)
        advance(out, LocalTransport(sites), lambda: list(sites), key, measure=measure, show=show)
    return read_report(out)


class DryRun(NamedTuple):
    """`sent` holds each message exactly as it would leave."""

    sent: list[bytes]
    data: SiteData


def dry_run(folder: SiteFolder, settings: RunSettings) -> DryRun:
    """One real round and a vote, with empty stand-in peers, charged to a copy of the ledger."""
    data, own = read_site_data(folder), folder.settings.model_copy(update={"answer_seconds": 0})
    name, plan = own.name, settings.plan
    # The size of the group decides how much noise is spare.
    group = len({name, *folder.identity().peers})
    sent: list[bytes] = []
    with TemporaryDirectory() as scratch:
        stand_ins = [f"stand-in-{n}" for n in range(1, max(3, plan.fewest_sites, group))]
        everyone = dict.fromkeys(stand_ins, SiteData()) | {name: data}
        sites = build_sites(everyone, settings, Path(scratch), own.privacy.epsilon)
        ledger = Ledger(Path(shutil.copy(folder.ledger, f"{scratch}/{name}.json")), own.privacy)
        sites[name] = dataclasses.replace(sites[name], settings=own, ledger=ledger)

        def transport(requests: Mapping[str, bytes], seconds: float) -> dict[str, bytes]:
            replies = LocalTransport(sites)(requests, seconds)
            sent.extend(reply for sender, reply in replies.items() if sender == name)
            return replies

        # With no public check, the round always comes to the vote.
        brief = {"refine": False, "public_check": False, "generated": 200, "public": ()}
        settings = settings.model_copy(update=brief | {"sites_per_round": None, "bandwidth": None})
        report = RunReport(name="dry-run", kind="simulated", planned_rounds=plan.rounds)
        start = Bundle.load(settings.start)
        coordinator = open_coordinator(Path(scratch), report, settings, start, transport)
        coordinator.play_round(list(sites))
        if isinstance(coordinator, LessonCoordinator):
            coordinator.unvetoed([Lesson("dry-run", {0: 1.0})], list(sites))
    sent.append(m.pack(m.Received()))
    return DryRun(sent, data)


def describe_message(message: bytes) -> str:
    """Every field, with bytes given by their length."""
    fields: dict[str, Any] = m.unpack_reply(message).model_dump()
    kind = fields.pop("kind")
    shown = json.dumps(fields, default=lambda data: f"<{len(data):,} bytes>")
    return f"{kind:<14}{len(message):>8,} bytes  {shown}"
