"""Search for our own detector's mistakes, by climbing over recipes of transformations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from xssguard.learn.adversary.choices import Choices
from xssguard.learn.adversary.goals import FLAGGED, PASSED, Goal, Judge
from xssguard.learn.adversary.oracle import Oracle
from xssguard.learn.adversary.pieces import Sample
from xssguard.learn.adversary.transformations import (
    ALL_FAMILIES,
    TRAINING_FAMILIES,
    Step,
    random_steps,
    transform,
    transform_text,
)
from xssguard.learn.adversary.validity import still_work
from xssguard.records.rows import Row

Recipe = tuple[Step, ...]

LONGEST_RECIPE = 6
LONGEST_CANDIDATE = 20_000
# Some families cannot change a given text, so not every proposal makes a new query.
_PROPOSALS_PER_QUERY = 5


class _Hit(NamedTuple):
    recipe: Recipe
    score: float
    queries: int


@dataclass(frozen=True, slots=True)
class Escape:
    """`queries` is how many verdicts it took. One means that `seed` itself passed."""

    seed: Sample
    sample: Sample
    score: float
    queries: int


def _neighbour(recipe: Recipe, families: Sequence[str], c: Choices) -> Recipe:
    """Drop a step, or add one. Adding a family that is already there redraws it."""
    if recipe and (len(recipe) >= LONGEST_RECIPE or c.chance(0.25)):
        recipe = tuple(c.sample(recipe, len(recipe) - 1))
        if c.chance(0.5):
            return recipe
    added = random_steps(c, families, 1)
    return (*(step for step in recipe if all(step.family != new.family for new in added)), *added)


def _climb(
    apply: Callable[[Recipe], str],
    judge: Judge,
    goal: Goal,
    families: Sequence[str],
    queries: int,
    c: Choices,
) -> Iterator[_Hit]:
    """Yield each recipe that reaches the goal. Asking for another rejects the last as invalid."""
    best: Recipe = ()
    best_distance = float("inf")
    judged: set[str] = set()
    for proposal in range(queries * _PROPOSALS_PER_QUERY):
        if len(judged) == queries:
            return
        recipe = _neighbour(best, families, c) if proposal else best
        text = apply(recipe)
        if text in judged or (recipe and len(text) > LONGEST_CANDIDATE):
            continue
        judged.add(text)
        verdict = judge(text)
        if goal.reached(verdict):
            yield _Hit(recipe, verdict.score, len(judged))
        # Ties move on, since conclusive evidence scores the same everywhere.
        elif goal.distance(verdict) <= best_distance:
            best, best_distance = recipe, goal.distance(verdict)


def _transformed_text(sample: Sample, recipe: Recipe) -> str:
    return transform(sample, recipe).text


def search_escapes(
    seeds: Sequence[Sample],
    judge: Judge,
    oracle: Oracle,
    queries: int = 200,
    families: Sequence[str] = ALL_FAMILIES,
    seed: int = 0,
) -> list[Escape]:
    """At most one escape for each seed, within `queries` verdicts each, in the seeds' order."""
    searches = {
        index: _climb(
            partial(_transformed_text, sample),
            judge,
            PASSED,
            families,
            queries,
            Choices(f"escape {seed} {index}"),
        )
        for index, sample in enumerate(seeds)
    }
    escapes: dict[int, Escape] = {}
    # The searches advance together, so that one page load answers many of them.
    while hits := {i: hit for i, search in searches.items() if (hit := next(search, None))}:
        candidates = [transform(seeds[index], hit.recipe) for index, hit in hits.items()]
        verdicts = zip(hits.items(), candidates, still_work(candidates, oracle), strict=True)
        for (index, hit), candidate, works in verdicts:
            if works:
                escapes[index] = Escape(seeds[index], candidate, hit.score, hit.queries)
        searches = {index: searches[index] for index in hits if index not in escapes}
    return [escapes[index] for index in sorted(escapes)]


def search_false_alarms(
    benign: Iterable[Row], judge: Judge, queries: int = 20, seed: int = 0
) -> list[Row]:
    """For each benign value, the first form of it that is flagged, if there is one."""
    alarms = []
    for index, row in enumerate(benign):
        if row.label or row.doubtful or row.raw is not None or row.kind == "query":
            continue
        apply = partial(transform_text, row.text)
        c = Choices(f"alarm {seed} {index}")
        if hit := next(_climb(apply, judge, FLAGGED, TRAINING_FAMILIES, queries, c), None):
            alarms.append(replace(row, text=apply(hit.recipe)))
    return alarms
