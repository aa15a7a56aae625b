"""What a run learns from and is tuned on."""

import hashlib
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path

from xssguard.detect.gate import is_inert
from xssguard.errors import TrainingError
from xssguard.learn.adversary.samples import attack_rows, lookalike_rows, transform_benign
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.data.corpus import Source, read_sources
from xssguard.learn.data.files import read_data_sets
from xssguard.learn.data.splits import deduplicate, folded_form, split_at_random
from xssguard.learn.training.damage import damaged_attacks, damaged_benign
from xssguard.records.rows import Row

VALIDATION_SHARE = 0.1
_PADDING_TEXTS = 5000


@dataclass(frozen=True, kw_only=True)
class Origins:
    """`hold_out` and `skip` name sources. `generated` is the number of rows of each kind.

    A folder among either kind of files is a corpus. `label` is for rows that have none.
    """

    files: Sequence[Path] = ()
    corpus: Path | None = None
    adversarial_files: Sequence[Path] = ()
    label: int | None = None
    generated: int = 0
    hold_out: Collection[str] = ()
    skip: Collection[str] = ()


@dataclass(frozen=True)
class TrainingSet:
    clean: list[Row]
    adversarial: list[Row]
    validation: list[Row]
    credits: list[dict[str, str]] = field(default_factory=list)

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for number, rows in enumerate((self.clean, self.adversarial, self.validation)):
            for row in rows:
                digest.update(ascii((number, row.label, row.kind, row.text, row.raw)).encode())
        return digest.hexdigest()


def gather(origins: Origins, seed: int) -> TrainingSet:
    rows, sources = _read(origins.files, origins.label, origins.corpus)
    named, adversarial_sources = _read(origins.adversarial_files, origins.label)
    if unknown := {*origins.hold_out, *origins.skip} - {row.source for row in rows}:
        raise TrainingError(f"No training source is named {', '.join(sorted(unknown))}.")
    rows = [row for row in rows if row.source not in origins.skip]
    kept = [row for row in rows if row.source not in origins.hold_out]
    generated = list(benign_rows(origins.generated, seed))
    # Generated rows are far harder than traffic. They set the threshold only if nothing else can.
    split = split_at_random(deduplicate(kept or generated), VALIDATION_SHARE, seed)
    reserved = set(map(folded_form, split.held_out))

    def unreserved(added: Iterable[Row]) -> list[Row]:
        """A file may itself be generated, or overlap an adversarial one."""
        return [row for row in added if not row.doubtful and folded_form(row) not in reserved]

    train = split.train + (unreserved(generated) if kept else [])
    named = unreserved(row for row in named if row.source not in (*origins.skip, *origins.hold_out))
    seen = {folded_form(row) for row in (*train, *named)} if origins.hold_out else set()
    held_out = deduplicate(row for row in rows if row.source in origins.hold_out)
    validation = split.held_out + [row for row in held_out if folded_form(row) not in seen]
    # A cut or mangled attack may turn out the same as one in a held-out source.
    reserved.update(map(folded_form, validation))
    adversarial = unreserved(_variants(train, origins.generated, seed)) + named
    credits = _credits([*train, *adversarial], validation, sources + adversarial_sources)
    return TrainingSet(train, adversarial, validation, credits)


def _read(
    files: Sequence[Path], label: int | None, corpus: Path | None = None
) -> tuple[list[Row], list[Source]]:
    """Only `train` sources are ever opened, so a corpus's `evaluate` files cannot leak in."""
    corpora = filter(None, (*filter(Path.is_dir, files), corpus))
    sources = [source for folder in corpora for source in read_sources(folder, "train")]
    paths = [*filterfalse(Path.is_dir, files), *(source.path for source in sources)]
    return [row for row in read_data_sets(paths, label) if not row.doubtful], sources


def _variants(rows: list[Row], count: int, seed: int) -> list[Row]:
    """Attacks and honest text get the same treatment, so that odd does not come to mean hostile."""
    if not count:
        return []
    rng = random.Random(seed)
    benign = [row for row in rows if not row.label and row.raw is None]
    honest = [row.text for row in rng.sample(benign, min(len(benign), _PADDING_TEXTS))]
    generated = list(attack_rows(count // 2, seed, honest))
    doubted = [row for row in benign if not is_inert(row.text)]
    return [
        *generated,
        *damaged_benign(rng.sample(doubted, min(len(doubted), count // 6)), seed),
        *damaged_attacks([row for row in rows if row.label], honest, count // 3, seed),
        *damaged_attacks(generated, honest, count // 10, seed),
        *lookalike_rows(count // 2, seed, honest),
        *transform_benign(rng.sample(benign, min(len(benign), count // 2)), seed),
    ]


def _credits(
    train: list[Row], validation: list[Row], sources: list[Source]
) -> list[dict[str, str]]:
    trained = {row.source for row in train}
    known = {source.name: source for source in sources}
    credits = []
    for name in sorted(trained | {row.source for row in validation}):
        credit = {"name": name, "use": "training" if name in trained else "validation only"}
        if source := known.get(name):
            credit["licence"], credit["labelled_by"] = source.licence, source.labelled_by
            credit["upstream"] = ", ".join(source.repositories)
        elif name.startswith("generated-"):
            credit["licence"], credit["labelled_by"] = (
                "Apache-2.0",
                "model-labelled, by construction",
            )
            credit["upstream"] = "xssguard's generators"
        credits.append(credit)
    return credits
