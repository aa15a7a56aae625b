"""What every format is read into."""

import ipaddress
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from xssguard.inputs.request import Request
from xssguard.inputs.response import Response
from xssguard.records.traces import CspReport, Trace
from xssguard.verdict import Context, Finding, Place

# The keys and indexes that lead to a text.
Path = tuple[str | int, ...]
Paths = tuple[Path, ...]

WHOLE_FILE = 0
REQUEST_PARTS = ("query strings", "Referer", "User-Agent", "other headers", "cookies", "bodies")

NO_VALUE = ("", "-")
_TARGET = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]{0,16}://")
# HTTP's token. Scanners try methods such as `GET.`, and most servers log them.
METHOD = r"[A-Za-z_-][A-Za-z0-9!#$%&'*+.^_`|~-]{0,31}"
_REQUEST_LINE = re.compile(rf"({METHOD}) (?:(\S.*) HTTP/[\d.]{{1,3}}|(\S.*))", re.DOTALL)
_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"
_IPV4 = re.compile(rf"({IPV4})(:[0-9]{{1,5}})?")
# Windows adds its number to a link-local address.
_INTERFACE = re.compile(r"%\d++$")
_NUMBER_OR_TIME = re.compile(r"[\d.,:+/TZ -]*+")


class Value(NamedTuple):
    """Text outside any request. If `hidden`, it may hold a secret that redaction cannot spot.

    From a browser, it has the `context` of its sink or DOM path, and `evidence` if it was seen as
    code there. It is then a finding whatever the detector says.
    """

    name: str
    text: str
    hidden: bool = False
    context: Context | None = None
    evidence: str = ""

    @property
    def judged_in(self) -> Context | None:
        """With evidence, the detector only explains, and any context may do that."""
        return None if self.evidence else self.context

    def findings(self, detected: Sequence[Finding]) -> list[Finding]:
        """The detector's findings under this value's name, or else one for its evidence."""
        if self.evidence and not detected:
            seen = Finding(
                place=Place.VALUE,
                name=self.name,
                steps=(),
                span=(0, len(self.text)),
                context=self.context,
                reason=self.evidence,
                score=1.0,
                reading=self.text,
            )
            detected = [seen]
        return [
            replace(finding, name=self.name, reading="" if self.hidden else finding.reading)
            for finding in detected
        ]


class Exchange(NamedTuple):
    request: Request
    response: Response


@dataclass(slots=True, kw_only=True)
class Record:
    """One log line, request, row or value.

    `uncut` is text as it stood before it was cut into parts. It is inspected if the parts show
    nothing, so that a forged delimiter or a wrong guess at the format cannot split an attack.
    `unread` says why the record could not be read in full. `lacks` names the `REQUEST_PARTS` that
    its format does not record, if it is a log's. A record with no `kind` is not counted: a
    table's header, say. `time` is as the log has it. `siblings` are the named fields that it was
    read from, which `with_secrets_hidden` needs.
    """

    line: int
    kind: str
    requests: list[Request] = field(default_factory=list)
    values: list[Value] = field(default_factory=list)
    uncut: Value | None = None
    unread: str | None = None
    lacks: tuple[str, ...] | None = None
    time: str = ""
    report: Trace | CspReport | None = None
    exchange: Exchange | None = None
    siblings: tuple[tuple[Paths, Sequence[str]], ...] = field(default=(), compare=False)

    def add(self, name: str, text: str, hidden: bool = False) -> None:
        if not _NUMBER_OR_TIME.fullmatch(text):
            self.values.append(Value(name, text, hidden))

    def add_all(self, named: Iterable[tuple[str, str]]) -> None:
        self.values += [Value(*each) for each in named if not _NUMBER_OR_TIME.fullmatch(each[1])]

    @property
    def is_logged(self) -> bool:
        return self.lacks is not None

    @property
    def size(self) -> int:
        texts = [*self.values, self.uncut] if self.uncut else self.values
        page = len(self.exchange.response.body) if self.exchange else 0
        return (
            page
            + sum(len(value.text) for value in texts)
            + sum(
                len(request.target) + len(request.body) + sum(len(v) for _, v in request.headers)
                for request in self.requests
            )
        )


def unread_line(line: int, text: str, reason: str, hidden: bool = False) -> Record:
    return Record(line=line, kind="plain text", values=[Value("", text, hidden)], unread=reason)


def unread_file(reason: str) -> Record:
    return Record(line=WHOLE_FILE, kind="", unread=reason)


def lacking(recorded: Collection[str]) -> tuple[str, ...]:
    return tuple([part for part in REQUEST_PARTS if part not in recorded])


def is_target(text: str) -> bool:
    return _TARGET.match(text) is not None


def split_request_line(text: str) -> tuple[str, str] | None:
    """The method and target, or None for what is not a request line."""
    parts = _REQUEST_LINE.fullmatch(text)
    return (parts[1], target) if parts and is_target(target := parts[2] or parts[3]) else None


def address(text: str, has_port: bool = False) -> str | None:
    """The IP address in `text`, which may end in a port."""
    if found := _IPV4.fullmatch(text):
        # A busy site has more senders than the cache holds, and `ipaddress` is slow.
        return found[1] if found[2] or not has_port else None
    return _address(text, has_port) if len(text) < 64 else None


@lru_cache(maxsize=4096)
def _address(text: str, has_port: bool) -> str | None:
    if "%" in (text := _INTERFACE.sub("", text)):
        return None
    host, _, port = text.rpartition(":")
    without_port = [host.strip("[]")] if port.isdigit() else []
    for candidate in without_port if has_port else [text, *without_port]:
        try:
            parsed = ipaddress.ip_address(candidate)
        except ValueError:
            continue
        return str(getattr(parsed, "ipv4_mapped", None) or parsed)
    return None
