"""Alerts in OCSF, checked against the published schema."""

import json
import socket
import tomllib

import pytest
from jsonschema import Draft202012Validator
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema
from runtime_servers import ATTACK_QUERY, Recorder
from typer.testing import CliRunner

from xssguard import Guard, Request
from xssguard.alerts.describe import describe
from xssguard.alerts.sinks import CONSOLE_TOKEN, build_sinks
from xssguard.cli.main import build_app
from xssguard.policy.routes import RoutePolicy
from xssguard.policy.runtime_settings import AlertSettings
from xssguard.records.alerts import Alert, AlertEcho, AlertReport, loss_report
from xssguard.records.ocsf import OCSF_VERSION, to_ocsf

ECHO = AlertEcho(field="query:q", context="html", state="live", line=3, stored=False, source=None)


@pytest.fixture(scope="module")
def ocsf():
    return get_ocsf_schema(OCSF_VERSION)


@pytest.fixture(scope="module")
def validator(ocsf):
    schema = OcsfJsonSchemaEmbedded(ocsf).get_class_schema(
        "detection_finding", ["security_control"]
    )
    return Draft202012Validator(schema)


@pytest.fixture(scope="module")
def alert():
    request = Request("GET", f"/search?{ATTACK_QUERY}", {"Host": "shop.example"})
    return describe(Guard().inspect(request), request, RoutePolicy(), "http", "192.0.2.7", 403)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"action": "sanitise", "status": None, "sender": "2001:db8::7", "host": "[::1]"},
        {"action": "alert", "findings": (), "echoes": (ECHO,), "sender": None},
        {"findings": (), "echoes": (ECHO,), "is_attack": False, "host": "a.example."},
        {"method": "PROPFIND", "host": "<é>\x7f_", "sender": "unix:", "observer": "my_host"},
        {"channel": "trace", "report": AlertReport(event="click"), "method": None, "path": ""},
        dict(loss_report(7)),
    ],
)
def test_alert_fits_the_schema_and_reads_back(ocsf, validator, alert, changes):
    alert = Alert.model_validate(dict(alert) | changes)
    line = to_ocsf(alert)
    event = json.loads(line)
    validator.validate(event)
    assert (line.isascii(), line.isprintable(), Alert.from_json(line)) == (True, True, alert)
    # The schema gives each number its name, which a JSON Schema cannot check.
    for name, attribute in ocsf["classes"]["detection_finding"]["attributes"].items():
        if name in event and "sibling" in attribute:
            assert event[attribute["sibling"]] == attribute["enum"][str(event[name])]["caption"]


def test_the_schema_can_refuse(validator, alert):
    event = json.loads(to_ocsf(alert))
    assert not validator.is_valid(event | {"sender": "a"})
    assert not validator.is_valid(event | {"evidences": [{"src_endpoint": {"ip": "a"}}]})


def test_request_is_where_ocsf_expects_it(alert):
    event = json.loads(to_ocsf(alert))
    assert (event["finding_info"]["uid"], event["disposition"]) == (alert.id, "Blocked")
    assert abs(event["time"] / 1000 - alert.time.timestamp()) < 0.002
    assert event["evidences"] == [
        {
            "data": {"field": "query:q", "route": "default"},
            "src_endpoint": {"ip": "192.0.2.7"},
            "http_request": {
                "http_method": "GET",
                "url": {"hostname": "shop.example", "path": "/search"},
            },
            "http_response": {"code": 403},
        }
    ]


def test_each_sink_gets_its_format(tmp_path, monkeypatch, caplog, alert):
    monkeypatch.setenv(CONSOLE_TOKEN, "a")
    with Recorder() as site, socket.socket(type=socket.SOCK_DGRAM) as syslog:
        syslog.bind(("127.0.0.1", 0))
        settings = AlertSettings(
            format="ocsf",
            file=tmp_path / "alerts.jsonl",
            syslog=f"udp://127.0.0.1:{syslog.getsockname()[1]}",
            console=site.url,
            webhooks=[{"url": f"{site.url}/a"}, {"url": f"{site.url}/b", "format": "ecs"}],
        )
        for sink in build_sinks(settings):
            sink.send(alert.to_json())
        posted = {request.target: b"class_uid" in request.body for request in site.received}
        assert posted == {b"/api/alerts": False, b"/a": True, b"/b": False}
        for text in (settings.file.read_text(), caplog.text, syslog.recv(9999).decode()):
            assert '"class_uid":2004' in text


def test_tune_reads_it_as_it_reads_ecs(tmp_path, monkeypatch, alert):
    policies = []
    for number, line in enumerate([alert.to_json(), to_ocsf(alert)]):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "alerts.jsonl").write_text(line + "\n")
        monkeypatch.chdir(folder)
        words = ["tune", "alerts.jsonl", "--honest", "--out", "out.toml"]
        CliRunner().invoke(build_app(("tune", "scan")), words, catch_exceptions=False)
        policies.append(tomllib.loads((folder / "out.toml").read_text()))
    assert policies[0] == policies[1]
    assert "query:q" in str(policies[0])
