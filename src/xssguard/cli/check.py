"""`xssguard check`: judge one value and explain."""

import dataclasses
import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from xssguard.errors import InputError
from xssguard.scanning.explaining import (
    OUTPUT_VERSION,
    describe_gap,
    exit_code,
    show_finding,
    show_gap,
)
from xssguard.terminal import Terminal
from xssguard.verdict import Context, Verdict

ModelOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A model bundle to use instead of the built-in.")
]
ConfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="An xssguard.toml with rules, lists and limits.")
]

# The value is the caller's own, so its match is shown in context.
_AROUND = 40


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


# Attacks such as `--><script>` and `-alert(1)-` start like options. Only a group can say so here.
app = typer.Typer(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": True},
    subcommand_metavar="",
)


@app.callback(invoke_without_command=True)
def check(
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="The value, or - for standard input.")
    ],
    context: Annotated[
        Context | None, typer.Option(help="Where the page puts the value, if you know.")
    ] = None,
    model: ModelOption = None,
    config: ConfigOption = None,
    output: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.TEXT,
) -> None:
    """Judge one value and explain. Exits 0 if clean, 1 on a finding, 2 if not fully inspected."""
    from xssguard.guard import Guard
    from xssguard.inputs.request import Request

    guard = Guard(config=config, model=model)
    if text == "-":
        text = _read_stdin(guard.route(Request("", "")).limits.text_bytes)
    verdict = guard.check(text, context)
    if output is Format.JSON:
        print(json.dumps(_as_json(verdict)))
    else:
        _explain(verdict, Terminal())
    raise typer.Exit(exit_code(bool(verdict.findings), not verdict.gaps))


def _read_stdin(limit: int) -> str:
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise InputError(f"The value is over {limit} bytes (limits.text_bytes): not inspected.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("Standard input is not UTF-8 text: convert it to UTF-8.") from error
    return text.removesuffix("\n").removesuffix("\r")


def _as_json(verdict: Verdict) -> dict[str, object]:
    return {
        "version": OUTPUT_VERSION,
        "is_attack": verdict.is_attack,
        "action": verdict.action,
        "score": round(float(verdict.score), 4),
        "model": verdict.model_id,
        "findings": [show_finding(finding, _AROUND).as_json() for finding in verdict.findings],
        "gaps": [dataclasses.asdict(show_gap(gap)) for gap in verdict.gaps],
    }


def _explain(verdict: Verdict, terminal: Terminal) -> None:
    if verdict.findings:
        heading = ("Attack", "bold red")
    else:
        heading = (
            ("Not fully inspected", "bold yellow") if verdict.gaps else ("Clean", "bold green")
        )
    terminal.line(heading, f" (score {verdict.score:.3f}, model {verdict.model_id})")
    for finding in (show_finding(each, _AROUND) for each in verdict.findings):
        terminal.line()
        finding.print_excerpt(terminal, indent=2)
        facts = {
            "reason": finding.reason + (" (conclusive)" if finding.conclusive else ""),
            "kind": finding.kind,
            "context": finding.context or "any",
            "decoding": ", then ".join(finding.steps) or "none",
            "span": "characters {} to {}".format(*finding.span),
        }
        for name, fact in facts.items():
            terminal.line((f"  {name:<10}", "dim"), fact)
    for gap in verdict.gaps:
        terminal.line(("  gap       ", "yellow"), describe_gap(show_gap(gap)))
