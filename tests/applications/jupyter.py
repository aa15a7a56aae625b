"""JupyterLab, through its REST API, its WebSockets and a browser."""

import base64
import contextlib
import itertools
import json
import struct
import tempfile
import uuid
from pathlib import Path

from runtime_servers import PATIENCE, Server, free_port
from support import need_program
from websockets.exceptions import ConnectionClosedError
from websockets.sync.client import connect

from applications.desk import PASSWORD, RefusedError, sending
from applications.samples import ANALYTICS, BUTTON, FORM, JAVASCRIPT, PAGE, SVG, VUE, fenced

BINARY_PROTOCOL = "v1.kernel.websocket.jupyter.org"
PARTS = ("header", "parent_header", "metadata", "content")
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


@contextlib.contextmanager
def start():
    with tempfile.TemporaryDirectory() as folder:
        port = free_port()
        Path(folder, "work").mkdir()
        command = [
            need_program("jupyter-lab"),
            "--allow-root",
            "--no-browser",
            "--ip=127.0.0.1",
            f"--port={port}",
            f"--IdentityProvider.token={PASSWORD}",
            "--IdentityProvider.cookie_name=login",  # The usual name differs from port to port.
            "--ServerApp.root_dir=work",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.news_url=None",
            "--LabApp.extension_manager=readonly",
        ]
        with Server(folder, command, port, {"HOME": folder, "SHELL": "/bin/sh"}) as server:
            yield server


def sign_in(desk):
    with desk.action("Sign in"):
        desk.get("/login")
        form = {"_xsrf": desk.client.cookies["_xsrf"], "password": PASSWORD}
        desk.post("/login?next=%2Flab", data=form, expect=302)
        desk.client.headers["X-XSRFToken"] = form["_xsrf"]


def notebook(*cells):
    return {"nbformat": 4, "nbformat_minor": 4, "metadata": {"kernelspec": KERNEL}, "cells": cells}


def code_cell(source, output=None):
    outputs = [{"output_type": "display_data", "metadata": {}, "data": output}] if output else []
    cell = {"cell_type": "code", "metadata": {}, "execution_count": None}
    return cell | {"source": source, "outputs": outputs}


def save(desk, name, content, kind="notebook", **model):
    model = {"type": kind, "format": "json" if kind == "notebook" else "text"} | model
    path = f"/api/contents/{desk.mark}-{name}"
    desk.send("PUT", path, json=model | {"content": content})
    return path


@contextlib.contextmanager
def socket(site, path, protocol=None):
    options = {"subprotocols": protocol and [protocol], "proxy": None, "open_timeout": PATIENCE}
    headers = {"Authorization": f"token {PASSWORD}"}
    with connect("ws" + site[4:] + path, additional_headers=headers, **options) as connection:
        try:
            yield connection
        except ConnectionClosedError as closed:
            if closed.rcvd and closed.rcvd.code == 1008:
                raise RefusedError from None
            raise


def ask_kernel(desk, kernel, kind, content, protocol=BINARY_PROTOCOL):
    header = {"msg_id": uuid.uuid4().hex, "msg_type": f"{kind}_request", "version": "5.3"}
    header |= {"session": desk.mark, "username": "", "date": "2030-01-01T00:00:00Z"}
    message = dict(zip(PARTS, (header, {}, {}, content), strict=True))

    def do(site):
        with socket(site, f"/api/kernels/{kernel}/channels", protocol) as channels:
            channels.send(
                _pack(message) if protocol else json.dumps(message | {"channel": "shell"})
            )
            while True:
                frame = channels.recv(PATIENCE)
                reply = _unpack(frame) if protocol else json.loads(frame)
                if reply["header"]["msg_type"] == f"{kind}_reply":
                    return reply["content"]

    assert desk.attempt(do)["status"] == "ok"


def _pack(message):
    parts = [b"shell", *(json.dumps(message[name]).encode() for name in PARTS)]
    offsets = [*itertools.accumulate(map(len, parts), initial=8 * (len(parts) + 2))]
    return struct.pack(f"<{len(offsets) + 1}Q", len(offsets), *offsets) + b"".join(parts)


def _unpack(frame):
    spans = itertools.pairwise(struct.unpack_from("<5Q", frame, 16))
    return {name: json.loads(frame[a:b]) for name, (a, b) in zip(PARTS, spans, strict=True)}


@contextlib.contextmanager
def running_kernel(desk):
    with desk.action("Start a kernel"):
        kernel = desk.post("/api/kernels", json={"name": "python3"}).json()["id"]
    yield kernel
    desk.send("DELETE", f"/api/kernels/{kernel}")


def showing(html):
    return f"from IPython.display import HTML\nHTML('''{html}''')"


def first_round(desk):
    sign_in(desk)
    with desk.action("Save a notebook of sums"):
        save(desk, "sums.ipynb", notebook(code_cell("sum(n for n in range(9) if n < 5)")))
    with desk.action("Save a notebook with HTML in a cell"):
        save(desk, "cell.ipynb", notebook(code_cell(f"%%html\n{PAGE}")))
    with desk.action("Save a notebook with HTML in an output"):
        path = save(desk, "plot.ipynb", notebook(code_cell("plot()", {"text/html": ANALYTICS})))
    with desk.action("Make a checkpoint, and rename the notebook"):
        desk.post(f"{path}/checkpoints")
        desk.send("PATCH", path, json={"path": f"{desk.mark} plot (final).ipynb"})
    with desk.action("Save index.html"):
        save(desk, "index.html", PAGE, "file")
        assert (
            "sandbox"
            in desk.get(f"/files/{desk.mark}-index.html").headers["content-security-policy"]
        )
    with running_kernel(desk) as kernel:
        with desk.action("Run a cell of sums"):
            ask_kernel(desk, kernel, "execute", {"code": "6 * 7", "silent": False})
        with desk.action("Run a cell that shows HTML"):
            ask_kernel(desk, kernel, "execute", {"code": showing(PAGE), "silent": False})
        with desk.action("Run such a cell over the JSON protocol"):
            ask_kernel(desk, kernel, "execute", {"code": showing(FORM), "silent": False}, None)
    with desk.action("Type, run and save a cell in a browser"), desk.browser() as tab:
        path = save(desk, "new.ipynb", notebook(code_cell("")))
        tab.goto(f"/lab/workspaces/{desk.mark}/tree/{desk.mark}-new.ipynb")
        tab.get_by_text("(ipykernel) | Idle").wait_for()
        tab.fill(".jp-Notebook .cm-content", showing(BUTTON))
        with sending(tab, "PUT .*/api/contents/"):
            tab.keyboard.press("Control+s")
        assert "onclick" in desk.get(path).text
        tab.keyboard.press("Shift+Enter")
        tab.wait_for_selector(".jp-OutputArea-output button")


def second_round(desk):
    sign_in(desk)
    with desk.action("Save a notebook with a Markdown cell about Vue"):
        cell = {"cell_type": "markdown", "metadata": {}, "source": fenced(VUE, "vue")}
        save(desk, "notes.ipynb", notebook(cell))
    with desk.action("Save a notebook with a script and a drawing as outputs"):
        drawn = code_cell("draw()", {"application/javascript": JAVASCRIPT, "image/svg+xml": SVG})
        save(desk, "drawing.ipynb", notebook(drawn))
    with desk.action("Save a notebook with a scripted table of 18 MB"):
        table = (
            "<table>" + "<tr><td>Assam</td><td>12.50</td></tr>" * 490_000 + "</table>" + ANALYTICS
        )
        save(desk, "table.ipynb", notebook(code_cell("prices", {"text/html": table})))
    with desk.action("Upload a page"):
        save(desk, "form.html", base64.b64encode(FORM.encode()).decode(), "file", format="base64")
    with desk.action("Export a notebook that is not saved"):
        model = {"name": "drawing.ipynb", "content": notebook(drawn)}
        desk.post("/nbconvert/markdown", json=model)
    with desk.action("Keep a snippet in the settings"):
        raw = f"// {BUTTON}\n{{}}"
        desk.send(
            "PUT", "/lab/api/settings/@jupyterlab/notebook-extension:tracker", json={"raw": raw}
        )
    with running_kernel(desk) as kernel:
        with desk.action("Run a %%javascript cell"):
            content = {"code": f"%%javascript\n{JAVASCRIPT}", "silent": False}
            ask_kernel(desk, kernel, "execute", content)
        with desk.action("Complete a name in a cell that holds HTML"):
            code = f"page = '{BUTTON}'\npri"
            ask_kernel(desk, kernel, "complete", {"code": code, "cursor_pos": len(code)})
    with desk.action("Paste HTML into a terminal"):
        name = desk.post("/api/terminals").json()["name"]

        def paste(site):
            with socket(site, f"/terminals/websocket/{name}") as terminal:
                terminal.send(
                    json.dumps(["stdin", f"echo '{BUTTON}' > button.html; echo $((6*7))z\r"])
                )
                shown = ""
                while "42z" not in shown:
                    shown += str(json.loads(terminal.recv(PATIENCE))[1])

        desk.attempt(paste)
