"""What a cloud means by its fields' names, whether they are keys of JSON or a table's columns."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from xssguard.captures.access import undo_percents
from xssguard.captures.records import NO_VALUE, Path, Paths

# CloudFront's real-time log has a field for each of these, besides its list of all headers.
_OWN_FIELDS = ("host", "user-agent", "referer", "cookie", "accept", "accept-encoding")


class _Fields:
    """One record's. A key is the last part of a name, in lower case."""

    def __init__(self, paths: Paths, texts: Sequence[str], places: dict[str, list[int]]) -> None:
        self.paths, self.texts, self.places = [*paths], [*texts], places

    def text(self, key: str) -> str:
        filled = (self.texts[at] for at in self.places.get(key, ()))
        return next((text for text in filled if text not in NO_VALUE), "")

    def rename(self, key: str, name: str) -> None:
        for at in self.places.get(key, ()):
            self.paths[at] = (name,)

    def forget(self, key: str, text: str) -> None:
        """A field of that key with any other text is still inspected."""
        for at in self.places.get(key, ()):
            if self.texts[at] == text:
                self.texts[at] = ""

    def take(self, key: str) -> str:
        self.forget(key, text := self.text(key))
        return text

    def add_header(self, name: str, text: str) -> None:
        is_empty = text in NO_VALUE
        self.paths.append(("header name",) if is_empty else ("headers", name))
        self.texts.append(name if is_empty else text)


def _mend_cloudfront(fields: _Fields) -> None:
    if fields.text("x-host-header"):
        fields.rename("x-host-header", "host")
        fields.rename("cs(host)", "distribution")


def _mend_real_time(fields: _Fields) -> None:
    """Here `x-host-header` is the distribution's name, unlike in the standard log."""
    own = {name: fields.text(f"cs-{name}") for name in _OWN_FIELDS}
    own["x-forwarded-for"] = fields.text("x-forwarded-for")
    fields.rename("cs-accept", "http_accept")
    fields.rename("cs-accept-encoding", "http_accept_encoding")
    for line in filter(None, fields.take("cs-headers").split("\n")):
        name, _, text = line.partition(":")
        # The list is cut at 800 bytes.
        if name.lower() not in own or not own[name.lower()].startswith(text):
            fields.add_header(name, text)


def _mend_azure(fields: _Fields) -> None:
    # Front Door's `clientIp` is whatever X-Forwarded-For said.
    if peer := fields.text("socketip"):
        fields.rename("socketip", "client_ip")
        fields.forget("clientip", peer)
        fields.rename("clientip", "x_forwarded_for")
    # These two are as they were passed on.
    if fields.text("originalhost"):
        fields.rename("originalhost", "host")
        fields.rename("host", "backend_host")
    if fields.text("requesturi"):
        fields.take("originurl")
    # The portal has the zone in the column's name.
    for at in fields.places.get("[utc]", ()):
        if fields.texts[at].endswith("M"):
            fields.texts[at] += " UTC"


def _mend_cloudflare(fields: _Fields) -> None:
    """Firewall events have the Referer in pieces."""
    if host := fields.take("clientrefererhost"):
        scheme, path, query = (
            fields.take(f"clientreferer{p}") for p in ("scheme", "path", "query")
        )
        query = query and "?" + query.removeprefix("?")
        fields.add_header("referer", f"{scheme or 'https'}://{host}{path}{query}")


def _mend_aws_waf(fields: _Fields) -> None:
    if fields.text("args") in ("REDACTED", "XXX"):
        fields.rename("args", "redacted")
        # Other logs have the query in their `uri`.
        fields.rename("uri", "path")


class _Dialect(NamedTuple):
    """Each of its `marks` matches some field's name. `padding` is no part of a key's meaning."""

    kind: str
    marks: tuple[str, ...]
    mend: Callable[[_Fields], None] | None = None
    padding: str = ""
    is_escaped_again: bool = False


# Its users choose the fields, so any that no other W3C log has will do.
_CLOUDFRONT = (
    r"x-edge-.+|x-host-header|c-country|cache-behavior-path-pattern|cs-headers|fle-status"
    r"|origin-[fl]bl|DistributionId|timestamp\(ms\)"
)
_DIALECTS = (
    _Dialect(
        "CloudFront log",
        (_CLOUDFRONT, "cs-(?:host|headers)"),
        _mend_real_time,
        is_escaped_again=True,
    ),
    _Dialect("CloudFront log", (_CLOUDFRONT, r"cs[-(].+"), _mend_cloudfront, is_escaped_again=True),
    _Dialect(
        "Azure log",
        (r"properties\.requestUri|requestUri_s|TimeGenerated(?: \[.+)?",),
        _mend_azure,
        # Log Analytics adds a column's type, and its portal the zone.
        r"(?:_[sdtgb])?(?: \[(?:UTC|Local Time)\])?$",
    ),
    _Dialect("Cloudflare log", ("ClientRefererHost",), _mend_cloudflare),
    _Dialect("Cloudflare log", ("ClientRequest(?:URI|Path)",)),
    _Dialect("Google Cloud log", (r"httpRequest\.requestUrl",), padding=r"^httpRequest\."),
    _Dialect("AWS WAF log", (r"httpRequest\.httpMethod",), _mend_aws_waf),
)
# A table with one of these is a log, though `named` knows none of them as they stand.
PADDED_COLUMNS = ("requestUri_s", "httpRequest.requestUrl")


class Translation(NamedTuple):
    """For the records of a dialect that have the same fields."""

    dialect: _Dialect
    paths: Paths
    places: dict[str, list[int]]

    def of(self, texts: Sequence[str]) -> tuple[Paths, Sequence[str]]:
        """The fields under names that `named` knows, and as they were sent."""
        texts = undo_percents(texts) if self.dialect.is_escaped_again else texts
        if not self.dialect.mend:
            return self.paths, texts
        self.dialect.mend(fields := _Fields(self.paths, texts, self.places))
        return tuple(fields.paths), fields.texts


def find_translation(paths: Paths, names: Sequence[str]) -> Translation | None:
    listed = "\n".join([name for name in names if "\n" not in name])
    for dialect in _DIALECTS:
        if all(re.search(f"(?im)^(?:{mark})$", listed) for mark in dialect.marks):
            bare = tuple([_unpadded(path, dialect.padding) for path in paths])
            places = {"[utc]": [at for at, name in enumerate(names) if name.endswith(" [UTC]")]}
            for at, path in enumerate(bare):
                if path[-2:-1] != ("headers",):
                    places.setdefault(str(path[-1:] and path[-1]).lower(), []).append(at)
            return Translation(dialect, bare, places)
    return None


def _unpadded(path: Path, padding: str) -> Path:
    if padding and path and isinstance(key := path[-1], str):
        return (*path[:-1], re.sub(padding, "", key, flags=re.IGNORECASE))
    return path
