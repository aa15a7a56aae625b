"""The CPU that the same comment costs through each interface, beside ModSecurity."""

import asyncio
import contextlib
import http.client
import io
import json
import random
import subprocess
import time

import bodies
import servers
from peers import ModSecurity
from processes import XSSGUARD, cpu_of_ended_children, family
from tables import print_table

from xssguard import Guard, Request, asgi, wsgi
from xssguard.policy.config import Config

_ATTACK = "<img src=x onerror=alert(1)>"
_HEADERS = {"Host": "app.example", "Content-Type": bodies.JSON}


def report(corpus, counts, folder):
    """`counts` gives the number of comments of each size."""
    chance = random.Random(0)
    with (
        servers.upstream(folder) as (_, upstream),
        servers.xssguard(folder, upstream) as gateway,
        servers.xssguard(folder) as service,
    ):
        interfaces = {
            "ModSecurity, CRS 3's XSS rules": _modsecurity,
            "`Guard.check`": _check,
            "`Guard.inspect`": _inspect,
            "`Guard.inspect` and `sanitise`, with an attack": _sanitise,
            "ASGI middleware": _asgi,
            "WSGI middleware": _wsgi,
            "gateway": lambda texts: _served(*gateway, "/", map(_body, texts)),
            "decision service, `/v1/inspect`": lambda texts: _served(
                *service, "/v1/inspect", map(_question, texts)
            ),
            "`xssguard scan`, a HAR": lambda texts: _scan(texts, folder),
        }
        rows = [{"interface": name} for name in interfaces]
        for size, count in counts.items():
            seconds = []
            for measure in interfaces.values():
                # New texts each time, so that no interface remembers another's.
                made = (bodies.texts(corpus, "web-english", size, chance) for _ in range(count))
                seconds.append(measure([" ".join(each) for each in made]) / count)
            for row, each in zip(rows, seconds, strict=True):
                row[f"µs, {size:,} bytes"] = f"{each * 1e6:,.0f}"
                row[f"/ CRS's, {size:,}"] = f"{each / seconds[0]:.2f}"
    print_table("One comment through each interface, in CPU time", rows)


def _body(text):
    return json.dumps({"comment": text}).encode()


def _question(text):
    request = {"method": "POST", "target": "/", "headers": _HEADERS, "body": _body(text).decode()}
    return json.dumps(request).encode()


def _timed(call, inputs):
    inputs = [*inputs]
    started = time.process_time()
    for each in inputs:
        call(each)
    return time.process_time() - started


def _modsecurity(texts):
    head = b"POST / HTTP/1.1\r\nHost: app.example\r\nContent-Type: application/json\r\n\r\n"
    return _timed(ModSecurity().flags_request, (head + _body(text) for text in texts))


def _check(texts):
    return _timed(Guard().check, texts)


def _inspect(texts):
    guard = Guard()
    return _timed(
        lambda body: guard.inspect(Request("POST", "/", _HEADERS, body)), map(_body, texts)
    )


def _sanitise(texts):
    guard = Guard(Config(mode="sanitise"))
    requests = (Request("POST", "/", _HEADERS, _body(text + _ATTACK)) for text in texts)
    return _timed(lambda request: guard.sanitise(request, guard.inspect(request)), requests)


def _asgi(texts):
    async def site(scope, receive, send):
        await receive()

    async def post_all(bodies):
        for body in bodies:
            headers = _HEADERS | {"Content-Length": str(len(body))}
            scope = {"type": "http", "method": "POST", "path": "/", "raw_path": b"/"}
            scope |= {"query_string": b"", "client": ("192.0.2.1", 1), "http_version": "1.1"}
            scope["headers"] = [(n.lower().encode(), v.encode()) for n, v in headers.items()]
            messages = asyncio.Queue()
            messages.put_nowait({"type": "http.request", "body": body})
            await application(scope, messages.get, asyncio.Queue().put)

    application = asgi.GuardMiddleware(site)
    return _timed(asyncio.run, [post_all([*map(_body, texts)])])


def _wsgi(texts):
    def post(body):
        environ = {"REQUEST_METHOD": "POST", "PATH_INFO": "/", "HTTP_HOST": "app.example"}
        environ |= {"CONTENT_TYPE": bodies.JSON, "CONTENT_LENGTH": str(len(body))}
        environ |= {"REMOTE_ADDR": "192.0.2.1", "wsgi.input": io.BytesIO(body)}
        return [*application(environ, lambda *_: None)]

    application = wsgi.GuardMiddleware(lambda environ, _: [environ["wsgi.input"].read()])
    return _timed(post, map(_body, texts))


def _served(process, port, path, bodies):
    def cpu():
        return sum(sum(each.cpu_times()[:2]) for each in family(process))

    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as client:
        started = cpu()
        for body in bodies:
            client.request("POST", path, body, _HEADERS)
            answer = client.getresponse()
            if answer.read() and answer.status not in (200, 403):
                raise SystemExit(f"{path} answered {answer.status}.")
        return cpu() - started


def _scan(texts, folder):
    """Less the start-up, which a scan of one request shows."""

    def seconds(texts):
        request = {"method": "POST", "url": "https://app.example/", "headers": []}
        posted = ({"mimeType": bodies.JSON, "text": _body(text).decode()} for text in texts)
        entries = [{"request": request | {"postData": data}} for data in posted]
        (har := folder / "comments.har").write_text(json.dumps({"log": {"entries": entries}}))
        started = cpu_of_ended_children()
        if subprocess.run([*XSSGUARD, "scan", har, "--jobs=1"], capture_output=True).returncode > 1:
            raise SystemExit("The scan failed.")
        return cpu_of_ended_children() - started

    return seconds(texts) - seconds(["tea"])
