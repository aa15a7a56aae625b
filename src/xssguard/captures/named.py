"""Records whose fields have names: JSON objects and table rows.

Fields that name a part of a request are put back together as one. The rest are single values.
"""

import base64
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from xssguard.captures.dialects import PADDED_COLUMNS, Translation, find_translation
from xssguard.captures.records import (
    METHOD,
    NO_VALUE,
    Path,
    Paths,
    Record,
    address,
    is_target,
    lacking,
    split_request_line,
)
from xssguard.captures.saved_requests import starts_request
from xssguard.captures.times import is_time
from xssguard.inputs.head import METHODS
from xssguard.inputs.request import Request
from xssguard.records.tables import fold_name

_Result = TypeVar("_Result")

# Within a role, earlier names win: nginx's $uri is $request_uri decoded and without its query.
_ROLES = {
    "line": "request request_line",
    "target": "originalrequesturiwithargs clientrequesturi request_uri requesturi requestpath "
    "request_url requesturl url uri cs_uri request_path clientrequestpath path cs_uri_stem "
    "x_envoy_origin_path",
    "query": "args query_string querystring query requestquery clientrequestquery cs_uri_query",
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
_QUERIES = "query strings"
_MOST_REMEMBERED = 200
# Earlier names win here too.
TIME_NAMES = (
    *("edgestarttimestamp", "start_time", "startutc", "time_iso8601", "time_local", "msec"),
    *("timestamp_ms", "timestamp", "time_stamp", "datetime", "date_time", "timegenerated"),
    *("edgeendtimestamp", "ts", "time", "date"),
)

COLUMN_NAMES = (
    *(*_ROLE_OF, *_HEADER_OF, *PADDED_COLUMNS),
    *("text", "value", "payload", "sentence", "label", "raw"),
)

_fold = lru_cache(maxsize=256)(fold_name)


class Leaf(NamedTuple):
    """A string, and the keys and indexes that lead to it."""

    path: Path
    text: str


class _Plan(NamedTuple):
    """What some paths say of the texts at their ends. The numbers are indexes of both."""

    names: list[str]
    values: list[int]
    roles: dict[str, list[int]]
    headers: list[tuple[str, int]]
    embedding: list[tuple[str, int]]
    times: dict[str, int]
    lacks: tuple[str, ...]
    translation: Translation | None


def remembering_paths(work: Callable[[Paths], _Result]) -> Callable[[Paths], _Result]:
    """The records of a log have the same few sets of fields."""
    remembering = lru_cache(maxsize=128)(work)
    return lambda paths: (remembering if len(paths) <= _MOST_REMEMBERED else work)(paths)


def split_leaves(leaves: Sequence[Leaf]) -> tuple[Paths, list[str]]:
    return tuple([leaf.path for leaf in leaves]), [leaf.text for leaf in leaves]


def read_named(number: int, kind: str, paths: Paths, texts: Sequence[str]) -> Record:
    plan = _plan(paths)
    if translation := plan.translation:
        kind, (paths, texts) = translation.dialect.kind, translation.of(texts)
        plan = _plan(paths)
    record = Record(line=number, kind=kind, siblings=((paths, texts),))
    if embedded := {at for key, at in plan.embedding if _add_embedded(record, key, texts[at])}:
        paths = tuple([path for at, path in enumerate(paths) if at not in embedded])
        plan, texts = _plan(paths), [text for at, text in enumerate(texts) if at not in embedded]
    values = plan.values + _add_request(record, plan, texts)
    record.add_all([(plan.names[at], texts[at]) for at in values if texts[at] != "-"])
    record.time = _time_in(plan.times, texts)
    return record


def names_target(name: str) -> bool:
    return _ROLE_OF.get(name, ("",))[0] in ("line", "target")


def is_dialect(paths: Paths) -> bool:
    return _plan(paths).translation is not None


@remembering_paths
def _plan(paths: Paths) -> _Plan:
    names, values, headers, embedding, ranked, times = [], [], [], [], [], dict[str, int]()
    for at, (name, key, header) in enumerate(map(_meaning, paths)):
        names.append(name)
        if header:
            headers.append((header, at))
            continue
        if key in _EMBEDDING:
            embedding.append((key, at))
        if key in _ROLE_OF:
            ranked.append((*_ROLE_OF[key], name, at))
        else:
            values.append(at)
            times.setdefault(key, at)
    roles: dict[str, list[int]] = {role: [] for role in _ROLES}
    for role, _, _, at in sorted(ranked):
        roles[role].append(at)

    recorded = {_PART_OF.get(header, "other headers") for header, _ in headers if header != "host"}
    if roles["body"]:
        recorded.add("bodies")
    is_whole = any(_fold(names[at]) not in _BARE_PATHS for at in roles["target"])
    if is_whole or roles["line"] or roles["query"]:
        recorded.add(_QUERIES)
    times = {key: times[key] for key in TIME_NAMES if key in times}
    translation = find_translation(paths, names)
    return _Plan(names, values, roles, headers, embedding, times, lacking(recorded), translation)


def _time_in(times: dict[str, int], texts: Sequence[str]) -> str:
    for at in times.values():
        if is_time(texts[at]):
            return texts[at]
    # W3C logs, and tables made from them, have the two apart, and in UTC.
    is_apart = "date" in times and "time" in times
    joined = f"{texts[times['date']]} {texts[times['time']]}Z" if is_apart else ""
    return joined if is_time(joined) else ""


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


def _add_request(record: Record, plan: _Plan, texts: Sequence[str]) -> list[int]:
    """Returns the indexes of the roles and headers that the request does not cover."""
    lines, targets, queries, methods, clients, bodies = plan.roles.values()
    line = _first(split_request_line, lines, texts)
    target = line[1] if line else _first(_as_target, targets, texts) or ""
    client = _first(address, clients, texts)
    rest = [*targets, *queries, *methods, *clients, *bodies]
    if not target and not client:
        return [*lines, *rest, *(at for _, at in plan.headers)]

    method = line[0] if line else _first(_as_method, methods, texts) or ""
    if queries and texts[queries[0]] not in NO_VALUE and "?" not in target:
        target += "?" + texts[queries[0]].removeprefix("?")
    body = texts[bodies[0]] if bodies else ""
    sent = [(header, texts[at]) for header, at in plan.headers if texts[at] not in NO_VALUE]
    record.requests.append(Request(method, target, sent, "" if body == "-" else body, client))

    path, _, query = target.partition("?")
    record.lacks = plan.lacks
    if query and _QUERIES in plan.lacks:
        record.lacks = tuple(part for part in plan.lacks if part != _QUERIES)
    # Logs repeat parts of the target. Judged again alone, they would escape the route's policy.
    covered = (method, target, path, query, "?" + query, body, unquote(path))
    if lines:
        rest[:0] = [at for at in lines if not line or split_request_line(texts[at]) != line]
    return [at for at in rest if texts[at] not in covered]


def _first(
    read: Callable[[str], _Result | None], indexes: list[int], texts: Sequence[str]
) -> _Result | None:
    for at in indexes:
        if found := read(texts[at]):
            return found
    return None


def _as_target(text: str) -> str | None:
    return text if is_target(text) else None


def _as_method(text: str) -> str | None:
    tidy = text.strip().upper()
    return tidy if tidy in METHODS or _METHOD.fullmatch(text) else None
