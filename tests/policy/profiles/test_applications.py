"""Each profile in front of its real application. `-s` prints the figures in its guide."""

import json
import re
from typing import NamedTuple

import httpx
import pytest
from applications import gitea, jupyter, openai_api, wagtail, wordpress
from applications.attacks import ATTACKS
from applications.desk import is_refusal, work
from browsing import chromium
from runtime_servers import PATIENCE, Server, serve
from scan_helpers import run

from xssguard import Guard, Request, Response
from xssguard.captures.records import Exchange
from xssguard.policy.profiles import profile_names
from xssguard.scanning.audit import Audit

# The client says this of /v1/completions, which code editors still use.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated$:DeprecationWarning")

DRIVERS = {
    "gitea": gitea,
    "jupyter": jupyter,
    "openai": openai_api,
    "wagtail": wagtail,
    "wordpress": wordpress,
}
# These hold no markup, or hold it only inside git's packs.
NEED_NO_PROFILE = {
    "Add a redirect",
    "Ask for a page",
    "Comment as a visitor, with a link",
    "Edit an issue",
    "Embed a sentence",
    "Make a checkpoint, and rename the notebook",
    "Push a branch with git",
    "Push a pack that is sent in chunks",
    "Push uncompressed pages with git",
    "Rename an issue",
    "Run a cell of sums",
    "Save a draft in plain words",
    "Save a notebook of sums",
    "Search the issues for words",
    "Search the site",
    "Search the site and the admin",
    "Sign in",
    "Sign in and create a repository",
    "Start a kernel",
    "Upload a price list",
}
# The drivers check that the answers to these show the code as text. The Customizer shows a visitor
# the draft, and drops what was posted.
OPEN_TO_VISITORS = {
    "Comment as a visitor, with escaped code",
    "Preview a comment with fenced HTML",
    "Preview a widget in the Customizer",
    "Search the code for a handler",
    "Search the code for a tag",
}
# WordPress runs what an administrator puts in a Custom HTML block or widget, so these are live.
PUBLISHED_AS_SCRIPT = {
    "json:content",
    "form:content",
    "form:customized",
    "json:instance.raw.content",
}


class Site(NamedTuple):
    name: str
    url: str
    with_profile: Server
    without: Server

    def work(self, round_name, gateway):
        return work(getattr(DRIVERS[self.name], round_name), self.url, gateway.url)


@pytest.fixture(scope="module", params=profile_names())
def site(request, tmp_path_factory):
    name, new_folder = request.param, tmp_path_factory.mktemp
    policy = f'profiles = ["{name}"]\nobserve_responses = "all"'
    with (
        DRIVERS[name].start() as application,
        serve(new_folder(name), application.url, config=policy) as with_profile,
        serve(new_folder(name), application.url) as without,
    ):
        yield Site(name, application.url, with_profile, without)


@pytest.fixture(scope="module")
def desks(site):
    return [site.work(name, site.with_profile) for name in ("first_round", "second_round")]


@pytest.fixture(scope="module")
def desks_without_profile(site):
    return [site.work(name, site.without) for name in ("first_round", "second_round")]


@pytest.fixture
def stranger():
    with httpx.Client(trust_env=False, timeout=PATIENCE) as client:
        yield client


def test_no_honest_action_is_refused(desks):
    for desk in desks:
        assert len(desk.refused) > 5
        assert [action for action, is_refused in desk.refused.items() if is_refused] == []


def test_honest_work_shows_no_hole_that_is_not_one(site, desks):
    audit = Audit(Guard(site.with_profile.folder / "xssguard.toml"))
    found = set()
    for reply in (reply for desk in desks for reply in desk.responses):
        sent = reply.request
        request = Request(sent.method, sent.url.raw_path, sent.headers.raw, sent.content)
        headers = {k: v for k, v in reply.headers.items() if k != "content-encoding"}
        echoes = audit.search(
            Exchange(request, Response(reply.status_code, headers, reply.content))
        )
        found |= {(e.source or request.path, e.field) for e in echoes if e.is_hole}
    for alert in site.with_profile.alerts():
        echoes = alert["xssguard"].get("echoes", ())
        found |= {(e["source"] or alert["url"]["path"], e["field"]) for e in echoes}
    print(f"\n{site.name}: {audit.pages} pages, {audit.unread} not read in full, holes: {found}")
    # The gateway samples pages, so it sees some of them in one run and not in another.
    assert {field for _, field in found} <= PUBLISHED_AS_SCRIPT
    assert bool(found) is (site.name == "wordpress")


@pytest.mark.parametrize("site", ["wagtail"], indirect=True)
def test_a_planted_hole_is_found_live_and_from_a_har(site, tmp_path):
    har, address = tmp_path / "run.har", '/?ref=Our+27"+screen'
    policy = 'observe_responses = "all"'
    with serve(tmp_path, site.url, config=policy) as gateway, chromium() as browser:
        with browser.new_context(record_har_path=har) as context:
            context.new_page().goto(gateway.url + address)
        (live,) = gateway.alert_at("/")["xssguard"]["echoes"]
    _, out, _ = run("scan", har, "--format", "jsonl")
    (scanned,) = json.loads(out)["findings"]
    for hole in (live, scanned):
        assert (hole["field"], hole["context"]) == ("query:ref", "attribute")


def test_the_same_actions_are_refused_without_the_profile(site, desks_without_profile):
    outcomes = [pair for desk in desks_without_profile for pair in desk.refused.items()]
    passed = [action for action, is_refused in outcomes if not is_refused]
    print(f"\n{site.name}: {len(outcomes) - len(passed)} of {len(outcomes)} refused by default")
    assert set(passed) <= NEED_NO_PROFILE


def test_the_application_demands_a_login_for_what_the_profile_frees(
    site, desks_without_profile, stranger
):
    freed = [pair for desk in desks_without_profile for pair in desk.refused_requests]
    assert freed
    accepted = {
        action
        for action, request in freed
        if not is_turned_away(stranger.send(without_login(request, site.url)))
    }
    assert accepted <= OPEN_TO_VISITORS


def without_login(request, url):
    """A stranger can get a CSRF cookie too, so that stays."""
    headers = {k: v for k, v in request.headers.items() if k not in ("authorization", "host")}
    if "x-csrf-token" in headers:  # Gitea ties its token to the user.
        token = httpx.get(f"{url}/user/login", trust_env=False, timeout=PATIENCE).cookies["_csrf"]
        headers |= {"x-csrf-token": token, "cookie": f"_csrf={token}"}
    headers["cookie"] = "; ".join(re.findall(r"\w*[cx]srf\w*=[^;]*", headers.get("cookie", "")))
    target = url + request.url.raw_path.decode()
    return httpx.Request(request.method, target, headers=headers, content=request.content)


def is_turned_away(response):
    """A plain 400 does not count, since a wrong CSRF token gets that too."""
    if response.is_redirect:
        return "login" in response.headers["location"]
    # WordPress's admin-ajax.php says "0" to an action that it does not offer to strangers, and
    # answers their heartbeat with the time alone.
    is_ignored = response.text == "0" or response.text.startswith('{"wp-auth-check":false,"server')
    return response.status_code > 400 or is_ignored


def test_attacks_are_still_refused(site, stranger):
    gateway, missed = site.with_profile, []
    for attack in ATTACKS[site.name]:
        response = attack.send(stranger, gateway.url)
        findings = (
            gateway.alert_for(response)["xssguard"]["findings"] if is_refusal(response) else []
        )
        if attack.field not in [finding["field"] for finding in findings]:
            missed.append(attack.name)
    assert missed == []
