"""What the console's tests share."""

import contextlib
import re
import sys
import uuid
from datetime import UTC, datetime, timedelta
from functools import cache
from urllib.parse import urlencode

import httpx
import psycopg
from runtime_servers import Server, free_port, wait_for
from selectolax.lexbor import LexborHTMLParser
from support import ROOT

from xssguard import Guard, Request
from xssguard.alerts.describe import describe
from xssguard.records.runs import RoundReport, RunReport, SiteReport, write_report

ATTACK = "<svg onload=alert(1)>"
# Honest for a site about HTML, and conclusive for any model.
LESSON = '<button onclick="save()">'
COMMAND = [sys.executable, "-m", "xssguard", "console"]
FORM = {"content-type": "application/x-www-form-urlencoded"}

default_guard = cache(Guard)


def request_with(text=ATTACK, path="/search", name="q", method="GET"):
    pair = urlencode({name: text})
    if method == "GET":
        return Request(method, f"{path}?{pair}", {"host": "shop.example"})
    return Request(method, path, {"host": "shop.example", **FORM}, pair)


def alert_for(request, age=timedelta(), **changes):
    guard = default_guard()
    alert = describe(
        guard.inspect(request), request, guard.route(request), "http", "192.0.2.1", 403
    )
    return alert.model_copy(update={"time": datetime.now(UTC) - age, **changes})


def copies(alert, number, **changes):
    return [alert.model_copy(update={"id": uuid.uuid4().hex, **changes}) for _ in range(number)]


def lines(alerts):
    return "".join(f"{alert.to_json()}\n" for alert in alerts)


def trace(**changes):
    return {
        "format": "xssguard-trace/1",
        "page": "https://shop.example/cart",
        "source": "fragment",
        "event": "hashchange",
        "sink": "Element innerHTML",
        "context": "html",
        "value": ATTACK,
        "outcome": "reported",
    } | changes


def csp_reports(sample, directive="script-src-elem", page="https://shop.example/cart?id=7"):
    """One violation as `report-uri` sends it, and as the Reporting API does."""
    old = {"document-uri": page, "violated-directive": f"{directive} 'self'", "line-number": 3}
    new = {"documentURL": page, "effectiveDirective": directive, "disposition": "enforce"}
    return (
        {"csp-report": old | {"blocked-uri": "inline", "script-sample": sample}},
        [{"type": "csp-violation", "body": new | {"blockedURL": "inline", "sample": sample}}],
    )


def write_run(folder, name="spring"):
    folder.mkdir(parents=True)
    rounds = [
        RoundReport(number=0, public_loss=0.21, public_auc=0.981),
        RoundReport(number=1, selected=["a", name], contributed=["a"], dropped={name: "too slow"}),
    ]
    sites = {name: SiteReport(declared_values=1200, epsilon=1.5, delta=1e-6)}
    report = RunReport(name=name, kind="federated", planned_rounds=3, rounds=rounds, sites=sites)
    write_report(folder, report)


def texts(response, selector):
    assert response.status_code == 200, response.text
    return [" ".join(node.text().split()) for node in LexborHTMLParser(response.text).css(selector)]


def new_database(postgresql):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(postgresql.format("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return postgresql.format(name)


@contextlib.contextmanager
def console(folder, *options):
    """A console whose configuration folder is `folder`. A first start has its secrets."""
    port = free_port()
    home = {"XDG_CONFIG_HOME": str(folder), "XSSGUARD_DATABASE": ""}
    with Server(folder, [*COMMAND, "--port", port, *options], port, home) as server:
        said = wait_for(server.out.read_text)
        found = re.findall(r"\b[0-9a-f]{32}$", said, re.MULTILINE)
        server.password, server.token = found or (None, None)
        yield server


def shop(folder, *options, env=None):
    port = free_port()
    command = [sys.executable, ROOT / "examples/spa/app.py", "--port", port, *options]
    return Server(folder, command, port, env)


def send(server, alerts):
    headers = {"Authorization": f"Bearer {server.token}"}
    with httpx.Client(trust_env=False, verify=False, timeout=60) as client:
        client.post(
            f"{server.url}/api/alerts", content=lines(alerts), headers=headers
        ).raise_for_status()


def log_in(page, server):
    page.goto(server.url)
    page.fill("[name=password]", server.password)
    with page.expect_navigation():
        page.keyboard.press("Enter")
