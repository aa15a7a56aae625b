"""What one site meets, do the others catch? Every run starts from the bundled model."""

import random
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.amending import amend
from xssguard.detect.model.lessons import to_json
from xssguard.detect.model.scorer import lessons_in
from xssguard.detect.model.signing import generate_key
from xssguard.experiments.federation.trials import Result, Trials, table
from xssguard.federation.checks import Contender, bundled
from xssguard.federation.coordinator.evidence import Evidence, HonestText
from xssguard.federation.coordinator.lesson_rounds import LessonCoordinator, honest_rows
from xssguard.federation.coordinator.publishing import publish
from xssguard.federation.protocol.questions import UNIT, Question
from xssguard.federation.protocol.settings import RunSettings
from xssguard.federation.simulation.families import FAMILIES, members
from xssguard.federation.simulation.network import LocalTransport, build_sites
from xssguard.federation.site.values import SiteData, prepare_site_data
from xssguard.guard import Guard
from xssguard.learn.data.corpus import read_sources
from xssguard.learn.data.files import read_rows
from xssguard.learn.training.examples import Encoded, encode
from xssguard.records.rows import Row
from xssguard.records.runs import RunReport

_PRIVATE, _OPEN, _UNSEEN = 100, 20, 300
_MEETING = 2
# The learner's constants were chosen without the last three. The others were its hardest.
_HARDEST = ["false-login", "forged-click", "template-action", *list(FAMILIES)[-3:]]
# Other attacks that the sites hold too, as real ones would. They are dealt out evenly.
_BACKGROUND = 5000


class Traffic(NamedTuple):
    """The sites hold `held`. `asked` is every row of the corpus that the network decides."""

    held: list[Row]
    asked: list[Encoded]
    flagged: list[bool]


def families(trials: Trials, seeds: range) -> list[str]:
    return _table(trials, seeds, 10, [[family] for family in FAMILIES])


def scale(trials: Trials, seeds: range) -> list[str]:
    return _table(trials, seeds, 100, [[family] for family in _HARDEST])


def together(trials: Trials, seeds: range) -> list[str]:
    """Five families in one run, each at its own two sites."""
    return _table(trials, seeds, 10, [_HARDEST[1:]])


def unchanged(trials: Trials, seeds: range) -> list[str]:
    def trial(seed: int) -> Result:
        with TemporaryDirectory() as scratch:
            empty = dict.fromkeys((f"site-{n}" for n in range(10)), SiteData())
            bundle, _ = _federate(empty, seed, Path(scratch))
            return {"is_same": bundle.manifest_bytes == Bundle.load().manifest_bytes}

    same = sum(trials.kept(f"unchanged-{seed}", partial(trial, seed))["is_same"] for seed in seeds)
    return [f"With no updates, {same} of {len(seeds)} runs gave the bundled model, unchanged.", ""]


def _table(trials: Trials, seeds: range, sites: int, runs: Sequence[Sequence[str]]) -> list[str]:
    rows = []
    for met in runs:
        name, trial = f"{'+'.join(met)}-{sites}", partial(_trial, trials.corpus, sites, met)
        results = [trials.kept(f"{name}-{seed}", partial(trial, seed)) for seed in seeds]
        for family in met:
            caught = {way: [r[way]["caught"][family] for r in results] for way in _WAYS}
            cells = (f"{fmean(c):.0%} ({min(c):.0%})" for c in caught.values())
            changes = (
                " / ".join(str(sum(r[way][key] for r in results)) for way in list(_WAYS)[-3:])
                for key in ("new_false_alarms", "new_misses")
            )
            rows.append((family, *cells, *changes))
    header = (f"{sites} sites", *_WAYS.values(), "new false alarms", "new misses")
    return table(header, rows)


_WAYS = {
    "bundled": "bundled, and the others alone",
    "alone": "alone, at a site that met it",
    "pooled": "pooled",
    "private": f"{_PRIVATE} private",
    "open": f"{_OPEN} not private",
}


def _trial(corpus: Path, sites: int, met: Sequence[str], seed: int) -> Result:
    traffic, (hands, usual) = _traffic(corpus), _usual(corpus, sites, seed)
    examples = {family: members(family, _PRIVATE + _OPEN + _UNSEEN, seed) for family in met}

    data = list(usual)
    for index in range(_MEETING * len(met)):
        rows, mine = examples[met[index // _MEETING]], slice(index % _MEETING, None, _MEETING)
        private, declared = rows[:_PRIVATE][mine], rows[_PRIVATE:-_UNSEEN][mine]
        data[index] = prepare_site_data(hands[index] + private, declared)

    def judged(bundle: Bundle) -> Result:
        guard, before = Guard(model=bundle.path), traffic.flagged
        after = Contender.of(bundle).flags(traffic.asked)
        changes = [
            (r.label, new)
            for r, old, new in zip(traffic.asked, before, after, strict=True)
            if old != new
        ]
        return {
            "caught": {
                family: fmean(guard.check(row.text).is_attack for row in rows[-_UNSEEN:])
                for family, rows in examples.items()
            },
            "new_false_alarms": changes.count((0, True)),
            "new_misses": changes.count((1, False)),
        }

    with TemporaryDirectory() as scratch:
        folder, start = Path(scratch), Bundle.load()
        result = {"bundled": judged(start)}
        result["alone"] = judged(_centrally(data[:1], seed, folder / "alone"))
        result["pooled"] = judged(_centrally(data, seed, folder / "pooled"))
        bundle, report = _federate({f"site-{n}": own for n, own in enumerate(data)}, seed, folder)
        # The two kinds of example go into separate sums, so each lesson is judged by itself.
        for way in ("private", "open"):
            own = [lesson for lesson in lessons_in(bundle) if lesson.name.endswith(way)]
            result[way] = judged(amend(start, folder / way, own))
    spent = max(site.epsilon or 0 for site in report.sites.values())
    return result | {"run": {"epsilon": spent, "note": report.note}}


def _federate(data: Mapping[str, SiteData], seed: int, folder: Path) -> tuple[Bundle, RunReport]:
    """A default run, with real masks, noise and ledgers."""
    settings, start = RunSettings(seed=seed), Bundle.load()
    sites = build_sites(data, settings, folder / "ledgers")
    report = RunReport(name="trial", kind="simulated", planned_rounds=settings.plan.rounds)
    run = LessonCoordinator(folder, report, settings, start, _honest(seed), LocalTransport(sites))
    for _ in range(settings.plan.rounds):
        run.play_round(list(sites))
    generate_key(folder / "key", folder / "key.pub")
    publish(run, start, folder / "key", list(sites))
    return Bundle.load(folder / "bundle"), run.report


def _centrally(data: Sequence[SiteData], seed: int, folder: Path) -> Bundle:
    """The same learner, on private values that are all in one place, with no noise."""
    honest, evidence = HonestText(_honest(seed)), Evidence()
    question = Question(known=to_json([]), interest=evidence.interest(honest))
    evidence.open = (
        question.open_sum(v for own in data for v in own.passed if v.label and v.is_private) / UNIT
    )
    return amend(Bundle.load(), folder, evidence.lessons("central", honest))


@cache
def _usual(corpus: Path, sites: int, seed: int) -> tuple[list[list[Row]], list[SiteData]]:
    held = _traffic(corpus).held
    shuffled = random.Random(seed).sample(held, len(held))
    hands = [shuffled[index::sites] for index in range(sites)]
    return hands, [*map(prepare_site_data, hands)]


@cache
def _honest(seed: int) -> list[Encoded]:
    return honest_rows(RunSettings(seed=seed))


@cache
def _traffic(corpus: Path) -> Traffic:
    """Sites hold half of the `train` sources' honest rows, so most that are judged are unseen."""
    honest, attacks, asked = [], [], []
    for source in read_sources(corpus):
        for row in (row for row in read_rows(source.path) if not row.doubtful):
            encoded = encode(row)
            is_asked = bool(encoded.windows) and not encoded.conclusive
            if is_asked:
                asked.append(encoded)
            if source.use == "train" and row.label:
                attacks.append(row)
            elif source.use == "train" and is_asked:
                honest.append(row)
    rng = random.Random(0)
    held = honest[::2] + rng.sample(attacks, min(len(attacks), _BACKGROUND))
    return Traffic(held, asked, bundled().flags(asked).tolist())
