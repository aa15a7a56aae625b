"""From `tune --propose` to a version of the policy."""

import tomllib

import pytest
from consoles import alert_for, texts
from tunings import ATTACK, fenced, post, visitor, write_log
from typer.testing import CliRunner

from xssguard import Guard, Request
from xssguard.alerts.sinks import ConsoleSink, SinkError
from xssguard.cli.main import build_app
from xssguard.console.store import instances, proposals
from xssguard.errors import ConfigError, InputError
from xssguard.policy.config import Config
from xssguard.policy.issued import TypeCure
from xssguard.records.instances import InstanceReport

ISSUE, NOTE = post("/issues", {"body": fenced()}), post("/notes", {"body": fenced()})


@pytest.fixture
def operator(operator_of_each):
    return operator_of_each


@pytest.fixture
def tune(operator, tmp_path, monkeypatch):
    def send(_, body):
        answer = operator.post("/api/proposals", content=body, headers=operator.bearer)
        if answer.is_error:
            raise SinkError(f"it answered {answer.status_code}")
        return answer.content

    def run(address="http://127.0.0.1:8090", *options):
        traffic = (
            post(p, {"body": fenced(n)}, visitor(n)) for p in ("/issues", "/notes") for n in (1, 2)
        )
        (out := tmp_path / "tuned.toml").unlink(missing_ok=True)
        log = write_log(tmp_path / "log.jsonl", traffic)
        words = ["tune", log, "--honest", "--out", str(out), "--propose", address, *options]
        return CliRunner().invoke(build_app(["tune"]), words, catch_exceptions=False).stdout

    monkeypatch.setenv("XSSGUARD_CONSOLE_TOKEN", "unused")
    monkeypatch.setattr(ConsoleSink, "post", send)
    return run


def test_each_is_accepted_or_rejected_and_does_not_come_back(operator, tune):
    def passing():
        exported = operator.get("/policy.toml?application=admin").text
        guard = Guard(Config.model_validate(tomllib.loads(exported)))
        other_method = Request("PUT", "/issues", ISSUE.headers, ISSUE.body)
        return [guard.inspect(request).is_clean for request in (ISSUE, NOTE, other_method)]

    assert "Proposed 2 types to the console, 2 of them new." in tune()
    assert texts(operator.get("/"), ".attention a") == ["2 proposals"]
    listed = texts(operator.get("/policy/proposals"), ".alerts p")
    assert (
        listed[0] == "POST /issues · form:body has the type markdown, in admin Reaches no instance"
    )
    assert listed[1].startswith("Evidence: 2 requests")
    assert passing() == [False, False, False]

    operator.ingest(
        *(
            alert_for(each, observer="admin")
            for each in (ISSUE, NOTE, post("/issues", {"body": ATTACK}))
        ),
        alert_for(ISSUE),
    )
    assert texts(operator.get("/policy/proposals/1"), "h2") == ["It may clear 1 stored alert"]
    operator.submit("/policy/proposals", id=2, decision="reject")
    assert operator.submit("/policy/proposals", id=[1, 2], decision="accept").status_code == 400
    assert texts(operator.submit("/policy/proposals", id=1, decision="accept"), "h1") == [
        "Policy 1"
    ]
    assert passing() == [True, False, False]
    assert "0 of them new" in tune()
    assert texts(operator.get("/history"), ".samples p")[:2] == [
        "Accepted what tune proposed, as policy 1: form:body on /issues in admin",
        "Rejected what tune proposed: form:body on /notes in admin",
    ]


def test_a_proposal_is_for_one_application_unless_an_admin_chooses_all(operator, tune, tmp_path):
    named = dict.fromkeys(("process", "release", "model", "mode"), "")
    counts = dict.fromkeys(("policy", "declined", "requests", "refused", "dropped"), 0)
    instances.note(
        operator.site.database, InstanceReport(name="shop/a", **named, **counts), "admin"
    )
    tune()
    (own := tmp_path / "blog.toml").write_text(
        'version = 1\nalerts.console = "http://127.0.0.1:8090"\nfleet.name = "blog/a"'
    )
    assert "2 of them new" in tune("http://127.0.0.1:8090", "--config", str(own))
    assert texts(operator.get("/policy/proposals"), ".reach") == ["shop", "shop", "blog", "blog"]
    operator.submit("/policy/proposals", id=3, decision="accept")
    page = operator.submit("/policy/proposals", id=2, decision="accept", application="*")
    assert texts(page, "#cures .reach") == ["every application", "blog"]
    assert "0 of them new" in tune()


def test_a_preview_lets_a_star_continue_a_number(operator):
    operator.ingest(alert_for(post("/a", {"row10": ATTACK}), observer="shop"))
    cure = TypeCure(route="/a", field="form:row1*", type="watch", reason="")
    proposals.add(operator.site.database, [cure], "shop")
    assert texts(operator.get("/policy/proposals/1"), "h2") == ["It would clear 1 stored alert"]


def test_a_refusal_is_an_error_that_keeps_the_file(tune, tmp_path, monkeypatch):
    with pytest.raises(ConfigError, match="--propose is a console's address"):
        tune("127.0.0.1:8090")
    monkeypatch.setattr(proposals, "MOST_PROPOSALS", 1)
    with pytest.raises(InputError, match="took no proposal: it answered 400"):
        tune()
    assert "markdown" in (tmp_path / "tuned.toml").read_text()
