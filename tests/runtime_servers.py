"""Real servers on loopback, and a client that sends exactly the bytes that it is given."""

import contextlib
import http.client
import itertools
import json
import os
import re
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families
from support import ROOT

ATTACK = "<script>alert(1)</script>"
ATTACK_QUERY = urlencode({"q": ATTACK})
FORM = ("Content-Type", "application/x-www-form-urlencoded")
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
PATIENCE = 60


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def _own_ports():
    """Below those that the system hands out, and apart from the other test workers'."""
    first = 20_000 + 3000 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12_000
    # Another test run on this machine starts elsewhere.
    return (first + step % 3000 for step in itertools.count(os.getpid() * 200))


_ports = _own_ports()


def free_port():
    """The server binds it a second or more later, so nothing else may be given it meanwhile."""
    while True:
        port = next(_ports)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def connect(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


def is_listening(port):
    with contextlib.suppress(OSError), connect(port):
        return True
    return False


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        assert self.status == 200, self.body
        return json.loads(self.body)


def message(method, target, headers=(), body=b""):
    body = body.encode() if isinstance(body, str) else body
    names = {name.lower() for name, _ in headers}
    lines = [*([] if "host" in names else [("Host", "localhost")]), *headers]
    if body and not names & {"content-length", "transfer-encoding"}:
        lines.append(("Content-Length", len(body)))
    head = "".join(f"{name}: {value}\r\n" for name, value in lines)
    return f"{method} {target} HTTP/1.1\r\n{head}\r\n".encode("latin-1") + body


def chunked(*chunks):
    return b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in (*chunks, b""))


def begin_reply(connection, method="GET"):
    response = http.client.HTTPResponse(connection, method=method)
    response.begin()
    return response


def read_reply(connection, method="GET"):
    with begin_reply(connection, method) as response:
        return Reply(response.status, response.headers, response.read())


def exchange(port, raw):
    with connect(port) as connection:
        # A server may refuse, and close, before it has read everything.
        with contextlib.suppress(ConnectionError):
            connection.sendall(raw)
        return read_reply(connection, raw.partition(b" ")[0].decode("latin-1"))


class Server:
    """A process group of our own, with its output in files."""

    def __init__(self, folder, command, port, env=None):
        self.folder, self.port, self.admin_port = Path(folder), port, None
        self.out, self.err = self.folder / f"{port}.out", self.folder / f"{port}.err"
        with self.out.open("ab") as out, self.err.open("ab") as err:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=os.environ | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )

    def __enter__(self):
        try:
            wait_for(lambda: is_listening(self.port) or self.process.poll() is not None)
            assert self.process.poll() is None, self.log()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def ask(self, method, target, headers=(), body=b""):
        return exchange(self.port, message(method, target, headers, body))

    def log(self):
        return self.out.read_text("utf-8") + self.err.read_text("utf-8")

    def alerts(self):
        return [json.loads(line) for line in re.findall(r'^\{"@timestamp.*\}$', self.log(), re.M)]

    def alert_for(self, reply):
        incident = reply.headers["x-incident-id"]
        return wait_for(lambda: [a for a in self.alerts() if a["event"]["id"] == incident])[0]

    def alert_at(self, path):
        return wait_for(lambda: [a for a in self.alerts() if a["url"]["path"] == path])[-1]

    def metrics_text(self):
        return exchange(self.admin_port, message("GET", "/metrics")).body.decode()

    def metric(self, name, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.metrics_text())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def workers(self):
        pid = self.process.pid
        return [int(n) for n in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def write_config(folder, text):
    path, draft = Path(folder) / "xssguard.toml", Path(folder) / "draft.toml"
    draft.write_text(f"version = 1\n{text}", "utf-8")
    return draft.replace(path)


def serve(folder, upstream=None, *options, config=None, admin=True, env=None):
    port, admin_port = free_port(), free_port()
    command = [sys.executable, "-m", "xssguard", "serve", "--port", port, *options]
    command += ["--admin-port", admin_port] if admin else []
    command += ["--upstream", upstream] if upstream else []
    command += [] if config is None else ["--config", write_config(folder, config)]
    server = Server(folder, command, port, env)
    server.admin_port = admin_port if admin else port
    return server


def uvicorn(folder, app, *options, source=ROOT / "tests", env=None):
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", app, "--app-dir", source, "--port", port, *options]
    return Server(folder, [*command, "--log-level=warning", "--no-proxy-headers"], port, env)


def gunicorn(folder, app, *options, source=ROOT / "tests", env=None):
    port = free_port()
    command = [sys.executable, "-m", "gunicorn", app, "--pythonpath", source, *options]
    return Server(folder, [*command, "--no-control-socket", "-b", f"127.0.0.1:{port}"], port, env)


class Received(NamedTuple):
    method: str
    target: bytes
    headers: list[tuple[bytes, bytes]]
    body: bytes

    def values(self, name):
        return [value for key, value in self.headers if key == name]


OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class Recorder(socketserver.ThreadingTCPServer):
    """An upstream with no HTTP library to tidy what it gets.

    `answer` is the bytes to send, or a function of the connection, after which that is closed.
    """

    daemon_threads = allow_reuse_address = True
    request_queue_size = 128

    def __init__(self, port=0, tls=None):
        super().__init__(("127.0.0.1", port), _Recording)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.reset()

    def reset(self):
        self.received, self.cut_short, self.answer = [], 0, OK

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Recording(socketserver.StreamRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            while line := self.rfile.readline():
                method, target, _ = line.split(b" ")
                lines = iter(lambda: self.rfile.readline().removesuffix(b"\r\n"), b"")
                pairs = (each.partition(b": ") for each in lines)
                headers = [(name.lower(), value) for name, _, value in pairs]
                body = self.read_body(dict(headers))
                if body is None:
                    self.server.cut_short += 1
                    return
                answer = self.server.answer
                self.server.received.append(Received(method.decode(), target, headers, body))
                if callable(answer):
                    answer(self.connection)
                    return
                self.wfile.write(
                    answer.partition(b"\r\n\r\n")[0] + b"\r\n\r\n" if method == b"HEAD" else answer
                )

    def read_body(self, headers):
        if b"transfer-encoding" not in headers:
            body = self.rfile.read(size := int(headers.get(b"content-length", 0)))
            return body if len(body) == size else None
        body = b""
        while line := self.rfile.readline():
            chunk = self.rfile.read(int(line, 16) + 2)[:-2]
            if not int(line, 16):
                return body
            body += chunk
        return None
