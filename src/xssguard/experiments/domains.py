"""Honest requests of one kind of application, each beside a copy with an attack put into it."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus

from xssguard.experiments.sources import Sources
from xssguard.inputs.request import Request
from xssguard.records.rows import Row

DOMAINS = {
    "spa": ("blazehttp",),
    "api": ("api-clients", "graphql-saleor"),
    "iot": ("iot-json", "iot-shelly"),
}


def domain_rows(sources: Sources, domain: str, attacks: Sequence[str], most: int) -> list[Row]:
    rng = random.Random(domain)
    honest = [row for name in DOMAINS[domain] for row in sources.requests(name) if not row.label]
    rows: list[Row] = []
    for row in rng.sample(honest, len(honest)):
        request = Request.parse(row.raw or b"")
        # A browser marks in this way what a page's own script asked for.
        if domain == "spa" and request.header("sec-fetch-dest") != "empty":
            continue
        if attacked := inject(request, rng.choice(attacks), rng):
            rows += row, replace(row, label=1, raw=attacked)
        if len(rows) == 2 * most:
            break
    return rows


def inject(request: Request, attack: str, rng: random.Random) -> bytes | None:
    """Replaces one value of a JSON body, or else of a form or the query. None if there is none."""
    target, body = request.target, bytes(request.body)
    path, _, query = target.partition(b"?")
    if document := _in_json(body, attack, rng):
        body = document
    elif b"=" in body and "x-www-form-urlencoded" in (request.header("content-type") or ""):
        body = _in_pairs(body, attack, rng)
    elif query:
        target = path + b"?" + _in_pairs(query, attack, rng)
    else:
        return None
    headers = b"".join(b"%s: %s\r\n" % header for header in request.headers)
    return b"%s %s HTTP/1.1\r\n%s\r\n%s" % (request.method.encode(), target, headers, body)


def _in_pairs(encoded: bytes, attack: str, rng: random.Random) -> bytes:
    pairs = encoded.split(b"&")
    at = rng.randrange(len(pairs))
    pairs[at] = pairs[at].partition(b"=")[0] + b"=" + quote_plus(attack, errors="replace").encode()
    return b"&".join(pairs)


def _in_json(body: bytes, attack: str, rng: random.Random) -> bytes | None:
    try:
        document = json.loads(body)
        slots = list(_string_slots(document))
    except (ValueError, RecursionError):
        return None
    if not slots:
        return None
    holder, key = rng.choice(slots)
    holder[key] = attack
    return json.dumps(document).encode()


def _string_slots(node: Any) -> Iterator[tuple[Any, str | int]]:
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from [(node, key)] if isinstance(value, str) else _string_slots(value)
