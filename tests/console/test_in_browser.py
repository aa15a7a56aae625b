"""The real command, in Chromium."""

import itertools
import json
import stat
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import httpx
from consoles import ATTACK, LESSON, alert_for, console, log_in, request_with, send, shop, write_run
from runtime_servers import PATIENCE, wait_for
from support import need_corpus

from xssguard.console.store import instances, labels, policies, proposals
from xssguard.console.store.database import Database
from xssguard.console.store.entries import to_entry
from xssguard.detect.bundle import Bundle
from xssguard.learn.data.files import read_rows
from xssguard.policy.issued import TypeCure
from xssguard.records.alerts import AlertExcerpt, AlertGap
from xssguard.records.instances import InstanceReport
from xssguard.records.rows import Row

# Runs in text, in either kind of attribute and in a textarea or a title.
CANARY = "'\"></textarea></title></pre><img src=x onerror=alert(1)><script>alert(1)</script>"
OUR_ELEMENTS = (
    "html head meta title link body a header span img nav form input button main p div h1 h2 "
    "strong section svg line rect details summary table tbody tr th td ol ul li code mark time "
    "select option pre dl dt dd meter label textarea"
)
INTRUDERS = """([sources, allowed]) => sources
    .flatMap((source) => [...new DOMParser().parseFromString(source, "text/html").all])
    .filter((element) => !allowed.split(" ").includes(element.localName)
        || [...element.attributes].some(({name, value}) => /^(on|style|srcdoc)/.test(name)
            || (/^(href|src|action)$/.test(name) && !/^(#main|[/](?![/]))/.test(value))
            || (name === "src" && value !== "/static/icon.svg")))
    .map((element) => element.outerHTML.slice(0, 200))"""


def press(page, name):
    """Reach a control with Tab alone, and press Enter on it."""
    for _ in range(60):
        page.keyboard.press("Tab")
        control = page.evaluate("document.activeElement.closest('a, button')?.innerText")
        if name in (control or ""):
            return page.keyboard.press("Enter")
    raise AssertionError(f"Tab never reaches {name}")


def follow(page, name):
    with page.expect_navigation():
        press(page, name)


def test_from_a_fresh_start_to_a_trained_model_by_keyboard(browser, tmp_path):
    config = tmp_path / "xssguard.toml"
    with console(tmp_path) as server, browser.new_context() as context:
        assert stat.S_IMODE((tmp_path / "xssguard/console.db").stat().st_mode) == 0o600
        page, visitor = context.new_page(), context.new_page()
        log_in(page, server)
        follow(page, "Set-up")
        reports = page.locator("pre").last.inner_text()
        sink = page.locator("pre").first.inner_text()
        config.write_text(f"{sink}\n[server]\nreload_seconds = 0.1\n")
        token = {"XSSGUARD_CONSOLE_TOKEN": server.token}
        options = ["--config", config, "--reports", reports, "--enforce"]
        with shop(tmp_path, *options, env=token) as site:

            def review(text):
                visitor.fill("textarea", text)
                visitor.click("text=Send")
                return visitor.locator("output:not(:empty)").inner_text()

            def listed():
                page.goto(f"{server.url}/alerts")
                return page.locator("mark").all_inner_texts()

            visitor.goto(f"{site.url}/#/search/<img src=x onerror=alert(1)>")
            assert visitor.evaluate(f"fetch('/?q={quote(ATTACK)}').then((r) => r.status)") == 403
            assert review(LESSON) == "Refused with 403."
            wait_for(lambda: len(listed()) == 3)

            follow(page, ATTACK)
            follow(page, "Attack")
            listed()
            follow(page, "save()")
            follow(page, "False alarm")
            follow(page, "Choose a cure")
            assert "It would clear 1 stored alert" in page.inner_text("main")
            with config.open("a") as file:
                file.write(page.inner_text("#toml"))
            wait_for(lambda: review(LESSON) == "Thank you.")
            assert visitor.goto(f"{site.url}/?q={quote(ATTACK)}").status == 403

            forged = f"<form method=post action={server.url}/logout><button>Win</button></form>"
            visitor.set_content(forged)
            with visitor.expect_navigation() as answer:
                visitor.click("button")
            assert answer.value.status == 403

        follow(page, "Labels")
        with page.expect_download() as download:
            press(page, "Export 2 rows")
        download.value.save_as(data := tmp_path / download.value.suggested_filename)
        # Leaving the block would kill a console that is slow to stop.
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0
    assert [(row.text, row.label) for row in read_rows(data)] == [(ATTACK, 1), (LESSON, 0)]

    options = ["--start-from", "bundled", "--generated", "60", "--epochs", "1", "--model", "hybrid"]
    train = [sys.executable, "-m", "xssguard", "train", data, *options, "--out", tmp_path / "tuned"]
    subprocess.run(train, check=True)
    sources = Bundle.load(tmp_path / "tuned").manifest.training["sources"]
    assert "console" in [source["name"] for source in sources]


def hostile_alert(base, text):
    """`text` in every field that holds text."""
    named = ("sender", "method", "host", "path", "observer", "route", "mode", "model")
    excerpt = AlertExcerpt(before=text, match=text, after=text)
    texts = {"field": text, "reason": text, "steps": (text,), "excerpt": excerpt}
    gap = AlertGap(kind="failure", field=text, reason=text, setting=text)
    parts = {"findings": (base.findings[0].model_copy(update=texts),), "gaps": (gap,)}
    incident = {"id": uuid.uuid4().hex + text}
    return base.model_copy(update=dict.fromkeys(named, text) | parts | incident)


def test_a_thousand_attacks_in_every_field_stay_text(browser, tmp_path):
    folder = need_corpus() / "values"
    files = ("h5sc", "dompurify", "owasp-filter-evasion", "payloadbox")
    rows = (row for name in files for row in read_rows(folder / f"{name}.jsonl.gz"))
    usable = (row.text for row in rows if row.label and len(row.text) < 500)
    attacks = [*itertools.islice(dict.fromkeys(usable), 1000), CANARY]
    assert len(attacks) == 1001
    base = alert_for(request_with())
    alerts = [hostile_alert(base, text) for text in attacks]
    write_run(tmp_path / "runs/one", CANARY)

    # Without the policy, so that escaping alone has to hold.
    with console(tmp_path) as server, browser.new_context(bypass_csp=True) as context:
        send(server, alerts)
        database = Database(tmp_path / "xssguard/console.db")
        waiting = (Row(label=1, text=t, source=t, place=t, doubtful=True) for t in attacks[-50:])
        labels.add_rows(database, waiting)
        cure = TypeCure(route="/a", field=f"form:{CANARY}", type="html", reason=CANARY)
        proposals.add(database, [cure], CANARY)
        policies.add(database, [cure], CANARY)
        counts = dict.fromkeys(("policy", "declined", "requests", "refused", "dropped"), 1)
        named = dict.fromkeys(("process", "release", "model", "mode"), CANARY)
        report = InstanceReport(name=CANARY[:64], dropped_reports=1, **named, **counts)
        instances.note(database, report, CANARY)
        database.close()
        page, ran = context.new_page(), []
        page.on("dialog", lambda dialog: (ran.append(dialog.message), dialog.dismiss()))
        log_in(page, server)

        def intruders(*sources):
            return page.evaluate(INTRUDERS, [sources, OUR_ELEMENTS])

        def check(response):
            assert response.status in (200, 400)
            assert intruders(response.text()) == [], response.url

        check(page.goto(f"{server.url}/alerts"))
        seen = page.locator(".alerts li").count()
        while page.locator("[rel=next]").count():
            check(page.goto(server.url + page.get_attribute("[rel=next]", "href")))
            seen += page.locator(".alerts li").count()
        assert seen == 1001

        canary, campaign = quote(CANARY), to_entry(alerts[-1]).campaign
        send(server, [alert_for(request_with(CANARY))])
        for path in (
            *("/", "/campaigns", f"/campaigns/{campaign}", "/review", "/models", "/alerts/1001"),
            *("/history", "/team", "/holes", "/instances", "/policy"),
            *("/policy/proposals", "/policy/proposals/1"),
            *("/models/run?folder=one", f"/alerts?q={canary}&sender={canary}"),
            *(f"/alerts/1002/exception?{name}={canary}" for name in ("reason", "route", "expires")),
            *(f"/login?back=/{canary}", f"/?period={canary}"),
        ):
            check(page.goto(server.url + path))
        for path, field in (("/playground", "textarea"), ("/setup", "[name=name]")):
            page.goto(server.url + path)
            page.fill(field, CANARY)
            with page.expect_navigation() as answer:
                page.click("button.primary")
            check(answer.value)

        # Every fifth alert's own page, parsed by the browser and searched for live markup.
        cookies = {cookie["name"]: cookie["value"] for cookie in context.cookies()}
        with httpx.Client(base_url=server.url, cookies=cookies, trust_env=False) as client:
            pages = [client.get(f"/alerts/{n}").raise_for_status().text for n in range(1, 1002, 5)]
        assert intruders(*pages) == []
        page.goto(f"{server.url}/alerts/1001")
        assert (page.inner_text("pre mark"), ran) == (CANARY, [])

        # The control: unescaped, the same text is seen and does run, unless the policy is on.
        write = f"document.write({json.dumps(CANARY)})"
        assert len(intruders(CANARY)) == 2
        page.evaluate(write)
        # Both dialogs are dismissed before the page can close under one.
        wait_for(lambda: page.evaluate("true") and len(ran) == 2)
        with browser.new_context() as guarded:
            page = guarded.new_page()
            page.goto(f"{server.url}/login")
            page.evaluate("window.alert = () => { window.ran = true }; 0")
            with page.expect_console_message(lambda said: "Content Security Policy" in said.text):
                page.evaluate(write)
            assert page.evaluate("window.ran") is None


def test_chromiums_own_csp_report_becomes_an_alert(browser, tmp_path):
    with console(tmp_path) as server, browser.new_context() as context:
        page, visitor = context.new_page(), context.new_page()
        log_in(page, server)
        page.goto(f"{server.url}/setup")
        policy = f"script-src 'report-sample'; report-uri {page.locator('pre').last.inner_text()}"

        class Flawed(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Security-Policy", policy)
                self.end_headers()
                self.wfile.write(b"<script>alert(document.cookie)</script>")

        with ThreadingHTTPServer(("127.0.0.1", 0), Flawed) as site:
            threading.Thread(target=site.serve_forever, daemon=True).start()
            visitor.goto(f"http://127.0.0.1:{site.server_port}/cart")
            site.shutdown()
        wait_for(lambda: page.goto(f"{server.url}/alerts/1").ok)
        assert page.inner_text("pre") == "alert(document.cookie)"
        assert "script-src-elem" in page.inner_text("main")
        assert "/cart, line 1." in page.inner_text("main")
