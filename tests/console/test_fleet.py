"""Instances and the policy that they fetch, on SQLite and on PostgreSQL."""

import tomllib
from contextlib import ExitStack
from datetime import date
from urllib.parse import quote

import httpx
import pytest
from consoles import ATTACK, LESSON, alert_for, console, log_in, request_with, texts
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from runtime_servers import PATIENCE, Recorder, serve, wait_for
from selectolax.lexbor import LexborHTMLParser

from xssguard import Guard
from xssguard.alerts.sinks import ConsoleSink
from xssguard.console.store import instances, policies
from xssguard.policy.config import Config, ExceptionSettings, TypeCure
from xssguard.policy.issued import IssuedPolicy
from xssguard.transport.fleet import Reporter

POST = request_with(LESSON, "/lessons", "text", "POST")
WATCH = TypeCure(route="/lessons", field="form:text", type="watch", reason="Lessons")


class Instance:
    """A guard whose reports go straight to the console in this process."""

    def __init__(self, operator, folder, monkeypatch, more=""):
        snippet = texts(operator.get("/setup"), "pre")[0]
        assert snippet.startswith("version = 1")
        self.config = folder / "xssguard.toml"
        page = LexborHTMLParser(operator.get("/setup").text)
        self.config.write_text(f"{page.css_first('pre').text()}\n{more}")
        self.guard, self.reporter, self.forced = Guard(self.config), Reporter(), None

        def post(_, line):
            answer = operator.post("/api/instances", content=line, headers=operator.bearer)
            return self.forced or answer.content

        monkeypatch.setenv("XSSGUARD_CONSOLE_TOKEN", "unused")
        monkeypatch.setattr(ConsoleSink, "post", post)

    def allows_after_a_report(self, request=POST):
        for _ in range(2):
            self.reporter.report(self.guard)
            self.guard.reload()
        return self.guard.inspect(request).is_clean


@pytest.fixture
def operator(operator_of_each):
    return operator_of_each


@pytest.fixture
def instance(operator, tmp_path, monkeypatch):
    return Instance(operator, tmp_path, monkeypatch)


def apply(operator, **choices):
    page = LexborHTMLParser(operator.get("/alerts/1/exception", params=choices).text)
    cures = [node.attributes["value"] for node in page.css("input[name=cure]")]
    return operator.submit("/policy", cure=cures)


@pytest.mark.parametrize("cure", ["", "watch"])
def test_a_cure_is_narrow_outlasts_a_restart_and_can_be_exported(operator, instance, cure):
    operator.ingest(alert_for(POST))
    assert not instance.allows_after_a_report()
    assert texts(apply(operator, cure=cure), ".badge") == ["Added"]
    assert instance.allows_after_a_report()
    exported = Config.model_validate(tomllib.loads(operator.get("/policy.toml").text))
    for guard in (Guard(instance.config), Guard(exported)):
        assert guard.inspect(POST).is_clean
        assert guard.inspect(request_with(LESSON, "/lessons", "title", "POST")).is_attack
        assert guard.inspect(request_with(LESSON, "/other", "text", "POST")).is_attack
    assert "Policy 1" in texts(operator.get("/instances"), ".where")[0]
    assert texts(operator.submit("/policy/1", remove=0), ".badge") == ["Removed", "Added"]
    assert not instance.allows_after_a_report()


def test_a_forged_or_replayed_policy_changes_nothing(operator, instance):
    database = operator.site.database
    policies.add(database, [WATCH], "admin")
    with database.reading() as connection:
        old = policies.signed_after(connection, 0)
    policies.roll_back(database, 0, "admin")
    assert not instance.allows_after_a_report()
    forged = IssuedPolicy(number=9, cures=(WATCH,)).signed(Ed25519PrivateKey.generate())
    for signed in (old, old.replace('"number":1', '"number":9'), forged, "nonsense"):
        instance.forced = signed.encode()
        assert not instance.allows_after_a_report()
        instance.guard = Guard(instance.config)
        assert instance.guard.issued_policy == (2, 0)
    instance.config.with_name("console-policy.signed").write_text(forged)
    assert Guard(instance.config).inspect(POST).is_attack


def test_an_instance_takes_only_what_its_own_file_allows(operator, tmp_path, monkeypatch):
    instance = Instance(operator, tmp_path, monkeypatch, 'may_change = ["exceptions"]')
    policies.add(operator.site.database, [WATCH], "admin")
    assert not instance.allows_after_a_report()
    assert "declines 1 of the cures" in texts(operator.get("/"), ".warning")[0]


def test_an_instance_that_lags_is_silent_or_is_turned_away_is_on_the_overview(
    operator, instance, monkeypatch
):
    def warnings(seconds_later):
        monkeypatch.setattr(instances, "now", lambda: started + seconds_later * 1000)
        return " ".join(texts(operator.get("/"), ".warning"))

    instance.allows_after_a_report()
    policies.add(operator.site.database, [WATCH], "admin")
    started = instances.now()
    assert warnings(0) == ""
    assert "web-1 has policy 0, and not 1" in warnings(16)
    assert "web-1 has gone silent" in warnings(60)
    operator.submit("/setup", revoke="admin", confirmed=1)
    assert "web-1 is turned away" in warnings(0)
    operator.submit("/instances", forget="web-1")
    assert warnings(60) == ""


def test_exceptions_that_expire_soon_are_marked(operator):
    old = ExceptionSettings(route="/a", field="form:a", reason="A", expires=date(2020, 1, 1))
    policies.add(operator.site.database, [old, WATCH], "admin")
    assert texts(operator.get("/policy"), ".badge.alert") == ["Expired"]


def test_from_a_refusal_to_passing_at_two_gateways_and_back(browser, tmp_path):
    with ExitStack() as stack:
        server = stack.enter_context(console(tmp_path))
        page = stack.enter_context(browser.new_context()).new_page()
        log_in(page, server)
        page.click("text=Set-up")
        snippet = page.locator("pre").first.inner_text().removeprefix("version = 1")
        upstream, gateways = stack.enter_context(Recorder()), []
        for name in ("web-1", "web-2"):
            (folder := tmp_path / name).mkdir()
            options = {"env": {"XSSGUARD_CONSOLE_TOKEN": server.token}}
            gateway = serve(folder, upstream.url, config=snippet.replace("web-1", name), **options)
            gateways.append(stack.enter_context(gateway))

        def statuses(text=LESSON, name="text"):
            addresses = (f"{each.url}/lessons?{name}={quote(text)}" for each in gateways)
            return [httpx.get(a, trust_env=False, timeout=PATIENCE).status_code for a in addresses]

        def shown(path, selector):
            page.goto(server.url + path)
            return page.locator(selector).all_inner_texts()

        assert statuses() == [403, 403]
        wait_for(lambda: len(shown("/alerts?instance=web-2", ".alerts li")) == 1)
        page.check(".alerts input")
        page.keyboard.press("Enter")
        page.click(".alerts li a")
        assert page.locator("[aria-pressed=true]").count() == 0, "Enter on a tick marks nothing"
        for control in ("button.false-alarm", "text=Choose a cure", "text=Apply this to the fleet"):
            page.click(control)
        wait_for(lambda: statuses() == [200, 200])
        assert statuses(ATTACK, "other") == [403, 403]
        assert shown("/instances", ".samples strong") == ["web-1", "web-2"]
        shown("/policy", "h1")
        page.click("text=Roll back to before this")
        wait_for(lambda: statuses() == [403, 403])
