"""Gathers one request's fields and holds its readers to the limits."""

import sys

from xssguard.inputs.fields import Extraction, Field
from xssguard.limits import Limits
from xssguard.verdict import Gap, GapKind

# Containers, second readings and other items that cost time without being a name and a value.
_EXTRAS_PER_PAIR = 8
_SPARE_EXTRAS = 1000
_LONGEST_PATH = 256
_FIELD_COST = 200
_EXTRA_COST = 250

_LIMITS = {
    GapKind.TOO_LARGE: ("text_bytes", "there are more than {:,} bytes of text once unpacked"),
    GapKind.TOO_MANY_FIELDS: ("fields", "there are more than {:,} fields"),
    GapKind.TOO_DEEP: ("depth", "nesting is more than {:,} levels deep"),
    GapKind.TOO_MUCH_WORK: ("work", "unpacking takes more than its share of {:,} units a MiB"),
}


class PastLimitError(Exception):
    """Stops the reading of one section of a request. `extract` turns it into a gap."""

    def __init__(self, kind: GapKind) -> None:
        self.kind = kind


class Collector:
    """Bytes that were sent or unpacked earn work. Reading the same ones again earns none."""

    def __init__(
        self, limits: Limits, sent_bytes: int = sys.maxsize, give_up_at: int = sys.maxsize
    ) -> None:
        self._size, self._spent = sent_bytes, 0
        self._share: int | None = None
        self._text_withheld = max(0, limits.text_bytes - give_up_at)
        self.limits = limits
        self.fields: list[Field] = []
        self.gaps: list[Gap] = []
        self.text_left = limits.text_bytes
        self.pairs_left = limits.fields
        self.extras_left = self._most_extras = _EXTRAS_PER_PAIR * limits.fields + _SPARE_EXTRAS

    def count_text(self, size: int) -> None:
        if size > self.text_left - self._text_withheld:
            raise PastLimitError(GapKind.TOO_LARGE)
        self.text_left -= size

    def count_unpacked(self, size: int) -> None:
        self._size += size
        self._share = None

    def count_pair(self) -> None:
        self.pairs_left -= 1
        if self.pairs_left < 0:
            raise PastLimitError(GapKind.TOO_MANY_FIELDS)

    def count_extra(self) -> None:
        self.extras_left -= 1
        if self.extras_left < 0:
            raise PastLimitError(GapKind.TOO_MANY_FIELDS)

    def spend(self, work: int) -> None:
        """For steps that cost much more than a field does. Judging keeps a quarter of the work."""
        self._spent += work
        if self._share is None:
            self._share = 3 * self.limits.work_for(self._size) // 4
        if self._work_done() > self._share:
            raise PastLimitError(GapKind.TOO_MUCH_WORK)

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.depth:
            raise PastLimitError(GapKind.TOO_DEEP)

    def add_extra(self, field: Field) -> None:
        self.count_extra()
        self.fields.append(field)

    def finish(self) -> Extraction:
        earned = self.limits.work_for(min(self._size, self.limits.text_bytes - self.text_left))
        return Extraction(self.fields, self.gaps, max(earned - self._work_done(), earned // 4))

    def _work_done(self) -> int:
        extras = self._most_extras - self.extras_left
        return self._spent + len(self.fields) * _FIELD_COST + extras * _EXTRA_COST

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
