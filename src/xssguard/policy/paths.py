"""Path patterns, and the ways in which servers and frameworks read one path."""

import re
from collections.abc import Callable
from urllib.parse import unquote

MAX_FORMS = 64
MAX_AMBIGUOUS_LENGTH = 8192

_AUTHORITY = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/]*")
_AMBIGUOUS = re.compile(r"[%;\\#\x00]|//|/\.")
_PLACEHOLDER = re.compile(r"\{\w+\}")


class PathPattern:
    """`/posts/{id}/*`: `{id}` is one segment, and a last `*` is whatever follows, or nothing."""

    __slots__ = ("_folded", "_is_prefix", "_segments")

    def __init__(self, pattern: str) -> None:
        if not pattern.startswith("/"):
            raise ValueError('a path starts with "/", as in "/posts/{id}" or "/admin/*"')
        segments = split_path(pattern)
        self._is_prefix = segments[-1:] == ["*"]
        if self._is_prefix:
            segments.pop()
        self._segments = tuple(None if _PLACEHOLDER.fullmatch(s) else s for s in segments)
        for segment in self._segments:
            if segment is None:
                continue
            if re.search(r"[*{}<>]|^:", segment):
                raise ValueError('write "{name}" for one whole segment, or end with "/*"')
            if segment in ("", ".", "..") or re.search(r"[%;\\#?]", segment):
                raise ValueError(
                    "write the plain, decoded path, with no query, ';', '//' or dot segment"
                )
        self._folded = tuple(s and s.casefold() for s in self._segments)

    @property
    def shape(self) -> tuple[tuple[str | None, ...], bool]:
        return self._segments, self._is_prefix

    @property
    def specificity(self) -> tuple[int, ...]:
        """From the left, a literal beats a placeholder, which beats `*`."""
        return (*(1 if s is None else 2 for s in self._segments), 0 if self._is_prefix else 3)

    def matches(self, segments: list[str], *, folded: bool = False) -> bool:
        extra = len(segments) - len(self._segments)
        if extra < 0 or (extra and not self._is_prefix):
            return False
        wanted = self._folded if folded else self._segments
        return all(
            segment == literal if literal else segment
            for literal, segment in zip(wanted, segments, strict=False)
        )


def split_path(path: str) -> list[str]:
    return path.removesuffix("/").split("/")[1:]


def _remove_dot_segments(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    return "/" + "/".join(kept)


_REWRITES: tuple[Callable[[str], str], ...] = (
    unquote,
    _remove_dot_segments,
    lambda path: re.sub(r"//+", "/", path),
    lambda path: re.sub(r"^//[^/]*/?", "/", path),  # URL parsers take `//x` for a host
    lambda path: re.sub(r";[^/]*", "", path),
    lambda path: re.sub(r"(?s)[;#\x00].*", "", path),
    lambda path: re.sub(r"(?s)[#\x00].*", "", path),
    lambda path: path.replace("\\", "/"),
)
# No server routes on these escapes as they stand: a pattern is written decoded.
_HARMLESS_ESCAPES = re.compile(r"(?:%(?:20|[89A-Fa-f][0-9A-Fa-f]))+")


def path_forms(target: bytes) -> set[str] | None:
    """Every path that a chain of servers might make of `target`; None if there are too many."""
    path = target.partition(b"?")[0].decode("utf-8", "replace")
    if not path.startswith("/"):
        authority = _AUTHORITY.match(path)
        path = (path[authority.end() :] or "/") if authority else "/" + path
    if not _AMBIGUOUS.search(path):
        return {path}
    if len(path) > MAX_AMBIGUOUS_LENGTH:
        return None
    pending = [_HARMLESS_ESCAPES.sub(lambda match: unquote(match[0]), path)]
    forms = set(pending)
    while pending:
        path = pending.pop()
        fresh = {rewrite(path) for rewrite in _REWRITES} - forms
        forms |= fresh
        pending += fresh
        if len(forms) > MAX_FORMS:
            return None
    return forms
