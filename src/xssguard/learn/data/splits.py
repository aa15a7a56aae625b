"""Remove near-copies, and split rows so that none is on both sides."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from xssguard.errors import InputError
from xssguard.learn.data.stored import to_bytes
from xssguard.records.rows import Row

PERCENT_LAYERS = 3
SPACES = re.compile(r"[\s+]+")
DIGITS = re.compile(r"\d+")


def fold(text: str) -> str:
    """Percent-decoded and lower-cased, with no whitespace or `+`, and each number as `0`."""
    for _ in range(PERCENT_LAYERS):
        # Bytes that are not UTF-8 stay distinct: GBK text would otherwise all fold together.
        text = unquote(text, errors="surrogateescape")
    return DIGITS.sub("0", SPACES.sub("", text.lower()))


def folded_form(row: Row) -> str:
    return fold(row.text if row.raw is None else row.raw.decode("utf-8", "surrogateescape"))


def deduplicate(rows: Iterable[Row]) -> list[Row]:
    """Keep the first row of each folded form, in order.

    A form with both labels is dropped altogether, as nothing says which is right. A doubtful
    row has no say in that, and is kept only if its form has no other kind of row.
    """
    first: dict[str, Row] = {}
    disputed = set()
    for row in rows:
        form = folded_form(row)
        kept = first.setdefault(form, row)
        if row.doubtful:
            continue
        if kept.doubtful:
            first[form] = row
        elif kept.label != row.label:
            disputed.add(form)
    return [row for form, row in first.items() if form not in disputed]


@dataclass(frozen=True, slots=True)
class Split:
    """`leaked` rows belonged to `held_out`, but have a folded form that `train` has too."""

    train: list[Row]
    held_out: list[Row]
    leaked: list[Row]


def split_at_random(rows: Iterable[Row], share: float = 0.2, seed: int = 0) -> Split:
    """Hold out about `share` of each label. Near-copies stay together."""
    rows = list(rows)
    forms = [folded_form(row) for row in rows]
    return _split(rows, forms, forms, share, seed)


def split_by_group(rows: Iterable[Row], share: float = 0.2, seed: int = 0) -> Split:
    """Hold out whole sites or families. Rows with no group are split at random."""
    rows = list(rows)
    forms = [folded_form(row) for row in rows]
    # No folded form holds a space, so a group cannot be mistaken for one.
    units = [f"group {r.group}" if r.group else form for r, form in zip(rows, forms, strict=True)]
    return _split(rows, forms, units, share, seed)


def split_by_source(rows: Iterable[Row], share: float = 0.2, seed: int = 0) -> Split:
    """Hold out whole sources."""
    rows = list(rows)
    return _split(rows, [folded_form(r) for r in rows], [r.source for r in rows], share, seed)


def _split(
    rows: Sequence[Row], forms: Sequence[str], units: Sequence[str], share: float, seed: int
) -> Split:
    if not 0 < share < 1:
        raise InputError(f"The held-out share must lie between 0 and 1, not {share}.")
    chosen = _choose_units(rows, units, share, seed)
    seen = {form for form, unit in zip(forms, units, strict=True) if unit not in chosen}
    split = Split([], [], [])
    for row, form, unit in zip(rows, forms, units, strict=True):
        if unit not in chosen:
            split.train.append(row)
        else:
            (split.leaked if form in seen else split.held_out).append(row)
    return split


def _choose_units(rows: Sequence[Row], units: Sequence[str], share: float, seed: int) -> set[str]:
    """Choose among attack-only, benign-only and mixed units apart, so both sides get both."""
    sizes = Counter(units)
    attacks = Counter(unit for unit, row in zip(units, rows, strict=True) if row.label)
    strata = defaultdict(list)
    for unit in sorted(sizes, key=lambda unit: _rank(unit, seed)):
        strata[attacks[unit] > 0, attacks[unit] < sizes[unit]].append(unit)
    chosen = {unit for stratum in strata.values() for unit in _fill(stratum, sizes, share)}
    return chosen or set(_fill(sorted(sizes, key=lambda unit: _rank(unit, seed)), sizes, share))


def _fill(units: Sequence[str], sizes: Counter[str], share: float) -> list[str]:
    """Take each unit that brings the total nearer to the share; never none, never all."""
    if len(units) < 2:
        return []
    wanted = share * sum(sizes[unit] for unit in units)
    taken = []
    for unit in units:
        if sizes[unit] < 2 * wanted:
            taken.append(unit)
            wanted -= sizes[unit]
    return taken[: len(units) - 1] or [min(units, key=sizes.__getitem__)]


def _rank(unit: str, seed: int) -> bytes:
    # A hash, not a shuffle: the order of the input files must not change the split.
    return hashlib.blake2b(to_bytes(f"{seed} {unit}"), digest_size=8).digest()
