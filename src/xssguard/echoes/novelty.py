"""Which requests could show something new about how a page escapes."""

import re

from xssguard.echoes.baselines import page_key
from xssguard.inputs.request import Request
from xssguard.limits import MIB
from xssguard.memo import OnceIn

_KEPT_SECONDS = 60
# ASCII marks alone: a letter of any script shows nothing.
_MARKS = re.compile(rb"%[0-7][0-9A-Fa-f]|[^\w\x80-\xff%]")


class Novelty:
    def __init__(self) -> None:
        self._shapes = OnceIn(_KEPT_SECONDS, MIB)

    def is_new(self, head: Request) -> bool:
        """Whether this minute's first request to its page with these marks in these fields."""
        pairs = (pair.partition(b"=") for pair in head.target.partition(b"?")[2].split(b"&"))
        marks = frozenset((name, m) for name, _, value in pairs for m in _MARKS.findall(value))
        return self._shapes.is_due((page_key(head), marks))
