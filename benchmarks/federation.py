"""Ten site processes on FLARE, for three periods: time and bytes a round, and what each site gains.

The second period has a newcomer and a crash, and the third a leaver and a rotated key. Last come
the costs of one sum in one process, from which those of 1,000 sites follow.

    python benchmarks/federation.py [periods] [growth]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from xssguard import Guard
from xssguard.detect.model.lessons import FEATURES, to_json
from xssguard.federation import membership
from xssguard.federation.coordinator.exchange import Exchange
from xssguard.federation.flare.driving import drive
from xssguard.federation.protocol import messages as m
from xssguard.federation.protocol import shamir
from xssguard.federation.protocol.questions import OPEN_LENGTH, Question
from xssguard.federation.protocol.settings import Plan, RunSettings
from xssguard.federation.simulation.demo import LocalFederation
from xssguard.federation.simulation.families import members
from xssguard.federation.simulation.network import build_sites
from xssguard.federation.site import approval
from xssguard.federation.site.building import in_force_at
from xssguard.federation.site.ledger import Ledger
from xssguard.federation.site.review import review_waiting
from xssguard.federation.site.values import SiteData
from xssguard.learn.data.benign import benign_rows
from xssguard.learn.data.files import write_rows

FAMILIES = ("overlay", "forged-click", "frame-message")
MET, UNSEEN, PATIENCE = 100, 200, 300
# A run never outlives its period, and the next run begins a new one.
PERIOD = "period_days = 0.00001"


def play_period(federation, number, family, during=lambda: None):
    attacks = members(family, MET + UNSEEN, seed=number)
    for half, name in enumerate(list(federation.sites)[2 * number - 2 : 2 * number]):
        write_rows(federation.sites[name].path / "data" / f"{family}.jsonl", attacks[half:MET:2])
    settings = RunSettings(reply_seconds=30)
    with ThreadPoolExecutor() as pool:
        run = pool.submit(drive, federation.home, f"week-{number}", settings, PATIENCE, bool)
        during()
        report = run.result()
    for entry in report.rounds[1:]:
        sites, dropped = len(entry.contributed), entry.dropped or "none"
        sent = f"{entry.bytes_sent // sites:,} bytes a site"
        print(f"{report.name}.{entry.number}: {sites} sites, {entry.seconds} s, {sent}; {dropped=}")
    most = max(report.sites.values(), key=lambda site: site.bytes_received)
    print(f"A site's whole run: {most.bytes_sent:,} bytes up, {most.bytes_received:,} down.")
    caught = []
    for name in report.offered_to:
        review_waiting(site := federation.sites[name])
        approval.install(site, untried=True)
        guard = Guard(model=in_force_at(site).path)
        caught.append(sum(guard.check(row.text).is_attack for row in attacks[MET:]))
    print(
        f"{len(caught)} sites installed it, and catch {min(caught)} of {UNSEEN} {family} or more."
    )


def three_periods(folder, count=10):
    def honest(number):
        return list(benign_rows(300, number))

    def shorten_period(site):
        file = site.path / "site.toml"
        file.write_text(file.read_text().replace("period_days = 7", PERIOD))

    def crash():
        ledger = Ledger(victim.ledger, victim.settings.privacy)
        while ledger.charges()[-1].run != "week-2":
            time.sleep(0.01)
        federation.kill(victim.path)

    federation = LocalFederation(folder, {f"site-{n}": honest(n) for n in range(count)})
    *_, leaver, victim = sites = list(federation.sites.values())
    for site in sites:
        shorten_period(site)
    with federation.running():
        play_period(federation, 1, FAMILIES[0])
        federation.pin_everywhere(newcomer := federation.add("newcomer", honest(count)))
        shorten_period(newcomer)
        federation.start(newcomer)
        play_period(federation, 2, FAMILIES[1], during=crash)
        federation.start(victim)
        membership.leave(leaver)
        membership.remove(federation.home, leaver.settings.name)
        membership.rotate(sites[0])
        federation.pin_everywhere(sites[0])
        play_period(federation, 3, FAMILIES[2])
    for name, site in federation.sites.items():
        ledger = Ledger(site.ledger, site.settings.privacy)
        print(f"{name}: {len(ledger.read().periods)} periods, ε {ledger.epsilon():.2f}")


def one_sum(folder, count):
    """CPU seconds at a site and at the coordinator, and a site's bytes, in a first round."""
    settings = RunSettings()
    sites = build_sites({f"site-{n}": SiteData() for n in range(count)}, settings, folder)
    at_sites = 0.0

    def transport(requests, seconds):
        nonlocal at_sites
        began = time.process_time()
        replies = {name: sites[name].handle(request) for name, request in requests.items()}
        at_sites += time.process_time() - began
        return replies

    question = Question(known=to_json([]), interest=b"\xff" * FEATURES, with_open=True).pack()
    usual = {"run": "run", "round": 1, "purpose": "update", "plan": Plan(), "seed": 0, "noise": 5}
    terms = m.Terms(**usual, models=m.model_hashes([question]), roster=dict.fromkeys(sites, 10))
    exchange, began = Exchange(transport, settings, {}), time.process_time()
    exchange.ask(dict.fromkeys(sites, m.RollCall(run="run", plan=Plan())), m.Present)
    exchange.add_up(terms, (question,), FEATURES + OPEN_LENGTH)
    site, in_all = exchange.sites["site-0"], time.process_time() - began
    return at_sites / count, in_all - at_sites, site.bytes_sent, site.bytes_received


def growth(folder):
    counts = np.array([10, 50, 100, 200])
    one_sum(folder / "warm", 3)
    costs = np.array([one_sum(folder / str(count), count) for count in counts])
    # All grows in step with the sites but the coordinator's work and the splitting of two secrets.
    at_1000 = [np.polyval(np.polyfit(counts, column, 1), 1000) for column in costs.T]
    at_1000[1] = costs[-1, 1] * (1000 / counts[-1]) ** 2
    began = time.process_time()
    shamir.split(bytes(32), 667, 1000)
    at_1000[0] += 2 * (time.process_time() - began)
    print("| sites | a site's CPU | the coordinator's CPU | bytes up | bytes down |")
    for count, (site, hub, up, down) in (*zip(counts, costs, strict=True), ("1,000", at_1000)):
        print(f"| {count} | {site:.2f} s | {hub:.2f} s | {up:,.0f} | {down:,.0f} |")


PARTS = {"periods": three_periods, "growth": growth}

if __name__ == "__main__":
    with TemporaryDirectory(prefix="xssguard-federation-") as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(scratch))
