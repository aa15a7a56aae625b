"""The end of a run: distil the student, export and sign the bundle, and offer it to the sites."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xssguard.detect.bundle import MANIFEST, Bundle
from xssguard.detect.model import signing
from xssguard.federation.coordinator.distillation import distil
from xssguard.federation.coordinator.report_page import write_page
from xssguard.federation.coordinator.rounds import Coordinator
from xssguard.federation.coordinator.run_folder import BUNDLE
from xssguard.federation.protocol import messages as m
from xssguard.learn.training.calibration import choose_threshold, score_rows
from xssguard.learn.training.export import Network, export_bundle, load_network
from xssguard.learn.training.pipeline import Plan


def publish(coordinator: Coordinator, start: Bundle, key: Path, members: Sequence[str]) -> Bundle:
    report, public, teacher = coordinator.report, coordinator.public, coordinator.model
    student = load_network(start, "student")
    distil(student, teacher, public, coordinator.settings)
    benign = [row for row in public.lessons.validation if not row.label]
    # The starting threshold rests on more benign rows than a coordinator usually has.
    threshold = max(
        start.manifest.threshold,
        choose_threshold(np.asarray(score_rows(student, benign)), Plan().false_alarm_rate),
    )
    credits = (*public.lessons.credits, *start.manifest.training.get("sources", []))
    sources = {credit["name"]: credit for credit in credits}
    sources["federation"] = {
        "name": "federation",
        "use": "training",
        "labelled_by": "each site",
        "upstream": f"{len(report.sites)} sites, {report.rounds_done} rounds",
    }
    training = {
        "started_from": start.model_id,
        "federation": {"run": report.name, "plan": coordinator.settings.plan.model_dump()},
        "sources": [sources[name] for name in sorted(sources)],
    }
    folder = coordinator.folder / BUNDLE
    networks = Network("student", student), Network("hybrid", teacher)
    bundle = export_bundle(folder, *networks, threshold, training)
    signing.sign(bundle, key)

    names = (*bundle.manifest.files, MANIFEST, signing.SIGNATURES)
    offer = m.Offer(files={name: (folder / name).read_bytes() for name in names})
    coordinator.exchange.ask(dict.fromkeys(members, offer), m.Received, slow=True)
    report.state, report.candidate = "finished", bundle.model_id
    write_page(coordinator.folder, report)
    coordinator.state.save(coordinator.folder)
    return bundle
