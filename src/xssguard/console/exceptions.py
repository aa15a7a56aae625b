"""The narrowest cures for a false alarm."""

import re
from collections.abc import Sequence
from datetime import date
from urllib.parse import unquote

import tomlkit

from xssguard.alerts.redaction import CUT, REDACTED
from xssguard.console.store.entries import text_of
from xssguard.detect.detector import assess_behind
from xssguard.limits import Budget, Limits
from xssguard.policy.issued import Cure, ExceptionCure, IssuedPolicy, TypeCure
from xssguard.records.alerts import Alert, AlertFinding
from xssguard.verdict import Context, FindingKind, Place

_ODD_SEGMENT = re.compile(r"[*{}<>%;/\\#?\ufffd]|^:|^\.{0,2}$")


class NoExceptionError(Exception):
    """Its message tells the operator why, and what to do instead."""


def route_of(alert: Alert) -> str:
    """The alert's own path, with a placeholder only where a segment was redacted."""
    if alert.channel in ("trace", "csp"):
        raise NoExceptionError(
            "A browser reported this, and exceptions apply only to requests. "
            "Change the page's code or its Content Security Policy."
        )
    if not alert.path or not alert.path.startswith("/") or alert.path.endswith(CUT):
        raise NoExceptionError("An exception needs a route, and this alert has no whole path.")
    parts = alert.path.removesuffix("/").split("/")[1:]
    segments = [unquote(part) for part in parts]
    if any(_ODD_SEGMENT.search(segment) or not segment.isprintable() for segment in segments):
        raise NoExceptionError(
            "Servers can read this path in several ways, so no exception ever applies to it."
        )
    return "/" + "/".join("{id}" if REDACTED in part else unquote(part) for part in parts)


def propose(
    alert: Alert, route: str, reason: str, expires: date, field_type: str, application: str | None
) -> list[Cure]:
    """A type for each field, or an exception for each context that would still be found."""
    if not alert.findings:
        setting = next((gap.setting for gap in alert.gaps if gap.setting), "on_gap")
        raise NoExceptionError(
            f"Nothing was found: part of the request went uninspected. See {setting}."
        )
    pairs = {(f.field, context): None for f in alert.findings for context in _contexts(f)}
    shared: dict[str, object] = {"route": route, "reason": reason, "application": application}
    if field_type:
        shared["type"] = field_type
        fields = dict.fromkeys(field for field, _ in pairs)
        return [TypeCure.model_validate(shared | {"field": field}) for field in fields]
    return [
        ExceptionCure.model_validate(
            shared | {"field": field, "context": context, "expires": expires}
        )
        for field, context in pairs
    ]


def to_toml(cures: Sequence[Cure]) -> str:
    """For one application's own file, so it names none."""
    policy = IssuedPolicy(cures=tuple(cures))
    routes = [each.model_dump(mode="json", exclude_defaults=True) for each in policy.routes]
    exceptions = [
        each.model_dump(mode="json", exclude_none=True, exclude={"application"})
        | {"expires": each.expires}
        for each in policy.exceptions
    ]
    tables = {"routes": routes, "exceptions": exceptions}
    return tomlkit.dumps({name: entries for name, entries in tables.items() if entries})


def _contexts(finding: AlertFinding) -> list[Context | None]:
    if finding.kind is FindingKind.LISTED_SENDER:
        raise NoExceptionError("The sender is on one of your lists. Take it off that list.")
    if finding.in_name:
        raise NoExceptionError("The finding is in a field's name, and names are always inspected.")
    is_unnamed = finding.field.endswith(":") or finding.place in (Place.VALUE, Place.PATH)
    if is_unnamed or finding.field in ("query", "form", "cookie", "header"):
        raise NoExceptionError("An exception needs a named field of a request.")
    # The sender chose the name, and a "*" in it would open every field that it matches.
    if (
        any(mark in finding.field for mark in ("*", REDACTED, CUT))
        or not finding.field.isprintable()
    ):
        raise NoExceptionError("This field's name cannot be copied into an exception safely.")
    if finding.kind is not FindingKind.XSS or finding.context is None:
        return [None]
    contexts = [finding.context]
    while (behind := context_behind(text_of(finding), frozenset(contexts))) is not None:
        contexts.append(behind)
    return [*contexts]


def context_behind(text: str, excused: frozenset[Context]) -> Context | None:
    behind = assess_behind(text, excused, Budget(Limits().work)).offence
    return behind.context if behind else None
