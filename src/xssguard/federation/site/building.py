"""A site builds its candidate itself, from an offer's numbers. No offered graph is ever run."""

from collections.abc import Sequence
from pathlib import Path

from xssguard.captures.reader import read_records
from xssguard.detect.bundle import NETWORK, Bundle
from xssguard.detect.model import installing
from xssguard.detect.model.lessons import Lesson, Lessons
from xssguard.detect.model.scorer import lessons_in
from xssguard.federation.checks import Contender, results_of
from xssguard.federation.folders import SiteFolder
from xssguard.federation.protocol.messages import Offer, digest_of
from xssguard.guard import Guard
from xssguard.learn.training.examples import Encoded


def baseline_of(site: SiteFolder) -> Bundle:
    return Bundle.load(site.settings.baseline and site.path / site.settings.baseline)


def in_force_at(site: SiteFolder) -> Bundle:
    link = site.models / installing.CURRENT
    return Bundle.load(link) if link.exists() else baseline_of(site)


def share_network(one: Bundle, other: Bundle) -> bool:
    return one.manifest.files[NETWORK] == other.manifest.files[NETWORK]


def is_outdated(site: SiteFolder) -> bool:
    """Whether the network in force is an earlier baseline, or has fallen behind this one."""
    current, baseline = in_force_at(site), baseline_of(site)
    known = site.path / "baselines"
    known.mkdir(exist_ok=True)
    (known / baseline.manifest.files[NETWORK]).touch()
    if share_network(current, baseline):
        return False
    if (known / current.manifest.files[NETWORK]).exists():
        return True
    ours, theirs = (results_of(Contender.of(bundle), []) for bundle in (current, baseline))
    return bool(ours.shortfall(theirs))


def network_for(site: SiteFolder, offer: Offer, folder: Path) -> Bundle:
    if offer.student is None:
        return in_force_at(site)
    from xssguard.federation.protocol.weights import filled
    from xssguard.learn.models.student import Student
    from xssguard.learn.training.export import Network, export_bundle

    student = Network("student", filled(Student(), offer.student))
    return export_bundle(folder, student, None, offer.threshold, {"federation": {"run": offer.run}})


def digest_of_lesson(lesson: Lesson) -> str:
    """Of its weights. Its name is the coordinator's choice."""
    return digest_of(sorted(lesson.weights.items())).hex()[:16]


def sort_lessons(
    offered: Sequence[Lesson], current: Bundle, rejected: set[str], honest: Sequence[Encoded]
) -> tuple[list[Lesson], list[Lesson]]:
    """The new ones to take, and those to leave out, so that one bad lesson never bars the rest."""
    settled = rejected | {digest_of_lesson(lesson) for lesson in lessons_in(current)}
    new = [lesson for lesson in offered if digest_of_lesson(lesson) not in settled]
    flagging = Lessons(new).flagging(window for value in honest for window, _ in value.windows)
    taken = [lesson for index, lesson in enumerate(new) if index not in flagging]
    return taken, [new[index] for index in sorted(flagging)]


def traffic_scores(site: SiteFolder, current: Bundle, candidate: Bundle) -> list[float]:
    """The candidate's score for each logged request that the model in force finds clean."""
    old, new = Guard(model=current.path), Guard(model=candidate.path)
    scores: list[float] = []
    for name in site.settings.traffic:
        with (site.path / name).open("rb") as file:
            for record in read_records(file.read1, str(name)):
                clean = (request for request in record.requests if old.inspect(request).is_clean)
                scores += (new.inspect(request).score for request in clean)
    return scores
