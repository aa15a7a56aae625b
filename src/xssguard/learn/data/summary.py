"""What a data set holds, by source."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xssguard.learn.data.splits import folded_form
from xssguard.records.rows import Row


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """`attacks`, `benign` and `doubtful` add up to `rows`.

    `forms` counts different folded forms, `shared` the rows whose form is in another source
    too, and `disputed` those whose form has both labels.
    """

    rows: int
    attacks: int
    benign: int
    doubtful: int
    groups: int
    forms: int
    shared: int
    disputed: int


def summarise(rows: Sequence[Row]) -> tuple[Summary, dict[str, Summary]]:
    """The whole set, and each source."""
    folded = [(row, folded_form(row)) for row in rows]
    sources = Counter(form for _, form in {(row.source, form) for row, form in folded})
    labels = Counter(form for _, form in {(r.label, form) for r, form in folded if not r.doubtful})
    by_source = defaultdict(list)
    for row, form in folded:
        by_source[row.source].append((row, form))

    def count(part: Sequence[tuple[Row, str]]) -> Summary:
        return Summary(
            rows=len(part),
            attacks=sum(row.label == 1 and not row.doubtful for row, _ in part),
            benign=sum(row.label == 0 and not row.doubtful for row, _ in part),
            doubtful=sum(row.doubtful for row, _ in part),
            groups=len({row.group for row, _ in part if row.group}),
            forms=len({form for _, form in part}),
            shared=sum(sources[form] > 1 for _, form in part),
            disputed=sum(labels[form] > 1 for _, form in part),
        )

    return count(folded), {source: count(part) for source, part in by_source.items()}
