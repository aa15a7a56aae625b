"""Text access logs: nginx and Apache, HAProxy, and AWS load balancers.

Whatever a pattern does not pin down as the server's own writing is inspected.
"""

import re
from collections.abc import Iterable

from xssguard.captures.records import Record, Value, address, lacking, split_request_line
from xssguard.inputs.request import Request
from xssguard.text.octets import percent_decode

COMMON_KIND, AWS_KIND = "nginx or Apache log", "AWS load balancer log"

_QUOTED = r'(?:[^"\\]++|\\.)*+'
DATE = r"\d\d/\w{3}/\d{4}(?::\d\d){3}"
ISO_DATE = r"\d{4}-\d\d-\d\dT[\d:.]{8,18}(?:Z|[+-][\d:]{4,5})"
_COMMON = re.compile(
    # The index of ModSecurity's concurrent log has microseconds, and doubles a minus sign.
    rf" \[(?P<time>{DATE}(?:\.\d{{6}})?(?: -?[+-]\d{{4}})?|{ISO_DATE})\] "
    rf'"(?P<request>{_QUOTED})" '
    r"(?:\d{3}|-)(?= |$)(?: (?:\d++|-)(?= |$))?"
)
_PEER = re.compile(r"(?<!\S)(?P<peer>[\w.:-]++) - ")
_HAPROXY = re.compile(
    rf"(?<!\S)(?P<peer>[\w.:\[\]-]++) \[(?P<time>{DATE}\.\d{{3}})\] "
    r"[\w.:~-]++ [\w.:-]++/(?:<[A-Z]++>|[\w.:-]++) "
    r"(?:[+-]?\d++/){4}[+-]?\d++ -?\d++ \+?\d++ (?P<cookies>\S++ \S++) [\w-]{4} [\d/+]++ [\d/]++ "
    r'(?P<captures>(?:\{[^{}]*+\} ){0,2})"(?P<request>[^"]*+)(?P<closed>")?'
)
_AWS = re.compile(
    rf"(?:[a-z0-9]{{2,5}} )?(?P<time>{ISO_DATE}) [\w/.-]++ (?P<peer>[\w.:\[\]]++) "
    rf'(?:[\w.:\[\]-]++ ){{8}}"(?P<request>{_QUOTED})"'
)
# Nothing delimits unquoted text, so a run of it is one value, spaces and all.
_EXTRA = re.compile(
    rf' ++(?:(?:(?P<label>[\w-]{{1,40}})[=:])?"(?P<quoted>{_QUOTED})"(?= |$)'
    r'|(?P<bare>[^ "]++(?= |$)(?: ++[^ "]++(?= |$))*+))'
)
_SECOND_STATUS = re.compile(r'HTTP/[\d.]++" \d{3} ')
_ADDRESS_LIST = re.compile(r"[\da-fA-F]*+[.:][\da-fA-F.:, ]++")
_COOKIE_LIKE = re.compile(r"[\w.%-]++=")
_BACKSLASH = re.compile(rb'\\(?:x([0-9A-Fa-f]{2})|([\\"bfnrtv]))')
_HASH = re.compile(rb"#([0-9A-F]{2})()")
_LETTERS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_TAG = re.compile(r"<[A-Za-z]")


def read_access_line(number: int, text: str) -> Record | None:
    """None if the line is in none of these formats."""
    if found := _AWS.match(text):
        return _aws(number, found)
    common = _COMMON.search(text)
    # HAProxy's line can start earlier only if its bracketed date does, and that search is dear.
    haproxy = None if common and text.find(" [") == common.start() else _HAPROXY.search(text)
    # The sender can imitate one format inside the other, but only after the server's own fields.
    if haproxy and (not common or haproxy.start() < common.start()):
        return _haproxy(number, haproxy)
    return _common(number, common) if common else None


def undo_backslashes(text: str) -> str:
    r"""nginx writes a quote as `\x22`, and Apache as `\"`."""
    return _unescape(_BACKSLASH, text) if "\\" in text else text


def undo_percents(texts: Iterable[str]) -> list[str]:
    """CloudFront escapes what was sent once more."""
    codec = ("utf-8", "surrogateescape")
    return [percent_decode(t.encode(*codec)).decode(*codec) if "%" in t else t for t in texts]


def _undo_hashes(text: str) -> str:
    return _unescape(_HASH, text) if "#" in text else text


def _unescape(escape: re.Pattern[bytes], text: str) -> str:
    def replace(found: re.Match[bytes]) -> bytes:
        return bytes([int(found[1], 16)]) if found[1] else _LETTERS.get(found[2], found[2])

    # Bytes that are not UTF-8 reach the request as they were sent.
    return escape.sub(replace, text.encode()).decode("utf-8", "surrogateescape")


def _common(number: int, found: re.Match[str]) -> Record:
    record = Record(line=number, kind=COMMON_KIND)
    head = found.string[: found.start()]
    for peer in _PEER.finditer(head):
        if client := address(peer["peer"]):
            record.add("prefix", undo_backslashes(head[: peer.start()]))
            record.add("user", undo_backslashes(head[peer.end() :]))
            break
    else:
        client = address(head.partition(" ")[0])
        record.add("user", undo_backslashes(head))
    _finish(record, found, undo_backslashes(found["request"]), client, ["Referer", "User-Agent"])
    return record


def _aws(number: int, found: re.Match[str]) -> Record:
    record = Record(line=number, kind=AWS_KIND)
    client = address(found["peer"], has_port=True)
    _finish(record, found, undo_backslashes(found["request"]), client, ["User-Agent"])
    return record


def _haproxy(number: int, found: re.Match[str]) -> Record:
    record = Record(line=number, kind="HAProxy log")
    record.add("prefix", found.string[: found.start()])
    record.add("captured cookie", _undo_hashes(found["cookies"]), hidden=True)
    for capture in map(_undo_hashes, re.split(r"[{|}]", found["captures"])):
        record.add("captured header", capture, hidden=bool(_COOKIE_LIKE.match(capture)))
    line = "" if found["request"] == "<BADREQ>" else _undo_hashes(found["request"])
    _finish(record, found, line, address(found["peer"], has_port=True), [])
    if not found["closed"]:
        record.unread = "HAProxy cut the line short; raise its `log len` and `tune.http.logurilen`"
    return record


def _finish(
    record: Record, found: re.Match[str], line: str, client: str | None, columns: list[str]
) -> None:
    """Add the request, and the fields after it. The first quoted ones are the `columns`."""
    text, position = found.string.rstrip(), found.end()
    record.time = found["time"]
    headers: list[tuple[str, str]] = []
    while extra := _EXTRA.match(text, position):
        position = extra.end()
        label, quoted, bare = extra.groups()
        if quoted == "-" and len(headers) >= len(columns):
            continue
        value = undo_backslashes(bare or quoted)
        if bare:
            record.add("extra", value, hidden=bool(_COOKIE_LIKE.match(value)))
        elif label:
            record.add(label, value)
        elif len(headers) < len(columns):
            headers.append((columns[len(headers)], value))
        elif len(headers) == 2 and _ADDRESS_LIST.fullmatch(value):
            headers.append(("X-Forwarded-For", value))
        else:
            record.add("extra", value, hidden=bool(_COOKIE_LIKE.match(value)))

    parts = split_request_line(line)
    if not parts:
        record.add("request line", line)
    method, target = parts or ("", "")
    record.requests.append(
        Request(method, target, [h for h in headers if h[1] not in ("", "-")], client=client)
    )
    record.lacks = lacking(["query strings", *(name for name, _ in headers)])

    pieces = [line, *[value for _, value in headers], *[value.text for value in record.values]]
    pieces = pieces if "<" in "".join(pieces) else []
    if position < len(text) or _SECOND_STATUS.search(text, found.end()):
        record.unread = "its quotes do not pair up as the server writes them"
    elif not any(_TAG.search(piece, piece.rfind(">") + 1) for piece in pieces):
        return
    hidden = any(value.hidden for value in record.values)
    record.uncut = Value("", undo_backslashes(text), hidden)
