"""The named sets of rows that a model is measured on. Values come decoded, and requests raw."""

import random
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from xssguard.experiments.domains import DOMAINS, domain_rows
from xssguard.experiments.sources import Sources
from xssguard.experiments.splits import Parts, balanced, split
from xssguard.experiments.texts import decoded, mutated
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.grammar import runnable_attack
from xssguard.learn.adversary.samples import attack_row
from xssguard.learn.adversary.transformations import (
    ALL_FAMILIES,
    HELD_OUT_FAMILIES,
    TRAINING_FAMILIES,
    random_steps,
    transform,
)
from xssguard.learn.data.splits import deduplicate, folded_form
from xssguard.records.rows import Row

# The bundled model has trained on none of these, so it can stand in the same tables.
UNSEEN_ATTACKS = ("mgm", "fwaf", "scanner-log-1book", "libinjection", "httpparams")
UNSEEN_BENIGN = ("article-html", "sms", "commonmark", "maths", "httpparams")
TRAFFIC = ("blazehttp", "browser-har", "api-clients", "apache-log")
FAMILIES = {"none": (), "trained": TRAINING_FAMILIES, "held-out": HELD_OUT_FAMILIES} | {
    family: (family,) for family in ALL_FAMILIES
}
# The sets that are a trial's own rows, and so are never sampled again.
OWN_PARTS = {"split": "test", "validation": "validation"}
_PLAIN = (*OWN_PARTS, "unseen", "requests", "traffic")
_ARGUMENTS = {"mutated": FAMILIES.keys(), "generated": FAMILIES.keys(), "domain": DOMAINS.keys()}
_MUTATION_STEPS = 2


def check_set_name(name: str) -> None:
    kind, _, argument = name.partition(":")
    if kind in _ARGUMENTS and argument not in _ARGUMENTS[kind]:
        raise ValueError(f"after {kind}: comes one of {', '.join(_ARGUMENTS[kind])}")
    if not (name in _PLAIN or kind in _ARGUMENTS or re.fullmatch(r"source:[\w.-]+", name)):
        known = (*_PLAIN, *(f"{kind}:NAME" for kind in ("source", *_ARGUMENTS)))
        raise ValueError(f"there is no set named {name!r}. Use: {', '.join(known)}")


class Cases:
    """For models trained on the `training` sources. No sample depends on a trial's seed."""

    def __init__(self, sources: Sources, training: Sequence[str]) -> None:
        self._sources = sources
        self.parts: Parts = split(decoded(row) for name in training for row in sources.values(name))
        self._built: dict[tuple[str, int], list[Row]] = {}

    def sample(self, name: str, most: int) -> list[Row]:
        """At most `most` rows of each label."""
        if (name, most) not in self._built:
            self._built[name, most] = self._build(name, most)
        return self._built[name, most]

    def _build(self, name: str, most: int) -> list[Row]:
        kind, _, argument = name.partition(":")
        match kind:
            case "unseen":
                return self._unseen(UNSEEN_ATTACKS, 1, most) + self._unseen(UNSEEN_BENIGN, 0, most)
            case "source":
                return self._unseen([argument], 1, most) + self._unseen([argument], 0, most)
            case "requests" | "traffic":
                names = TRAFFIC if kind == "traffic" else TRAFFIC[:1]
                rows = [row for source in names for row in self._sources.requests(source)]
                chosen = _shuffled(rows, 1)[:most] + _shuffled(rows, 0)[:most]
                return random.Random(0).sample(chosen, len(chosen))
            case "mutated":
                tests = balanced(self.parts.test, 2 * most, seed=0)
                return mutated(tests, FAMILIES[argument], _MUTATION_STEPS, "test")
            case "generated":
                return [_generated(index, FAMILIES[argument]) for index in range(most)]
            case _:
                attacks = [row.text for row in self.parts.test if row.label]
                return domain_rows(self._sources, argument, attacks, most)

    @cached_property
    def _known_forms(self) -> set[str]:
        return {folded_form(row) for row in (*self.parts.train, *self.parts.validation)}

    def _unseen(self, names: Sequence[str], label: int, most: int) -> list[Row]:
        """As many from each source. The lists copy one another, so known forms are left out."""
        rows: list[Row] = []
        for name in names:
            distinct = deduplicate(map(decoded, _shuffled(self._sources.values(name), label)))
            fresh = [row for row in distinct if folded_form(row) not in self._known_forms]
            rows += fresh[: max(1, most // len(names))]
        return rows


def _shuffled(rows: Iterable[Row], label: int) -> list[Row]:
    own = [row for row in rows if row.label == label]
    random.Random(0).shuffle(own)
    return own


def _generated(index: int, families: Sequence[str]) -> Row:
    c = Choices(f"experiment {index}")
    attack = runnable_attack(c)
    return decoded(attack_row(transform(attack, random_steps(c, families, _MUTATION_STEPS))))
