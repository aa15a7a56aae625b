"""Values and requests from files in the corpus's format."""

import base64
import gzip
import json
import random
from urllib.parse import quote_from_bytes

_VISIBLE_ASCII = bytes(range(0x21, 0x7F))


def read_samples(path, most):
    """Values as `str` and raw requests as `bytes`: at most `most`, in the order of the file."""
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        rows = [json.loads(line) for line in file if line.strip()]
    if not all(isinstance(row, dict) for row in rows):
        raise ValueError("a row is not an object")
    rows = [row for row in rows if not row.get("doubtful")]
    if not rows:
        raise ValueError("it has no rows")
    kept = sorted(random.Random(0).sample(range(len(rows)), min(most, len(rows))))
    return [_sample(rows[index]) for index in kept]


def _sample(row):
    if "raw_b64" in row:
        return base64.b64decode(row["raw_b64"])
    if "raw" in row:
        return row["raw"].encode("utf-8", "surrogatepass")
    if "text" in row:
        return row["text"]
    raise ValueError("a row has none of the keys text, raw and raw_b64")


def sendable_target(request):
    return quote_from_bytes(request.target, _VISIBLE_ASCII)
