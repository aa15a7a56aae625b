"""Which of a request's texts are worth looking for in its response."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from xssguard.echoes.locating import needle_of
from xssguard.echoes.memory import Sought
from xssguard.inputs.fields import Field, Privacy
from xssguard.limits import Budget, OutOfWorkError
from xssguard.text.decoding import iter_readings
from xssguard.verdict import Finding, FindingKind, Place

MOST_SOUGHT = 256
_SHORTEST = 4
_LONGEST_DECODED = 8192
_MOST_READINGS = 16
_WORK = 2_000_000
# A text with none of these shows nothing about escaping, and could be in a page by chance.
_TELLING = re.compile(r"""[<>"'`\\ \n(]|\$\{|\*/|//|(?i:script:)""")
_MARKUP = re.compile(r"[<']")
_TWO_LETTERS = re.compile(r"[A-Za-z0-9].*[A-Za-z0-9]", re.DOTALL)
# Layers that applications undo before they show a value.
_UNDONE = frozenset({"json", "query", "percent", "form", "base64"})


def seek(fields: Iterable[Field], findings: Iterable[Finding]) -> list[Sought]:
    """`fields` have their privacy. An attack is sought by its match, and before the rest."""
    sought: dict[str, Sought] = {}
    for finding in findings:
        if finding.reading and finding.kind is not FindingKind.LISTED_SENDER:
            # The page may reflow or cut the text round the match.
            match = needle_of(finding.reading[slice(*finding.span)], 0)
            for needle in (needle_of(finding.reading, finding.span[0]), match):
                sought.setdefault(needle, Sought(finding.place, finding.name, needle, True))
    budget = Budget(_WORK)
    for field in filter(_may_show, fields):
        for needle in map(needle_of, _texts(field.text, budget)):
            if len(needle) >= _SHORTEST and _TELLING.search(needle) and _TWO_LETTERS.search(needle):
                sought.setdefault(needle, Sought(field.place, field.name, needle, False))
        if len(sought) > MOST_SOUGHT:
            break
    return [*sought.values()]


def _may_show(field: Field) -> bool:
    if field.joined or field.needs_proof or field.privacy >= Privacy.NAMED_PIECE:
        return False
    # Browsers fill their own headers with spaces and quotes.
    is_header = field.place is Place.HEADER and not field.name.startswith("referer.")
    return not is_header or _MARKUP.search(field.text) is not None


def _texts(text: str, budget: Budget) -> Iterator[str]:
    yield text
    if _SHORTEST < len(text) <= _LONGEST_DECODED:
        with suppress(OutOfWorkError):
            decoded = islice(iter_readings(text, budget), 1, _MOST_READINGS)
            yield from (reading.text for reading in decoded if _UNDONE.issuperset(reading.steps))
