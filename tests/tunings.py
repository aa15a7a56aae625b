"""Made-up traffic for the tests of `tune`."""

import json
import tomllib
from urllib.parse import urlencode

from xssguard import Guard, Request
from xssguard.alerts.describe import describe
from xssguard.tuning.running import tune

FORM = "application/x-www-form-urlencoded"
ATTACK = "<img src=x onerror=alert(1)>"


def word(number):
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:03}")


def raw(number=0):
    """Working markup that is no probe, and differs for each number."""
    return f"<script>window.{word(number)}Chart.draw()</script>"


def fenced(number=0):
    return f"This fails:\n\n```html\n{raw(number)}\n```\n"


def post(path, fields, sender="192.0.2.1", **headers):
    return Request("POST", path, {"Content-Type": FORM, **headers}, urlencode(fields), sender)


def visitor(number):
    return f"198.18.{number}.7"


def write_log(path, requests):
    lines = (
        {
            "method": request.method,
            "request_uri": request.target.decode(),
            "remote_addr": request.client,
            "headers": {name.decode(): value.decode() for name, value in request.headers},
            "body": request.body.decode(),
        }
        for request in requests
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return str(path)


def alerts_of(requests, guard):
    verdicts = ((request, guard.inspect(request)) for request in requests)
    return [
        describe(verdict, request, guard.route(request), "http", guard.sender(request))
        for request, verdict in verdicts
        if not verdict.is_clean
    ]


def write_alerts(path, alerts):
    path.write_text("".join(alert.to_json() + "\n" for alert in alerts))
    return str(path)


class Tuned:
    def __init__(self, folder, traffic, existing=None, **options):
        """`traffic` is requests, or the names of files."""
        self.file = folder / "xssguard.toml"
        if existing is not None:
            self.file.write_bytes(existing.encode())
        if not isinstance(traffic[0], str):
            traffic = [write_log(folder / "traffic.jsonl", traffic)]
        self.result = tune(traffic, self.file, **options)
        self.text = self.file.read_bytes().decode()
        # Where a comment is wrapped depends on the length of the temporary folder's name.
        self.notes = self.text.replace("\n#  ", "")
        self.guard = Guard(self.file)
        self.entries = {
            (route["path"], field, choice)
            for route in tomllib.loads(self.text).get("routes", ())
            for field, choice in (route.get("fields", {}) | route.get("limits", {})).items()
        }
        self.causes = " ".join(refused.cause for refused in self.result.decision.refused)

    def passes(self, request):
        return self.guard.inspect(request).is_clean
