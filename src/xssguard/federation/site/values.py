"""A site's rows as distinct values: the unit that differential privacy protects.

Once a value is taken from its row, what becomes of it depends on that value alone. So it changes
no other value's gradient, and stays on its side of the split however the data set grows.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from xssguard.alerts.redaction import code_in, redact
from xssguard.inputs.extract import extract_marked
from xssguard.learn.adversary.samples import transform_benign
from xssguard.learn.data.requests import to_request
from xssguard.learn.data.splits import deduplicate, folded_form
from xssguard.learn.data.stored import to_bytes
from xssguard.learn.training.damage import damaged_attacks
from xssguard.learn.training.examples import Encoded, Example, encode, to_examples
from xssguard.limits import Limits
from xssguard.records.rows import Row

HELD_OUT_SHARE = 0.15
# The parsers settle most attacks. Those must not crowd out the network's own cases.
_CONCLUSIVE_SHARE = 0.125
_MOST_WINDOWS = 4


class Value(NamedTuple):
    clean: Example
    variant: Example | None


@dataclass(frozen=True)
class SiteData:
    training: list[Value]
    held_out: list[Encoded]


def prepare_site_data(rows: Iterable[Row]) -> SiteData:
    data = SiteData([], [])
    values = (value for row in rows if not row.doubtful for value in values_of(row))
    for row in deduplicate(values):
        digest = hashlib.sha256(to_bytes(folded_form(row))).digest()
        side, luck, seed = (int.from_bytes(digest[at : at + 4]) for at in (0, 4, 8))
        encoded = encode(row)
        if side < HELD_OUT_SHARE * 2**32:
            data.held_out.append(encoded)
        elif encoded.conclusive and luck >= _CONCLUSIVE_SHARE * 2**32:
            continue
        elif clean := to_example(encoded):
            data.training.append(Value(clean, _variant(row, seed)))
    return data


def values_of(row: Row) -> Iterator[Row]:
    """A request gives each open field that the gate does not pass, redacted, under its label.

    Choosing an attack's likeliest field would let one value displace another, and break the bound.
    """
    if (request := to_request(row)) is None:
        yield row
        return
    fields = [field for field in extract_marked(request, Limits()).fields if not field.privacy]
    texts = {t: None for f in fields for t in (code_in(f.text) if f.joined else [f.text])}
    values = (replace(row, raw=None, kind="value", text=text) for text in texts)
    kept = (value for value in values if encode(value).windows)
    yield from (replace(value, text=redact(value.text)) for value in kept)


def to_example(encoded: Encoded) -> Example | None:
    """One example for the whole value, which is judged by its highest window, as when served."""
    windows = [window for example in to_examples([encoded]) for window in example.windows]
    with_signs_first = sorted(windows, key=lambda window: not window[1])
    return Example(tuple(with_signs_first[:_MOST_WINDOWS]), encoded.label) if windows else None


def _variant(row: Row, seed: int) -> Example | None:
    variants = damaged_attacks([row], (), 1, seed) if row.label else transform_benign([row], seed)
    variant = next(variants, None)
    return to_example(encode(variant)) if variant else None
