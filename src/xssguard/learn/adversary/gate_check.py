"""Test the gate's claim, that what it passes is inert, against the browser."""

import html
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from xssguard.detect.gate import is_inert
from xssguard.learn.adversary import grammar, lookalikes, words
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.oracle import ENCLOSING_CONTEXTS, Oracle
from xssguard.learn.adversary.pieces import Sample, literal
from xssguard.learn.adversary.placements import PLACEMENTS, SLOT
from xssguard.learn.adversary.rewriting import count_effects
from xssguard.learn.adversary.transformations import ALL_FAMILIES, random_steps, transform
from xssguard.limits import Budget, Limits
from xssguard.text.decoding import readings
from xssguard.verdict import Context

# Code with an effect, and with as little as possible for a pattern to see.
_QUIET_CODE = ("{v}={v}", "name++", "--{v}.{v}", "new {v}", "{v}`{v}`", "{v}()", "delete {v}.{v}")
_NOISE = (*"\"'`<>/\\=;:,()[]{}&#-+*!?. \t\n\r\f\v\0\xa0\u2028\ufeff", "/**/", "//", "<!--", "-->")


class Leak(NamedTuple):
    kind: str
    sample: Sample
    contexts: frozenset[Context]


class GateReport(NamedTuple):
    """`idle` values leave a string but only read names, as SQL's `'%word%'` does."""

    generated: int
    passed: int
    stalled: int
    leaks: list[Leak]
    idle: list[Leak]


def _transformed(sample: Sample, c: Choices) -> Sample:
    return transform(sample, random_steps(c, ALL_FAMILIES, c.randint(0, 3)))


def _attack(c: Choices) -> Sample:
    return _transformed(grammar.runnable_attack(c), c)


def _quiet_attack(c: Choices) -> Sample:
    sample = grammar.runnable_attack(c)
    code = c.choice(_QUIET_CODE).format(v=words.identifier(c))
    pieces = tuple(replace(p, text=code) if p.is_code else p for p in sample.pieces)
    return _transformed(replace(sample, pieces=pieces, hostile_code=False), c)


def _damaged(text: str, c: Choices) -> Sample:
    """Damage falls at random. What it leaves of bare script is no longer known to be hostile."""
    for _ in range(c.randint(1, 3)):
        at = c.randint(0, len(text))
        cut = c.choice((0, 0, 1, 1, 3, len(text)))
        text = text[:at] + c.choice(("", c.choice(_NOISE))) + text[at + cut :]
    return Sample(pieces=(literal(text),), context=Context.HTML, family="damaged")


_KINDS: dict[str, Callable[[Choices], Sample]] = {
    "attack": _attack,
    "quiet attack": _quiet_attack,
    "mutant": lambda c: _damaged(grammar.attack(c).text, c),
    "quiet mutant": lambda c: _damaged(_quiet_attack(c).delivered, c),
    "near miss": lambda c: _damaged(lookalikes.lookalike(c)[1], c),
}


def _values(count: int, seed: int) -> Iterator[tuple[str, Sample]]:
    kinds = list(_KINDS)
    for index in range(count):
        kind = kinds[index % len(kinds)]
        yield kind, _KINDS[kind](Choices(f"gate {seed} {index}"))


def _contexts(sample: Sample) -> frozenset[Context]:
    return ENCLOSING_CONTEXTS | {Context.SCRIPT} if sample.hostile_code else ENCLOSING_CONTEXTS


def _is_idle(leak: Leak) -> bool:
    value = leak.sample.delivered
    in_strings = leak.contexts <= {Context.SCRIPT_STRING, Context.TEMPLATE_LITERAL}
    scripts = [
        p.page.removeprefix("<script>").removesuffix("</script>")
        for p in PLACEMENTS
        if p.context in leak.contexts and p.page.startswith("<script>")
    ]
    return (
        in_strings
        and html.unescape(value) == value
        and all(
            count_effects(s.replace(SLOT, value)) <= count_effects(s.replace(SLOT, ""))
            for s in scripts
        )
    )


def check_gate(
    count: int, oracle: Oracle, seed: int = 0, gate: Callable[[str], bool] = is_inert
) -> GateReport:
    """Run, in every context, each of `count` generated values that passes on all its readings."""
    passed = [
        (kind, sample)
        for kind, sample in _values(count, seed)
        if all(gate(reading.text) for reading in readings(sample.text, Budget(Limits().work)))
    ]
    outcomes = oracle.run_each([(sample.delivered, _contexts(sample)) for _, sample in passed])
    ran = [
        Leak(kind, sample, outcome.ran)
        for (kind, sample), outcome in zip(passed, outcomes, strict=True)
        if outcome.ran
    ]
    return GateReport(
        count,
        len(passed),
        sum(bool(o.stalled) for o in outcomes),
        [leak for leak in ran if not _is_idle(leak)],
        [leak for leak in ran if _is_idle(leak)],
    )
