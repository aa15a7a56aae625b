"""Time the console's pages over many alerts: python benchmarks/console.py FILE|URL [ALERTS]

A new database is filled first. One that this script filled is used as it is.
"""

import statistics
import sys
import time
from datetime import timedelta
from pathlib import Path

from console_data import DAYS, INSTANCES, fill
from fastapi.testclient import TestClient
from selectolax.lexbor import LexborHTMLParser

from xssguard import Guard
from xssguard.console.app import build_app
from xssguard.console.site import Site
from xssguard.console.store import alerts, credentials, instances, policies, proposals, users
from xssguard.console.store.database import DAY, Database, now, today
from xssguard.detect.bundle import Bundle
from xssguard.policy.issued import ExceptionCure, TypeCure
from xssguard.records.instances import InstanceReport

WORKERS, CURES, REPEATS = 4, 200, 5
TARGET_MS = 500
PAGES = """
    / /?period=7d /?period=90d /?period=90d&reviewed=1
    /alerts /alerts?after_time={early} /alerts?since={early}&until={middle}
    /alerts?q=ontoggle /alerts?q=ontoggle&after_time={early} /alerts?q=get+/section7/search
    /alerts?q=in-no-alert /alerts?q=zq /alerts?q=onclick+onfocus /alerts?q=Incident:+0123456789
    /alerts?q=10.0.0.1 /alerts?q=10.1.2.3 /alerts?q=onload&label=false-alarm
    /alerts?q=web-199 /alerts?q=web-1+onload /alerts?q=/section1 /alerts?q=query:field1
    /alerts?sender=10.0.0.1 /alerts?route=/section0/search&label=unreviewed
    /alerts?field=query:field0&instance=web-199 /alerts?instance=web-199 /alerts?instance=gone
    /alerts?label=false-alarm /alerts?label=unreviewed&after_time={early} /alerts?action=sanitise
    /alerts?field=query:field0&q=in-no-alert /alerts?variant=dom
    /alerts?campaign={campaign}&action=alert
    /alerts/500 /alerts/{last} /alerts/{last}/exception /alerts/{last}/exception?cure=markdown
    /alerts/{last}/exception?application=*
    /campaigns /campaigns?period=30d /campaigns?period=90d&reviewed=1 /campaigns?period=90d&page=199
    /campaigns/{campaign}?period=90d /holes /holes?page=5 /instances
    /policy /policy?up_to=100 /policy/proposals /policy/proposals/1
    /review /review?skip=19000 /history /history?before=100 /models /playground /setup /team
"""
# What the console counts by sender before it marks a group.
GROUPS = "campaign={campaign} q=10.0.0.1 q=ontoggle q=web-1 label=unreviewed"


def add_fleet(database, name):
    with database.reading() as connection:
        has_policy = policies.current(connection).number
    for n in range(0 if has_policy else CURES):
        place = {"route": f"/section{n}/search", "field": f"query:field{n % 40}", "reason": "Code"}
        place["application"] = f"web-{n}"
        expires = today() + timedelta(n)
        policies.add(database, [ExceptionCure(expires=expires, **place)], name)
        proposals.add(database, [TypeCure(type="markdown", **place)], name)
    credentials.issue_token(database, "fleet", name)
    counts = {"policy": CURES, "declined": 0, "requests": 10**7, "refused": 1000, "dropped": 0}
    for n in range(INSTANCES * WORKERS):
        own = {"name": f"web-{n // WORKERS}", "process": str(n), "release": "1", "model": "m"}
        instances.note(database, InstanceReport(mode="block", **own, **counts), "fleet")


def measure(name, ask, *arguments, **options):
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        ask(*arguments, follow_redirects=False, **options).raise_for_status()
        times.append(1000 * (time.perf_counter() - started))
    print(f"{name:68}{statistics.median(times):6.0f}{max(times):6.0f}", flush=True)
    return statistics.median(times)


def main(location, total="1000000"):
    database, guard = Database(location), Guard()
    with database.reading() as connection:
        stored, operators = alerts.last_id(connection), users.everyone(connection)
    if not database.setting("benchmark") and (stored or operators):
        sys.exit("A console uses this database. Name a new one.")
    if not stored:
        fill(database, guard, stored := int(total))
        database.set("benchmark", "yes")
    add_fleet(database, name := f"benchmark-{len(operators)}")
    with database.reading() as connection:
        [first] = alerts.newest(connection, alerts.Filter(route="/section0/search"), 1)
    values = {"early": now() - (DAYS - 3) * DAY, "middle": now() - DAYS // 2 * DAY}
    values |= {"campaign": first.campaign, "last": first.id}
    print(f"{stored:,} alerts, {INSTANCES} instances. Milliseconds: median and worst of {REPEATS}.")
    with TestClient(build_app(Site(database, guard, Bundle.load(), Path("runs")))) as client:
        login = {"password": users.add(database, name, users.Role.ADMIN, name), "back": "/team"}
        page = LexborHTMLParser(client.post("/login", data=login).text)
        form = {"token": page.css_first("[name=token]").attributes["value"]}
        form |= {"label": "attack", "scope": "all"}
        times = [measure(path, client.get, path) for path in PAGES.format(**values).split()]
        times += [
            measure(f"Mark all: {s}", client.post, "/alerts/label", data=form | {"search": s})
            for s in GROUPS.format(**values).split()
        ]
    print(f"{sum(ms > TARGET_MS for ms in times)} of {len(times)} take over {TARGET_MS} ms.")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
