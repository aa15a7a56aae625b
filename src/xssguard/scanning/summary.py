"""The totals of a scan, in bounded memory."""

from collections import Counter

from xssguard.captures.records import WHOLE_FILE
from xssguard.scanning.explaining import describe_gap, exit_code
from xssguard.scanning.judging import Outcome
from xssguard.terminal import Terminal, counted

MAX_KEYS = 10_000
MAX_PROBLEMS = 20
_TOP = 10


class Ranking:
    """Counts by key. When it is full the rarer half goes, and counts become lower bounds."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.is_exact = True

    def add(self, key: str | None) -> None:
        if key is None:
            return
        if key not in self.counts and len(self.counts) >= MAX_KEYS:
            self.counts = Counter(dict(self.counts.most_common(MAX_KEYS // 2)))
            self.is_exact = False
        self.counts[key] += 1


class Summary:
    def __init__(self, files: int) -> None:
        self.files = files
        self.records = self.flagged = self.unread_lines = self.unread_files = self.with_gaps = 0
        self.pages = self.unread_pages = self.holes = 0
        self.is_finished = False
        self.kinds: Counter[str] = Counter()
        self.lacks: dict[str, tuple[str, ...]] = {}
        self.rankings = {"route": Ranking(), "field": Ranking(), "sender": Ranking()}
        self.problems: list[tuple[str, int, str]] = []
        self._line_problems = 0

    def add(self, outcome: Outcome) -> None:
        if outcome.kind or outcome.findings:
            self.records += outcome.records
        if outcome.kind:
            self.kinds[outcome.kind] += outcome.records
        if outcome.lacks is not None and outcome.lacks != self.lacks.get(outcome.kind):
            so_far = self.lacks.get(outcome.kind, outcome.lacks)
            self.lacks[outcome.kind] = tuple(part for part in so_far if part in outcome.lacks)
        if outcome.findings:
            self.flagged += 1
            self.rankings["route"].add(outcome.route)
            self.rankings["sender"].add(outcome.sender)
            for field in dict.fromkeys(finding.field for finding in outcome.findings):
                self.rankings["field"].add(field)
        if outcome.unread and outcome.line == WHOLE_FILE:
            self.unread_files += 1
            self.problems.append((outcome.file, WHOLE_FILE, f"not read: {outcome.unread}"))
        elif outcome.unread:
            self.unread_lines += 1
            self._note(outcome, f"could not be read: {outcome.unread}")
        if outcome.gaps:
            self.with_gaps += 1
            self._note(outcome, f"not fully inspected: {describe_gap(outcome.gaps[0])}")

    def _note(self, outcome: Outcome, problem: str) -> None:
        self._line_problems += 1
        if self._line_problems <= MAX_PROBLEMS:
            self.problems.append((outcome.file, outcome.line, problem))

    @property
    def is_complete(self) -> bool:
        return self.is_finished and not (self.unread_lines or self.unread_files or self.with_gaps)

    @property
    def exit_code(self) -> int:
        return exit_code(self.flagged + self.holes > 0, self.is_complete)

    def print_problems(self, terminal: Terminal) -> None:
        for file, line, problem in self.problems:
            terminal.line(
                ("xssguard: ", "yellow"), f"{file}:{line}: " if line else f"{file}: ", problem
            )
        if self._line_problems > MAX_PROBLEMS:
            terminal.line(f"xssguard: and {self._line_problems - MAX_PROBLEMS:,} more like these")

    def print(self, terminal: Terminal) -> None:
        for title, ranking in self.rankings.items():
            if ranking.counts:
                terminal.line((f"By {title}" + ("" if ranking.is_exact else " (at least)"), "bold"))
                for key, count in ranking.counts.most_common(_TOP):
                    terminal.line(f"{count:>8,}  {key}")
                if len(ranking.counts) > _TOP:
                    terminal.line((f"{'':>8}  and {len(ranking.counts) - _TOP:,} more", "dim"))
        if self.kinds:
            terminal.line(("Read as", "bold"))
        for kind, count in sorted(self.kinds.items(), key=lambda each: (-each[1], each[0])):
            lacks = ", ".join(self.lacks.get(kind, ()))
            terminal.line(f"{count:>8,}  {kind}", (lacks and f"; does not record {lacks}", "dim"))
        terminal.line()
        terminal.line((self._last_word(), "bold"))

    def _last_word(self) -> str:
        totals = [f"{self.flagged:,} flagged", f"{counted(self.unread_lines, 'line')} unread"]
        if self.unread_files:
            totals.append(f"{counted(self.unread_files, 'file')} not read in full")
        if self.with_gaps:
            totals.append(f"{counted(self.with_gaps, 'record')} not fully inspected")
        if self.pages:
            totals.append(f"{counted(self.holes, 'hole')} in {counted(self.pages, 'page')}")
        if self.unread_pages:
            totals.append(f"{counted(self.unread_pages, 'page')} not searched in full")
        verb = "Scanned" if self.is_finished else "Stopped after"
        scope = f"{counted(self.records, 'record')} in {counted(self.files, 'file')}"
        return f"{verb} {scope}: {', '.join(totals)}."
