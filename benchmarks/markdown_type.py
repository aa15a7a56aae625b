"""What the `markdown` field type costs, beside `text`: python benchmarks/markdown_type.py FILE

FILE is a data set of Markdown documents. Crafted documents follow, plain and compressed.
"""

import gzip
import json
import sys
import time

from xssguard import Guard, Request
from xssguard.policy.config import Config

ROUNDS = 7
CRAFTED = [
    *("`", "`a` ", "``a ", "[", "![a](", "](j&", "](javascript:a()", "<a ", "<a", "<!--", "a<b "),
    *("> # a\nb\n", "- ", "- a\n", "> ", "\n", "```\n", "[a]: b '\n", "*a ", "<div>", "|-", " "),
]


def guard_for(field_type: str) -> Guard:
    guard = Guard(Config(fields={"json:text": field_type}))
    guard.inspect(posted("<pre>\n```\n<script>a()</script>\n```\n<a '"))
    return guard


def posted(text: str, *, is_packed: bool = False) -> Request:
    body, headers = json.dumps({"text": text}).encode(), {"Content-Type": "application/json"}
    if is_packed:
        return Request("POST", "/", headers | {"Content-Encoding": "gzip"}, gzip.compress(body))
    return Request("POST", "/", headers, body)


def compare(requests: list[Request]) -> None:
    """The least time of each request, over rounds that each start with a new guard."""
    least = {name: [float("inf")] * len(requests) for name in ("text", "markdown")}
    refused = {}
    for _ in range(ROUNDS):
        for name, times in least.items():
            guard, refused[name] = guard_for(name), 0
            for number, request in enumerate(requests):
                start = time.thread_time()
                refused[name] += not guard.inspect(request).is_clean
                times[number] = min(times[number], time.thread_time() - start)
    for name, times in least.items():
        ratio = sum(times) / sum(least["text"])
        print(f"{name}: refuses {refused[name]} of {len(requests)}, costs {ratio:.2f}")


def dearest() -> None:
    guard, costs = guard_for("markdown"), []
    for piece in CRAFTED:
        for start in ("<i onclick>\n```\n```\n~~~a b\n", "<a '\n\n"):
            for is_packed in (False, True):
                request = posted(start + piece * (30_000 // len(piece)), is_packed=is_packed)
                began = time.thread_time()
                guard.inspect(request)
                # Every request may cost as much as a thousand bytes more would.
                micros = (time.thread_time() - began) * 1e6 / (request.size + 1000)
                costs.append((round(micros, 1), piece, start[:4], is_packed))
    print("Most µs for a byte on the wire:", *sorted(costs, reverse=True)[:8], sep="\n")


if __name__ == "__main__":
    with gzip.open(sys.argv[1]) as lines:
        compare([posted(json.loads(line)["text"]) for line in lines])
    dearest()
