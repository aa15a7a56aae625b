"""From scores of texts to scores of rows. A score above zero flags its row."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from xssguard.detect.operator.intelligence import Intelligence
from xssguard.detect.operator.list_files import parse_indicator
from xssguard.experiments.networks import Scores
from xssguard.experiments.texts import decode
from xssguard.guard import Guard
from xssguard.inputs.extract import extract
from xssguard.inputs.fields import Field
from xssguard.inputs.request import Request
from xssguard.learn.evaluation.outcomes import judge
from xssguard.limits import Budget, Limits
from xssguard.records.rows import Row
from xssguard.text.decoding import Reading
from xssguard.verdict import Finding, Place

TextScorer = Callable[[Sequence[str]], Scores]
Detector = Callable[[Sequence[Row]], Scores]

_CERTAIN = 100.0
_LOADED_HOST = re.compile(r"""src\s*=\s*["']?(?:https?:)?//([a-z0-9.-]+)""")


def by_field(score: TextScorer) -> Detector:
    """A request scores as its highest field. Each distinct text is scored once."""

    def detect(rows: Sequence[Row]) -> Scores:
        fields = [_texts(row) for row in rows]
        distinct = sorted({text for own in fields for text in own})
        scores = dict(zip(distinct, score(distinct).tolist(), strict=True))
        return np.array([max(scores[text] for text in own) for own in fields])

    return detect


def _texts(row: Row) -> list[str]:
    if row.raw is None:
        return [row.text]
    return [decode(field.text) for field in extract(Request.parse(row.raw), Limits()).fields]


def by_guard(guard: Guard) -> Detector:
    def detect(rows: Sequence[Row]) -> Scores:
        verdicts = (judge(guard, row) for row in rows)
        return np.array([v.score + (1 if v.is_attack else -1) for v in verdicts])

    return detect


def hostile_hosts(rows: Sequence[Row]) -> list[str]:
    """A stand-in for a published list: hosts that attacks load from, and no benign row names."""
    loaded = {host for r in rows if r.label for host in _LOADED_HOST.findall(r.text.lower())}
    honest = "\n".join(row.text.lower() for row in rows if not row.label)
    hosts = []
    for host in sorted(loaded):
        with suppress(ValueError):
            if parse_indicator(host) and host.removeprefix("www.") not in honest:
                hosts.append(host)
    return hosts


def with_lists(score: TextScorer, hosts: Sequence[str]) -> TextScorer:
    """DR-GAT's eq. 1: the greater of the model's probability and a list's hit."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "hosts.txt")
        path.write_text("\n".join(["# hosts", *hosts]), "utf-8")
        lists = Intelligence([path])

    def is_listed(text: str) -> bool:
        findings: list[Finding] = []
        fields = [(Field(Place.VALUE, "", text), [Reading(text)])]
        lists.find(fields, Budget(Limits().work_for(len(text))), findings)
        return bool(findings)

    return lambda texts: np.where([is_listed(text) for text in texts], _CERTAIN, score(texts))
