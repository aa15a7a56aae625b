"""What a coordinator asks in a run of lessons, and a site's answer before it is masked.

One value adds a vector of whole numbers, of length `UNIT` at most, whatever the question says. It
depends on that value and the question alone. The noise rests on those two facts.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgpack
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from xssguard.detect.model import lessons as stored
from xssguard.detect.model.lessons import FEATURES, Lesson, Lessons, features
from xssguard.errors import BundleError
from xssguard.federation.errors import RefusalError
from xssguard.federation.protocol.messages import LessonsJson
from xssguard.federation.protocol.settings import Strict
from xssguard.learn.training.examples import Encoded

UNIT = 1024
FULL_INTEREST = 255
OPEN_LENGTH = FEATURES + 1
# A value with only one or two features of interest is more likely a chance match than a relative.
_LEAST_LENGTH = 2 * FULL_INTEREST

Counts = NDArray[np.int64]


class Question(Strict):
    """`known` and `proposed` are lessons, as JSON. Values that a known one flags are left out.

    An update sums the features of missed attacks, weighted by `interest`, a byte for each. With
    `with_open`, the same sum for attacks that are not private follows it. A vote counts the honest
    values that each proposed lesson would flag.
    """

    known: LessonsJson
    proposed: LessonsJson = stored.to_json([])
    interest: Annotated[bytes, Field(min_length=FEATURES, max_length=FEATURES)] = bytes(FEATURES)
    with_open: bool = False

    def pack(self) -> bytes:
        data: bytes = msgpack.packb(self.model_dump())
        return data

    @classmethod
    def unpack(cls, data: bytes) -> "Question":
        try:
            return cls.model_validate(msgpack.unpackb(data))
        except ValueError:
            raise RefusalError("the question is malformed") from None

    @property
    def asked(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.frombuffer(self.interest, np.uint8))

    def _with_units(self, values: Iterable[Encoded]) -> list[tuple[Encoded, int]]:
        """A known value adds nothing, but takes the same work: lessons must not probe by time."""
        known = Lessons(read_lessons(self.known))
        return [(v, 0 if known.flagging(w for w, _ in v.windows) else UNIT) for v in values]

    def feature_sum(self, values: Iterable[Encoded]) -> Counts:
        return self.open_sum(values)[self.asked]

    def open_sum(self, values: Iterable[Encoded]) -> Counts:
        """For all features, and last what one that every value had would come to."""
        interest = np.frombuffer(self.interest, np.uint8).astype(np.int64)
        total = np.zeros(OPEN_LENGTH, np.int64)
        for value, unit in self._with_units(values):
            present = list(features_of(value))
            length = max(math.isqrt(int(interest[present] @ interest[present])) + 1, _LEAST_LENGTH)
            total[present] += unit * interest[present] // length
            total[-1] += unit * FULL_INTEREST // length
        return total

    def alarm_counts(self, values: Iterable[Encoded]) -> Counts:
        """A value counts only against the first lesson that flags it."""
        proposed = read_lessons(self.proposed)
        lessons, counts = Lessons(proposed), np.zeros(len(proposed), np.int64)
        for value, unit in self._with_units(values):
            if flagging := lessons.flagging(window for window, _ in value.windows):
                counts[min(flagging)] += unit
        return counts


def features_of(value: Encoded) -> set[int]:
    return set().union(*(features(window) for window, _ in value.windows))


def read_lessons(data: bytes) -> Sequence[Lesson]:
    try:
        return stored.from_json(data, "It")
    except BundleError:
        raise RefusalError("the lessons are malformed") from None
