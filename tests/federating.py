"""Small federations for tests."""

from functools import cache

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from xssguard.detect.bundle import Bundle
from xssguard.detect.model.lessons import Lesson
from xssguard.detect.model.signing import generate_key
from xssguard.federation.coordinator.hybrid_rounds import HybridCoordinator
from xssguard.federation.coordinator.lesson_rounds import LessonCoordinator, honest_rows
from xssguard.federation.coordinator.public import PublicData
from xssguard.federation.coordinator.publishing import publish
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import weights
from xssguard.federation.protocol.questions import features_of
from xssguard.federation.protocol.secure_sum import Identity
from xssguard.federation.protocol.settings import Plan, RunSettings
from xssguard.federation.simulation.network import LocalTransport
from xssguard.federation.site.values import prepare_site_data
from xssguard.learn.data.generate import generate_rows
from xssguard.learn.training.examples import encode
from xssguard.learn.training.export import load_network
from xssguard.records.rows import Row
from xssguard.records.runs import RunReport

MARKER = "zebrafinchquartz"


def marked_rows(count, seed):
    planted = [
        Row(label=0, text=f"Please confirm ({MARKER}) the <form> {word}.", source=MARKER)
        for word in ("order", "parcel", "invoice", "booking")
    ]
    return [*generate_rows(count, seed), *planted, Row(label=1, text=f"<img onerror={MARKER}(")]


@cache
def site_data(seed):
    return prepare_site_data(marked_rows(120, seed))


@cache
def start_bytes():
    return weights.to_bytes(load_network(Bundle.load(), "hybrid"))


@cache
def public_data():
    return PublicData.gather(RunSettings(generated=200))


def quick(plan=None, **settings):
    """No check that depends on the bundled model's scores, unless a test asks for it."""
    plain = {"generated": 200, "refine": False, "public_check": False, "cross_validation": False}
    return RunSettings(plan=Plan(**{"local_steps": 2} | (plan or {})), **plain | settings)


def coordinator(folder, settings, transport):
    report = RunReport(name="run", kind="simulated", planned_rounds=settings.plan.rounds)
    start = weights.from_bytes(start_bytes())
    return HybridCoordinator(folder, report, settings, start, public_data(), transport)


@cache
def honest_public():
    return honest_rows(RunSettings(generated=4000))


def lesson_run(folder, sites, transport=None, name="run", start=None, **settings):
    """A whole default run. Returns its report, and leaves its bundle in `folder`."""
    chosen, start = RunSettings(**settings), start or Bundle.load()
    report = RunReport(name=name, kind="simulated", planned_rounds=chosen.plan.rounds)
    folder.mkdir(parents=True, exist_ok=True)
    transport = transport or LocalTransport(sites)
    run = LessonCoordinator(folder, report, chosen, start, honest_public(), transport)
    for _ in range(chosen.plan.rounds):
        run.play_round(list(sites))
    generate_key(folder / "key", folder / "key.pub")
    publish(run, start, folder / "key", list(sites))
    return run.report


def lesson_for(text, name="run/private"):
    """It flags what shares most of that text's features."""
    found = features_of(encode(Row(label=1, text=text)))
    return Lesson(name, dict.fromkeys(sorted(found), round(1.3 / len(found), 5)))


def terms_for(roster, models=(b"model",), **changes):
    sizes = roster if isinstance(roster, dict) else dict.fromkeys(roster, 100)
    usual = {
        "run": "run",
        "round": 1,
        "purpose": "update",
        "plan": Plan(method="hybrid"),
        "seed": 0,
    }
    return m.Terms(**usual | changes, models=m.model_hashes(models), roster=sizes)


def identities(names):
    keys = {name: Ed25519PrivateKey.generate() for name in names}
    peers = {name: key.public_key() for name, key in keys.items()}
    return {name: Identity(name, key, peers) for name, key in keys.items()}


def ask(site, request):
    return m.unpack_reply(site.handle(m.pack(request)))
