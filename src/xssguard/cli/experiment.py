"""`xssguard experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.terminal import Terminal, pad


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME...", help="Experiments or .toml files. None lists them."),
    ] = None,
    corpus: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The public corpus's folder.")
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Gets a folder for each experiment.")
    ] = Path("runs/experiments"),
    quick: Annotated[
        bool, typer.Option("--quick", help="A tiny size, for tests. It needs no corpus.")
    ] = False,
) -> None:
    """Rerun a paper's table. Repeat the command to resume."""
    if names and not (corpus or quick):
        raise typer.BadParameter("name the corpus's folder, or try --quick.", param_hint="--corpus")

    from xssguard.experiments.definitions import paper_experiments, read_experiment
    from xssguard.experiments.running import run_experiments

    terminal = Terminal()
    if not names:
        for name in paper_experiments():
            terminal.line(pad(name, 20), read_experiment(name).title)
        return
    for lines in run_experiments(names, corpus, out, quick, Terminal(stderr=True).line):
        for line in (*lines, ""):
            terminal.line(line)
