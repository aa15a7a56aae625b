"""Print what `tune` wrote, which verdicts change, and what stays refused."""

from collections import Counter
from pathlib import Path

from xssguard.terminal import Terminal, counted
from xssguard.tuning.cases import Need
from xssguard.tuning.explaining import evidence
from xssguard.tuning.reading import Label, Raised, Routeless, Sample, Unread
from xssguard.tuning.running import Result
from xssguard.tuning.support import network_of

MOST_LISTED = 50
_HEADING = "bold"


def report(result: Result, out: Path) -> None:
    terminal, counts = Terminal(), result.traffic.counts
    kinds = {Sample: "request", Raised: "alert", Label: "label"}
    read = ", ".join(counted(counts[kind], noun) for kind, noun in kinds.items() if counts[kind])
    terminal.line(f"Read {read}; {len(result.traffic.cases):,} flagged.")
    _print_entries(result, out, terminal)
    _print_changes(result, terminal)
    _print_refused(result, terminal)
    _print_notes(result, Terminal(stderr=True))


def _print_entries(result: Result, out: Path, terminal: Terminal) -> None:
    entries = result.decision.entries
    terminal.line()
    terminal.line((f"Written to {out}:" if entries else f"Nothing to add to {out}.", _HEADING))
    for entry in entries:
        terminal.line(f"  {entry.template}  {entry.subject} = {entry.choice}")
        terminal.line((f"    {evidence(entry, result.support)}", "dim"))


def _print_changes(result: Result, terminal: Terminal) -> None:
    lines = [
        f"  {before} -> {after}  {route}  {counted(len(found), 'request')}, first at {found[0]}"
        for (before, after, route), found in sorted(result.changes.items())
    ]
    route_of: dict[Need, str] = {
        claim.need: entry.template.path
        for entry in result.decision.entries
        for claim in entry.claims
    }
    cleared = Counter(
        route_of[case.needs[0]]
        for case in result.traffic.cases
        if case.incident and case.needs and all(need in route_of for need in case.needs)
    )
    lines += (
        f"  may now pass  {route}  {counted(number, 'alert')}, going by the excerpts"
        for route, number in sorted(cleared.items())
    )
    terminal.line()
    terminal.line(("Verdicts that change:" if lines else "No verdict changes.", _HEADING))
    for line in lines:
        terminal.line(line)


def _print_refused(result: Result, terminal: Terminal) -> None:
    if not (refused := result.decision.refused):
        return
    terminal.line()
    terminal.line(("Not freed:", _HEADING))
    for route, subject, cause, cases in refused[:MOST_LISTED]:
        where = f"{counted(len(cases), 'request')}, first at {cases[0].position}"
        terminal.line(f"  {route}  {subject}  {where}")
        terminal.line((f"    {cause}", "dim"))
    if rest := refused[MOST_LISTED:]:
        terminal.line(f"  and {len(rest):,} more, with no more requests than these")


def _print_notes(result: Result, terminal: Terminal) -> None:
    traffic = result.traffic
    for position, cause in traffic.unread:
        terminal.line(f"Not read: {position}: {cause}")
    if (rest := traffic.counts[Unread] - len(traffic.unread)) > 0:
        terminal.line(f"Not read: {rest:,} more")
    if number := traffic.counts[Routeless]:
        terminal.line(f"Left out: {counted(number, 'record')} with no route.")
    if others := traffic.other_hosts:
        names = ", ".join(host for host, _ in others.most_common(5))
        terminal.line(
            f"Left out: {counted(others.total(), 'request')} to other hosts, such as {names}. "
            "Name each of your own with --host."
        )
    proxies = result.guard.config.trusted_proxies
    networks = {network_of(case.sender, proxies) for case in traffic.cases} - {None}
    if result.decision.refused and not result.support.honest and len(networks) < 2:
        terminal.line(
            "The flagged requests come from one network at most. Behind a proxy, set "
            "trusted_proxies. If the traffic holds no attack, pass --honest."
        )
