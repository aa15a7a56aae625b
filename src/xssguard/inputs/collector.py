"""Gathers one request's fields and holds its readers to the limits."""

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
    """`sent_bytes` is the size of the request as it came, before anything is unpacked."""

    def __init__(self, limits: Limits, sent_bytes: int = 0) -> None:
        self._sent_bytes, self._spent = sent_bytes, 0
        self.limits = limits
        self.fields: list[Field] = []
        self.gaps: list[Gap] = []
        self.text_left = limits.text_bytes
        self.pairs_left = limits.fields
        self.extras_left = _most_extras(limits)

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

    def spend(self, work: int) -> None:
        """For steps that cost much more than a field does. Judging keeps a quarter of the work."""
        self._spent += work
        size = max(self._sent_bytes, self.limits.text_bytes - self.text_left)
        if 4 * self._spent > 3 * self.limits.work_for(size):
            raise PastLimitError(GapKind.TOO_MUCH_WORK)

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.depth:
            raise PastLimitError(GapKind.TOO_DEEP)

    def add_extra(self, field: Field) -> None:
        self.count_extra()
        self.fields.append(field)

    def finish(self) -> Extraction:
        limits = self.limits
        earned = limits.work_for(limits.text_bytes - self.text_left)
        extras = _most_extras(limits) - self.extras_left
        spent = self._spent + len(self.fields) * _FIELD_COST + extras * _EXTRA_COST
        return Extraction(self.fields, self.gaps, max(earned - spent, earned // 4))

    def note_limit(self, kind: GapKind, section: str) -> None:
        setting, reason = _LIMITS[kind]
        reason = reason.format(getattr(self.limits, setting))
        self._note(Gap(kind=kind, field=section, reason=reason, setting=f"limits.{setting}"))

    def note_unreadable(self, section: str, reason: str) -> None:
        self._note(Gap(kind=GapKind.UNREADABLE, field=section, reason=reason))

    def _note(self, gap: Gap) -> None:
        if gap not in self.gaps:
            self.gaps.append(gap)


def _most_extras(limits: Limits) -> int:
    return _EXTRAS_PER_PAIR * limits.fields + _SPARE_EXTRAS


def extend_path(path: str, step: str) -> str:
    """A nested field's name. Only the end of a long one is kept, so that names stay linear."""
    joined = path + step if path else step.removeprefix(".")
    return joined if len(joined) <= _LONGEST_PATH else "…" + joined[1 - _LONGEST_PATH :]
