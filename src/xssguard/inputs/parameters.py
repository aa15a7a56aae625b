"""The parameters of Content-Type and Content-Disposition, in every framework's reading."""

import re

from xssguard import costs
from xssguard.inputs.charsets import declared_codecs, decode
from xssguard.inputs.collector import Collector
from xssguard.text.octets import percent_decode, to_text

_USUAL_TYPE = re.compile(rb'(?i)(?!.*multipart)[\w.+-]++/[\w.+-]++(?:; ?charset=("?)utf-?8\1)?;?')
_TOKEN = rb"[\w!#$%&'*+.^`|~-]++"
# What honest clients send, and every parser reads alike.
_PLAIN = re.compile(rb'[\w/+. -]*+(?:;[ \t]*+[\w-]++=(?:[\w.+-]++|"[^"\\<%]*+"))*+;?')
_PLAIN_PARAMETER = re.compile(rb';[ \t]*+([\w-]++)=(?:([\w.+-]++)|"([^"]*+)")')
# Django and Starlette split at each semicolon outside quotes, but differ on what escapes one.
_DJANGO_SEGMENT = re.compile(rb'(?:\\"|[^";]|"(?:\\"|[^"])*+"?)++')
_STARLETTE_SEGMENT = re.compile(rb'(?:[^";]|"(?:\\.|[^"])*+"?)++', re.DOTALL)
# Werkzeug takes one token or one quoted string, and skips to the next semicolon.
_STRICT = re.compile(rb';[ \t]*+(?=(%s)=(%s|"(?:\\.|[^"\\])*+"))' % (_TOKEN, _TOKEN), re.DOTALL)
_EXTENDED = re.compile(rb"([^*]++)\*(?:(\d{1,9})(\*)?)?")
_CHARSET_AND_VALUE = re.compile(rb"([^'\"]*+)'[^']*+'(.+)")
_WERKZEUG_CHARSETS = (b"ascii", b"us-ascii", b"utf-8", b"iso-8859-1")

Parameters = dict[bytes, list[bytes]]


def is_usual_type(content_types: tuple[bytes, ...]) -> bool:
    """Whether there is at most one, with no boundary and no charset but UTF-8."""
    return len(content_types) < 2 and all(map(_USUAL_TYPE.fullmatch, content_types))


def is_plain(header: bytes) -> bool:
    return _PLAIN.fullmatch(header) is not None


def read_parameters(header: bytes, out: Collector, *, werkzeug: bool = True) -> Parameters:
    """Each lower-cased name with every distinct value that some parser would give it."""
    found: dict[bytes, dict[bytes, None]] = {}
    out.budget.spend(len(header))
    if is_plain(header):
        for match in _PLAIN_PARAMETER.finditer(header):
            out.count_extra()
            found.setdefault(match[1].lower(), {})[match[2] or match[3]] = None
    else:
        out.budget.spend(costs.LOOSE_PARAMETERS + len(header) * costs.LOOSE_PARAMETERS_BYTE)
        for pairs in (
            _split_loosely(header, _DJANGO_SEGMENT, out),
            _split_loosely(header, _STARLETTE_SEGMENT, out),
            _split_strictly(header, out) if werkzeug else [],
        ):
            for name, value in pairs + _join_extended(pairs, out):
                found.setdefault(name, {})[value] = None
    return {name: list(values) for name, values in found.items()}


def _split_loosely(
    header: bytes, segments: re.Pattern[bytes], out: Collector
) -> list[tuple[bytes, bytes]]:
    pairs = []
    for segment in segments.finditer(header):
        out.count_extra()
        name, equals, value = segment[0].partition(b"=")
        if not equals:
            continue
        name, stripped = name.strip().lower(), value.strip()
        pairs.append((name, _unquote(stripped)))
        if stripped[:1] == b"<" and stripped[-1:] == b">":
            pairs.append((name, stripped[1:-1]))  # Django takes these for quotes.
        if stripped != value.rstrip():
            pairs.append((name, value.rstrip()))
    return pairs


def _split_strictly(header: bytes, out: Collector) -> list[tuple[bytes, bytes]]:
    pairs = []
    for match in _STRICT.finditer(header):
        out.count_extra()
        name, value = match[1].lower(), match[2]
        if not name.endswith(b"*"):
            if value[:1] == b'"':
                value = re.sub(rb"\\(.)", rb"\1", value[1:-1], flags=re.DOTALL)
            value = value.replace(b"%22", b'"')
        pairs.append((name, value))
    return pairs


def _unquote(value: bytes) -> bytes:
    if len(value) > 1 and value[:1] == value[-1:] == b'"':
        return value[1:-1].replace(b"\\\\", b"\\").replace(b'\\"', b'"')
    return value


def _join_extended(pairs: list[tuple[bytes, bytes]], out: Collector) -> list[tuple[bytes, bytes]]:
    """RFC 2231: `name*=charset''value`, and values continued over `name*0`, `name*1`."""
    joined = []
    continued: dict[bytes, list[tuple[int, bytes, bool]]] = {}
    for key, value in pairs:
        if match := _EXTENDED.fullmatch(key):
            piece = (int(match[2] or 0), value, key.endswith(b"*"))
            continued.setdefault(match[1], []).append(piece)
            if match[2] is None:
                joined += [(match[1], text) for text in _decode_pieces([piece], out)]
    for name, pieces in continued.items():
        # Django joins the pieces by their numbers. Werkzeug decodes each, in the order sent.
        joined += [(name, text) for text in _decode_pieces(sorted(pieces), out)]
        joined.append((name, _join_as_werkzeug(pieces)))
    return joined


def _join_as_werkzeug(pieces: list[tuple[int, bytes, bool]]) -> bytes:
    texts = []
    charset = b""
    for _, text, encoded in pieces:
        if encoded and (match := _CHARSET_AND_VALUE.match(text)):
            charset, text = match[1].lower() or charset, match[2]
        texts.append(percent_decode(text) if encoded and charset in _WERKZEUG_CHARSETS else text)
    return b"".join(texts)


def _decode_pieces(pieces: list[tuple[int, bytes, bool]], out: Collector) -> list[bytes]:
    value = b"".join(percent_decode(text) if encoded else text for _, text, encoded in pieces)
    if value.count(b"'") < 2 or not any(encoded for _, _, encoded in pieces):
        return [value]
    charset, _, value = value.split(b"'", 2)
    codecs = declared_codecs([to_text(charset)], out, "body")
    return [value, *(decode(value, codec).encode() for codec in codecs)]
