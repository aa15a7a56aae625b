"""Read the traffic once, and keep its requests on disk to judge them again."""

import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple, Self

from xssguard.alerts.describe import describe_echo
from xssguard.alerts.routes import with_placeholders
from xssguard.captures.records import Exchange
from xssguard.guard import Guard
from xssguard.inputs.extract import extract
from xssguard.policy.field_types import Selector
from xssguard.policy.paths import path_forms
from xssguard.records.alerts import AlertEcho
from xssguard.scanning.audit import Audit
from xssguard.tuning.cases import Case, Hole, Position
from xssguard.tuning.deciding import Witnesses
from xssguard.tuning.examining import Examiner
from xssguard.tuning.marks import join_marks
from xssguard.tuning.reading import (
    Elsewhere,
    Item,
    Judged,
    Label,
    Passed,
    Raised,
    Routeless,
    Sample,
    Unread,
)
from xssguard.tuning.selectors import Segments, UnwritableError, template_of
from xssguard.verdict import Action

MOST_UNREAD_SHOWN = 20


class Change(NamedTuple):
    before: Action
    after: Action
    route: str


class Traffic:
    """Memory grows only with what was flagged. The file has no name, and goes when this closes."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._kept = tempfile.TemporaryFile()  # noqa: SIM115
        self.cases: list[Case] = []
        self.holes: set[Hole] = set()
        self.counts: Counter[type[Item]] = Counter()
        self.other_hosts: Counter[str] = Counter()
        self.unread: list[Unread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._kept.close()

    def read(self, items: Iterable[Item], examiner: Examiner) -> None:
        captured: list[Case] = []
        alerts: dict[str, Case] = {}
        exported: list[Case] = []
        labels: list[Label] = []
        audit, is_flagged = Audit(self._guard), False
        for item in items:
            self.counts[type(item)] += item.records if isinstance(item, Routeless) else 1
            match item:
                case Passed(requests):
                    self.counts[Sample] += requests
                case Judged(sample, verdict, case):
                    self.counts[Sample] += 1
                    pickle.dump((sample, verdict.action), self._kept)
                    captured += [case] if case else []
                    is_flagged = case is not None
                    # Another process may have judged it, but later pages are searched here.
                    if verdict.action in (Action.ALLOW, Action.ALERT):
                        self._guard.remember(sample.request, verdict)
                case Exchange(request):
                    echoes = audit.search(item)
                    holes = (describe_echo(echo) for echo in echoes if echo.is_hole)
                    self._note_holes(request.raw_path.decode("utf-8", "replace"), holes)
                    if is_flagged:
                        captured[-1].escaped = tuple(e.field for e in echoes if not e.is_hole)
                case Raised(alert=alert) if alert.echoes:
                    self._note_holes(alert.path or "", alert.echoes)
                case Raised(position, alert, is_exported=True):
                    exported.append(examiner.examine_alert(position, alert))
                    exported[-1].mark = item.mark
                case Raised(position, alert):
                    # An alert may be delivered twice.
                    alerts.setdefault(alert.id, examiner.examine_alert(position, alert))
                case Elsewhere(host):
                    self.other_hosts[host] += 1
                case Label():
                    labels.append(item)
                case Unread() if len(self.unread) < MOST_UNREAD_SHOWN:
                    self.unread.append(item)
                case Unread() | Routeless() | Sample():
                    pass
        self.cases = join_marks([*captured, *alerts.values()], exported, labels)

    def _note_holes(self, path: str, holes: Iterable[AlertEcho]) -> None:
        self.holes.update(Hole(with_placeholders(h.source or path), h.field) for h in holes)

    def witnesses(self) -> Witnesses:
        """Anyone can send a harmless request to any path, so this is for honest traffic only."""
        wanted: dict[str, set[str]] = defaultdict(set)
        for need in (need for case in self.cases for need in case.needs if need.cures):
            for method in need.endpoint.methods:
                wanted[method].add(need.subject)
        found: dict[tuple[str, str], set[Segments]] = defaultdict(set)
        for (_, request, _), action in self._replay():
            if action is not Action.ALLOW or request.method not in wanted:
                continue
            fields = extract(request, self._guard.route(request).limits).fields
            labels = {field.label for field in fields}
            for subject in wanted[request.method]:
                if any(map(Selector(subject).matches, labels)):
                    with suppress(UnwritableError):
                        for path in path_forms(request.target) or ():
                            segments = template_of(request.method, path).segments
                            found[request.method, subject].add(segments)
        return found

    def changes(self, tuned: Guard) -> dict[Change, list[Position]]:
        """Every kept request is judged again, since a type can also refuse what passed before."""
        found: dict[Change, list[Position]] = defaultdict(list)
        for sample, before in self._replay():
            if (after := sample.judge(tuned).action) is not before:
                found[Change(before, after, tuned.route(sample.request).name)].append(
                    sample.position
                )
        return found

    def _replay(self) -> Iterator[tuple[Sample, Action]]:
        self._kept.seek(0)
        for _ in range(self.counts[Judged]):
            yield pickle.load(self._kept)
