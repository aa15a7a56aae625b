"""The families of mutation and obfuscation. Each has a form for attacks and one for benign text."""

import html
import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xssguard.learn.adversary import encodings, mutations, rewriting, words
from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.encodings import ENCODINGS
from xssguard.learn.adversary.mutations import Mutation, in_code
from xssguard.learn.adversary.pieces import Sample, literal

OnAttack = Callable[[Sample, Choices], Sample]
OnText = Callable[[str, Choices], str]

_WORD = re.compile(r"[^\W\d_]{2,}")


@dataclass(frozen=True, slots=True)
class Family:
    on_attack: OnAttack
    on_text: OnText
    held_out: bool = False


class Step(NamedTuple):
    family: str
    seed: int


def _pieces(mutation: Mutation) -> OnAttack:
    return lambda sample, c: replace(sample, pieces=tuple(mutation(sample, c)))


def _encoded(choose: Callable[[Choices], Sequence[str]]) -> Family:
    """Layers that the application undoes. The sample records them, outermost first."""

    def on_attack(sample: Sample, c: Choices) -> Sample:
        for name in choose(c):
            text = ENCODINGS[name].encode(sample.text, c)
            if text != sample.text:
                sample = replace(sample, pieces=(literal(text),), decoding=(name, *sample.decoding))
        return sample

    def on_text(text: str, c: Choices) -> str:
        for name in choose(c):
            text = ENCODINGS[name].encode(text, c)
        return text

    return Family(on_attack, on_text)


def _in_words(encode: OnText) -> OnText:
    return lambda text, c: _WORD.sub(lambda m: encode(m[0], c) if c.chance(0.4) else m[0], text)


def _at_spaces(*fillers: str) -> OnText:
    def on_text(text: str, c: Choices) -> str:
        def fill(found: re.Match[str]) -> str:
            return c.choice(fillers).format(w=words.word(c)) if c.chance(0.4) else found[0]

        return re.sub(" |$", fill, text)

    return on_text


def _enclosed(*forms: str) -> OnText:
    """`{t}` is the text, `{h}` the text escaped for HTML, and `{s}` a string that holds it."""
    return lambda text, c: c.choice(forms).format(
        t=text,
        h=html.escape(text),
        # A word straight after the quote keeps the string from parsing as a break-out.
        s=json.dumps(f"{c.choice(words.NOUNS)} {text}"),
        w=c.choice(words.NOUNS),
        n=words.number(c),
        p=words.prose(c),
    )


# In the order of application: from the code outwards, so that each layer still finds its pieces.
FAMILIES = {
    "control-flow": Family(
        _pieces(in_code(rewriting.wrap_in_control_flow)),
        _enclosed("(function () {{ return {s}; }})()", "switch ({w}) {{ default: label = {s} }}"),
        held_out=True,
    ),
    "radix-names": Family(
        _pieces(in_code(rewriting.number_names)),
        _enclosed("{t} ({n}).toString(16)", "id = {w}.toString(36) + {s}"),
        held_out=True,
    ),
    "computed-names": Family(
        _pieces(in_code(rewriting.compute_names)),
        _enclosed("labels[{w} + {n}] = {s}", "[{s}, {w}].join(sep)", "rows[i][{n}].concat({s})"),
    ),
    "name-escapes": Family(_pieces(in_code(rewriting.escape_names)), _in_words(encodings.escapes)),
    "comments": Family(
        _pieces(mutations.comments), _at_spaces(" /* {w} */ ", "/**/", " <!-- {w} --> ")
    ),
    "unicode-spaces": Family(
        _pieces(in_code(rewriting.space_out_unusually)),
        _at_spaces("\u00a0", "\u2003", "\u3000", "\u2028", "\ufeff "),
        held_out=True,
    ),
    "whitespace": Family(_pieces(mutations.whitespace), _at_spaces("\t", "\n", "\r\n", "  ", "\f")),
    "case": Family(_pieces(mutations.case), mutations.vary_case),
    "padding": Family(_pieces(mutations.padding), _enclosed("{p} {t}", "{t} {p}", "{p} {t} {p}")),
    "decoy-attributes": Family(
        _pieces(mutations.decoy_attributes),
        _enclosed('<span data-{w}="{w} > {n}">{h}</span>', "<p data-{w}='<b>{w}</b>'>{h}</p>"),
        held_out=True,
    ),
    "reparsing": Family(
        _pieces(mutations.reparsing),
        _enclosed(
            '<noscript><p title="{w}">{h}</p></noscript>',
            "<math><mtext>{h}</mtext></math>",
            "<table><b><tr><td>{h}</table></b>",
            "<p><i>{h}<p>{w}</i>",
            "<![CDATA[{h}]]>",
        ),
    ),
    "foreign-script": Family(
        _pieces(mutations.foreign_script),
        _enclosed("<svg><text>{h}<!---->{w}</text></svg>", "<svg><desc>{h}<g></g></desc></svg>"),
        held_out=True,
    ),
    "url-escapes": Family(_pieces(mutations.url_escapes), _in_words(encodings.percent)),
    "character-references": Family(
        _pieces(mutations.character_references), _in_words(encodings.entities)
    ),
    "encoding": _encoded(lambda c: [c.choice(("percent", "percent", *ENCODINGS))]),
    "nested-encoding": _encoded(
        lambda c: [c.choice(list(ENCODINGS)), c.choice(("percent", "percent", *ENCODINGS))]
    ),
}
ALL_FAMILIES = tuple(FAMILIES)
HELD_OUT_FAMILIES = tuple(name for name, family in FAMILIES.items() if family.held_out)
TRAINING_FAMILIES = tuple(name for name in FAMILIES if name not in HELD_OUT_FAMILIES)


def random_steps(c: Choices, families: Sequence[str], count: int) -> tuple[Step, ...]:
    chosen = c.sample(families, min(count, len(families)))
    return tuple(Step(family, c.getrandbits(32)) for family in chosen)


def _in_order(steps: Iterable[Step]) -> list[Step]:
    return sorted(steps, key=lambda step: ALL_FAMILIES.index(step.family))


def transform(sample: Sample, steps: Iterable[Step], honest: Sequence[str] = ()) -> Sample:
    """Apply the steps that change something, and name them in `transformations`."""
    for family, seed in _in_order(steps):
        changed = FAMILIES[family].on_attack(sample, Choices(seed, honest=honest))
        if changed.text != sample.text:
            sample = replace(changed, transformations=(*sample.transformations, family))
    return sample


def transform_text(text: str, steps: Iterable[Step], honest: Sequence[str] = ()) -> str:
    for family, seed in _in_order(steps):
        text = FAMILIES[family].on_text(text, Choices(seed, honest=honest))
    return text
