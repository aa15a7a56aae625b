"""A path as a route: one name for all the paths that differ only in their ids."""

import re

from xssguard.verdict import REDACTED

_IDENTIFIER = re.compile(rf"(?<=/)(?:\d++|{re.escape(REDACTED)})(?![^/])")


def with_placeholders(path: str) -> str:
    """`path` is already redacted."""
    return _IDENTIFIER.sub("{id}", path)
