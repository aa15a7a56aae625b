"""Gathers one request's fields and holds its readers to the limits."""

from xssguard.inputs.fields import Field
from xssguard.limits import Limits
from xssguard.verdict import Gap, GapKind

# Containers, second readings and other items that cost time without being a name and a value.
_EXTRAS_PER_PAIR = 8
_SPARE_EXTRAS = 1000
_LONGEST_PATH = 256

_LIMITS = {
    GapKind.TOO_LARGE: ("text_bytes", "there are more than {:,} bytes of text once unpacked"),
    GapKind.TOO_MANY_FIELDS: ("fields", "there are more than {:,} fields"),
    GapKind.TOO_DEEP: ("depth", "nesting is more than {:,} levels deep"),
    GapKind.TOO_MUCH_WORK: ("work", "unpacking takes more than its share of {:,} units of work"),
}


class PastLimitError(Exception):
    """Stops the reading of one section of a request. `extract` turns it into a gap."""

    def __init__(self, kind: GapKind) -> None:
        self.kind = kind


class Collector:
    __slots__ = ("extras_left", "fields", "gaps", "limits", "pairs_left", "text_left")

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.fields: list[Field] = []
        self.gaps: list[Gap] = []
        self.text_left = limits.text_bytes
        self.pairs_left = limits.fields
        self.extras_left = _EXTRAS_PER_PAIR * limits.fields + _SPARE_EXTRAS

    def count_text(self, size: int) -> None:
        if size > self.text_left:
            raise PastLimitError(GapKind.TOO_LARGE)
        self.text_left -= size

    def count_pair(self) -> None:
        self.pairs_left -= 1
        if self.pairs_left < 0:
            raise PastLimitError(GapKind.TOO_MANY_FIELDS)

    def count_extra(self) -> None:
        self.extras_left -= 1
        if self.extras_left < 0:
            raise PastLimitError(GapKind.TOO_MANY_FIELDS)

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.depth:
            raise PastLimitError(GapKind.TOO_DEEP)

    def add_extra(self, field: Field) -> None:
        self.count_extra()
        self.fields.append(field)

    def note_limit(self, kind: GapKind, section: str) -> None:
        setting, reason = _LIMITS[kind]
        reason = reason.format(getattr(self.limits, setting))
        self._note(Gap(kind=kind, field=section, reason=reason, setting=f"limits.{setting}"))

    def note_unreadable(self, section: str, reason: str) -> None:
        self._note(Gap(kind=GapKind.UNREADABLE, field=section, reason=reason))

    def _note(self, gap: Gap) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)


def extend_path(path: str, step: str) -> str:
    """A nested field's name. Only the end of a long one is kept, so that names stay linear."""
    joined = path + step if path else step.removeprefix(".")
    return joined if len(joined) <= _LONGEST_PATH else "…" + joined[1 - _LONGEST_PATH :]
