"""What is remembered between requests, to find stored echoes and to know a page's own markup."""

from collections import OrderedDict, deque
from collections.abc import Iterable
from typing import NamedTuple

from xssguard.echoes.locating import LONGEST
from xssguard.verdict import Finding, FindingKind, Place

MOST_STORED = 512
_MOST_AT_ONCE = 8
_LONGEST_LABEL = 256
_MOST_OWN_PAGES, _PAGE_END = 8, 32_768


class Sought(NamedTuple):
    """A text to look for in a page. `source` is the path that a stored one was sent to."""

    place: Place
    name: str
    needle: str
    is_attack: bool
    source: str | None = None


class StoredContent:
    """The latest active content that was let through: each match alone, and never a secret's."""

    def __init__(self) -> None:
        self._by_needle: OrderedDict[str, Sought] = OrderedDict()
        self._own_pages = deque[str](maxlen=_MOST_OWN_PAGES)

    def __bool__(self) -> bool:
        return bool(self._by_needle)

    def keep(self, findings: Iterable[Finding], path: str) -> None:
        active = [each for each in findings if each.reading and each.kind is FindingKind.XSS]
        for finding in active[:_MOST_AT_ONCE]:
            start, end = finding.span
            needle = finding.reading[start : min(end, start + LONGEST)].strip()
            if any(needle in page for page in tuple(self._own_pages)):
                continue  # The site says this itself, so no later page could show an echo of it.
            name, source = finding.name[:_LONGEST_LABEL], path[:_LONGEST_LABEL]
            # Each step is atomic. A lock could be left held by a fork.
            self._by_needle[needle] = Sought(finding.place, name, needle, True, source)
            if len(self._by_needle) > MOST_STORED:
                self._by_needle.popitem(last=False)

    def note_own(self, page: str) -> None:
        """A page with no echo. Its ends have the markup that the site's pages share."""
        ends = page if len(page) <= 2 * _PAGE_END else page[:_PAGE_END] + page[-_PAGE_END:]
        if ends not in tuple(self._own_pages):
            self._own_pages.append(ends)

    def all(self) -> list[Sought]:
        return [*dict.values(self._by_needle)]
