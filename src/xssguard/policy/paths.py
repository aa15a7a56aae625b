"""Path patterns, and the ways in which servers and frameworks read one path."""

import re
from collections.abc import Callable
from operator import itemgetter
from typing import Generic, TypeVar
from urllib.parse import unquote

Entry = TypeVar("Entry")

MAX_FORMS = 64
MAX_AMBIGUOUS_LENGTH = 8192

_AUTHORITY = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://[^/]*")
_AMBIGUOUS = re.compile(r"[%;\\#\x00]|//|/\.")
_PLACEHOLDER = re.compile(r"\{\w+\}")


class PathPattern:
    """`/posts/{id}/*`: `{id}` is one segment, and a last `*` is whatever follows, or nothing."""

    __slots__ = ("is_prefix", "segments")

    def __init__(self, pattern: str) -> None:
        if not pattern.startswith("/"):
            raise ValueError('a path starts with "/", as in "/posts/{id}" or "/admin/*"')
        segments = split_path(pattern)
        self.is_prefix = segments[-1:] == ["*"]
        if self.is_prefix:
            segments.pop()
        self.segments = tuple(None if _PLACEHOLDER.fullmatch(s) else s for s in segments)
        for segment in self.segments:
            if segment is None:
                continue
            if re.search(r"[*{}<>]|^:", segment):
                raise ValueError('write "{name}" for one whole segment, or end with "/*"')
            if segment in ("", ".", "..") or re.search(r"[%;\\#?]", segment):
                raise ValueError(
                    "write the plain, decoded path, with no query, ';', '//' or dot segment"
                )

    @property
    def shape(self) -> tuple[tuple[str | None, ...], bool]:
        return self.segments, self.is_prefix

    def specificity(self, mounted: int = 0) -> tuple[int, ...]:
        """From the left, a literal beats `{id}`, which beats `*`. A mount is literal."""
        ranks = (1 if segment is None else 2 for segment in self.segments)
        return (*[2] * mounted, *ranks, 0 if self.is_prefix else 3)


class PathIndex(Generic[Entry]):
    """Entries by pattern, in a tree of segments, so that a look-up costs the same however many."""

    def __init__(self) -> None:
        self._below: dict[str | None, PathIndex[Entry]] = {}
        self._exact: list[tuple[PathPattern, Entry]] = []
        self._prefixed: list[tuple[PathPattern, Entry]] = []

    def add(self, pattern: PathPattern, entry: Entry, *, folded: bool = False) -> None:
        node = self
        for segment in pattern.segments:
            key = segment.casefold() if folded and segment else segment
            node = node._below.get(key) or node._below.setdefault(key, PathIndex())
        (node._prefixed if pattern.is_prefix else node._exact).append((pattern, entry))

    def find(self, path: str, mount: str) -> list[Entry]:
        """The most specific first. Under a mount, a pattern may be written with it or without."""
        segments = split_path(path)
        found = self._walk(segments, 0)
        if not mount or not (path + "/").startswith(mount + "/"):
            return [entry for _, entry in found]
        depth = mount.count("/")
        ranked = [(pattern.specificity(), entry) for pattern, entry in found]
        ranked += [(own.specificity(depth), entry) for own, entry in self._walk(segments, depth)]
        return [entry for _, entry in sorted(ranked, key=itemgetter(0), reverse=True)]

    def _walk(self, segments: list[str], at: int) -> list[tuple[PathPattern, Entry]]:
        if at == len(segments):
            return self._exact + self._prefixed
        found = []
        for key in (segments[at], None) if segments[at] else ():
            if (below := self._below.get(key)) is not None:
                found += below._walk(segments, at + 1)
        return found + self._prefixed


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
