"""Nothing leaves the oracle. Loopback listeners, one for each way out, stand in for outside."""

import asyncio
import select
import socket
from contextlib import ExitStack, suppress

import pytest
from support import need_program

from xssguard.errors import BrowserError
from xssguard.learn.adversary import browser, firefox, firefox_stage, stage
from xssguard.learn.adversary.oracle import Oracle
from xssguard.verdict import Context

RTC = (
    "c=new RTCPeerConnection({iceServers:[{urls:'%s',username:'u',credential:'p'}]});"
    "c.createDataChannel('d');c.setLocalDescription()"
)
WORKER = "new Worker(URL.createObjectURL(new Blob([`%s`])))"
SCRIPTS = {
    "fetch": "fetch('http://@/')",
    "beacon": "navigator.sendBeacon('http://@/')",
    "image": "new Image().src='http://@/'",
    "navigation": "setTimeout(()=>location='http://@/',500)",
    "popup": "open('http://@/')",
    "websocket": "new WebSocket('ws://@/')",
    "worker fetch": WORKER % "fetch('http://@/')",
    "worker websocket": WORKER % "new WebSocket('ws://@/')",
    "prefetch": "document.writeln('<link rel=prefetch href=http://@/>')",
    "webrtc tcp": RTC % "turn:@?transport=tcp",
    "webrtc udp": RTC % "stun:@",
}


@pytest.fixture
def listeners():
    with ExitStack() as stack:
        found = {}
        for way in SCRIPTS:
            kind = socket.SOCK_DGRAM if way.endswith("udp") else socket.SOCK_STREAM
            found[way] = stack.enter_context(socket.socket(type=kind))
            found[way].bind(("127.0.0.1", 0))
            if kind is socket.SOCK_STREAM:
                found[way].listen()
        yield found


def ways_that_get_out(oracle, listeners, seconds):
    values = [
        "<script>"
        + SCRIPTS[way].replace("@", f"127.0.0.1:{door.getsockname()[1]}")
        + ";alert()</script>"
        for way, door in listeners.items()
    ]
    assert all(outcome.ran for outcome in oracle.run(values, [Context.HTML]))
    reached = set()
    for _ in range(seconds * 10):
        # The oracle answers requests only while its loop runs.
        oracle._await(asyncio.sleep(0.1))
        for door in select.select(listeners.values(), [], [], 0)[0]:
            reached.add(door)
            # Firefox opens one WebSocket to a host at a time.
            if door.type == socket.SOCK_STREAM:
                door.accept()[0].close()
        if len(reached) == len(listeners):
            break
    return {way for way, door in listeners.items() if door in reached}


def test_nothing_leaves(oracle, listeners):
    assert ways_that_get_out(oracle, listeners, seconds=4) == set()


def test_every_way_out_works_once_loopback_is_let_through(listeners, tmp_path, monkeypatch):
    need_program("chromium")
    answer = stage._answer

    async def let_loopback_through(route):
        await (route.continue_() if "//127.0.0.1:" in route.request.url else answer(route))

    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    monkeypatch.setattr(browser, "SEALING_FLAGS", flags)
    monkeypatch.setattr(stage, "_answer", let_loopback_through)
    with Oracle(tmp_path, patience=60) as oracle:
        assert ways_that_get_out(oracle, listeners, seconds=20) == set(SCRIPTS)


def test_nothing_leaves_firefox(listeners, tmp_path):
    need_program("firefox-esr")
    with Oracle(tmp_path, patience=60, engine="firefox") as oracle:
        assert ways_that_get_out(oracle, listeners, seconds=4) == set()


def test_every_way_out_of_firefox_works_once_it_is_unsealed(listeners, tmp_path, monkeypatch):
    need_program("firefox-esr")
    answer = firefox_stage._answer

    async def let_loopback_through(session, request):
        if "//127.0.0.1:" in request["url"]:
            with suppress(BrowserError):
                await session.send("network.continueRequest", request=request["request"])
        else:
            await answer(session, request)

    # All else still goes to the proxy that never answers.
    unsealed = {
        "network.proxy.allow_hijacking_localhost": False,
        "network.dns.disabled": False,
        "network.lna.blocking": False,
        "media.peerconnection.ice.proxy_only": False,
        "media.peerconnection.ice.loopback": True,
    }
    monkeypatch.setattr(firefox, "SEALING_PREFERENCES", firefox.SEALING_PREFERENCES | unsealed)
    monkeypatch.setattr(firefox_stage, "_answer", let_loopback_through)
    del listeners["prefetch"]  # Firefox prefetches only when it is idle.
    with Oracle(tmp_path, patience=60, engine="firefox") as oracle:
        assert ways_that_get_out(oracle, listeners, seconds=20) == set(listeners)
