"""Gathers one request's fields, holds its readers to the limits, and passes both to the screen.

Making a field costs microseconds, and nearly all are harmless. So with a screen, a reader that
can cut a regular part into bare texts at a library's speed defers it. The part is read into fields
only if one of the request's texts turns out to need a name.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Protocol

from xssguard import costs
from xssguard.inputs.fields import Extraction, Field
from xssguard.inputs.privacy import Note, mark_private
from xssguard.inputs.request import HeaderLine
from xssguard.limits import Budget, Limits, OutOfWorkError, PastLimitError
from xssguard.memo import Memo, Seen
from xssguard.verdict import Gap, GapKind, Place

# Containers, second readings and other items that cost time without being a name and a value.
_EXTRAS_PER_PAIR = 8
_SPARE_EXTRAS = 1000
_LONGEST_PATH = 256
_SCREENED_AT_ONCE = 256
_ALWAYS_NAMED = 16
# What was read before the work ran out is still judged, with this part of it again.
_RESERVE = 4

_LIMITS = {
    GapKind.TOO_LARGE: ("text_bytes", "there are more than {:,} bytes of text once unpacked"),
    GapKind.TOO_MANY_FIELDS: ("fields", "there are more than {:,} fields"),
    GapKind.TOO_DEEP: ("depth", "nesting is more than {:,} levels deep"),
    GapKind.TOO_MUCH_WORK: ("work", "reading takes more than its share of {:,} units a MiB"),
}


# A header's name as frameworks file it, and its values.
FiledHeader = tuple[str, tuple[bytes, ...]]


class Screen(Protocol):
    harmless: Seen[str]
    harmless_headers: Memo[HeaderLine, FiledHeader]
    # If not, a number or a usual method need not be shown to it: neither can hold a signal.
    has_conditions: bool

    def suspects(self, texts: Iterable[str], budget: Budget) -> list[str]: ...


class Collector:
    """With a `screen`, `fields` may lack those that it has cleared."""

    def __init__(
        self,
        limits: Limits,
        sent_bytes: int,
        screen: Screen | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.limits, self.screen, self.defers = limits, screen, screen is not None
        self.wants_every_text = screen is None or screen.has_conditions
        self._sent, self._unpacked, self._sifted = sent_bytes, 0, 0
        self.budget = budget or Budget(limits.work_for(sent_bytes))
        self.fields: list[Field] = []
        self.gaps: list[Gap] = []
        self.notes: list[Note] = []
        # Each deferred part's place among the fields, its texts, and its reader.
        self._parts: list[tuple[int, Iterable[str], Callable[[Collector], object]]] = []
        # The values of `_charset_` fields, which name the charset of the whole form.
        self.form_charsets: list[str] = []
        self.text_left = limits.text_bytes
        self.pairs_left = limits.fields
        self.extras_left = _EXTRAS_PER_PAIR * limits.fields + _SPARE_EXTRAS

    def skips(self, place: Place, name: str) -> bool:
        """Whether nobody will look at this field's value, so that it need not be read."""
        return False

    def count_text(self, size: int) -> None:
        if size > self.text_left:
            raise PastLimitError(GapKind.TOO_LARGE)
        self.text_left -= size

    def count_unpacked(self, size: int) -> None:
        earned = self.limits.work_for(self._sent, self._unpacked)
        self._unpacked += size
        self.budget.grant(self.limits.work_for(self._sent, self._unpacked) - earned)
        self.budget.spend(size // costs.BYTES_UNPACKED_PER_UNIT)

    def count_pair(self) -> None:
        self.pairs_left -= 1
        if self.pairs_left < 0:
            raise PastLimitError(GapKind.TOO_MANY_FIELDS)
        self.budget.spend(costs.FIELD)
        if len(self.fields) > self._sifted + _SCREENED_AT_ONCE:
            self._sift()

    def count_extra(self) -> None:
        self.extras_left -= 1
        if self.extras_left < 0:
            raise PastLimitError(GapKind.TOO_MANY_FIELDS)
        self.budget.spend(costs.EXTRA)

    def check_depth(self, depth: int) -> None:
        if depth > self.limits.depth:
            raise PastLimitError(GapKind.TOO_DEEP)

    def add_extra(self, field: Field) -> None:
        self.count_extra()
        self.fields.append(field)

    def defer(self, texts: Iterable[str], read: Callable[["Collector"], object]) -> None:
        """`texts` has the text of each field that `read` would add, and `read` meets no limit."""
        self._sifted = len(self.fields)
        self._parts.append((self._sifted, texts, read))

    def texts(self) -> Iterator[str]:
        return chain([field.text for field in self.fields], *[part[1] for part in self._parts])

    def suspects(self) -> list[str]:
        """The texts that the screen does not clear, without repeats."""
        assert self.screen is not None
        waiting = self.texts()
        found: list[str] = []
        try:
            while batch := [*islice(waiting, _SCREENED_AT_ONCE)]:
                found += self.screen.suspects(batch, self.budget)
        except OutOfWorkError as limit:
            self.note_limit(limit.kind, "request")
        return [*dict.fromkeys(found)] if found else found

    def fields_of(
        self, suspects: Iterable[str], is_declared_secret: Callable[[str], bool] | None = None
    ) -> list[Field]:
        """The fields that hold one of `suspects`, in the order of the request, and marked."""
        wanted, fields, start = set(suspects), [], 0
        for position, _, read in self._parts:
            part = Collector(self.limits, 0, self.screen, self.budget)
            part.defers, part.notes = False, self.notes
            try:
                read(part)
            except PastLimitError as limit:
                self.note_limit(limit.kind, "request")
            fields += self.fields[start:position] + part.fields
            start = position
        fields += self.fields[start:]
        held = [field for field in fields if field.text in wanted]
        if len(held) > (affordable := max(self.budget.left // costs.SUSPECT_FIELD, _ALWAYS_NAMED)):
            self.note_limit(GapKind.TOO_MUCH_WORK, "request")
            del held[affordable:]
        return mark_private(held, fields, self.notes, is_declared_secret)

    def _sift(self) -> None:
        if self.screen is not None:
            fresh = self.fields[self._sifted :]
            kept = set(self.screen.suspects([field.text for field in fresh], self.budget))
            self.fields[self._sifted :] = [field for field in fresh if field.text in kept]
        self._sifted = len(self.fields)

    def finish(self) -> Extraction:
        return Extraction(self.fields, self.gaps, self.budget.left)

    def note_limit(self, kind: GapKind, section: str) -> None:
        setting, reason = _LIMITS[kind]
        reason = reason.format(getattr(self.limits, setting))
        is_new = all(gap.kind is not kind for gap in self.gaps)
        if kind is GapKind.TOO_MUCH_WORK and is_new:
            self.budget.grant(self.limits.work_for(self._sent, self._unpacked) // _RESERVE)
        if kind is not GapKind.TOO_MUCH_WORK or is_new:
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
