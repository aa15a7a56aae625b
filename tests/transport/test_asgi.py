"""The ASGI middleware, driven by hand where a server would hide the timing."""

import asyncio
import contextvars
import mmap
import os
import threading

import pytest
from runtime_servers import ATTACK, PNG

from xssguard import Guard
from xssguard.alerts.outlet import flush_all
from xssguard.asgi import GuardMiddleware
from xssguard.errors import ConfigError
from xssguard.policy.config import Config
from xssguard.transport.spool import QUOTA

UPLOAD = [PNG + bytes(200_000), bytes(200_000), bytes(range(128, 256)) * 2000]


def configured(**settings):
    return Guard(Config.model_validate(settings))


def scope(kind="http", **more):
    return {"type": kind, "method": "PUT", "path": "/", "query_string": b"", "headers": [], **more}


async def echo(scope, receive, send):
    headers = [(b"content-type", b"text/plain")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    while (message := await receive())["type"] == "http.request":
        await send({**message, "type": "http.response.body"})
        if not message["more_body"]:
            return


async def call(middleware, chunks=(b"",), last=None, **more):
    incoming, sent = asyncio.Queue(), []
    for number, chunk in enumerate(chunks, 1):
        more_body = number < len(chunks) or last is not None
        incoming.put_nowait({"type": "http.request", "body": chunk, "more_body": more_body})
    if last:
        incoming.put_nowait(last)

    async def send(message):
        sent.append(message)

    await middleware(scope(**more), incoming.get, send)
    return (sent[0]["status"], b"".join(m["body"] for m in sent[1:])) if sent else None


def test_slow_inspections_stall_neither_the_loop_nor_small_requests():
    class SlowGuard(Guard):
        def inspect(self, request):
            if len(request.body):
                started.set()
                assert release.wait(30)
            return super().inspect(request)

        def inspect_if_plain(self, request):
            return None

    async def scenario():
        slow = asyncio.gather(*(call(middleware, UPLOAD) for _ in range(8)))
        await asyncio.to_thread(started.wait, 30)
        assert await call(middleware) == (200, b"")
        assert not slow.done()
        release.set()
        assert await slow == [(200, b"".join(UPLOAD))] * 8

    started, release = threading.Event(), threading.Event()
    middleware = GuardMiddleware(echo, SlowGuard())
    asyncio.run(scenario())


def test_an_honest_request_is_cleared_by_the_screen_alone(guard, monkeypatch):
    monkeypatch.delattr("xssguard.guard.judge")
    body, headers = b'{"size": "large"}', [(b"content-type", b"application/json")]
    asked = call(GuardMiddleware(echo, guard), [body], query_string=b"page=2", headers=headers)
    assert asyncio.run(asked) == (200, body)


def test_only_a_small_and_plain_request_is_inspected_on_the_loop(guard, monkeypatch):
    def changes_thread(body):
        asked.clear()
        asyncio.run(call(middleware, [body], headers=[(b"content-type", b"application/json")]))
        return bool(asked)

    middleware, asked = GuardMiddleware(echo, guard), []
    rule = middleware.enforcer.rule
    monkeypatch.setattr(
        middleware.enforcer, "rule", lambda *a, **k: asked.append(1) or rule(*a, **k)
    )
    assert not changes_thread(b'["green tea"]')
    assert changes_thread(b'["<svg onload=f()>"]')
    assert changes_thread(b'["%s"]' % (b"tea " * 5000))
    assert changes_thread(b"[%s0]" % b"".join(b'"%d%%2525",' % n for n in range(300)))


def test_large_body_is_mapped_from_a_private_unlinked_file(tmp_path):
    class WatchingGuard(Guard):
        def inspect(self, request):
            links = [link for link in os.scandir("/proc/self/fd")]  # noqa: C416
            files = [f for f in links if str(tmp_path) in os.path.realpath(f)]
            modes = {(f.stat().st_mode & 0o777, f.stat().st_nlink) for f in files}
            seen.append((type(request.body), modes, QUOTA.used))
            return super().inspect(request)

    seen = []
    guard = WatchingGuard(Config.model_validate({"server": {"spool_directory": tmp_path}}))
    assert asyncio.run(call(GuardMiddleware(echo, guard), UPLOAD)) == (200, b"".join(UPLOAD))
    assert seen == [(mmap.mmap, {(0o600, 0)}, len(b"".join(UPLOAD)))]
    assert QUOTA.used == 0


def test_quota_is_shared_by_requests_and_spares_small_ones(caplog):
    async def holding(scope, receive, send):
        if scope["path"] == "/hold":
            assert (await call(middleware, UPLOAD))[0] == 503
            assert await call(middleware, [b"small"]) == (200, b"small")
        await echo(scope, receive, send)

    middleware = GuardMiddleware(holding, configured(server={"spool_bytes": 1_000_000}))
    assert asyncio.run(call(middleware, UPLOAD, path="/hold"))[0] == 200
    assert asyncio.run(call(middleware, UPLOAD))[0] == 200
    flush_all()
    assert "see server.spool_bytes" in caplog.text


def test_body_of_a_client_that_left_never_reaches_the_application(guard):
    left = {"type": "http.disconnect"}
    assert asyncio.run(call(GuardMiddleware(echo, guard), UPLOAD, left)) is None
    assert QUOTA.used == 0


@pytest.mark.parametrize(("mode", "status"), [("block", 503), ("monitor", 200)])
def test_our_own_failure_is_a_gap_and_its_message_is_not_logged(caplog, mode, status):
    class BrokenGuard(Guard):
        def inspect(self, request):
            raise RuntimeError(request.body)

    secret = b"hush"
    middleware = GuardMiddleware(echo, BrokenGuard(Config.model_validate({"mode": mode})))
    assert asyncio.run(call(middleware, [secret]))[0] == status
    flush_all()
    assert "inspection failed: RuntimeError" in caplog.text
    assert "hush" not in caplog.text


def test_monitor_mode_passes_each_chunk_on_before_the_next_and_judges_the_whole(caplog):
    async def scenario():
        incoming, outgoing = asyncio.Queue(), asyncio.Queue()
        serving = asyncio.create_task(middleware(scope(), incoming.get, outgoing.put))
        assert (await outgoing.get())["status"] == 200
        for chunk, more in [(b"<scr", True), (ATTACK[4:].encode(), True), (b"", False)]:
            incoming.put_nowait({"type": "http.request", "body": chunk, "more_body": more})
            assert (await asyncio.wait_for(outgoing.get(), 30))["body"] == chunk
        await serving

    middleware = GuardMiddleware(echo, configured(mode="monitor"))
    flush_all()
    caplog.clear()
    asyncio.run(scenario())
    flush_all()
    [alert] = caplog.messages
    assert '"is_attack":true' in alert
    assert '"gaps":[]' in alert


def test_path_that_an_outer_middleware_rewrote_is_the_one_inspected(guard):
    middleware = GuardMiddleware(echo, guard)
    assert asyncio.run(call(middleware, path=f"/{ATTACK}", raw_path=b"/honest"))[0] == 403


def test_context_variables_and_lifespan_pass_through(guard):
    async def app(scope, receive, send):
        variable.set(scope["type"])

    async def scenario():
        for kind in ["lifespan", "http"]:
            await call(GuardMiddleware(app, guard), kind=kind)
            assert variable.get() == kind

    variable = contextvars.ContextVar("variable")
    asyncio.run(scenario())


def test_polling_a_websocket_with_timeouts_loses_no_message(guard):
    async def polling(scope, receive, send):
        while len(texts) < 20:
            reading = asyncio.ensure_future(receive())
            await asyncio.sleep(0)
            if not reading.cancel():
                texts.append(reading.result()["text"])

    async def scenario():
        incoming = asyncio.Queue()
        for number in range(20):
            incoming.put_nowait({"type": "websocket.receive", "text": str(number)})
        serving = GuardMiddleware(polling, guard)(scope("websocket"), incoming.get, None)
        await asyncio.wait_for(serving, 20)

    texts = []
    asyncio.run(scenario())
    assert texts == [str(number) for number in range(20)]


def test_mistakes_are_reported_at_construction(tmp_path):
    with pytest.raises(TypeError, match="must be a Guard"):
        GuardMiddleware(echo, "xssguard.toml")
    with pytest.raises(ConfigError, match="spool_directory"):
        GuardMiddleware(echo, configured(server={"spool_directory": tmp_path / "missing"}))
