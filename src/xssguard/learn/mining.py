"""YARA rules from a labelled set: pairs of words that many attacks hold, and no benign row."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import NamedTuple

import yara_x

from xssguard.detect.model.graphs import EVERY_WORD
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.data.requests import extract_row
from xssguard.learn.data.splits import deduplicate
from xssguard.learn.models.ontology import load_ontology
from xssguard.limits import Budget, OutOfWorkError
from xssguard.records.rows import Row
from xssguard.text.decoding import iter_readings
from xssguard.text.windows import to_classes
from xssguard.text.words import split_window

# One word of each rule must be in one of these classes of the ontology.
_DANGEROUS = {"ScriptHost", "Sink", "Secret", "Decoder"}
_MOST_WORDS = 200
# A name with a mark of markup or script. A bare name is too often prose.
_CODE_WORD = re.compile(r"(?=.*\W)(</?|\.|)([a-z][a-z0_]{0,23})([=(:]?)")

Pair = tuple[str, str]


class MinedRule(NamedTuple):
    """`attacks` counts the rows that the rule matches, and `new` those that no earlier one does."""

    words: Pair
    attacks: int
    new: int


class Mined(NamedTuple):
    """The rules, and how many rows of each label they were mined from."""

    rules: list[MinedRule]
    attacks: int
    benign: int


def readings_of(row: Row) -> Iterator[str]:
    """The texts that a guard would match rules against."""
    fields, _, work = extract_row(row)
    texts = [field.text for field in fields if not field.has_secret_name]
    budget = Budget(work)
    with suppress(OutOfWorkError):
        for text in texts:
            yield from (reading.text for reading in iter_readings(text, budget))


def mine_rules(
    rows: Iterable[Row], generated: int, fewest_attacks: int = 5, most_rules: int = 30
) -> Mined:
    """Most sets lack honest markup and code, so `generated` hard benign rows join them."""
    sure = [row for row in rows if not row.doubtful]
    attacks = deduplicate(row for row in sure if row.label)
    benign = [*(row for row in sure if not row.label), *benign_rows(generated, seed=0)]
    pairs = _telling_pairs(_frequent_words(attacks, fewest_attacks), attacks, benign)
    return Mined(_cover(pairs, fewest_attacks, most_rules), len(attacks), len(benign))


def _telling_pairs(words: list[str], attacks: list[Row], benign: list[Row]) -> list[set[Pair]]:
    """For each attack, the pairs in one of its readings that are in no benign row's."""
    classes_of = load_ontology().schema.classes_of
    dangerous = {word for word in words if _DANGEROUS.intersection(classes_of(word))}
    # YARA itself finds the words, so the counts are those that the rules will give.
    source = "".join(
        f"rule w{number} {{ strings: $a = {_pattern(word)} condition: $a }}\n"
        for number, word in enumerate(words)
    )
    scanner = yara_x.Scanner(yara_x.compile(source))

    def pairs_in(row: Row) -> set[Pair]:
        pairs: set[Pair] = set()
        for text in readings_of(row):
            hits = scanner.scan(text.encode("utf-8", "replace")).matching_rules
            pairs.update(combinations(sorted(words[int(hit.identifier[1:])] for hit in hits), 2))
        return {pair for pair in pairs if dangerous.intersection(pair)}

    honest = {pair for row in benign for pair in pairs_in(row)}
    return [pairs_in(row) - honest for row in attacks]


def _cover(unmatched: list[set[Pair]], fewest_attacks: int, most_rules: int) -> list[MinedRule]:
    """Each rule in turn is the pair that matches the most attacks that are still unmatched."""
    totals = Counter(pair for pairs in unmatched for pair in pairs)
    counts, rules = totals.copy(), list[MinedRule]()
    while counts and len(rules) < most_rules:
        best = min(counts, key=lambda pair: (-counts[pair], pair))
        if counts[best] < fewest_attacks:
            break
        rules.append(MinedRule(best, totals[best], counts[best]))
        counts.subtract(pair for pairs in unmatched if best in pairs for pair in pairs)
        unmatched = [pairs for pairs in unmatched if best not in pairs]
    return rules


def _frequent_words(attacks: Sequence[Row], fewest: int) -> list[str]:
    counts: Counter[str] = Counter()
    for row in attacks:
        counts.update(
            {word for text in readings_of(row) for word in split_window(to_classes(text))}
        )
    classes_of = load_ontology().schema.classes_of
    words = [
        word
        for word, count in counts.items()
        if count >= fewest and _CODE_WORD.fullmatch(word) and classes_of(word) != (EVERY_WORD,)
    ]
    return sorted(words, key=lambda word: (-counts[word], word))[:_MOST_WORDS]


def _pattern(word: str) -> str:
    """Only a `_CODE_WORD` gets here, so no text of a row can end the pattern."""
    match = _CODE_WORD.fullmatch(word)
    assert match
    before = {"": r"\b", ".": r"\.", "<": "<", "</": r"<\/"}[match[1]]
    after = {"": r"\b", ":": ":", "=": r"\s{0,32}=", "(": r"\s{0,32}\("}[match[3]]
    return f"/{before}{match[2].replace('0', '[0-9]{1,32}')}{after}/ nocase"


def to_yara(rules: Sequence[MinedRule]) -> str:
    parts = [
        "// Written by `xssguard mine`. Try the rules on your logs before they block anyone.\n"
    ]
    for number, ((first, second), attacks, _) in enumerate(rules, 1):
        name = "_".join(word.strip("</.=(:") for word in (first, second))
        parts.append(
            f"rule mined_{number}_{name}\n{{\n"
            f'    meta:\n        description = "holds both {first} and {second}"\n'
            f"        attacks = {attacks}\n"
            f"    strings:\n        $first = {_pattern(first)}\n"
            f"        $second = {_pattern(second)}\n"
            "    condition:\n        all of them\n}\n"
        )
    return "\n".join(parts)
