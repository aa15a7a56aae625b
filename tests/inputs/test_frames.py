import json
import struct
from itertools import accumulate

import pytest
from policies import ATTACK, flagged

from xssguard import Guard, Request
from xssguard.policy.config import Config

HANDSHAKE = Request("GET", "/kernel", roles="staff")


@pytest.fixture(scope="module")
def guard():
    route = {"path": "/kernel", "when": {"role": "staff"}, "fields": {"json:code": "watch"}}
    return Guard(Config(routes=[route]))


def jupyter_frame(content, *buffers):
    parts = [b"shell", b'{"msg_type":"run"}', b"{}", b"{}", json.dumps(content).encode(), *buffers]
    offsets = [*accumulate(map(len, parts), initial=8 * (len(parts) + 2))]
    return struct.pack(f"<{len(offsets) + 1}Q", len(offsets), *offsets) + b"".join(parts)


@pytest.mark.parametrize("framed", [jupyter_frame, lambda content: json.dumps(content).encode()])
def test_types_hold_in_a_binary_frame(guard, framed):
    verdict = guard.inspect_message(HANDSHAKE, framed({"code": ATTACK, "title": ATTACK}))
    assert flagged(verdict) == ["json:title"]
    assert [finding.field for finding in verdict.watched] == ["json:code"]


@pytest.mark.parametrize(
    "frame",
    [
        jupyter_frame({"code": "1"}, ATTACK.encode()),
        b'\0<img src=x {"code":" onerror=alert(1) "}>',
        b"\0" + json.dumps({"code": ATTACK}).encode()[:-1],
    ],
)
def test_what_is_outside_the_json_is_judged(guard, frame):
    assert flagged(guard.inspect_message(HANDSHAKE, frame)) == ["body"]
