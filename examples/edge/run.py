"""Run a bundle's student in Chromium, check its reference vectors and time it.

npm install --prefix examples/edge --ignore-scripts
python examples/edge/run.py [BUNDLE]
"""

import json
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

from xssguard.detect.bundle import BUNDLED

HERE = Path(__file__).parent
ONLY_LOOPBACK = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Files(SimpleHTTPRequestHandler):
    """This folder, with the bundle under /bundle/."""

    def __init__(self, bundle, *connection):
        self.bundle = bundle
        super().__init__(*connection, directory=HERE)

    def translate_path(self, path):
        if path.startswith("/bundle/"):
            return str(self.bundle / Path(path).name)
        return super().translate_path(path)

    def log_message(self, *_):
        pass


def main():
    if not (HERE / "node_modules/onnxruntime-web").is_dir():
        sys.exit("First run: npm install --prefix examples/edge --ignore-scripts")
    chromium = shutil.which("chromium") or sys.exit("Chromium is not on PATH.")
    bundle = Path(sys.argv[1]) if sys.argv[1:] else BUNDLED
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, bundle)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=ONLY_LOOPBACK)
            page = browser.new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            result = json.loads(page.locator("#result:not(:empty)").text_content(timeout=120_000))
            print(json.dumps({"chromium": browser.version, **result}, indent=2))
        server.shutdown()
    sys.exit("error" in result)


if __name__ == "__main__":
    main()
