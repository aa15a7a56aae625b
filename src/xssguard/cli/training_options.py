"""What `train` and `harden` share: their options, and a progress display."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from xssguard.learn.adversary.engines import Engine

Files = Annotated[
    list[Path] | None, typer.Argument(help="Data sets, or a corpus folder.", metavar="FILE...")
]
Out = Annotated[Path, typer.Option(help="The folder to write the bundle to.")]
Corpus = Annotated[
    Path | None, typer.Option(help="A folder with sources.json. Only its train sources are read.")
]
Generated = Annotated[
    int, typer.Option(min=0, help="Add this many generated benign rows, and adversarial ones.")
]
HoldOut = Annotated[
    list[str] | None, typer.Option(metavar="SOURCE", help="Use this source only for validation.")
]
Skip = Annotated[list[str] | None, typer.Option(metavar="SOURCE", help="Leave this source out.")]
Epochs = Annotated[int, typer.Option(min=1, help="Passes over the data, for each network.")]
FalseAlarmRate = Annotated[
    float, typer.Option(min=0, max=0.5, help="The share of benign validation rows to flag at most.")
]
AdversarialWeight = Annotated[float, typer.Option(min=0, help="λ in clean + λ × adversarial loss.")]
Browser = Annotated[Engine, typer.Option(help="The browser that says which values run.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same bundle.")]

_SECONDS_BETWEEN_LINES = 20


@contextmanager
def show_progress() -> Iterator[Callable[[str, int, int], None]]:
    """Bars on a terminal, and a line now and then in a log."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich.console import Console
    from rich.progress import Progress, TaskID

    with Progress(console=Console(stderr=True)) as bars:
        tasks: dict[str, TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        yield update


def _progress_lines() -> Callable[[str, int, int], None]:
    last = time.monotonic()

    def update(stage: str, done: int, total: int) -> None:
        nonlocal last
        if done == total or time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            print(f"{stage}: {done:,} of {total:,}", file=sys.stderr, flush=True)

    return update
