"""One run of `tune`: read, decide, write, and judge again."""

import re
import stat
import tomllib
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xssguard.atomic import replacing
from xssguard.detect.operator.files import read_text
from xssguard.errors import ConfigError, InputError
from xssguard.guard import Guard
from xssguard.policy.config import CONFIG_VERSION, Config
from xssguard.scanning.files import STDIN, find_files
from xssguard.scanning.progress import Progress
from xssguard.scanning.spreading import Spreader
from xssguard.scanning.workers import Workers
from xssguard.tuning.cases import Position
from xssguard.tuning.deciding import Decision, decide
from xssguard.tuning.examining import Examiner
from xssguard.tuning.explaining import explain
from xssguard.tuning.judging import Judging
from xssguard.tuning.placing import place
from xssguard.tuning.policy_file import with_routes
from xssguard.tuning.reading import Item, Raised, Sample
from xssguard.tuning.support import MANY_SENDERS, Support
from xssguard.tuning.traffic import Change, Traffic

_NEW_FILE = f"version = {CONFIG_VERSION}\n"


class Result(NamedTuple):
    traffic: Traffic
    support: Support
    decision: Decision
    changes: dict[Change, list[Position]]
    guard: Guard


def tune(
    paths: list[str],
    out: Path,
    config: Path | None = None,
    *,
    honest: bool = False,
    many: int = MANY_SENDERS,
    hosts: Collection[str] = (),
    log_format: str = "",
    jobs: int = 1,
    cluster: str | None = None,
) -> Result:
    """`out` becomes `config`, or else what it was, with the new entries."""
    config = config or (out if out.exists() else None)
    guard = Guard(config)
    _check_destination(out, config, guard.config)
    text = _text_of(config) if config else _NEW_FILE
    saved = datetime.fromtimestamp(config.stat().st_mtime, UTC) if config else None
    policies = {path.resolve() for path in (out, config) if path}
    files = [
        f for f in find_files(paths) if f.name == STDIN or Path(f.name).resolve() not in policies
    ]

    with Traffic(guard) as traffic:
        work = Judging(tuple(hosts), honest, log_format)
        with Workers(jobs, cluster, config).spread(files, work, guard) as spreader:
            traffic.read(_with_progress(spreader, traffic), Examiner(guard, saved))
        if not traffic.counts[Sample] and not traffic.counts[Raised]:
            first = "".join(f" {each.position}: {each.cause}" for each in traffic.unread[:1])
            raise InputError(
                f"There is no request or alert to tune on, so nothing was written.{first}"
            )
        support = Support(traffic.cases, guard.config.trusted_proxies, honest, many)
        witnesses = traffic.witnesses() if honest else {}
        decision = decide(traffic.cases, support, witnesses, traffic.holes)
        drafts = place(tomllib.loads(text), decision.entries)
        written = with_routes(text, drafts, partial(explain, support=support))
        routes = Config.model_validate({"routes": [draft.table for draft in drafts]}).routes
        tuned = Guard(guard.config.model_copy(update={"routes": routes}))
        changes = traffic.changes(tuned)
    if config and _text_of(config) != text:
        raise ConfigError(f"{config} changed during the run, so nothing was written. Run it again.")
    _write(out, config, written)
    return Result(traffic, support, decision, changes, tuned)


def _with_progress(spreader: Spreader[Item], traffic: Traffic) -> Iterator[Item]:
    progress = Progress(lambda: f"Tuning: {traffic.counts[Sample]:,} requests")
    try:
        for item in spreader.results():
            yield item
            progress.show(spreader.share_done)
    finally:
        progress.clear()


def _check_destination(out: Path, config: Path | None, settings: Config) -> None:
    if not out.resolve().parent.is_dir():
        raise ConfigError(f"Cannot write {out}: its folder does not exist.")
    if not config:
        return
    if out.exists() and not out.samefile(config):
        raise ConfigError(
            f"{out} exists, and would be lost. Remove it, or leave out --config to add to it."
        )
    unanchored = Config.model_validate(tomllib.loads(read_text(config)))
    if unanchored != settings and not out.absolute().parent.samefile(config.absolute().parent):
        raise ConfigError(
            f"{config} names files by relative paths, which would break. Put --out in its folder."
        )


def _text_of(config: Path) -> str:
    return re.sub("\r(?!\n)", "\n", config.read_bytes().decode("utf-8-sig"))


def _write(out: Path, config: Path | None, text: str) -> None:
    if out.exists() and _text_of(out) == text:
        return
    # A policy can hold a webhook's credential, so the copy is as private as the original.
    mode = stat.S_IMODE(config.stat().st_mode) if config else 0o666
    with replacing(out.resolve(), mode) as file:
        file.write(text.encode())
