"""`xssguard data import`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from xssguard.cli.check import ConfigOption
from xssguard.cli.data_options import LabelOption, read_files
from xssguard.errors import InputError
from xssguard.learn.data.corpus import data_files
from xssguard.learn.data.files import check_output_name, read_rows, source_name, write_rows
from xssguard.learn.data.importing.reviews import (
    is_review_file,
    redact_unreviewed,
    review_file,
    without,
)
from xssguard.records.rows import Row
from xssguard.terminal import Terminal, counted


def command(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="Logs, captures, data sets or a corpus folder."),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .jsonl or .jsonl.gz to write.")],
    label: LabelOption = None,
    config: ConfigOption = None,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The bundle that labels traffic.")
    ] = None,
    rows_per_sender: Annotated[
        int, typer.Option(min=1, help="The most rows that one address may add.")
    ] = 200,
    honest: Annotated[
        bool, typer.Option("--honest", help="Vouch that the traffic holds no attack.")
    ] = False,
) -> None:
    """Turn logs and captures into a redacted, weakly labelled data set, or join data sets.

    Doubtful rows go to NAME.review.jsonl beside it. Labels reviewed there take precedence.
    """
    from xssguard.learn.data.importing.traffic import is_traffic

    paths, review = data_files(files, "train"), review_file(out)
    check_output_name(out)
    if is_review_file(out):
        raise InputError(f"{out} is a name for reviewed labels. Choose another --out.")
    if out.resolve() in {path.resolve() for path in paths}:
        raise InputError(f"{out} is one of the inputs. Choose another --out.")
    traffic = [path for path in paths if is_traffic(path, label is not None)]
    if traffic and label:
        raise InputError(
            f"{traffic[0]} holds traffic, which the detector labels. Import it without --label. "
            "If it holds no attack, pass --honest."
        )
    rows = list(read_files([path for path in paths if path not in traffic], label))
    if traffic:
        weak = _label_traffic(traffic, config, model, rows_per_sender, honest)
        earlier = redact_unreviewed(read_rows(review)) if review.exists() else []
        reviewed = [row for row in earlier if not row.doubtful]
        weak = without(weak, [*reviewed, *rows])
        # What awaited a review may since have been proven, or vouched for.
        settled = [row for row in weak if not row.doubtful]
        earlier = without(earlier, settled)
        weak = without(weak, earlier)
        rows = [*reviewed, *without(rows, reviewed), *(row for row in weak if not row.doubtful)]
        aside = [*earlier, *(row for row in weak if row.doubtful)]
        write_rows(review, aside)
        Terminal().line(
            f"{review}: {len(aside) - len(reviewed):,} to review, {len(reviewed):,} reviewed"
        )
    write_rows(out, rows)
    labels = [row.label for row in rows if not row.doubtful]
    doubtful = f", {len(rows) - len(labels):,} doubtful" if len(labels) < len(rows) else ""
    Terminal().line(f"{out}: {labels.count(1):,} XSS, {labels.count(0):,} benign{doubtful}")


def _label_traffic(
    paths: Sequence[Path],
    config: Path | None,
    model: Path | None,
    rows_per_sender: int,
    honest: bool,
) -> list[Row]:
    from xssguard.guard import Guard
    from xssguard.learn.data.importing.labelling import Labeller
    from xssguard.learn.data.importing.traffic import read_traffic

    labeller = Labeller(Guard(config, model), rows_per_sender, honest)
    notes = Terminal(stderr=True)
    for path in paths:
        read, unread = 0, []
        for record in read_traffic(path):
            if record.unread:
                unread.append((record.line, record.unread))
            elif record.kind:
                labeller.add(record, source_name(path))
                read += 1
        notes.line(f"{path}: read {counted(read, 'record')}.")
        if unread:
            notes.line("Skipped {:,}, first at line {}: {}.".format(len(unread), *unread[0]))
    if labeller.partly_read:
        notes.line(f"Requests past a limit, and so not taken in full: {labeller.partly_read:,}.")
    if labeller.capped:
        notes.line(
            f"Values left out because their sender had {rows_per_sender:,} rows: "
            f"{labeller.capped:,}. Behind a proxy, name it in the --config's trusted_proxies."
        )
    return labeller.rows
