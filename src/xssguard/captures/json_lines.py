"""One JSON value a line: the JSON logs of proxies and clouds, and anything else."""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import NamedTuple

from xssguard.captures.access import undo_backslashes
from xssguard.captures.audit_bodies import CUT_SHORT, is_cut_short, with_whole_body
from xssguard.captures.browser_reports import may_be_report, read_browser_report
from xssguard.captures.named import TIME_NAMES, Leaf, read_named, remembering_paths, split_leaves
from xssguard.captures.records import REQUEST_PARTS, Path, Paths, Record, Value, unread_line
from xssguard.records.traces import LINE_KEYS

MAX_DEPTH = 32
MAX_LEAVES = 100_000
TOO_BIG = f"its JSON has over {MAX_DEPTH} levels or {MAX_LEAVES:,} strings"
_KEY_CHARS = 64
_PLAIN_KEY = re.compile(rf"[\w@.-]{{0,{_KEY_CHARS}}}")
_ODD_KEY = "(key)"
_LOGGER, _COOKIES, _LISTED_HEADERS = ("logger",), ("Cookies",), ("httpRequest", "headers")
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
    """

    kind: str
    marks: tuple[Path, ...]
    left_out: tuple[str, ...] = ()
    may_lack: tuple[str, ...] = REQUEST_PARTS


class _Shape(NamedTuple):
    """What an object's paths say of it."""

    may_be_report: bool
    known: _Format | None
    is_kept: list[bool]
    kept_paths: Paths
    lists_headers: bool
    lists_cookies: bool


_MODSECURITY = _Format(
    "ModSecurity JSON log",
    (("transaction", "unique_id"), ("transaction", "transaction_id")),
    ("transaction.response.", "transaction.messages.", "response.", "audit_", "matched_rules."),
    ("bodies",),
)
_FORMATS = (
    _Format("Traefik log", (("RequestPath",),), ("downstream_", "origin_")),
    _Format(
        "Cloudflare log", (("ClientRequestURI",), ("ClientRequestPath",)), ("ResponseHeaders",)
    ),
    _Format("AWS WAF log", (("httpRequest", "httpMethod"),), may_lack=("query strings", "bodies")),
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
    paths: list[Path] = []
    texts: list[str] = []
    try:
        _flatten(document := _DECODER.decode(escaped), (), paths, texts)
    except (RecursionError, TooBigError):
        return unread_line(number, text, TOO_BIG)
    except ValueError:
        return None
    if escaped != text:
        texts = [*map(undo_backslashes, texts)]
    record = read_json_texts(number, "JSON Lines", tuple(paths), texts)
    if isinstance(document, str):
        record.uncut = Value("", text)
    return record


def read_json_texts(number: int, kind: str, paths: Paths, texts: Sequence[str]) -> Record:
    """Responses are the server's own text, and are left out."""
    shape = _shape(paths)
    if shape.may_be_report and (
        reported := read_browser_report(number, kind, [*map(Leaf, paths, texts)])
    ):
        return reported
    known = shape.known
    if not known or (known is _CADDY and not texts[paths.index(_LOGGER)].startswith("http.log.")):
        return read_named(number, kind, paths, texts)
    paths, texts = shape.kept_paths, [*compress(texts, shape.is_kept)]
    if known is _MODSECURITY:
        paths, texts = split_leaves(with_whole_body(map(Leaf, paths, texts)))
    if shape.lists_headers:
        paths = _with_named_headers(paths, texts)
    if shape.lists_cookies:
        paths, texts = split_leaves([*map(_as_cookie, paths, texts)])
    record = read_named(number, known.kind, paths, texts)
    if record.lacks and known.may_lack != REQUEST_PARTS:
        record.lacks = tuple(part for part in record.lacks if part in known.may_lack)
    if known is _MODSECURITY and any(map(is_cut_short, record.requests)):
        record.unread = CUT_SHORT
    return record


@remembering_paths
def _shape(paths: Paths) -> _Shape:
    starts = {path[:length] for path in paths for length in (1, 2)}
    known = next((each for each in _FORMATS if not starts.isdisjoint(each.marks)), None)
    known = known or (_CADDY if _LOGGER in paths else None)
    is_kept = [not _is_under(path, known.left_out) for path in paths] if known else []
    kept_paths = tuple(compress(paths, is_kept))
    return _Shape(
        may_be_report(paths),
        known,
        is_kept,
        kept_paths,
        _LISTED_HEADERS in starts,
        _COOKIES in starts,
    )


@lru_cache(maxsize=1024)
def _is_under(path: Path, starts: tuple[str, ...]) -> bool:
    return ".".join(map(str, path)).startswith(starts)


def _with_named_headers(paths: Paths, texts: Sequence[str]) -> Paths:
    """From a list of objects that each have a name and a value."""
    listed = (each for each in zip(paths, texts, strict=True) if each[0][:2] == _LISTED_HEADERS)
    names = {path[:-1]: text for path, text in listed if path[-1] == "name"}
    moved: dict[Path, Path] = {(*item, "name"): ("header name",) for item in names}
    moved |= {(*item, "value"): ("headers", name) for item, name in names.items()}
    return tuple([moved.get(path, path) for path in paths])


def _as_cookie(path: Path, text: str) -> Leaf:
    """Cloudflare gives them as an object."""
    is_cookie = path[:-1] == _COOKIES
    return Leaf(("headers", "cookie"), f"{path[-1]}={text}") if is_cookie else Leaf(path, text)


def key_leaves(path: Path, key: str) -> list[Leaf]:
    """A key is the sender's text too."""
    return [] if _PLAIN_KEY.fullmatch(key) else [Leaf((*path, _ODD_KEY), key)]


def keeps_number(path: Sequence[str | int]) -> bool:
    """No number is an attack, but some are a line or a time."""
    return bool(path) and (path[-1] in LINE_KEYS or str(path[-1]).lower() in TIME_NAMES)


def path_key(key: str) -> str:
    # Cutting a long key could leave part of a secret that redaction no longer knows as one.
    return key if len(key) <= _KEY_CHARS else "(long key)"


def _flatten(node: object, path: Path, paths: list[Path], texts: list[str]) -> None:
    """Adds each text under `node`, and its path."""
    if len(path) > MAX_DEPTH:
        raise TooBigError
    text = None
    if isinstance(node, str):
        # A lone surrogate is valid JSON, but not text.
        text = node if node.isascii() else node.encode("utf-8", "replace").decode()
    elif isinstance(node, tuple):
        for key, child in node:
            if not _PLAIN_KEY.fullmatch(key):
                paths.append((*path, _ODD_KEY))
                texts.append(key)
                key = path_key(key)
            _flatten(child, (*path, key), paths, texts)
    elif isinstance(node, list):
        for index, child in enumerate(node):
            _flatten(child, (*path, index), paths, texts)
    elif isinstance(node, bytes) and keeps_number(path):
        text = node.decode()
    elif isinstance(node, float) and keeps_number(path):
        text = str(int(node) if node.is_integer() else node)
    if text is not None:
        paths.append(path)
        texts.append(text)
    if len(texts) > MAX_LEAVES:
        raise TooBigError
