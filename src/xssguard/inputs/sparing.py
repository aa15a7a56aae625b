"""Reads a request without the values that nobody will inspect, which count towards no limit."""

from collections.abc import Callable
from functools import lru_cache

from xssguard.inputs.collector import Collector, Screen
from xssguard.limits import Budget, Limits
from xssguard.verdict import GapKind, Place, field_label

# A document has to be held to be cut into values, so even those that are skipped have a bound.
_HELD = 4
# It is never a request's only reading, so the same bytes earn it only this part of their work.
_WIRE_SHARE = 7


class SparingCollector(Collector):
    def __init__(
        self,
        limits: Limits,
        sent_bytes: int,
        screen: Screen | None,
        is_skipped: Callable[[str], bool],
    ) -> None:
        earning = sent_bytes // _WIRE_SHARE
        budget = Budget(limits.work_for(earning, sent_bytes - earning))
        super().__init__(limits, earning, screen, budget)
        self._unpacked, self.defers = sent_bytes - earning, False
        self._is_skipped = lru_cache(maxsize=4096)(is_skipped)
        self._seen = 0
        self._lent = (_HELD - 1) * limits.text_bytes
        self._spare_pairs = (_HELD - 1) * limits.fields
        self.text_left += self._lent

    def skips(self, place: Place, name: str) -> bool:
        return self._is_skipped(field_label(place, name))

    def count_pair(self) -> None:
        if self._drop_skipped() and self._spare_pairs:
            self._spare_pairs -= 1
            self.pairs_left += 1
        super().count_pair()
        self._seen = len(self.fields)

    def settle(self) -> None:
        """Call it when all has been read."""
        self._drop_skipped()
        if self.text_left < self._lent:
            self.note_limit(GapKind.TOO_LARGE, "body")
            # So much text is not judged, only the start of it.
            room = self.limits.text_bytes
            self.fields[:] = [f for f in self.fields if (room := room - len(f.text)) >= 0]

    def _drop_skipped(self) -> bool:
        fresh, kept = self.fields[self._seen :], []
        for field in fresh:
            if field.in_name or not self.skips(field.place, field.name):
                kept.append(field)
            else:
                self._lent -= len(field.text.encode("utf-8", "replace"))
        self.fields[self._seen :] = kept
        return len(kept) < len(fresh)
