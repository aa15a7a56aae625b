"""Put entries among a file's routes, so that nothing else about any request changes.

A route takes nothing from the route that it overrides. So a new one starts as a copy of that route,
and of each conditional one before it.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from xssguard.policy.field_types import FieldType, Selector
from xssguard.policy.paths import PathPattern
from xssguard.tuning.cases import LADDER, LIMIT, rank
from xssguard.tuning.deciding import Entry
from xssguard.tuning.folding import covers, overlap
from xssguard.tuning.selectors import ANY_METHOD, Open, Segments, Template

Table = dict[str, Any]


@dataclass(slots=True, eq=False)
class Draft:
    """A route as TOML holds it. `index` is its place in the user's file, if it is there."""

    table: Table
    index: int | None = None
    copied_from: str | None = None
    entries: list[Entry] = field(default_factory=list)
    pattern: PathPattern = field(init=False)
    segments: Segments = field(init=False)

    def __post_init__(self) -> None:
        self.pattern = PathPattern(self.table["path"])
        segments = (Open.SEGMENT if s is None else s for s in self.pattern.segments)
        self.segments = (*segments, *[Open.REST] * self.pattern.is_prefix)

    @property
    def methods(self) -> list[str]:
        return [method.upper() for method in self.table.get("methods", ())]

    def takes(self, method: str) -> bool:
        return not self.methods or method in self.methods


def place(document: Table, entries: list[Entry]) -> list[Draft]:
    """The file's routes and the new ones, in the order in which they are to be written."""
    drafts = [Draft(deepcopy(table), n) for n, table in enumerate(document.get("routes", ()))]
    for entry in entries:
        method, segments = entry.template
        rivals = [
            draft
            for draft in drafts
            if (method == ANY_METHOD or draft.takes(method))
            and overlap(segments, draft.segments) is not None
        ]
        parts = {segments: None}
        for rival in rivals:
            shared = [overlap(part, rival.segments) for part in parts]
            parts |= {part: None for part in shared if part is not None}
        chosen: list[Draft] = []
        for part in parts:
            chosen += (general := _drafts_for(Template(method, part), rivals))
            named = {m for rival in rivals for m in rival.methods if covers(rival.segments, part)}
            for each in sorted(named) if method == ANY_METHOD else ():
                chosen += _shielded(_drafts_for(Template(each, part), rivals), general, each)
        for draft in dict.fromkeys(chosen):
            if _apply(entry, draft.table, document):
                draft.entries.append(entry)
        new = [draft for draft in chosen if draft not in rivals]
        # A copy that gains nothing is still needed, if a new route would override its original.
        drafts += new if any(draft.entries for draft in new) else []
    return drafts


def _drafts_for(template: Template, rivals: list[Draft]) -> list[Draft]:
    """One for each route that can win a request to `template`, in the router's order."""
    method, segments = template
    covering = [r for r in rivals if r.takes(method) and covers(r.segments, segments)]
    covering.sort(key=lambda draft: ("when" not in draft.table, not draft.methods))
    covering.sort(key=lambda draft: draft.pattern.specificity(), reverse=True)
    own: Table = {"path": template.path} | ({} if method == ANY_METHOD else {"methods": [method]})
    found: list[Draft] = []
    for rival in covering:
        if any(draft.table.get("when") == rival.table.get("when") for draft in found):
            continue
        if rival.segments == segments and (rival.methods or method == ANY_METHOD):
            found.append(rival)
        else:
            table = own | deepcopy(rival.table) | own
            found.append(Draft(table, copied_from=rival.table["path"]))
        if "when" not in rival.table:
            return found
    return [*found, Draft(own)]


def _shielded(specific: list[Draft], general: list[Draft], method: str) -> list[Draft]:
    """A condition beats a method, so the method's own route needs each new condition too."""
    known = [draft.table.get("when") for draft in specific]
    last = specific[-1].table
    return specific + [
        Draft(deepcopy(last) | {"methods": [method], "when": when}, copied_from=last["path"])
        for draft in general
        if (when := draft.table.get("when")) not in known
    ]


def _apply(entry: Entry, route: Table, document: Table) -> bool:
    """False if the route allows as much already, or the operator has ruled the field out."""
    if not isinstance(entry.choice, FieldType):
        name = entry.subject.removeprefix(LIMIT)
        if route.get("limits", {}).get(name, 0) >= entry.choice:
            return False
        route.setdefault("limits", {})[name] = entry.choice
        return True
    # A route's own selectors come first, and within a table the most specific does.
    tables = [route.get("fields", {}), document.get("fields", {})]
    typed = [
        (Selector(pattern), FieldType(table[pattern]))
        for table in tables
        for pattern in sorted(table, key=lambda each: Selector(each).specificity, reverse=True)
    ]
    current = next((t for selector, t in typed if selector.matches(entry.subject)), None)
    if current and not _is_below(current, entry.choice):
        return False
    fields, own = route.setdefault("fields", {}), Selector(entry.subject)
    fields[entry.subject] = entry.choice.value
    for selector, field_type in typed:
        if own.matches(selector.pattern) and not _is_below(field_type, entry.choice):
            fields.setdefault(selector.pattern, field_type.value)
    return True


def _is_below(current: FieldType, choice: FieldType) -> bool:
    return current is FieldType.CODE or (current in LADDER and rank(current) < rank(choice))
