"""An HTTP request as it arrived, and the reader of saved ones."""

import mmap
import re
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Self, TypeAlias

from xssguard.text.octets import percent_decode, to_text

Body: TypeAlias = bytes | mmap.mmap
Header: TypeAlias = tuple[bytes, bytes]
# A header, or a saved request's line for one.
HeaderLine: TypeAlias = Header | bytes
HeadersLike: TypeAlias = (
    Mapping[str, str] | Mapping[bytes, bytes] | Iterable[tuple[str | bytes, str | bytes]]
)

_USUAL_HEAD = re.compile(rb"([A-Z]++) (\S++) HTTP/1\.1\r\n((?:[^\r\n][^\n]*+(?<=\r)\n)*+)\r\n")
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_TOKEN = re.compile(rb"[\w!#$%&'*+.^`|~-]++[ \t]*+")
_VERSION = re.compile(rb"HTTP/\d(?:\.\d)?", re.IGNORECASE)
_ORIGIN = re.compile(rb"[A-Za-z][A-Za-z0-9+.-]*+://[^/?#]*+")
CHUNK_SIZE = re.compile(rb"([0-9A-Fa-f]{1,32})[ \t]*+(?:;([^\r\n]*+))?\r?\n")
_CHUNK_END = re.compile(rb"\r?\n|\Z")


class Request:
    """`target` is what the request line holds, still percent-encoded. `client` is the peer.

    Text is encoded as UTF-8. The body has no chunking left, but may still be compressed.
    `mount` is the start of the decoded path under which the application is mounted. `roles` are
    those that the application vouches for.
    """

    __slots__ = ("_headers", "body", "client", "header_block", "method", "mount", "roles", "target")

    def __init__(
        self,
        method: str | bytes,
        target: str | bytes,
        headers: HeadersLike = (),
        body: Body | str = b"",
        client: str | None = None,
        *,
        mount: bytes = b"",
        roles: str | Iterable[str] = (),
    ) -> None:
        self.method = to_text(_encode(method))
        self.target = _encode(target)
        self.body = body if isinstance(body, mmap.mmap) else _encode(body)
        self.client, self.mount = client, mount
        self.roles = (roles,) if isinstance(roles, str) else tuple(roles)
        # Frameworks' header objects have `items` without being a Mapping.
        pairs = headers.items() if hasattr(headers, "items") else headers
        encoded = [
            (n, v) if type(n) is bytes is type(v) else (_encode(n), _encode(v)) for n, v in pairs
        ]
        self._headers: tuple[Header, ...] | None = tuple(encoded)
        # A saved request's header lines. Most never need to be taken apart.
        self.header_block = b""

    @property
    def headers(self) -> tuple[Header, ...]:
        if self._headers is None:
            self._headers = tuple(parse_headers(self.header_block))
        return self._headers

    @property
    def size(self) -> int:
        """Of its parts together."""
        head = len(self.header_block) or sum(map(len, chain.from_iterable(self.headers)))
        return len(self.method) + len(self.target) + head + len(self.body)

    def _parts(self) -> tuple[object, ...]:
        return self.method, self.target, self.headers, self.body, self.client

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Request) and self._parts() == other._parts()

    def __repr__(self) -> str:
        # Targets, headers and bodies hold secrets, and a repr ends up in logs.
        return f"<Request with {len(self.headers)} headers and {len(self.body)} bytes of body>"

    @classmethod
    def parse(cls, raw: bytes | str, client: str | None = None) -> Self:
        """Read a saved HTTP/1.1 request. Anything is accepted, and none of its text is dropped.

        The body is all that follows the head, because saved requests often carry a stale
        Content-Length. Chunking is undone, and trailers join the headers.
        """
        if type(raw) is bytes and (usual := _USUAL_HEAD.match(raw)):
            # The parts need no encoding, and this is the path that most requests take.
            (method, target, block), body = usual.groups(), raw[usual.end() :]
            if not body or block.lower().find(b"chunked") < 0:
                request = object.__new__(cls)
                request.method, request.target, request.body = method.decode(), target, body
                request.header_block, request._headers = block[:-2], None
                request.client, request.mount, request.roles = client, b"", ()
                return request
        data = _encode(raw).removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n \t")
        if b"\n" not in data:
            data = data.replace(b"\r", b"\n")  # Saved with the line ends of old Macs.
        end = _END_OF_HEAD.search(data)
        head, body = (data[: end.start()], data[end.end() :]) if end else (data, b"")
        line, _, header_lines = head.partition(b"\n")
        headers = parse_headers(header_lines)
        if any(map(_says_chunked, headers)):
            body, trailers = _undo_chunking(body)
            headers += trailers
        return cls(*_split_request_line(line), headers, body, client)

    def changed(self, target: bytes, headers: HeadersLike, body: Body | str) -> "Request":
        """The same caller's request to the same application."""
        return Request(
            self.method, target, headers, body, self.client, mount=self.mount, roles=self.roles
        )

    def header(self, name: str) -> str | None:
        """The first header of that name, in any letter case."""
        wanted = name.lower().encode()
        for key, value in self.headers:
            if key.lower() == wanted:
                return to_text(value)
        return None

    @property
    def raw_path(self) -> bytes:
        """The path as it was sent, without origin, query or fragment."""
        return split_origin(self.target)[1].partition(b"?")[0].partition(b"#")[0]

    @property
    def path(self) -> str:
        """The percent-decoded path, without the origin of an absolute target or the query."""
        origin, rest = split_origin(self.target)
        return to_text(percent_decode(rest.partition(b"?")[0])) or ("/" if origin else "")


def split_origin(url: bytes) -> tuple[bytes, bytes]:
    """The scheme and authority of an absolute URL, if it is one, and the rest."""
    origin = _ORIGIN.match(url)
    return (origin[0], url[origin.end() :]) if origin else (b"", url)


def parse_headers(block: bytes) -> list[Header]:
    """Folded lines are joined. A line with no colon becomes a name with an empty value."""
    folded: list[list[bytes]] = []
    for line in block.split(b"\n"):
        if not line.strip():
            continue
        if folded and line[0] in b" \t":
            folded[-1].append(line.strip())
        else:
            folded.append([line.strip()])
    return [parse_header(b" ".join(lines)) for lines in folded]


def parse_header(line: bytes) -> Header:
    """`line` is stripped, and not empty."""
    name, colon, value = line.partition(b":")
    if not name:  # An HTTP/2 pseudo-header, as browsers' tools save it.
        name, _, value = value.partition(b":")
        name = colon + name
    elif not _TOKEN.fullmatch(name):
        # Not a header: cutting at the colon would split `javascript:` from its code.
        return line, b""
    return name.rstrip(), value.lstrip()


def _says_chunked(header: Header) -> bool:
    return header[0].lower() == b"transfer-encoding" and b"chunked" in header[1].lower()


def _encode(text: str | bytes) -> bytes:
    if isinstance(text, bytes):
        return text
    if not isinstance(text, str):
        return bytes(memoryview(text))
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def _split_request_line(line: bytes) -> tuple[bytes, bytes]:
    words = line.strip().split(None, 1)
    if len(words) < 2 or not _TOKEN.fullmatch(words[0]):
        return b"", line.strip()
    method, rest = words
    *target, last = rest.rsplit(None, 1)
    return method, b"".join(target) if _VERSION.fullmatch(last) else rest


def _undo_chunking(body: bytes) -> tuple[bytes, list[Header]]:
    """From the first fault on, the bytes are kept as they are: tools save dechunked bodies too."""
    joined = bytearray()
    extensions = []
    trailers: list[Header] = []
    position = 0
    while line := CHUNK_SIZE.match(body, position):
        size = int(line[1], 16)
        start, stop = line.end(), min(line.end() + size, len(body))
        if size == 0:
            blank = _END_OF_HEAD.search(body, start - 1)
            trailers = parse_headers(body[start : blank.start() if blank else None])
            position = blank.end() if blank else len(body)
        elif end := _CHUNK_END.match(body, stop):
            joined += body[start:stop]
            position = end.end()
        else:
            break
        if line[2]:
            extensions.append((b"chunk-extension", line[2]))
        if size == 0:
            break
    return bytes(joined) + body[position:], extensions + trailers
