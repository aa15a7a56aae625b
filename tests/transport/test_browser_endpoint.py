"""The script and its reports on the site's own origin, behind each adapter."""

import gzip
import json
from importlib.resources import files

import httpx
import pytest
from browsing import chromium
from consoles import ATTACK, csp_reports, trace
from runtime_servers import serve, write_config
from watched_pages import serving

from xssguard import Guard, Request
from xssguard.errors import ConfigError
from xssguard.records.alerts import Alert
from xssguard.transport.enforcer import Enforcer

FOLDER = "/monitor/_xssguard"


@pytest.fixture
def client(site):
    with httpx.Client(base_url=site.url + FOLDER, trust_env=False, timeout=60) as client:
        yield client


def test_the_script_is_served_and_cached(client):
    script = client.get("/xssguard.js?v=2")
    assert script.content == (files("xssguard.console") / "static/xssguard.js").read_bytes()
    assert script.headers["content-type"].startswith("text/javascript")
    again = client.get("/xssguard.js", headers={"if-none-match": script.headers["etag"]})
    assert (again.status_code, again.content) == (304, b"")


def test_reports_become_the_sites_alerts(client, site):
    assert client.post("/reports", json=trace(page="https://a.example/traced")).status_code == 204
    alert = Alert.from_json(json.dumps(site.alert_at("/traced")))
    assert (alert.channel, alert.sender) == ("trace", "127.0.0.1")
    assert alert.findings[0].excerpt.match == ATTACK

    [report] = csp_reports("save()", page="https://a.example/batch")[1]
    report["body"] |= {"originalPolicy": "x" * 5000, "lineNumber": 12}
    assert client.post("/reports", json=[report] * 100).status_code == 204
    assert site.alert_at("/batch")["xssguard"]["report"]["line"] == 12


def test_what_is_no_report_is_refused(client):
    assert client.get("/reports").status_code == 405
    assert client.post("/xssguard.js").status_code == 405
    for body in (b"", b"[{", gzip.compress(b"{}"), json.dumps(trace(source="moon"))):
        assert client.post("/reports", content=body).status_code == 400
    assert client.post("/reports", content=b"[" * (2**20 + 1)).status_code == 413


def test_every_other_path_is_the_applications(client, site):
    for path in ("/", "/reports/1", "/xssguard.js.map", "s/reports"):
        assert client.get(site.url + FOLDER + path).json()["path"] == FOLDER + path


def test_nothing_is_served_unless_the_policy_asks(tmp_path):
    paths = ("/xssguard.js", "/reports", "/_xssguard/reports")
    assert not any(Enforcer().browser.owns(Request("GET", path)) for path in paths)
    for folder in ("/", "", "guard", "/a/../b", "/a b"):
        with pytest.raises(ConfigError, match="browser_path"):
            Guard(write_config(tmp_path, f'[server]\nbrowser_path = "{folder}"'))


def test_a_sender_cannot_flood_the_sinks(tmp_path):
    endpoint = Enforcer(Guard(write_config(tmp_path, '[server]\nbrowser_path = "/g/"'))).browser
    head = Request("POST", "/g/reports", client="192.0.2.1")
    assert endpoint.owns(head)
    assert [endpoint.answer_head(head) for _ in range(200)] == [None] * 200
    assert endpoint.answer_head(head).status == 429


def test_a_trace_arrives_under_default_src_self(tmp_path):
    with serving() as origin, chromium() as browser:
        origin.policy = "default-src 'self'"
        tag = '<script src="/g/xssguard.js" data-reports="/g/reports" data-mode="enforce"></script>'
        flaw = origin.add("view.innerHTML = decodeURIComponent(location.hash)", ".js")
        path = origin.add(f"{tag}<div id=view></div><script src={flaw}></script>", ".html")
        with serve(tmp_path, origin.url, config='[server]\nbrowser_path = "/g"') as gateway:
            browser.new_page().goto(f"{gateway.url}{path}#{ATTACK}")
            alert = gateway.alert_at(path)
    assert (alert["xssguard"]["channel"], alert["event"]["action"]) == ("trace", "block")
