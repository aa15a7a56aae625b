"""From a false alarm to a policy that running applications obey."""

import re
import shlex
import sys
import tomllib
from contextlib import ExitStack
from urllib.parse import quote

import httpx
from consoles import ATTACK, LESSON, alert_for, request_with
from runtime_servers import PATIENCE, Recorder, Server, free_port, uvicorn, wait_for

# The real command. It only reports more often, so that the test has less to wait for.
HURRIED = (
    "import runpy, xssguard.records.instances as i; i.REPORT_SECONDS = 0.2; "
    "runpy.run_module('xssguard', run_name='__main__')"
)
NAMES = ["blog", "shop/web-1", "shop/web-2"]
APPLICATION = """
from starlette.responses import PlainTextResponse

app = PlainTextResponse("ok")
"""


def status(server, text=LESSON, name="text"):
    address = f"{server.url}/lessons?{name}={quote(text)}"
    return httpx.get(address, trust_env=False, verify=False, timeout=PATIENCE).status_code


def cure_page(tab, alert):
    return tab.alert(alert).click("button.false-alarm", "text=Choose a cure")


def test_from_a_refusal_to_passing_at_two_gateways_and_back(site, tmp_path):
    tab = site.admin.open("/setup")
    config, command = tab.page.locator("pre").all_inner_texts()[:2]
    with ExitStack() as stack:
        upstream, starting = stack.enter_context(Recorder()), []
        for name in NAMES:
            (folder := tmp_path / name).mkdir(parents=True)
            hurried = config.replace('"shop"', f'"{name}"') + "\n[server]\nreload_seconds = 0.1\n"
            (folder / "xssguard.toml").write_text(hurried)
            words = shlex.split(command.replace("http://127.0.0.1:8000", upstream.url))[1:]
            program = [sys.executable, "-c", HURRIED, *words, "--port", port := free_port()]
            starting.append(stack.push(Server(folder, program, port, site.env)))
        gateways = [gateway.__enter__() for gateway in starting]

        def statuses(*request):
            return [status(gateway, *request) for gateway in gateways]

        assert statuses() == [403, 403, 403]
        wait_for(lambda: site.viewer.senders(instance="shop/web-2"))
        tab.open("/alerts", q="shop").click(".alerts a", "button.false-alarm", "text=Choose a cure")
        tab.click("text=Apply this to shop")
        assert tab.texts(".uses strong") == ["No use"]
        # An instance reports a policy only once it is in force.
        wait_for(lambda: tab.peek("/instances", "[data-name=Policy]") == ["1", "1", "1"])
        assert statuses() == [403, 200, 200]
        assert statuses(ATTACK, "other") == [403, 403, 403]
        wait_for(lambda: tab.peek("/policy", ".uses strong") == ["2 uses"])
        assert sorted(tab.open("/instances").texts("td strong")) == NAMES

        tab.open("/policy").click("text=Roll back to before this")
        wait_for(lambda: statuses() == [403, 403, 403])


def test_set_ups_own_text_connects_a_new_application_until_its_token_is_revoked(site, tmp_path):
    tab = site.admin.open("/setup")
    tab.page.fill("[name=name]", "shop")
    export, config, _, wrapping = (
        tab.click("text=New token").page.locator("pre").all_inner_texts()[:4]
    )
    (tmp_path / "xssguard.toml").write_text(config)
    (tmp_path / "new.py").write_text(APPLICATION + wrapping)
    env = site.env | dict([export.removeprefix("export ").split("=")])
    with uvicorn(tmp_path, "new:app", "--lifespan=off", source=tmp_path, env=env) as application:
        assert (status(application, "hello"), status(application)) == (200, 403)
        wait_for(lambda: site.viewer.senders(instance="shop"))
        wait_for(lambda: "shop" in site.viewer.peek("/instances", "td strong"))

    tab.open("/setup").click("[aria-label='Revoke shop']")
    assert tab.texts("h1") == ["Revoke the token “shop”?"]
    assert tab.texts(".warning")[0].startswith("It is used by shop.")
    # On a busy machine it may already count as silent.
    assert "turned away" not in site.viewer.peek("/", "main")[0]
    tab.click("button[name=confirmed]")
    assert "shop is turned away" in site.viewer.peek("/", ".attention")[0]


def test_set_up_offers_the_reporting_api_only_where_browsers_use_it(site):
    said = " ".join(site.viewer.open("/setup").texts("main"))
    assert ("Do not use report-to" in said) is site.url.startswith("http:")
    assert set(re.findall(r"https?://127.0.0.1:\d+", said)) == {site.url, "http://127.0.0.1:8000"}


def test_a_long_post_is_not_promised_to_pass_and_can_be_tried_whole(site):
    path = "/t/3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b/reply"
    second = "{{constructor.constructor('save()')()}}"
    post = f"I save with\n\n```\n{LESSON}\n```\n\nand not\n\n```\n{second}\n```\n"
    tab = cure_page(site.analyst, *site.send(alert_for(request_with(post, path, "text", "POST"))))
    assert 'route = "/t/{id}/reply"' in tab.texts("#toml")[0]
    assert "may still be refused" in tab.texts("#outcome")[0]
    assert tab.texts("#unsure h2, #cleared h2") == ["It may clear 1 stored alert"]
    tab.page.fill("[name=text]", post)
    assert "would still be refused" in tab.click("text=Update the preview").texts("#outcome")[0]
    tab.page.select_option("[name=cure]", "markdown")
    assert "would pass" in tab.click("text=Update the preview").texts("#outcome")[0]


def test_no_edit_is_passed_over_and_a_wide_route_has_a_warning(site):
    tab = cure_page(site.admin, *site.send(alert_for(request_with(LESSON))))
    tab.page.fill("[name=route]", "/*")
    with tab.page.expect_download() as download:
        tab.page.click("text=Download")
    assert tomllib.loads(download.value.path().read_text())["exceptions"][0]["route"] == "/*"
    unapplied, wide = tab.click("button.primary").texts(".warning")
    assert (unapplied.startswith("Nothing was applied"), "every path" in wide) == (True, True)
    assert site.viewer.peek("/policy", "#cures code") == []
    assert tab.click("button.primary").texts("#cures code") == ["/* · query:q"]
