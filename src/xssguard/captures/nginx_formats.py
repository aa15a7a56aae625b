"""From nginx's `log_format` to a line format."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import re2

from xssguard.captures.access import undo_backslashes
from xssguard.captures.line_formats import LineFormat
from xssguard.captures.named import names_target
from xssguard.errors import InputError

OWN_FORMAT = "nginx log, by --log-format"
_START = re.compile(r"\s*(?:log_format\s+(?P<name>[\w-]+)\s+)?(?:escape=(?P<escape>\w+)\s+)?")
_STRING = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s;]+)|;""", re.DOTALL)
_CONFIG_ESCAPES = {r"\t": "\t", r"\"": '"', r"\'": "'", r"\\": "\\"}
_VARIABLE = re.compile(r"\$\{(\w+)\}|\$(\w+)", re.ASCII)
_RESPONSE_PARTS = ("sent_http_", "sent_trailer_", "upstream_http_", "upstream_cookie_")
# Pinning down what nginx itself writes keeps a sender's spaces from shifting the fields.
_SHAPES = {
    "time_local": r"\d\d/\w{3}/\d{4}[\d:]+ [+-]\d{4}",
    "time_iso8601": r"[\dT:+-]+",
    "request_method": r"[\w-]*",
    "server_protocol": r"HTTP/[\d.]+|-?",
    "request": r"[\w-]+ .*? HTTP/[\d.]+|.*?",
    **dict.fromkeys(["remote_addr", "realip_remote_addr", "server_addr"], r"[\w.:]+"),
    "request_uri": r"\S*?",
    **dict.fromkeys(["host", "http_host", "server_name", "scheme"], r"[^\s/]*"),
    **dict.fromkeys(["status", "body_bytes_sent", "bytes_sent", "request_length"], r"\d+|-"),
    **dict.fromkeys(["msec", "request_time"], r"[\d.]+"),
}


def _undo_json(text: str) -> str:
    with suppress(ValueError):
        return str(json.loads(f'"{text}"', strict=False))
    return text


_UNESCAPES: dict[str, Callable[[str], str]] = {
    "default": undo_backslashes,
    "json": _undo_json,
    "none": str,
}


@lru_cache(maxsize=8)
def nginx_format(directive: str) -> LineFormat:
    """`directive` is the format's text, or the whole of it as nginx.conf has it."""
    start = next(_START.finditer(directive))
    escape, text = start["escape"], directive[start.end() :].rstrip()
    if start["name"] or text.startswith("'"):
        text = "".join(map("".join, _STRING.findall(text)))
    text = re.sub(r"\\.", lambda found: _CONFIG_ESCAPES.get(found[0], found[0]), text)
    if (escape := escape or "default") not in _UNESCAPES:
        raise InputError("In --log-format, `escape=` is default, json or none, as in nginx.")

    pattern, names, position = "", [], 0
    for found in _VARIABLE.finditer(text):
        name = found[1] or found[2]
        is_quoted = text[found.start() - 1 : found.start()] == '"' == text[found.end() :][:1]
        shape = r'(?:[^"\\]|\\.)*' if is_quoted and escape != "none" else _SHAPES.get(name, ".*?")
        is_kept = not name.startswith(_RESPONSE_PARTS)
        pattern += (
            re2.escape(text[position : found.start()]) + f"({'' if is_kept else '?:'}{shape})"
        )
        names += [name] * is_kept
        position = found.end()
    if not any(map(names_target, names)):
        raise InputError(
            "--log-format has none of $request, $request_uri and $uri. "
            "Put it in single quotes, so that the shell leaves its variables alone."
        )
    # RE2, because `re` can take very long over several fields of any length.
    compiled = re2.compile(pattern + re2.escape(text[position:]))
    return LineFormat(OWN_FORMAT, compiled, _UNESCAPES[escape], tuple(names))
