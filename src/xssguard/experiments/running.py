"""Run experiments, and write each one's table, raw figures and plots."""

from collections import Counter
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from xssguard.atomic import write_atomically
from xssguard.errors import InputError
from xssguard.experiments.definitions import read_experiment
from xssguard.experiments.plots import draw_plots
from xssguard.experiments.results import Results
from xssguard.experiments.sources import Sources
from xssguard.experiments.tables import to_markdown
from xssguard.experiments.training import Say
from xssguard.experiments.trials import Laboratory
from xssguard.federation.storage import locked
from xssguard.learn.training.denormals import flushing_denormals

_QUICK = "A quick run: far too small for its figures to mean anything."
_GENERATED = "Generated rows stand in for the corpus."


def run_experiments(
    names: Sequence[str], corpus: Path | None, out: Path, quick: bool, say: Say
) -> Iterator[list[str]]:
    """Yields each table's lines. Trials are kept under `out`, for any experiment to use."""
    experiments = [(Path(name).stem, read_experiment(name)) for name in dict.fromkeys(names)]
    for name, count in Counter(name for name, _ in experiments).items():
        if count > 1:
            raise InputError(f"Two experiments would write {out / name}. Rename one of the files.")
    laboratory = Laboratory(Sources(corpus), out / ".trials" / version("xssguard"), say)
    caveats = [_QUICK] * quick + [_GENERATED] * (corpus is None)
    out.mkdir(parents=True, exist_ok=True)
    with locked(out, f"Another run is using {out}. Wait for it, or name another folder."):
        for name, full in experiments:
            # A converged network's gradients get so small that the CPU handles them in microcode.
            with flushing_denormals():
                results = Results.gather(full.quick() if quick else full, laboratory, caveats)
            folder = out / (f"{name}-quick" if quick else name)
            lines = _write(results, folder)
            say(f"Wrote the table, figures and plots to {folder}.")
            yield lines


def _write(results: Results, folder: Path) -> list[str]:
    folder.mkdir(exist_ok=True)
    lines = to_markdown(results)
    write_atomically(folder / "table.md", "\n".join([*lines, ""]).encode())
    write_atomically(folder / "figures.json", results.to_json().encode())
    draw_plots(results, folder)
    return lines
