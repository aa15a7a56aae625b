"""Disarm a Markdown document, one offence at a time. Nothing is removed from it."""

from collections.abc import Callable

from xssguard.verdict import Context, Finding


def disarm(text: str, offence_in: Callable[[str], Finding | None]) -> str:
    """A tag is shown as text, and a link leads nowhere. What cannot be disarmed stays an attack."""
    while (finding := offence_in(text)) and finding.reading == text and not finding.steps:
        start = finding.span[0]
        if finding.context is Context.URL and text[start - 1 : start] != "<":
            text = f"{text[:start]}#{text[start:]}"
        elif (start := start - (finding.context is Context.URL)) >= 0 and text[start] == "<":
            text = f"{text[:start]}&lt;{text[start + 1 :]}"
        else:
            break
    return text
