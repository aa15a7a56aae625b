"""A shop with a DOM-based flaw on purpose. Keep it on loopback. See docs/guides/browser.md.

python examples/spa/app.py --config xssguard.toml --reports URL [--enforce]
"""

import argparse
import html
from importlib.resources import files
from pathlib import Path
from string import Template

import uvicorn
from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, HTMLResponse

from xssguard import Guard
from xssguard.asgi import GuardMiddleware

HERE = Path(__file__).parent
WATCH = {"Content-Security-Policy-Report-Only": "require-trusted-types-for 'script'"}


def build_app(reports: str, enforce: bool) -> FastAPI:
    app = FastAPI(openapi_url=None)
    page = Template((HERE / "index.html").read_text("utf-8")).substitute(
        reports=html.escape(reports), mode="enforce" if enforce else "monitor"
    )

    @app.get("/")
    def index():
        return HTMLResponse(page, headers=WATCH)

    @app.get("/shop.js")
    def shop():
        return FileResponse(HERE / "shop.js")

    @app.get("/xssguard.js")
    def watcher():
        script = files("xssguard.console") / "static/xssguard.js"
        return Response(script.read_bytes(), media_type="text/javascript")

    @app.post("/reviews")
    def review():
        return {"saved": True}

    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--config", help="an xssguard.toml for the middleware")
    parser.add_argument("--reports", default="", help="the address on the console's Set-up page")
    parser.add_argument("--enforce", action="store_true", help="refuse the write")
    options = parser.parse_args()
    guarded = GuardMiddleware(build_app(options.reports, options.enforce), Guard(options.config))
    uvicorn.run(guarded, host="127.0.0.1", port=options.port, access_log=False)
