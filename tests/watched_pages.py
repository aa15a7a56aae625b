"""A loopback site that serves pages under xssguard.js, with real frameworks from npm."""

import contextlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from itertools import count
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

LIBRARIES = {
    "alpine": ["alpinejs/dist/cdn.min.js"],
    "dompurify": ["dompurify/dist/purify.min.js"],
    "htmx": ["htmx.org/dist/htmx.min.js"],
    "jquery": ["jquery/dist/jquery.min.js"],
    "react": ["react/umd/react.production.min.js", "react-dom/umd/react-dom.production.min.js"],
    "vue": ["vue/dist/vue.global.prod.js"],
}
# `t` is what the address holds. Traces are taken as they are sent, so that none can come late.
PROBE = """
var ran = false, traces = [];
var t = new URLSearchParams(location.search).get("q") ?? decodeURIComponent(location.hash.slice(1));
alert = () => { top.ran = true };
fetch = async (_, { body }) => traces.push(JSON.parse(body));
var escaped = (text) => text.replace(/[<>&"']/g, (sign) => `&#${sign.charCodeAt()};`);
var tried = (action) => { try { action() } catch {} };
var pause = () => new Promise((go) => setTimeout(go, 10));
async function outcome(isOver) {
  for (let turn = 0; turn < 2000 && !isOver(); turn++) await pause();
  return { ran, traces, isOver: Boolean(isOver()) };
}
"""


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        script = files("xssguard.console") / "static/xssguard.js"
        self.files = {"/xssguard.js": script.read_bytes(), "/probe.js": PROBE.encode()}
        self._numbers = count()
        self.policy = "base-uri 'self'"

    def add(self, content, suffix):
        path = f"/{next(self._numbers)}{suffix}"
        self.files[path] = content.encode()
        return path

    def page(self, body, script="", *, library=None, mode="enforce", query=None, fragment=""):
        """The address of a new page. With `mode=None` nothing watches it."""
        head = f'<script src="/xssguard.js" data-reports="/traces" data-mode="{mode}"></script>'
        sources = ["/probe.js", *self._library(library)]
        tail = "".join(f'<script src="{source}"></script>' for source in sources)
        tail += f'<script src="{self.add(script, ".js")}"></script>'
        page = f"<!doctype html><head>{head if mode else ''}</head><body>{body}{tail}</body>"
        search = "" if query is None else f"?q={quote(query)}"
        return f"{self.url}{self.add(page, '.html')}{search}#{quote(fragment)}"

    def _library(self, name):
        for path in LIBRARIES.get(name, []):
            file = Path(os.environ.get("XSSGUARD_FRAMEWORKS", "node_modules"), path)
            if not file.is_file():
                pytest.skip("set XSSGUARD_FRAMEWORKS to the node_modules that .ci/run installs")
            self.files[f"/{path}"] = file.read_bytes()
            yield f"/{path}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = urlsplit(self.path).path
        body = self.server.files.get(path)
        self.send_response(404 if body is None else 200)
        kind = "javascript" if path.endswith(".js") else "html"
        self.send_header("Content-Type", f"text/{kind}; charset=utf-8")
        self.send_header(
            "Content-Security-Policy-Report-Only", "require-trusted-types-for 'script'"
        )
        self.send_header("Content-Security-Policy", self.server.policy)
        self.send_header("Cache-Control", "max-age=600")
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving():
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
