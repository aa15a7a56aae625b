"""Clear a column of URLs at once. Most need no decoding, so one pass finds all their texts."""

import re
from collections.abc import Iterable
from itertools import compress
from operator import not_

from xssguard.guard import Guard

_ORIGIN = r"https?://[\w.:-]++"
_PAIR = r"(?!_charset_)[\w.-]*+(?:=[\w.,/-]*+)?"
_TEXT = re.compile(rf"{_ORIGIN}|[^?&=]++")
# Each suspect text costs a pass over the URLs.
_MOST_SUSPECTS = 32

is_simple = re.compile(
    rf"(?:{_ORIGIN})?/[\w./~,@-]*+(?:\?{_PAIR}(?:&{_PAIR})*+)?".encode()
).fullmatch


def texts_in(urls: Iterable[bytes]) -> list[str]:
    """The origins, paths, names and values of simple URLs."""
    return [*dict.fromkeys(_TEXT.findall(b"&".join(urls).decode()))]


def find_plain_urls(guard: Guard, urls: Iterable[bytes], are_referers: bool) -> set[bytes]:
    """Some of the others may be plain too. A Referer is also a text as a whole."""
    simple = [*filter(is_simple, urls)]
    texts = [*texts_in(simple), *(map(bytes.decode, simple) if are_referers else ())]
    suspects = [*compress(texts, map(not_, guard.find_plain(texts)))]
    if len(suspects) > _MOST_SUSPECTS:
        return set()
    for suspect in map(str.encode, suspects):
        simple = [url for url in simple if url.find(suspect) < 0]
    return {*simple}
