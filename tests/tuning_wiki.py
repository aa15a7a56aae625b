"""Three rounds of a web team's work in An Otter Wiki, which has no profile."""

import contextlib
import os
import re
import subprocess

import httpx
from runtime_servers import PATIENCE, Server, free_port
from support import need_program

BUTTON = '<button onclick="cart.add(42)">Add</button>'
LOADER = '<script src="https://cdn.example.org/chart.min.js"></script>'
TRACKER = "<script>\n  window.dataLayer = [];\n  gtag('js', new Date());\n</script>"
FALLBACK = '<img src="logo.webp" onerror="this.src=\'logo.png\'">'
VUE = '<template>\n  <a @click="open()">{{ title }}</a>\n</template>\n'
VUE += "<script setup>\nload()\n</script>"
FORM = '<form onsubmit="return validate(this)">\n  <input name="mail">\n</form>'
BOOKMARKLET = '<a href="javascript:toggleGrid()">Grid</a>'
DEMO = f"<!doctype html>\n<title>Demo</title>\n{LOADER}\n<body onload='draw()'></body>\n"
ICON = '<svg xmlns="http://www.w3.org/2000/svg" onload="spin()"><circle r="4"/></svg>'


def block(code, language="html"):
    return f"\n```{language}\n{code}\n```\n"


def wiki(folder):
    folder.mkdir()
    subprocess.run(["git", "init", "-q", "-b", "main", folder / "pages"], check=True)
    python, port = need_program(os.environ.get("OTTERWIKI_PYTHON", "OTTERWIKI_PYTHON")), free_port()
    settings = {
        "REPOSITORY": str(folder / "pages"),
        "SECRET_KEY": "only-for-this-test-0123456789",
        "SQLALCHEMY_DATABASE_URI": f"sqlite:///{folder}/wiki.sqlite",
        "PYTHONPATH": "",
    }
    command = [python, "-m", "flask", "--app", "otterwiki.server", "run", "--port", port]
    return Server(folder, command, port, settings)


class Writer:
    """Sends what the wiki's own pages send. A refused request goes round the gateway."""

    def __init__(self, client, gateway, application):
        self._client, self._gateway, self._application = client, gateway, application
        self.sent, self.refused = [], []
        self._token = ""

    def send(self, method, path, **options):
        if "data" in options:
            options["data"] |= {"csrf_token": self._token}
        request = self._client.build_request(method, self._gateway.url + path, **options)
        request.read()
        self.sent.append(request)
        response = self._client.send(request)
        if "x-incident-id" in response.headers:
            self.refused.append(f"{method} {path}")
            response = self._client.request(method, self._application.url + path, **options)
        assert response.status_code in (200, 302), (path, response.status_code)
        if token := re.search(r'name="csrf[-_]token" (?:content|value)="([^"]+)', response.text):
            self._token = token[1]
        return response

    def write(self, page, text, message="Update"):
        self.send("GET", f"/{page}/edit")
        text = f"# {page.rpartition('/')[2]}\n\n{text}".replace("\n", "\r\n")
        self.send(
            "POST", f"/{page}/draft", data={"content": text, "cursor_line": 1, "cursor_ch": 0}
        )
        self.send("POST", f"/{page}/preview", data={"content": text, "cursor_line": 1})
        self.send("POST", f"/{page}/save", data={"content": text, "commit": message})
        self.send("GET", f"/{page}")
        stored = (self._application.folder / f"pages/{page.lower()}.md").read_text()
        assert stored.split() == text.split()

    def attach(self, page, name, content, media_type):
        files = {"file": (name, content.encode(), media_type)}
        self.send("POST", f"/{page}/attachments", data={"message": "Add a file"}, files=files)
        assert self.send("GET", f"/{page}/a/{name}").text == content

    def search(self, query):
        self.send("POST", "/-/search", data={"query": query})


@contextlib.contextmanager
def writing(gateway, application):
    with httpx.Client(trust_env=False, timeout=PATIENCE) as client:
        yield Writer(client, gateway, application)


def first_round(writer):
    writer.write("Home", "Welcome to the front-end team's notes. See [[Onboarding]].")
    writer.write("Onboarding", "Install with `npm ci`, then run:" + block("npm run dev", "sh"))
    writer.write("Analytics", "Put this in the head:\n" + block(TRACKER), "Add the snippet")
    writer.write("Code Style", f"Do not write `{BUTTON}`. Use a listener.")
    writer.write("Components/Cart", "The old markup was:\n" + block(BUTTON))
    writer.write("Components/Date Picker", "In Vue:\n" + block(VUE, "vue"))
    writer.write("Runbooks/Deploy", "1. Build.\n2. Check the tag:\n\n    " + LOADER + "\n")
    writer.write("Meetings/2026-03-02", f"- We drop `{LOADER}` next week.\n- Lunch.")
    writer.write("Analytics", "It now loads late:\n" + block(LOADER), "Load it late")
    writer.attach("Analytics", "demo.html", DEMO, "text/html")
    writer.attach("Components/Cart", "prices.csv", "item,price\ntea,3\n", "text/csv")
    writer.attach("Components/Date Picker", "picker.vue", VUE, "text/plain")
    writer.search("dataLayer")
    writer.search(LOADER)


def second_round(writer):
    writer.write("Images", "Older browsers need a fallback:\n" + block(FALLBACK))
    writer.write("Security Checklist", "We must escape `<script>alert(1)</script>` everywhere.")
    writer.write("Tools", "- Drag this to the bar:\n\n  ```html\n  " + BOOKMARKLET + "\n  ```\n")
    writer.write("Components/Newsletter", "Validate first:\n" + block(FORM))
    writer.write("Incidents/Blank Checkout", f"> The page had\n>\n> {BUTTON}\n\nFixed.")
    writer.write("Meetings/2026-03-09", "Agreed on:\n" + block(VUE, "vue"))
    writer.write("Guides/Forms/Sign-up", "Start from:\n" + block(FORM))
    writer.write("Home", "See also [[Images]] and [[Tools]].")
    writer.attach("Images", "spinner.svg", ICON, "image/svg+xml")
    writer.attach("Components/Newsletter", "form.html", FORM, "text/html")
    writer.search(FALLBACK)
    writer.search("onsubmit=")


def third_round(writer):
    player = "<video src=intro.mp4 oncanplay='this.play()'></video>"
    writer.write("FAQ", f"| markup | works |\n|---|---|\n| `{player}` | yes |\n")
    writer.write("teams/web", "Our embed:\n" + block(player))
    writer.write("Archive/2025/Old Menu", "It was:\n\n~~~\n" + BOOKMARKLET + "\n~~~\n")
    writer.write("Übersicht", f"<details><summary>Code</summary>\n{block(TRACKER)}\n</details>")
    writer.write("Review", "Looks fine.", f"Drop {BUTTON}")
    writer.write("Archive/2025/Q4/Retro", "We removed:\n" + block(LOADER))
    writer.attach("Archive/2025/Old Menu", "menu.html", DEMO, "text/html")
    writer.attach("FAQ", "embed.js", f"document.write(`{LOADER}`);", "text/javascript")
    writer.search(BOOKMARKLET)
