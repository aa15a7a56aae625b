"""A site's rows as distinct values: the unit that differential privacy protects.

Once a value is taken from its row, what becomes of it depends on that value alone. So it changes
no other value's part in a sum, and stays on its side of the split however the data set grows.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from xssguard.alerts.redaction import code_in, redact
from xssguard.federation.checks import bundled
from xssguard.inputs.extract import extract_marked
from xssguard.inputs.fields import Field
from xssguard.learn.adversary.samples import transform_benign
from xssguard.learn.data.importing.units import innermost, units_of
from xssguard.learn.data.requests import to_request
from xssguard.learn.data.splits import deduplicate, folded_form
from xssguard.learn.data.stored import to_bytes
from xssguard.learn.training.damage import damaged_attacks
from xssguard.learn.training.examples import Encoded, Example, encode, to_examples
from xssguard.limits import Limits
from xssguard.records.rows import Row
from xssguard.verdict import Place

HELD_OUT_SHARE = 0.15
# The parsers settle most attacks. Those must not crowd out the network's own cases.
_CONCLUSIVE_SHARE = 0.125
_MOST_WINDOWS = 4


@dataclass(frozen=True, slots=True)
class Distinct(Encoded):
    digest: str
    is_private: bool


class Value(NamedTuple):
    clean: Example
    variant: Example | None
    digest: str = ""


@dataclass(frozen=True)
class SiteData:
    """The hybrid uses `training` and `held_out`. Lessons use `passed`.

    `passed` holds the values that the bundled network sees and lets through. The site's own model
    would not do for that: it depends on the site's other values.
    """

    training: list[Value] = field(default_factory=list)
    held_out: list[Distinct] = field(default_factory=list)
    values: list[Distinct] = field(default_factory=list)
    passed: list[Distinct] = field(default_factory=list)


def prepare_site_data(rows: Iterable[Row], not_private: Iterable[Row] = ()) -> SiteData:
    """Of the rows that are `not_private`, only the attacks are taken to be so."""
    data, declared = SiteData(), list(_values_in(not_private))
    # No private row may dispute these: the sum that has no noise would show it.
    open_rows = deduplicate(row for row in declared if row.label)
    open_forms = set(map(folded_form, open_rows))
    private = (r for r in (*declared, *_values_in(rows)) if folded_form(r) not in open_forms)
    for row in (*open_rows, *deduplicate(private)):
        digest = _digest(row)
        side, luck, seed = (int.from_bytes(digest[at : at + 4]) for at in (0, 4, 8))
        encoded = encode(row)
        value = Distinct(
            row.label,
            row.source,
            encoded.windows,
            encoded.conclusive,
            digest.hex(),
            is_private=folded_form(row) not in open_forms,
        )
        data.values.append(value)
        if side < HELD_OUT_SHARE * 2**32:
            data.held_out.append(value)
        elif encoded.conclusive and luck >= _CONCLUSIVE_SHARE * 2**32:
            continue
        elif clean := to_example(encoded):
            data.training.append(Value(clean, _variant(row, seed), value.digest))
    seen = [value for value in data.values if value.windows]
    flags = bundled().flags(seen)
    data.passed.extend(value for value, flagged in zip(seen, flags, strict=True) if not flagged)
    return data


def values_of(row: Row) -> Iterator[Row]:
    """A request gives each open value that the gate does not pass, redacted, under its label.

    Choosing an attack's likeliest field would let one value displace another, and break the bound.
    """
    if (request := to_request(row)) is None:
        texts = innermost(row.text)
    else:
        fields = [field for field in extract_marked(request, Limits()).fields if not field.privacy]
        texts = [redact(text) for _, text in units_of(fields)]
    return (replace(row, raw=None, kind="value", text=text) for text in dict.fromkeys(texts))


def to_example(encoded: Encoded) -> Example | None:
    """One example for the whole value, which is judged by its highest window, as when served."""
    windows = [window for example in to_examples([encoded]) for window in example.windows]
    with_signs_first = sorted(windows, key=lambda window: not window[1])
    return Example(tuple(with_signs_first[:_MOST_WINDOWS]), encoded.label) if windows else None


def every_digest(rows: Iterable[Row]) -> Iterator[str]:
    """Reviewed or not, and both as stored and as a new import would cut and redact them."""
    for value in (value for row in rows for value in values_of(row)):
        # A row does not say whether it was a path, a whole body or a log line.
        as_path = (text for _, text in units_of([Field(Place.PATH, "", value.text)]))
        as_body = (text for code in code_in(value.text) for text in (code, *innermost(code)))
        for text in {value.text, *as_path, *as_body}:
            yield from (_digest(replace(value, text=form)).hex() for form in (text, redact(text)))


def _digest(value: Row) -> bytes:
    return hashlib.sha256(to_bytes(folded_form(value))).digest()[:16]


def _values_in(rows: Iterable[Row]) -> Iterator[Row]:
    return (value for row in rows if not row.doubtful for value in values_of(row))


def _variant(row: Row, seed: int) -> Example | None:
    variants = damaged_attacks([row], (), 1, seed) if row.label else transform_benign([row], seed)
    variant = next(variants, None)
    return to_example(encode(variant)) if variant else None
