"""An HTTP response as it was sent, and the page that a browser would make of it."""

import re
from enum import Enum, auto
from typing import NamedTuple

import webencodings

from xssguard.inputs.bodies.compression import CODINGS, unpack
from xssguard.inputs.collector import Collector
from xssguard.inputs.request import Body, HeadersLike, Request
from xssguard.limits import MIB, Limits, PastLimitError

MOST_PAGE_BYTES = 2 * MIB

_CHARSET = re.compile(r"""(?:charset|encoding)\s*+=\s*+["']?([\w.:-]++)""", re.IGNORECASE)
_DECLARED_WITHIN = 1024
_MARKUP_TYPES = frozenset({"", "text/html", "application/xhtml+xml", "image/svg+xml"})
_SCRIPT_TYPE = re.compile(r"(?:text|application)/(?:x-)?(?:java|ecma)script")
# A browser shows no body with these.
_BODILESS = frozenset({204, 205, 304})
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
_UNSANDBOXED = frozenset({"allow-scripts", "allow-same-origin"})


class PageKind(Enum):
    MARKUP = auto()
    SCRIPT = auto()


class Page(NamedTuple):
    """`unread` says why `text` is only the page's start."""

    text: str
    unread: str | None


class Response:
    """`headers` and `body` are as a `Request` takes them: the body may still be compressed."""

    __slots__ = ("_message", "status")

    def __init__(self, status: int, headers: HeadersLike = (), body: Body | str = b"") -> None:
        self.status, self._message = status, Request("", "", headers, body)

    def __repr__(self) -> str:
        return f"<Response {self.status} with {len(self.body)} bytes of body>"

    @property
    def body(self) -> Body:
        return self._message.body

    def values(self, name: str) -> list[str]:
        """Every header of that lower-case name."""
        wanted = name.encode()
        return [v.decode("latin-1") for n, v in self._message.headers if n.lower() == wanted]

    @property
    def kind(self) -> PageKind | None:
        """None for what a browser neither shows as a page nor runs. The head alone decides."""
        if self.status in _BODILESS or (self.status in _REDIRECTS and self.values("location")):
            return None
        media_type = self._last("content-type").partition(";")[0].strip().lower()
        if _SCRIPT_TYPE.fullmatch(media_type):
            return PageKind.SCRIPT
        is_download = self._last("content-disposition").lstrip().lower().startswith("attachment")
        is_page = media_type in _MARKUP_TYPES and not is_download and not self._is_sandboxed()
        return PageKind.MARKUP if is_page else None

    def page(self) -> Page:
        data, unread = self._unpacked()
        if len(data) > MOST_PAGE_BYTES:
            unread = f"only its first {MOST_PAGE_BYTES // MIB} MiB were read"
        data = data[:MOST_PAGE_BYTES]
        start = data[:_DECLARED_WITHIN].decode("latin-1") if self.kind is PageKind.MARKUP else ""
        labels = [*_CHARSET.findall(self._last("content-type")), *_CHARSET.findall(start)]
        encoding = next(filter(None, map(webencodings.lookup, labels)), webencodings.UTF8)
        return Page(webencodings.decode(data, encoding)[0], unread)

    def security_policies(self) -> list[list[list[str]]]:
        """Each Content Security Policy's directives, as their words in lower case."""
        policies = ",".join(self.values("content-security-policy")).lower().split(",")
        return [[*filter(None, map(str.split, policy.split(";")))] for policy in policies]

    def _is_sandboxed(self) -> bool:
        """This is how a site serves its users' files: no script in them runs as the site."""
        directives = (each for policy in self.security_policies() for each in policy)
        return any(d[0] == "sandbox" and not _UNSANDBOXED.issubset(d) for d in directives)

    def _last(self, name: str) -> str:
        return "".join(self.values(name)[-1:])

    def _unpacked(self) -> tuple[bytes, str | None]:
        data = self.body[: MOST_PAGE_BYTES + 1]
        codings = ",".join(self.values("content-encoding")).lower().replace(",", " ").split()
        for coding in (each.encode("latin-1") for each in reversed(codings) if each != "identity"):
            if coding not in CODINGS:
                return b"", "its Content-Encoding is not one that xssguard can undo"
            try:
                unpacked = unpack(
                    data, coding, MOST_PAGE_BYTES, Collector(Limits(), MOST_PAGE_BYTES)
                )
            except PastLimitError:
                return b"", "its compressed data is damaged"
            if unpacked.damaged or unpacked.too_large:
                why = "is damaged" if unpacked.damaged else "unpacks to more than can be read"
                return unpacked.data, f"its compressed data {why}"
            data = unpacked.data
        return data, None
