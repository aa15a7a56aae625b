"""Records whose fields have names: JSON objects and table rows.

Fields that name a part of a request are put back together as one. The rest are single values.
"""

import base64
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from xssguard.captures.records import (
    METHOD,
    Record,
    address,
    is_target,
    lacking,
    split_request_line,
)
from xssguard.captures.saved_requests import starts_request
from xssguard.captures.times import is_time
from xssguard.inputs.head import METHODS
from xssguard.inputs.privacy import Family, described_secrets
from xssguard.inputs.request import Request
from xssguard.records.tables import fold_name
from xssguard.text.secrets import is_private_name

Path = tuple[str | int, ...]

# Within a role, earlier names win: nginx's $uri is $request_uri decoded and without its query.
_ROLES = {
    "line": "request request_line",
    "target": "originalrequesturiwithargs clientrequesturi request_uri requesturi requestpath "
    "request_url requesturl url uri cs_uri request_path clientrequestpath path cs_uri_stem",
    "query": "args query_string querystring query requestquery cs_uri_query",
    "method": "request_method requestmethod method http_method httpmethod clientrequestmethod "
    "cs_method",
    "client": "client_ip clientip remote_addr remote_ip remoteip clienthost clientaddr c_ip "
    "remote_address remoteaddress downstream_remote_address ip",
    "body": "request_body body",
}
_ROLE_OF = {
    name: (role, rank) for role, names in _ROLES.items() for rank, name in enumerate(names.split())
}
_HEADER_OF = {
    **dict.fromkeys(["user_agent", "useragent", "agent", "ua", "cs_user_agent"], "user-agent"),
    **dict.fromkeys(
        ["referer", "referrer", "http_referrer", "cs_referer", "cs_referrer"], "referer"
    ),
    **dict.fromkeys(["cookie", "cookies", "cs_cookie"], "cookie"),
    **dict.fromkeys(["host", "requesthost", "clientrequesthost", "cs_host", "authority"], "host"),
    "clientrequestuseragent": "user-agent",
    "clientrequestreferer": "referer",
    "content_type": "content-type",
    "x_forwarded_for": "x-forwarded-for",
}
_PART_OF = {"referer": "Referer", "user-agent": "User-Agent", "cookie": "cookies"}
_PREFIXED_HEADER = re.compile(r"http_([a-z0-9_]+)|request_([A-Z][\w-]*)|cs\(([\w-]+)\)")
_BARE_PATHS = ("uri", "path", "cs_uri_stem", "clientrequestpath")
_EMBEDDING = ("raw_b64", "raw", "request")
_METHOD = re.compile(rf"(?!.*[a-z]){METHOD}")
_SYNTAX = re.compile(r"""[<>'"`({%&\\=]|script:""")
# Earlier names win here too.
TIME_NAMES = (
    *("edgestarttimestamp", "start_time", "startutc", "time_iso8601", "time_local", "msec"),
    *("timestamp", "time_stamp", "datetime", "date_time", "timegenerated", "ts", "time", "date"),
)

COLUMN_NAMES = (*_ROLE_OF, *_HEADER_OF, "text", "value", "payload", "sentence", "label", "raw")

_fold = lru_cache(maxsize=256)(fold_name)


class Leaf(NamedTuple):
    """A string, and the keys and indexes that lead to it."""

    path: Path
    text: str


class _Named(NamedTuple):
    name: str
    text: str


def read_named(number: int, kind: str, leaves: Iterable[Leaf]) -> Record:
    record = Record(line=number, kind=kind)
    roles: dict[str, list[tuple[int, _Named]]] = {}
    headers: list[tuple[str, _Named]] = []
    leaves, times = [*leaves], dict[str, str]()
    for path, text in leaves:
        name, key, header = _meaning(path)
        if header:
            headers.append((header, _Named(name, text)))
        elif key in _EMBEDDING and _add_embedded(record, key, text):
            continue
        elif key in _ROLE_OF:
            role, rank = _ROLE_OF[key]
            roles.setdefault(role, []).append((rank, _Named(name, text)))
        else:
            record.add(name, text)
            if key in TIME_NAMES:
                times.setdefault(key, text)
    if times:
        # W3C logs, and tables made from them, have the two apart, and in UTC.
        apart = f"{times.get('date')} {times.get('time')}Z"
        record.time = next(filter(is_time, [*filter(None, map(times.get, TIME_NAMES)), apart]), "")
    ranked: dict[str, Sequence[_Named]] = dict.fromkeys(_ROLES, ())
    for role, found in roles.items():
        ranked[role] = [named for _, named in sorted(found)]
    _add_request(record, ranked, headers)
    if len(leaves) > 1 and any(_SYNTAX.search(value.text) for value in record.values):
        _hide_by_siblings(record, leaves)
    return record


def names_target(name: str) -> bool:
    return _ROLE_OF.get(name, ("",))[0] in ("line", "target")


def _hide_by_siblings(record: Record, leaves: list[Leaf]) -> None:
    families: dict[Path, Family] = {}

    def family(path: Path) -> Family:
        if path not in families:
            families[path] = Family(family(path[:-1]) if path else None, False)
        return families[path]

    for path, text in leaves:
        family(path[:-1]).texts.append(text)
        family(path[:-1]).is_positional = bool(path) and isinstance(path[-1], int)
    secrets = {*described_secrets([*families.values()])}
    secrets.update(value.text for value in record.values if is_private_name(value.name))
    record.values = [v._replace(hidden=v.hidden or v.text in secrets) for v in record.values]


@lru_cache(maxsize=1024)
def _meaning(path: Path) -> tuple[str, str, str | None]:
    """The name, its folded last key, and the request header that it stands for, if any."""
    keys = [key for key in path if isinstance(key, str)]
    return ".".join(keys), *_meaning_of_key(*["", "", *keys][-2:])


@lru_cache(maxsize=1024)
def _meaning_of_key(parent: str, key: str) -> tuple[str, str | None]:
    folded = fold_name(key)
    if fold_name(parent) in ("headers", "request_headers", "requestheaders"):
        return folded, key.lower()
    if key == "original" and parent in ("url", "user_agent"):  # Elastic Common Schema
        folded = parent
    if folded in _HEADER_OF:
        return folded, _HEADER_OF[folded]
    prefixed = _PREFIXED_HEADER.fullmatch(key)
    if prefixed and folded not in _ROLE_OF:
        return folded, "".join(prefixed.groups("")).lower().replace("_", "-")
    return folded, None


def _add_embedded(record: Record, key: str, text: str) -> bool:
    """A whole request."""
    if key == "raw_b64":
        try:
            record.requests.append(Request.parse(base64.b64decode(text, validate=True)))
        except ValueError:
            return False
    elif key in ("raw", "request") and "\n" in text and starts_request(text):
        record.requests.append(Request.parse(text))
    else:
        return False
    return True


def _add_request(
    record: Record, roles: dict[str, Sequence[_Named]], headers: list[tuple[str, _Named]]
) -> None:
    line = next(filter(None, (split_request_line(n.text) for n in roles["line"])), None)
    target = line[1] if line else next((n.text for n in roles["target"] if is_target(n.text)), "")
    client = next(filter(None, (address(n.text) for n in roles["client"])), None)
    if not target and not client:
        for named in [*(n for found in roles.values() for n in found), *(n for _, n in headers)]:
            record.add(named.name, named.text)
        return

    tidied = ((n.text, n.text.strip().upper()) for n in roles["method"])
    methods = (tidy for text, tidy in tidied if tidy in METHODS or _METHOD.fullmatch(text))
    method = line[0] if line else next(methods, "")
    if roles["query"] and roles["query"][0].text not in ("", "-") and "?" not in target:
        target += "?" + roles["query"][0].text.removeprefix("?")
    body = roles["body"][0].text if roles["body"] else ""
    sent = [(header, named.text) for header, named in headers if named.text not in ("", "-")]
    record.requests.append(Request(method, target, sent, "" if body == "-" else body, client))

    # Logs repeat parts of the target. Judged again alone, they would escape the route's policy.
    path, _, query = target.partition("?")
    covered = {method, target, path, unquote(path), query, "?" + query, body}
    for role, found in roles.items():
        for named in found:
            if role == "line" and line and split_request_line(named.text) == line:
                continue
            if named.text not in covered:
                record.add(named.name, named.text)

    recorded = {_PART_OF.get(h, "other headers") for h, n in headers if h != "host"}
    if roles["body"]:
        recorded.add("bodies")
    is_whole = any(_fold(n.name) not in _BARE_PATHS for n in roles["target"])
    if is_whole or roles["line"] or roles["query"] or query:
        recorded.add("query strings")
    record.lacks = lacking(recorded)
