"""Instances and the policy that they fetch, on SQLite and on PostgreSQL."""

import tomllib
from datetime import timedelta
from unittest.mock import Mock

import pytest
from consoles import LESSON, alert_for, request_with, texts
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from prometheus_client import Counter
from selectolax.lexbor import LexborHTMLParser

from xssguard import Guard
from xssguard.alerts import metrics
from xssguard.alerts.browser.limits import Throttle
from xssguard.alerts.browser.receiving import ReportsRefusedError, admit_request
from xssguard.alerts.sinks import ConsoleSink
from xssguard.console import rendering
from xssguard.console.pages import fleet
from xssguard.console.store import instances, policies, uses
from xssguard.console.store.database import DAY, today
from xssguard.errors import InputError
from xssguard.policy.config import Config
from xssguard.policy.issued import ExceptionCure, IssuedPolicy, TypeCure, id_of
from xssguard.records.instances import InstanceReport
from xssguard.transport.enforcer import Enforcer
from xssguard.transport.fleet import Reporter

POST = request_with(LESSON, "/lessons", "text", "POST")
REFUSED = alert_for(POST, observer="shop/web-2")
WATCH = TypeCure(route="/lessons", field="form:text", type="watch", reason="Lessons")


class Instance:
    """A guard whose reports go straight to the console in this process."""

    def __init__(self, operator, folder, monkeypatch, more="", name="shop"):
        snippet = texts(operator.get("/setup"), "pre")[0]
        assert snippet.startswith("version = 1")
        self.config = folder / f"{name.replace('/', '-')}.toml"
        page = LexborHTMLParser(operator.get("/setup").text)
        own = page.css_first("pre").text().replace('"shop"', f'"{name}"')
        self.config.write_text(
            f"{own.replace('shop-policy', f'{self.config.stem}-policy')}\n{more}"
        )
        self.guard, self.reporter, self.forced = Guard(self.config), Reporter(), None

        def post(_, line):
            answer = operator.post("/api/instances", content=line, headers=operator.bearer)
            return self.forced or answer.content

        # Other tests in this process have counted in the real ones.
        monkeypatch.setattr(metrics, "CURED", Counter("cured", "", ["cure"], registry=None))
        monkeypatch.setattr(metrics, "REPORTS_DROPPED", Counter("dropped", "", registry=None))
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
    previewed = page.css_first("[name=previewed]").attributes["value"]
    return operator.submit("/alerts/1/cure", previewed=previewed, **choices)


def exported(operator, application):
    text = operator.get("/policy.toml", params={"application": application}).text
    return Guard(Config.model_validate(tomllib.loads(text)))


@pytest.mark.parametrize(
    ("location", "cure"), [("sqlite", ""), ("postgresql", "watch")], indirect=["location"]
)
def test_a_cure_reaches_its_own_application_unless_all_are_chosen(
    operator, tmp_path, monkeypatch, cure
):
    def passing():
        running = [each.allows_after_a_report() for each in fleet]
        files = [
            exported(operator, name).inspect(POST).is_clean for name in ("shop", "shop-eu", "")
        ]
        assert running == files
        return running

    fleet = [
        Instance(operator, tmp_path, monkeypatch, name=name)
        for name in ("shop/web-1", "shop-eu/web-1", "blog")
    ]
    operator.ingest(REFUSED, alert_for(POST, observer="shop"), alert_for(POST, observer="shop-eu"))
    assert passing() == [False, False, False]
    for chosen, cleared in {"": "2 stored alerts", "*": "3 stored alerts"}.items():
        page = operator.get("/alerts/1/exception", params={"cure": cure, "application": chosen})
        assert texts(page, "#cleared h2, #unreached") == [f"It would clear {cleared}"]
    assert texts(apply(operator, cure=cure), "#cures .reach") == ["shop"]
    assert passing() == [True, False, False]
    assert [each.guard.issued_policy for each in fleet] == [(1, 0)] * 3
    assert "only for shop." in operator.get("/policy.toml").text.partition("\n")[0]

    page = apply(operator, cure=cure, application="*")
    assert texts(page, "#versions .reach") == ["every application", "shop"]
    assert passing() == [True, True, True]
    enforcer = Enforcer(fleet[2].guard)
    monkeypatch.setattr(enforcer, "watch_files", lambda: None)
    enforcer.rule(POST, enforcer.route(POST), POST.body)
    fleet[2].allows_after_a_report()
    assert texts(operator.get("/policy"), "#cures .reach, .uses strong") == [
        *("every application", "1 use", "shop", "No use")
    ]
    operator.submit("/policy", restore=1)
    assert passing() == [True, False, False]


def test_a_cure_for_an_unknown_application_says_that_it_reaches_none(operator, instance):
    names = {"a-host": "a-host", "*": "-", "": "-", "/a": "-", "a\nb": "a-b"}
    operator.ingest(*(alert_for(POST, observer=observer) for observer in names))
    for number, name in enumerate(names.values(), 1):
        [said] = texts(operator.get(f"/alerts/{number}/exception"), "#unreached")
        assert said.startswith(f"No instance of {name} ")
    assert texts(apply(operator), "h1") == ["Policy 1"]
    assert not instance.allows_after_a_report()
    assert operator.get("/policy.toml?application=a%0Amode=1").status_code == 400


@pytest.mark.parametrize("cure", ["", "watch"])
def test_a_cure_is_narrow_outlasts_a_restart_and_can_be_exported(operator, instance, cure):
    operator.ingest(REFUSED)
    assert not instance.allows_after_a_report()
    assert texts(apply(operator, cure=cure), ".badge") == ["Added"]
    assert instance.allows_after_a_report()
    for guard in (Guard(instance.config), exported(operator, "shop")):
        assert guard.inspect(POST).is_clean
        assert guard.inspect(request_with(LESSON, "/lessons", "title", "POST")).is_attack
        assert guard.inspect(request_with(LESSON, "/other", "text", "POST")).is_attack
    assert texts(operator.get("/instances"), "[data-name=Policy]") == ["1"]
    name = LexborHTMLParser(operator.get("/policy").text).css_first("[name=remove]").attributes
    assert texts(operator.submit("/policy", remove=name["value"]), ".badge") == ["Removed", "Added"]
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
    instance.config.with_name("shop-policy.signed").write_text(forged)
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
    assert "shop has policy 0, and not 1" in warnings(16)
    assert "shop has gone silent" in warnings(60)
    with monkeypatch.context() as later:
        later.setattr(rendering, "now", lambda: started + 45_001)
        assert "just now" not in warnings(46)
    operator.submit("/setup", revoke="admin", confirmed=1)
    assert "shop is turned away" in warnings(0)
    operator.submit("/instances", forget="shop")
    assert warnings(60) == ""


def test_exceptions_that_expire_soon_are_marked_and_can_be_extended(operator, monkeypatch):
    def exception(field, days):
        expires = today() + timedelta(days)
        return ExceptionCure(route="/a", field=field, reason="A", expires=expires)

    database, soon = operator.site.database, exception("form:b", 20)
    with pytest.raises(InputError, match="last day has passed"):
        policies.add(database, [exception("form:a", -1)], "admin")
    policies.add(database, [exception("form:a", 0), soon, exception("form:c", 60), WATCH], "admin")
    for module in (policies, fleet):
        monkeypatch.setattr(module, "today", lambda: today() + timedelta(10))
    assert texts(operator.get("/policy"), ".badge.alert") == ["Expires soon", "Expired"]
    assert texts(operator.get("/"), ".attention a") == ["2 exceptions"]
    assert texts(operator.submit("/policy", extend=id_of(soon)), ".badge.alert") == ["Expired"]


def test_a_change_to_what_does_not_exist_says_so(operator):
    policies.add(operator.site.database, [WATCH], "admin")
    for path, form, complaint in [
        ("/policy", {"restore": 7}, "There is no policy 7"),
        ("/policy", {"restore": 1}, "already like that"),
        ("/policy", {"remove": "0" * 16}, "does not have that cure"),
        ("/policy", {"extend": id_of(WATCH)}, "does not have that exception"),
        ("/policy/proposals", {"id": 1, "decision": "accept"}, "already decided"),
        ("/setup", {"revoke": "nobody"}, "No token has that name"),
        ("/setup", {"revoke": "nobody", "confirmed": 1}, "No token has that name"),
        ("/instances", {"forget": "nobody"}, "No instance has that name"),
        ("/team", {"change": "remove", "name": "nobody"}, "No user has that name"),
        ("/review/9", {"label": "remove"}, "That row is gone"),
    ]:
        answer = operator.submit(path, **form)
        assert (answer.status_code, complaint in answer.text) == (400, True), form


def test_uses_and_dropped_reports_are_counted_once_and_outlast_an_outage(
    operator, instance, monkeypatch
):
    idle = WATCH.model_copy(update={"field": "form:other"})
    policies.add(operator.site.database, [WATCH, idle], "admin")
    instance.allows_after_a_report()
    enforcer = Enforcer(instance.guard)
    monkeypatch.setattr(enforcer, "watch_files", lambda: None)
    for request in (POST, POST, request_with("hello", "/lessons", "text", "POST")):
        enforcer.rule(request, enforcer.route(request), request.body)
    with monkeypatch.context() as outage:
        outage.setattr(ConsoleSink, "post", Mock(side_effect=OSError))
        instance.allows_after_a_report()
    later = uses.now() + 15 * DAY
    monkeypatch.setattr(uses, "now", lambda: later)
    instance.allows_after_a_report()
    page = operator.get("/policy")
    assert texts(page, ".uses strong") == ["No use", "2 uses"]
    assert texts(page, "#cures .badge") == ["Unused for 14 days"]

    with pytest.raises(ReportsRefusedError):
        admit_request(Throttle(each=0), "192.0.2.1")
    instance.allows_after_a_report()
    [line] = texts(operator.get("/"), ".attention li")
    assert line.startswith("shop dropped at least 1 browser report ")


def test_a_rollback_shows_the_later_versions_that_it_would_undo(operator):
    def add(route):
        policies.add(operator.site.database, [WATCH.model_copy(update={"route": route})], "other")

    add("/a")
    add("/b")
    asked = operator.submit("/policy", restore=0)
    assert texts(asked, ".change code") == ["/a · form:text", "/b · form:text"]
    add("/c")
    assert texts(operator.submit("/policy", restore=0, seen=2), "h1") == ["Undo policies 1 to 3?"]
    with pytest.raises(InputError, match="just changed"):
        policies.roll_back(operator.site.database, 0, "admin", seen=2)
    assert len(texts(operator.get("/policy"), "#cures code")) == 3
    assert texts(operator.submit("/policy", restore=0, seen=3), "h1, #cures code") == ["Policy 4"]


def test_each_new_token_gives_set_ups_text_its_own_name_and_file(operator):
    for token, name in {"shop/a": "shop/a", 'my "blog"': "my--blog-", "../é": "../é"}.items():
        snippet = LexborHTMLParser(operator.submit("/setup", name=token).text).css("pre")[1]
        settings = Config.model_validate(tomllib.loads(snippet.text())).fleet
        assert (settings.name, str(settings.file)) == (
            name,
            f"{name.replace('/', '-')}-policy.signed",
        )


def test_one_lagging_worker_shows_but_one_that_ended_does_not(operator, monkeypatch):
    def warnings_after(process, policy, second):
        monkeypatch.setattr(instances, "now", lambda: started + second * 1000)
        names = dict.fromkeys(("name", "release", "model", "mode"), "web-1")
        counts = dict.fromkeys(("declined", "requests", "refused", "dropped"), 0)
        report = InstanceReport(process=process, policy=policy, **names, **counts)
        instances.note(operator.site.database, report, "admin")
        return " ".join(texts(operator.get("/"), ".warning"))

    policies.add(operator.site.database, [WATCH], "admin")
    started = instances.now()
    warnings_after("ended", 0, 0)
    assert warnings_after("current", 1, 20) == ""
    warnings_after("stuck", 0, 30)
    assert "web-1 has policy 0, and not 1" in warnings_after("current", 1, 40)


def test_an_analyst_hands_a_cure_to_an_admin_who_sees_what_it_replaces(operator, colleague):
    operator.ingest(REFUSED)
    choices = {"cure": "html", "application": "*"}
    page = colleague("ana", "analyst").get("/alerts/1/exception", params=choices)
    assert texts(page, "#replaced") == []
    policies.add(operator.site.database, [WATCH], "admin")
    handed = operator.get(LexborHTMLParser(page.text).css_first("#handover").attributes["href"])
    assert '"html"' in texts(handed, "#toml")[0]
    assert "has the type watch" in texts(handed, "#replaced")[0]
    assert texts(handed, "#overruling") == []
    apply(operator, cure="markdown")
    assert texts(operator.get(handed.url), "#overruling .reach") == ["shop"]
