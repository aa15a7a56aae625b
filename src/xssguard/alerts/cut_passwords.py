"""Hide the rest of a password that an unencoded `&`, `;` or `#` cut into other fields.

No finding shows that by itself, so this reads the request. Where a client did not encode what
follows a password's name, nothing marks the password's end, and all of it counts as secret. Only a
named pair's working attack is shown, or a sender could blind alerts by putting a password first.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import starmap
from typing import NamedTuple

from xssguard.alerts.redaction import REDACTED
from xssguard.inputs.pairs import ORDINARY_NAME, is_code, unescape
from xssguard.inputs.request import Request
from xssguard.policy.routes import RoutePolicy
from xssguard.text.secrets import is_secret_name
from xssguard.verdict import Finding, Gap, Place, Verdict, field_label

SEARCHED_BYTES = 128 * 1024
# A search for a finding's text may pass over all those bytes. Later findings lose theirs unsought.
_MOST_SOUGHT = 100

# With a quote and a colon it is JSON, which is also read as a form if it is labelled as one.
_NAMED = re.compile(rb'(?<![\w.$%%\[\]-])(%s)(?:(=)|"\s*+:)' % ORDINARY_NAME)
# Servers issue these, in alphabets with no separator. Nearly every form starts with one.
_ISSUED = re.compile(r"token|[cx]srf|nonce|sig|sess|sid|jwt", re.IGNORECASE)
_TYPED = re.compile(r"pass|pw", re.IGNORECASE)
_LATER_NAME = re.compile(f"&({ORDINARY_NAME.decode()})=")
_SEPARATOR = re.compile(rb"[&;#]")
# Encoders differ on `'()!*`, and some leave base64's padding.
_UNENCODED = re.compile(rb'[<>"`\s;#]|=[^=]')


class _Source(NamedTuple):
    """Text that is read as pairs, the start of their labels, and a field that holds many."""

    data: bytes
    prefix: str
    whole: str


class _Cut(NamedTuple):
    """The decoded text before the password's name, the fields up to it, and the pairs after it."""

    source: _Source
    before: str
    labels: frozenset[str]
    later_labels: frozenset[str]

    def covers(self, label: str) -> bool:
        return label == self.source.whole or label.startswith(self.source.prefix)

    def hide(self, index: int, finding: Finding) -> Finding:
        if not self.covers(finding.field):
            return finding
        if finding.field not in self.labels:
            if finding.conclusive and not finding.in_name and finding.field in self.later_labels:
                attack = finding.reading[slice(*finding.span)]
                return replace(finding, reading=attack, span=(0, len(attack)))
            name = self.source.prefix.partition(":")[2] + REDACTED
            return replace(finding, name=name, reading="")
        is_before = index < _MOST_SOUGHT and finding.reading in self.before
        return finding if is_before else replace(finding, reading="")

    def hide_gap(self, gap: Gap) -> Gap:
        if not self.covers(gap.field) or gap.field in self.labels:
            return gap
        return replace(gap, field=self.source.prefix + REDACTED)


def hide_cut_passwords(verdict: Verdict, request: Request, route: RoutePolicy) -> Verdict:
    """`verdict`, less the names and text that may be part of a password. It is for showing only."""
    if verdict.is_clean:
        return verdict
    today = datetime.now(UTC).date()

    def is_password(label: str) -> bool:
        name = label.partition(":")[2]
        if is_secret_name(name):
            return bool(_TYPED.search(name)) or not _ISSUED.search(name)
        return route.treatment(label, today).withholds_text

    for source in _sources(request):
        if cut := _find_cut(source, is_password):
            findings = starmap(cut.hide, enumerate(verdict.findings))
            gaps = map(cut.hide_gap, verdict.gaps)
            verdict = replace(verdict, findings=tuple(findings), gaps=tuple(gaps))
    return verdict


def _sources(request: Request) -> Iterator[_Source]:
    query = request.target[:SEARCHED_BYTES].partition(b"?")[2]
    yield _Source(query, "query:", field_label(Place.PATH, "fragment"))
    if referer := request.header("referer"):
        query = referer[:SEARCHED_BYTES].encode(errors="replace").partition(b"?")[2]
        yield _Source(query, "header:referer.", "header:referer")
    yield _Source(request.body[:SEARCHED_BYTES].rstrip(), "form:", Place.BODY)


def _find_cut(source: _Source, is_password: Callable[[str], bool]) -> _Cut | None:
    labels = {source.whole}
    for named in _NAMED.finditer(source.data):
        if (label := source.prefix + unescape(named[1])) in labels:
            continue
        labels.add(label)
        if is_password(label):
            rest = source.data[named.end() :]
            if not _SEPARATOR.search(rest) or _is_encoded(rest):
                return None
            # In JSON a quote ends the password, and the usual redaction finds it.
            source = source if named[2] else source._replace(whole=source.prefix)
            names = _LATER_NAME.findall(unescape(rest)) if named[2] else []
            later = frozenset(source.prefix + name for name in names)
            return _Cut(source, unescape(source.data[: named.start()]), frozenset(labels), later)
    return None


def _is_encoded(rest: bytes) -> bool:
    """Whether an encoder could have written this value and the pairs after it."""
    value, *pieces = rest.split(b"&")
    pairs = (piece.partition(b"=") for piece in pieces if piece)
    return not _UNENCODED.search(value) and all(
        equals and not is_code(unescape(name)) and not _UNENCODED.search(name + b"&" + text)
        for name, equals, text in pairs
    )
