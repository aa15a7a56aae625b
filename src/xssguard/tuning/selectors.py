"""From the paths and field names that senders wrote to patterns that are safe to write."""

import re
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from xssguard.alerts.redaction import CUT, NAME_CHARS, REDACTED, TARGET_CHARS, redact_start
from xssguard.alerts.redaction.spans import secret_spans
from xssguard.policy.paths import PathPattern, split_path
from xssguard.text.secrets import is_secret_name
from xssguard.verdict import Place

MOST_SEGMENTS = 24
# Methods from traffic are in capitals, so none is taken for this.
ANY_METHOD = "any"

_UNNAMED = (Place.BODY, Place.JSON)
_POSITION = re.compile(r"(?<![^\W_])\d++(?![^\W_])")
_STARS = re.compile(r"\*(?:[-_]?\*)+")
# A number, a date, a hash or a key; but not `v1`, `oauth2` or `s3`.
_IDENTIFIER = re.compile(
    r"\d[\d.,_-]*+\Z|(?=.*\d)[\da-fA-F]{6,}+\Z|.*\d\d|.*\d\D+\d|.*\d[A-Za-z]{2}"
    r"|(?:[a-z]*+[A-Z]++(?=[a-z])){3}"
)
_PATTERN_SYNTAX = re.compile(r"[*{}<>]")


class Open(Enum):
    """A part of a route that is no literal text."""

    SEGMENT = "{id}"
    REST = "*"


Segments = tuple[str | Open, ...]


class UnwritableError(Exception):
    """The message says why, and quotes no traffic."""


class Template(NamedTuple):
    method: str
    segments: Segments

    @property
    def path(self) -> str:
        return "/" + "/".join(s.value if isinstance(s, Open) else s for s in self.segments)

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


def selector_of(label: str) -> str:
    """Positions and ids become `*`. Nothing else in the name can widen it."""
    place, _, name = label.partition(":")
    if label.startswith("header:referer"):
        raise UnwritableError("the Referer follows the type of its own page's query")
    if (not name and place not in _UNNAMED) or place in (Place.PATH, Place.METHOD):
        raise UnwritableError("only a named field or a body is given a type")
    if {*name} & {*"*<>", CUT} or not name.isprintable() or len(name) > NAME_CHARS:
        raise UnwritableError("its name cannot be written as plain text in a policy")
    if is_secret_name(name):
        raise UnwritableError("it is named like a secret")
    if not name:
        return place
    folded = redact_start(name, NAME_CHARS).replace(REDACTED, "*")
    if re.search(r"[^\W\d_]", folded):
        folded = _STARS.sub("*", _POSITION.sub("*", folded))
    elif "*" in folded:
        raise UnwritableError("its name may be a secret")
    return f"{place}:{folded}"


def template_of(method: str, path: str) -> Template:
    if method != ANY_METHOD and not re.fullmatch(r"[A-Z-]{1,32}", method):
        raise UnwritableError("its method is unknown")
    return Template("GET" if method == "HEAD" else method, _segments_of(path))


@lru_cache(maxsize=4096)
def _segments_of(path: str) -> Segments:
    """Ids and secrets are left open."""
    segments = split_path(path)
    if CUT in path or len(path) > TARGET_CHARS or len(segments) > MOST_SEGMENTS:
        raise UnwritableError("its path is too long")
    if _PATTERN_SYNTAX.search(path) or not path.isprintable() or {"", ".", ".."} & {*segments}:
        raise UnwritableError("its path cannot be written as plain text in a policy")
    secrets, start = secret_spans(path), 1
    found: list[str | Open] = []
    for segment in segments:
        end = start + len(segment)
        is_secret = REDACTED in segment or any(a < end and start < b for a, b in secrets)
        is_id = is_secret or ("%" not in segment and _IDENTIFIER.match(segment[:NAME_CHARS]))
        found.append(Open.SEGMENT if is_id else segment)
        start = end + 1
    return tuple(found)


def is_literal(segment: str | Open) -> bool:
    """Whether a route can hold it. One such as `a%2Fb` can only be left open."""
    if isinstance(segment, str):
        with suppress(ValueError):
            return PathPattern("/" + segment).shape == ((segment,), False)
    return False
