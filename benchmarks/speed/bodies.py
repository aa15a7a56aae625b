"""Honest bodies of any size, made of the corpus's harmless values, and what each costs."""

import gzip
import json
import random
import time
import tracemalloc
from functools import cache
from urllib.parse import urlencode

from tables import print_table

from xssguard import Guard, Request

JSON, FORM = "application/json", "application/x-www-form-urlencoded"


@cache
def _values(corpus, name):
    with gzip.open(corpus / "values" / f"{name}.jsonl.gz") as lines:
        return [
            r["text"] for r in map(json.loads, lines) if not r["label"] and not r.get("doubtful")
        ]


def texts(corpus, name, size, chance):
    """About `size` bytes of one file's values. A number keeps each from being remembered."""
    chosen = []
    while size > 0:
        chosen.append(f"{chance.choice(_values(corpus, name))} {chance.getrandbits(24)}")
        size -= len(chosen[-1].encode())
    return chosen


def _records(names):
    return json.dumps(
        [
            {"id": f"{hash(name) % 2**64:x}", "name": name, "url": f"https://a.example/{n}?tab={n}"}
            for n, name in enumerate(names[::5])
        ]
    )


def _events(documents):
    return "[" + ",".join(each.rpartition(" ")[0] for each in documents) + "]"


def _pairs(values):
    return urlencode({f"field{n}": text for n, text in enumerate(values)})


# The corpus's file, the content type, and how its values make a body.
KINDS = {
    "JSON, records": ("form-fields", JSON, _records),
    "JSON, webhook events": ("webhook-json", JSON, _events),
    "JSON, sentences": ("web-english", JSON, json.dumps),
    "JSON, many pieces of HTML": ("article-html", JSON, json.dumps),
    "form, sentences": ("web-english", FORM, _pairs),
    "text, in many languages": ("xquad", "text/plain", "\n".join),
    "text, from the web and mail": ("web-english", "text/plain", "\n".join),
    "form, one piece of HTML": ("article-html", FORM, lambda parts: _pairs(["".join(parts)])),
}


def build(corpus, kind, size, chance):
    name, content_type, join = KINDS[kind]
    body = join(texts(corpus, name, size, chance))
    return Request("POST", "/", {"Content-Type": content_type}, body)


def report(corpus, sizes):
    guard, chance, rows = Guard(), random.Random(0), []
    for kind in KINDS:
        guard.inspect(build(corpus, kind, sizes[0], chance))
        row, actions = {"body": kind}, set()
        for size in sizes:
            request = build(corpus, kind, size, chance)
            started = time.process_time_ns()
            actions.add(guard.inspect(request).action)
            row[f"ns a byte, {size / 1e6:g} MB"] = (
                time.process_time_ns() - started
            ) // request.size
        request = build(corpus, kind, sizes[len(sizes) // 2], chance)
        tracemalloc.start()
        guard.inspect(request)
        row["peak memory / size"] = f"{tracemalloc.get_traced_memory()[1] / request.size:.1f}"
        tracemalloc.stop()
        rows.append(row | {"action": " / ".join(sorted(actions))})
    print_table("Large honest bodies", rows)
