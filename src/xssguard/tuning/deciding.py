"""From cases to the entries of a policy, and the list of what stays refused."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from xssguard.policy.field_types import FieldType, Selector
from xssguard.policy.paths import path_forms, split_path
from xssguard.tuning.cases import Case, Choice, Hole, Mark, Need, rank
from xssguard.tuning.folding import Folding, covers
from xssguard.tuning.selectors import (
    Open,
    Segments,
    Template,
    UnwritableError,
    template_of,
)
from xssguard.tuning.support import Claim, Support

# For a method and a subject, the routes that took it with nothing to flag.
Witnesses = Mapping[tuple[str, str], set[Segments]]


class Entry(NamedTuple):
    """`claims` are those that `choice` lets pass."""

    template: Template
    subject: str
    choice: Choice
    claims: list[Claim]


class Refused(NamedTuple):
    route: str
    subject: str
    cause: str
    cases: list[Case]


class Decision(NamedTuple):
    entries: list[Entry]
    refused: list[Refused]


def decide(
    cases: Sequence[Case],
    support: Support,
    witnesses: Witnesses,
    holes: Collection[Hole],
) -> Decision:
    """A field with a hole is never freed."""
    wanted: dict[tuple[str, str], dict[Segments, list[Claim]]] = defaultdict(dict)
    blocked: dict[tuple[str, str, str], list[Case]] = defaultdict(list)
    for case in cases:
        for need in case.needs:
            if not (templates := _templates(need)) or not need.cures:
                route = str(templates[0]) if templates else "(no route)"
                blocked[route, need.subject, need.obstacle or "no route can match it"].append(case)
                continue
            for template in templates:
                routes = wanted[template.method, need.subject]
                routes.setdefault(template.segments, []).append(
                    Claim(case, need, template.segments)
                )

    decision = Decision([], [Refused(*key, _distinct(found)) for key, found in blocked.items()])
    foldings = {
        key: Folding(routes, support.accepts, witnesses.get(key, set()))
        for key, routes in wanted.items()
    }
    known = (pair for folding in foldings.values() for pair in folding.names().items())
    names = dict(sorted(known, key=lambda pair: pair[1].count(Open.SEGMENT)))
    for (method, subject), folding in foldings.items():
        for group in folding.groups(names):
            templates, claims = [Template(method, route) for route in group.routes], group.claims
            has_hole = any(_concerns(hole, each, subject) for hole in holes for each in templates)
            if (choice := None if has_hole else _choose(claims, support)) is not None:
                cured = [claim for claim in claims if choice in claim.need.cures]
                decision.entries.extend(Entry(each, subject, choice, cured) for each in templates)
                claims = [claim for claim in claims if choice not in claim.need.cures]
            if claims:
                cause = "the page has a hole there" if has_hole else _why_not(claims, support)
                left = _distinct(claim.case for claim in claims)
                decision.refused.append(Refused(str(templates[0]), subject, cause, left))
    decision.entries.sort(
        key=lambda entry: (entry.template.path, str(entry.template), entry.subject)
    )
    decision.refused.sort(key=lambda refused: (-len(refused.cases), refused[:3]))
    return decision


def _choose(claims: list[Claim], support: Support) -> Choice | None:
    """Each step up needs support of its own, so attacks on a freed field cannot free it further."""
    options = sorted({cure for claim in claims for cure in claim.need.cures}, key=rank)
    chosen: Choice | None = None
    for at, option in enumerate(options):
        if not support.accepts([c for c in claims if chosen not in c.need.cures]):
            break
        cured = [claim for claim in claims if option in claim.need.cures]
        if support.accepts(cured) or at == len(options) - 1:
            chosen = option
    if chosen is FieldType.HTML:
        # The next document in a Markdown field will have a code block.
        as_markdown = [
            c for c in claims if c.need.is_markdown and FieldType.MARKDOWN in c.need.cures
        ]
        if support.accepts(as_markdown):
            return FieldType.MARKDOWN
    return chosen


def _why_not(claims: list[Claim], support: Support) -> str:
    if all(claim.case.mark is Mark.ATTACK for claim in claims):
        return "a reviewer marked it as an attack"
    if all(map(support.is_suspect, claims)):
        return "it looks like a probe, or its senders attacked elsewhere"
    narrowest = min((claim.need.cures[0] for claim in claims), key=rank)
    return (
        f"needs {narrowest}, with {support.senders(claims)} of the {support.many} senders for that"
        " (senders of one payload count as one)"
    )


def _templates(need: Need) -> list[Template]:
    methods, paths = need.endpoint
    with suppress(UnwritableError):
        return [*dict.fromkeys(template_of(method, path) for method in methods for path in paths)]
    return []


def _concerns(hole: Hole, template: Template, subject: str) -> bool:
    """A page that has a hole under one method is likely to have it under the others."""
    return Selector(subject).matches(hole.field) and any(
        covers(template.segments, tuple[str | Open, ...](split_path(form)))
        for form in path_forms(hole.path.encode()) or ()
    )


def _distinct(cases: Iterable[Case]) -> list[Case]:
    return [*dict.fromkeys(cases)]
