"""`xssguard mine`."""

from pathlib import Path
from typing import Annotated

import typer

from xssguard.atomic import write_atomically
from xssguard.cli.data_options import Files, LabelOption, print_table, read_files
from xssguard.errors import InputError
from xssguard.terminal import Terminal

Generated = Annotated[
    int, typer.Option(min=0, help="No rule may match any of this many generated benign rows.")
]
GENERATED = 20_000


def command(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .yar file to write.")],
    label: LabelOption = None,
    generated: Generated = GENERATED,
    fewest_attacks: Annotated[int, typer.Option(min=2, help="New matches that a rule needs.")] = 5,
    most_rules: Annotated[int, typer.Option(min=1, help="Stop after this many.")] = 30,
) -> None:
    """Mine YARA rules from labelled rows. A corpus folder gives its train files."""
    from xssguard.learn.data.corpus import data_files
    from xssguard.learn.mining import mine_rules, to_yara

    if out.suffix.lower() not in (".yar", ".yara") or out.is_dir():
        raise InputError(f"Cannot write rules to {out}. Name a .yar file.")
    rows = read_files(data_files(files, "train"), label)
    mined = mine_rules(rows, generated, fewest_attacks, most_rules)
    if not mined.rules:
        raise InputError(
            f"No pair of dangerous words is in {fewest_attacks} of the {mined.attacks:,} distinct "
            "attacks and in no benign row. Add attacks, or lower --fewest-attacks."
        )
    # A running guard may reload the file at any moment.
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, to_yara(mined.rules).encode())
    terminal = Terminal()
    table = [(" ".join(rule.words), f"{rule.attacks:,}", f"{rule.new:,}") for rule in mined.rules]
    print_table(terminal, ("words", "attacks", "new"), table)
    terminal.line(
        f"{out} matches {sum(rule.new for rule in mined.rules):,} of {mined.attacks:,} distinct "
        f"attacks, and none of {mined.benign:,} benign rows."
    )
