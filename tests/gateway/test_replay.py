"""Real benign traffic passes a monitoring gateway unchanged.

Every 25th request is sent. Set XSSGUARD_REPLAY_STEP=1 to send all.
"""

import base64
import gzip
import json
import os
import re
from collections import Counter

import h11
from runtime_servers import exchange, serve
from support import need_corpus

FRAMING = re.compile(rb"\r\n(?:content-length|transfer-encoding):[^\r]*", re.IGNORECASE)


def benign_requests(corpus):
    for path in sorted(corpus.glob("requests/*.jsonl.gz")):
        with gzip.open(path) as lines:
            rows = [row for row in map(json.loads, lines) if row["label"] == 0]
        for row in rows[:: int(os.environ.get("XSSGUARD_REPLAY_STEP", 25))]:
            yield base64.b64decode(row["raw_b64"]) if "raw_b64" in row else row["raw"].encode()


def is_valid_http(raw):
    parser = h11.Connection(h11.SERVER)
    parser.receive_data(raw)
    try:
        return isinstance(parser.next_event(), h11.Request)
    except h11.RemoteProtocolError:
        return False


def test_monitor_mode_passes_every_benign_request_unchanged(tmp_path, upstream):
    corpus, outcomes = need_corpus(), Counter()
    with serve(tmp_path, upstream.url, config='mode = "monitor"') as gateway:
        for saved in benign_requests(corpus):
            head, _, body = saved.partition(b"\r\n\r\n")
            # Saved requests often carry a stale length.
            length = b"\r\nContent-Length: %d" % len(body) if body else b""
            raw = FRAMING.sub(b"", head) + length + b"\r\n\r\n" + body
            if not is_valid_http(raw):
                outcomes["not HTTP"] += 1
                continue
            upstream.reset()
            status = exchange(gateway.port, raw).status
            arrived = [(request.target, request.body) for request in upstream.received]
            intact = (status, arrived) == (200, [(head.split(b" ")[1], body)])
            outcomes["unchanged" if intact else f"{status} {head[:100]}"] += 1
    print(dict(outcomes))
    assert set(outcomes) <= {"unchanged", "not HTTP"}
    assert outcomes["unchanged"] > 0.99 * outcomes.total()
