"""Lessons: small linear tests that a federation adds to a network. They can only add findings.

A lesson sums the weights of a window's features, which are hashed words and pairs of tokens.
"""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple
from zlib import crc32

import numpy as np

from xssguard.errors import BundleError
from xssguard.text.windows import END, PAD, START

LESSONS_VERSION = 1
# Stored lessons depend on this number and on `features`. A change to either is a new version.
FEATURES = 8192
MOST_LESSONS = 512
_IGNORED = b"'\"" + bytes((PAD, START, END))
_DIGITS_ALIKE = bytes.maketrans(b"123456789", b"000000000")
_TOKEN = re.compile(rb"[a-z_$]+|0+|\S")


class Lesson(NamedTuple):
    """It flags a window whose features' weights add up to more than 1."""

    name: str
    weights: dict[int, float]


def features(window: bytes) -> set[int]:
    text = window.lower().translate(_DIGITS_ALIKE, _IGNORED)
    tokens = [token.lstrip(b"0") or b"0" for token in _TOKEN.findall(text)]
    pairs = map(b" ".join, pairwise(tokens))
    return {crc32(part) % FEATURES for part in (*pairs, *(t for t in tokens if len(t) > 1))}


class Lessons:
    def __init__(self, lessons: Sequence[Lesson]) -> None:
        self._weights = np.zeros((FEATURES, len(lessons)), np.float32)
        for column, lesson in enumerate(lessons):
            self._weights[list(lesson.weights), column] = list(lesson.weights.values())

    def flagging(self, windows: Iterable[bytes]) -> set[int]:
        """The places of the lessons that flag any of the windows."""
        found: set[int] = set()
        for window in windows if self._weights.size else ():
            found.update(np.flatnonzero(self._weights[list(features(window))].sum(0) > 1).tolist())
        return found


def to_json(lessons: Sequence[Lesson]) -> bytes:
    listed = [{"name": name, "weights": sorted(weights.items())} for name, weights in lessons]
    return json.dumps({"version": LESSONS_VERSION, "lessons": listed}).encode() + b"\n"


def from_json(data: bytes, origin: str) -> list[Lesson]:
    try:
        document = json.loads(data)
        if document["version"] > LESSONS_VERSION:
            raise BundleError(f"{origin} was written by a newer release. Upgrade xssguard.")
        lessons = [
            Lesson(str(entry["name"]), {int(at): float(weight) for at, weight in entry["weights"]})
            for entry in document["lessons"]
        ]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise BundleError(f"{origin} is not a list of lessons.") from error
    pairs = (pair for lesson in lessons for pair in lesson.weights.items())
    if len(lessons) > MOST_LESSONS or not all(0 <= at < FEATURES and 0 < w <= 1 for at, w in pairs):
        raise BundleError(f"{origin} holds too many lessons, or a weight that is out of range.")
    return lessons
