"""The parts of many access-log lines at once, for screening them.

Nearly all lines are plain: they have no user, escape or tag. The texts found here are those that
`read_access_line` finds, and a line with a suspect text is read again by it.
"""

import re
from collections.abc import Sequence
from itertools import compress, count
from typing import NamedTuple

from xssguard.captures.access import AWS_KIND, COMMON_KIND, DATE, ISO_DATE
from xssguard.captures.records import IPV4, address, lacking

_WORD = r"[!#-;=-\[\]-~]{0,8000}+"
_VALUE = r'"([ !#-;=-\[\]-~]{0,8000}+)"'
_METHOD = r'"([A-Z]{1,32}+) '
_VERSION = r' HTTP/[\d.]{1,3}"'


def _each_line(pattern: str) -> re.Pattern[bytes]:
    return re.compile(rf"(?:{pattern}\r?|.*+)\n".encode())


_COMMON = _each_line(
    # A virtual host or a wrapper may come first.
    r"((?:(?:\w[\w.:/+\[\]-]{0,255}+|\|) {1,64}+){0,6}?)"
    rf"({IPV4}|([\da-f.:]{{2,45}}+)) - - \[{DATE} [+-]\d{{4}}\] "
    rf"{_METHOD}(/{_WORD}){_VERSION} \d{{3}} (?:\d{{1,20}}+|-)"
    rf'(?:( ){_VALUE} {_VALUE}(?: "(?:-|(\d++\.[\d., ]{{1,200}}+))")?'
    # Unquoted fields, as Kubernetes' ingress adds them, are one value.
    rf"(?: ((?=[!-~])[ !#-;=-\[\]-~]{{1,8000}}+)(?<! ))?)?"
)
_COMMON_LACKS = {
    b"": lacking(["query strings"]),
    b" ": lacking(["query strings", "Referer", "User-Agent"]),
}
_AWS = _each_line(
    rf"(?:[a-z0-9]{{2,5}} )?{ISO_DATE} [\w/.-]{{1,255}}+ ({IPV4}):\d{{1,5}} "
    rf"(?:[\w.:-]{{1,64}}+ ){{8}}{_METHOD}(https?://{_WORD}){_VERSION}(?!.*HTTP/) {_VALUE}"
    rf'((?: (?:"{_WORD}"|(?=[!-~]){_WORD})){{0,40}}+)'
)
_AWS_LACKS = lacking(["query strings", "User-Agent"])
DOCKER_START = b'{"log":"'
_DOCKER = _each_line(
    r'\{"log":"((?:[ !#-\[\]-~]++|\\"|\\u0026)*+)\\n",'
    r'"stream":"(stdout|stderr)","time":"[\d:.TZ-]{1,40}+"\}'
)


class PlainLines(NamedTuple):
    """A column for each part. `others` are the indexes of the lines that are not plain.

    `extras` holds a line's values outside its request, with a quote between each and the next.
    """

    kind: str
    others: set[int]
    lacks: Sequence[tuple[str, ...]]
    peers: Sequence[bytes]
    methods: Sequence[bytes]
    targets: Sequence[bytes]
    extras: Sequence[bytes]
    agents: Sequence[bytes]
    referers: Sequence[bytes] = ()
    forwarded: Sequence[bytes] = ()


def read_plain_lines(data: bytes) -> PlainLines | None:
    """None if no line is plain."""
    data = data if data.endswith(b"\n") else data + b"\n"
    return _read_docker(data) if data.startswith(DOCKER_START) else _read_bare(data)


def _read_docker(data: bytes) -> PlainLines | None:
    texts, streams = zip(*_DOCKER.findall(data), strict=True)
    bare = b"\n".join([*texts, b""]).replace(b'\\"', b'"').replace(b"\\u0026", b"&")
    lines = _read_bare(bare)
    return lines and lines._replace(extras=_joined(lines.extras, streams))


def _joined(*columns: Sequence[bytes]) -> list[bytes]:
    return [*map(b'"'.join, zip(*columns, strict=True))]


def _read_bare(data: bytes) -> PlainLines | None:
    readers = (read(data) for read in (_read_common, _read_aws))
    return next((lines for lines in readers if len(lines.others) < len(lines.peers)), None)


def _read_common(data: bytes) -> PlainLines:
    columns = zip(*_COMMON.findall(data), strict=True)
    prefixes, peers, not_ipv4, methods, targets, spaces, referers, agents, forwarded, ends = columns
    extras = _joined(prefixes, ends) if any(ends) else prefixes
    no_address = {peer for peer in {b"", *not_ipv4} if not address(peer.decode())}
    others = {*compress(count(), map(no_address.__contains__, peers))}
    lacks = [*map(_COMMON_LACKS.__getitem__, spaces)]
    return PlainLines(
        COMMON_KIND, others, lacks, peers, methods, targets, extras, agents, referers, forwarded
    )


def _read_aws(data: bytes) -> PlainLines:
    peers, methods, targets, agents, rests = zip(*_AWS.findall(data), strict=True)
    others = {index for index, peer in enumerate(peers) if not peer}
    extras = [rest[1:].replace(b' "', b'"').replace(b'" ', b'"') for rest in rests]
    lacks = [_AWS_LACKS] * len(peers)
    return PlainLines(AWS_KIND, others, lacks, peers, methods, targets, extras, agents)
