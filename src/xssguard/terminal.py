"""The one place where untrusted text is made safe for a terminal."""

import io
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

MARK_STYLE = "bold red"
# With one of these, Rich may treat a pipe as a terminal.
_FORCING_VARIABLES = {"FORCE_COLOR", "TTY_COMPATIBLE"}


def safe(text: str) -> str:
    """Control, escape, bidirectional and invisible characters are spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Terminal:
    """Writes lines whose text is never read as markup, emoji codes or control sequences."""

    def __init__(self, stderr: bool = False) -> None:
        stream = sys.stderr if stderr else sys.stdout
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self._stderr = stderr
        # A pipe gets no styles, and Rich is slow both to import and to print with.
        is_styled = stream.isatty() or _FORCING_VARIABLES & os.environ.keys()
        self._console = _rich_console(stderr) if is_styled else None

    def line(self, *pieces: str | tuple[str, str]) -> None:
        """A piece is text, or text and its style."""
        styled = [(piece, "") if isinstance(piece, str) else piece for piece in pieces]
        if self._console is None:
            stream = sys.stderr if self._stderr else sys.stdout
            print("".join(safe(text) for text, _ in styled), file=stream, flush=True)
            return
        from rich.text import Text

        self._console.print(Text.assemble(*((safe(text), style) for text, style in styled)))

    def marked(self, before: str, match: str, after: str, indent: int) -> None:
        """The text with carets under `match`, so that the mark survives without colour."""
        margin = " " * indent + "| "
        console = self._console
        width = max(20, console.width - len(margin)) if console and console.is_terminal else None
        for row in _fold((safe(before), safe(match), safe(after)), width):
            self.line((margin, "dim"), row[0], (row[1], MARK_STYLE), row[2])
            if row[1]:
                carets = " " * _cells(row[0]) + "^" * _cells(row[1])
                self.line((margin, "dim"), (carets, MARK_STYLE))


def pad(text: str, width: int) -> str:
    """`text` made safe, and padded to a column of `width` cells."""
    shown = safe(text)
    return shown + " " * max(0, width - _cells(shown))


def _fold(parts: tuple[str, str, str], width: int | None) -> Iterator[list[str]]:
    row, used = ["", "", ""], 0
    for index, part in enumerate(parts):
        for character in part:
            cells = _cells(character)
            if width and used + cells > width:
                yield row
                row, used = ["", "", ""], 0
            row[index] += character
            used += cells
    yield row


def _cells(printable: str) -> int:
    if printable.isascii():
        return len(printable)
    from rich.cells import cell_len

    return cell_len(printable)


def _rich_console(stderr: bool) -> "Console":
    from rich.console import Console

    class RaisingConsole(Console):
        def on_broken_pipe(self) -> None:
            # Rich would exit with 1, which here means a finding.
            raise BrokenPipeError

    return RaisingConsole(stderr=stderr, soft_wrap=True, highlight=False)
