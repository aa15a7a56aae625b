"""`xssguard explain`: look inside the character, word and graph networks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.cells import cell_len

from xssguard.terminal import MARK_STYLE, Terminal, pad, safe

if TYPE_CHECKING:
    from xssguard.learn.evaluation.attention import Attended, View

app = typer.Typer(no_args_is_help=True, help="Show attention, word neighbours and word graphs.")

Text = Annotated[str, typer.Argument(metavar="TEXT", help="The value.")]
Model = Annotated[Path, typer.Option(metavar="DIR", help="The bundle.")]

# Attacks such as `--><script>` start like options.
_ANY_TEXT = {"ignore_unknown_options": True}
_BARS = " ▁▂▃▄▅▆▇█"
_CELLS_IN_A_ROW = 68


@app.command(context_settings=_ANY_TEXT)
def attention(
    text: Text,
    model: Model,
    windows: Annotated[int, typer.Option(min=1, help="Show this many, most suspect first.")] = 1,
) -> None:
    """Show the weight that each head of a cmablstm gives to each character."""
    from xssguard.detect.bundle import Bundle
    from xssguard.learn.evaluation.attention import attention_over

    terminal = Terminal()
    for number, attended in enumerate(attention_over(Bundle.load(model), text, windows)):
        if number:
            terminal.line()
        terminal.line((f"Score {attended.score:.3f}", "bold"), f" ({_origin(attended.view)})")
        _print_heads(attended, terminal)


@app.command(context_settings=_ANY_TEXT)
def neighbours(
    word: Annotated[str, typer.Argument(metavar="WORD", help="Such as `alert(` or `<script`.")],
    model: Model,
    count: Annotated[int, typer.Option(min=1, help="How many.")] = 8,
) -> None:
    """List the words nearest to a word, for a drgat or a word-lstm, with their cosines."""
    from xssguard.detect.bundle import Bundle
    from xssguard.learn.evaluation.attention import nearest_words

    terminal = Terminal()
    for neighbour, cosine in nearest_words(Bundle.load(model), word, count):
        terminal.line(f"{cosine:6.3f}  {neighbour}")


@app.command(context_settings=_ANY_TEXT)
def graph(
    text: Text,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw it to this .png, .svg or .pdf.")
    ] = None,
) -> None:
    """Show the word graph that drgat reads. Of several windows, the one with most relations."""
    from xssguard.learn.evaluation.attention import views_of
    from xssguard.learn.evaluation.word_graphs import draw_graph, graph_of

    graphs = [(view, graph_of(view.tokens)) for view in views_of(text)]
    view, found = max(graphs, key=lambda pair: len(pair[1].ontology_edges))
    if out:
        draw_graph(found, out)
    terminal, width = Terminal(), max(map(len, found.words))
    terminal.line((f"{len(found.words)} words", "bold"), f" ({_origin(view)})")
    for place, (word, kind) in enumerate(zip(found.words, found.classes, strict=True)):
        edges = (f"{name} {to}" for source, name, to in found.ontology_edges if source == place)
        terminal.line(f"{place:>3}  {pad(word, width)}  {kind:<16}  {', '.join(edges)}".rstrip())


def _origin(view: "View") -> str:
    if view.gated:
        return "the guard would ask no network about this value"
    return f"decoding: {', then '.join(view.steps) or 'none'}"


def _print_heads(attended: "Attended", terminal: Terminal) -> None:
    """Each head's bars are scaled to its greatest weight. They survive without colour."""
    shown = [safe(character) for character in attended.view.characters]
    levels = [[round(w / max(head) * (len(_BARS) - 1)) for w in head] for head in attended.heads]
    marked = [max(column) > len(_BARS) // 2 for column in zip(*levels, strict=True)]
    for row in _rows(shown):
        terminal.line(" " * 8, *((shown[i], MARK_STYLE if marked[i] else "") for i in row))
        for number, head in enumerate(levels, 1):
            bars = "".join(_BARS[head[i]] * cell_len(shown[i]) for i in row)
            terminal.line((f"head {number:<3}", "dim"), bars)


def _rows(shown: Sequence[str]) -> Iterator[range]:
    first, used = 0, 0
    for index, cells in enumerate(map(cell_len, shown)):
        if used + cells > _CELLS_IN_A_ROW:
            yield range(first, index)
            first, used = index, 0
        used += cells
    yield range(first, len(shown))
