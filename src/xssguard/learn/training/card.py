"""A bundle's model card: what it learned from, who made that data, and how it did."""

import re
from typing import Any

_MARKDOWN = re.compile(r"[\\`*\[\]<>|]")


def write_card(
    model: str, teacher: str | None, threshold: float, training: dict[str, Any], lexicons: list[str]
) -> str:
    origin = f", distilled from `{teacher}`" if teacher else ""
    lines = [
        f"# Model card: {model}",
        "",
        f"An xssguard `{model}` network{origin}.",
        "It scores the text that the gate does not pass and the parsers cannot settle.",
        "It supplements output encoding and does not replace it.",
    ]
    lines += (
        f"`{name}` lists words that are common in the training rows. Read it before you share this."
        for name in lexicons
    )
    if start := training.get("started_from"):
        lines += ["", f"It was not trained afresh: it goes on from the weights of `{start}`."]
    lines += ["", f"The threshold is {threshold:.6f}."]
    if validation := training.get("validation"):
        rate = f"{training['false_alarm_rate']:.4%}"
        if training.get("threshold_inherited"):
            lines += [
                "It is the starting model's: the validation rows below are too few to confirm a",
                f"false-alarm rate of {rate} at a lower one.",
            ]
        else:
            lines += [
                "It was set on the validation rows below, for a false-alarm rate of at most",
                f"{rate}, so they understate false alarms on new traffic.",
            ]
        lines += [
            "",
            "## Validation",
            "",
            *_table(
                ("source", "attacks caught", "benign rows flagged"),
                [
                    (name, _share(c["caught"], c["attacks"]), _share(c["flagged"], c["benign"]))
                    for name, c in validation.items()
                ],
            ),
        ]
    if sources := training.get("sources"):
        columns = ("name", "use", "licence", "labelled_by", "upstream")
        lines += [
            "",
            "## Data",
            "",
            "Each source stays under its own licence. None of its rows is in the bundle.",
            "",
            *_table(
                ("source", "used for", "licence", "labelled by", "upstream"),
                [tuple(source.get(column) or "-" for column in columns) for source in sources],
            ),
        ]
    return "\n".join(lines) + "\n"


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,}" if whole else "-"


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> list[str]:
    cells = [[_MARKDOWN.sub(r"\\\g<0>", " ".join(cell.split())) for cell in row] for row in rows]
    return ["| " + " | ".join(row) + " |" for row in (header, ["---"] * len(header), *cells)]
