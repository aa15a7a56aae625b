"""One JSON value a line: the JSON logs of proxies and clouds, and anything else."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from xssguard.captures.access import undo_backslashes
from xssguard.captures.audit_bodies import CUT_SHORT, is_cut_short, with_whole_body
from xssguard.captures.browser_reports import read_browser_report
from xssguard.captures.named import TIME_NAMES, Leaf, Path, read_named
from xssguard.captures.records import REQUEST_PARTS, Record, Value, unread_line
from xssguard.records.traces import LINE_KEYS

MAX_DEPTH = 32
MAX_LEAVES = 100_000
TOO_BIG = f"its JSON has over {MAX_DEPTH} levels or {MAX_LEAVES:,} strings"
_KEY_CHARS = 64
_PLAIN_KEY = re.compile(rf"[\w@.-]{{0,{_KEY_CHARS}}}")
_ESCAPE = re.compile(r"\\(?:x([0-9A-Fa-f]{2})|.)")
_DECODER = json.JSONDecoder(
    # Keep pairs: a dict would hold only the last duplicate key. Numbers stay unconverted.
    object_pairs_hook=tuple,
    parse_int=str.encode,
    strict=False,
)


class _Format(NamedTuple):
    """It is known by any of its `marks`. `named` says what its keys mean.

    One that logs every header `may_lack` only some parts: the others were just not sent.
    `rewrite` brings its leaves into the usual form.
    """

    kind: str
    marks: tuple[Path, ...]
    left_out: tuple[str, ...] = ()
    may_lack: tuple[str, ...] = REQUEST_PARTS
    rewrite: Callable[[list[Leaf]], list[Leaf]] | None = None


def _unescaped(leaves: list[Leaf]) -> list[Leaf]:
    return [Leaf(path, unquote(text, errors="surrogateescape")) for path, text in leaves]


_MODSECURITY = _Format(
    "ModSecurity JSON log",
    (("transaction", "unique_id"), ("transaction", "transaction_id")),
    ("transaction.response.", "transaction.messages.", "response.", "audit_", "matched_rules."),
    ("bodies",),
    with_whole_body,
)
_FORMATS = (
    _Format("Traefik log", (("RequestPath",),), ("downstream_", "origin_")),
    _Format(
        "Cloudflare log", (("ClientRequestURI",), ("ClientRequestPath",)), ("ResponseHeaders",)
    ),
    _Format("Google Cloud log", (("httpRequest", "requestUrl"),)),
    _Format("AWS WAF log", (("httpRequest", "httpMethod"),), may_lack=("bodies",)),
    # Front Door repeats the target as it was passed on.
    _Format("Azure log", (("properties", "requestUri"),), ("properties.originUrl",)),
    _Format("CloudFront log", (("x-edge-location",), ("x-edge-request-id",)), rewrite=_unescaped),
    _Format("Envoy or Istio JSON log", (("response_flags",), ("downstream_remote_address",))),
    _MODSECURITY,
    _Format("nginx JSON log", (("remote_addr",), ("request_uri",), ("http_user_agent",))),
)
# It blanks the cookies.
_CADDY = _Format("Caddy log", (), ("resp_headers",), ("cookies", "bodies"))


class TooBigError(Exception):
    pass


def read_json_line(number: int, text: str) -> Record | None:
    """None if the line is not JSON."""
    # Without escape=json, nginx writes \x22 into what is otherwise JSON.
    escaped = (
        _ESCAPE.sub(lambda e: rf"\\x{e[1]}" if e[1] else e[0], text) if "\\x" in text else text
    )
    try:
        document = _DECODER.decode(escaped)
        leaves = []
        for path, leaf in _flatten(document, ()):
            leaves.append(Leaf(path, leaf if escaped == text else undo_backslashes(leaf)))
            if len(leaves) > MAX_LEAVES:
                raise TooBigError
    except (RecursionError, TooBigError):
        return unread_line(number, text, TOO_BIG)
    except ValueError:
        return None
    record = read_json_leaves(number, "JSON Lines", leaves)
    if isinstance(document, str):
        record.uncut = Value("", text)
    return record


def read_json_leaves(number: int, kind: str, leaves: list[Leaf]) -> Record:
    """Responses are the server's own text, and are left out."""
    if reported := read_browser_report(number, kind, leaves):
        return reported
    paths = {leaf.path[:length] for leaf in leaves for length in (1, 2)}
    known = next((each for each in _FORMATS if not paths.isdisjoint(each.marks)), None)
    if not known and any(x.path == ("logger",) and x.text.startswith("http.log.") for x in leaves):
        known = _CADDY
    if not known:
        return read_named(number, kind, leaves)
    leaves = [x for x in leaves if not _is_under(x.path, known.left_out)]
    if known.rewrite:
        leaves = known.rewrite(leaves)
    if ("httpRequest", "headers") in paths:
        leaves = _with_named_headers(leaves)
    record = read_named(number, known.kind, leaves)
    if record.lacks:
        record.lacks = tuple(part for part in record.lacks if part in known.may_lack)
    if known is _MODSECURITY and any(map(is_cut_short, record.requests)):
        record.unread = CUT_SHORT
    return record


@lru_cache(maxsize=1024)
def _is_under(path: Path, starts: tuple[str, ...]) -> bool:
    return ".".join(map(str, path)).startswith(starts)


def _with_named_headers(leaves: list[Leaf]) -> list[Leaf]:
    """From a list of objects that each have a name and a value."""
    listed = [x for x in leaves if x.path[:2] == ("httpRequest", "headers")]
    names = {x.path[:-1]: x.text for x in listed if x.path[-1] == "name"}
    moved: dict[Path, Path] = {(*item, "name"): ("header name",) for item in names}
    moved |= {(*item, "value"): ("headers", name) for item, name in names.items()}
    return [Leaf(moved.get(path, path), text) for path, text in leaves]


def key_leaves(path: Path, key: str) -> list[Leaf]:
    """A key is the sender's text too."""
    return [] if _PLAIN_KEY.fullmatch(key) else [Leaf((*path, "(key)"), key)]


def keeps_number(path: Sequence[str | int]) -> bool:
    """No number is an attack, but some are a line or a time."""
    return bool(path) and (path[-1] in LINE_KEYS or str(path[-1]).lower() in TIME_NAMES)


def path_key(key: str) -> str:
    # Cutting a long key could leave part of a secret that redaction no longer knows as one.
    return key if len(key) <= _KEY_CHARS else "(long key)"


def _flatten(node: object, path: Path) -> Iterator[Leaf]:
    if len(path) > MAX_DEPTH:
        raise TooBigError
    if isinstance(node, str):
        # A lone surrogate is valid JSON, but not text.
        yield Leaf(path, node if node.isascii() else node.encode("utf-8", "replace").decode())
    elif isinstance(node, bytes) and keeps_number(path):
        yield Leaf(path, node.decode())
    elif isinstance(node, float) and keeps_number(path):
        yield Leaf(path, str(int(node) if node.is_integer() else node))
    elif isinstance(node, tuple):
        for key, child in node:
            yield from key_leaves(path, key)
            yield from _flatten(child, (*path, path_key(key)))
    elif isinstance(node, list):
        for index, child in enumerate(node):
            yield from _flatten(child, (*path, index))
