"""One person's connection to an application, which notes what the gateway refuses."""

import contextlib
import re
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import httpx
from browsing import chromium
from runtime_servers import PATIENCE
from selectolax.lexbor import LexborHTMLParser
from support import need_program

USER, PASSWORD = "ada", "correct-horse-battery-7"


class RefusedError(Exception):
    """Ends an action that cannot go on."""


def work(round_of_work, application_url, gateway_url):
    """Does the round through the gateway, and returns the desk with its notes."""
    with httpx.Client(trust_env=False, timeout=PATIENCE) as client:
        desk = Desk(client, gateway_url, application_url)
        round_of_work(desk)
    return desk


def is_refusal(response):
    return "x-incident-id" in response.headers


def need_python_program(name):
    """The Python that an installed program runs on, which need not be ours."""
    return Path(need_program(name)).resolve().with_name("python")


def inputs_of(page, form):
    """What a browser would send for this form, as the page filled it in."""
    values = {}
    for node in LexborHTMLParser(page.text).css_first(form).css("input[name], textarea[name]"):
        attributes = node.attributes
        kind = attributes.get("type")
        if kind in ("checkbox", "radio", "submit", "file") and "checked" not in attributes:
            continue
        text = node.text() if node.tag == "textarea" else attributes.get("value")
        values[attributes["name"]] = text or ""
    return values


def assert_shown_as_text(page, code):
    assert code in LexborHTMLParser(page.text).text(), "the page does not show the code"
    assert code not in page.text, "the page did not escape the code"


class Desk:
    """A refused request is sent again straight to the application, so later work has its result."""

    def __init__(self, client, site, application):
        self.client, self.site, self.application = client, site, application
        # For each action's name, whether any part of it was refused.
        self.refused = {}
        self.refused_requests = []
        self.responses = []
        # Keeps this round's names apart from those of earlier rounds.
        self.mark = uuid.uuid4().hex[:8]
        self._action = None

    @contextlib.contextmanager
    def action(self, name):
        assert name not in self.refused, name
        self._action, self.refused[name] = name, False
        try:
            yield
        except RefusedError:
            self.note_refusal()
        self._action = None

    def note_refusal(self, request=None):
        assert self._action, "the gateway refused something between two actions"
        self.refused[self._action] = True
        if request:
            self.refused_requests.append((self._action, request))

    def attempt(self, do):
        """Calls `do` with the gateway's URL and, if it is refused, with the application's."""
        try:
            return do(self.site)
        except RefusedError:
            self.note_refusal()
            return do(self.application)

    def send(self, method, path, expect=None, auth=None, **options):
        def do(site):
            request = self.client.build_request(method, site + path, **options)
            request.read()
            response = self.client.send(request, auth=auth)
            if is_refusal(response):
                self.note_refusal(response.request)
                raise RefusedError
            self.responses.append(response)
            return response

        response = self.attempt(do)
        is_accepted = response.status_code == expect if expect else response.is_success
        assert is_accepted, f"{method} {path}: {response.status_code} {response.text[:600]}"
        return response

    def get(self, path, **query):
        return self.send("GET", path, params=query or None)

    def post(self, path, **options):
        return self.send("POST", path, **options)

    def follow(self, response):
        target = urlsplit(response.headers["location"])
        return self.get(f"{target.path}?{target.query}")

    @contextlib.contextmanager
    def browser(self):
        """A page in Chromium that shares our login, and can reach nothing but loopback."""
        with chromium() as browser:
            context = browser.new_context(base_url=self.site)
            context.set_default_timeout(PATIENCE * 1000)
            context.add_cookies(
                [
                    {
                        "name": each.name,
                        "value": each.value,
                        "domain": each.domain,
                        "path": each.path,
                    }
                    for each in self.client.cookies.jar
                ]
            )
            context.on("response", lambda reply: is_refusal(reply) and self.note_refusal())
            yield context.new_page()


@contextlib.contextmanager
def sending(page, pattern):
    """Waits for the answer to the page's next request whose "METHOD URL body" has the pattern."""

    def matches(reply):
        body = (reply.request.post_data_buffer or b"").decode("latin-1")
        return re.search(pattern, f"{reply.request.method} {reply.url} {body}")

    with page.expect_response(matches) as awaited:
        yield
    if is_refusal(awaited.value):
        raise RefusedError
    assert awaited.value.status < 400, awaited.value.url
