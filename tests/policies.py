"""What the policy and model tests share."""

import json
import os
import shutil
from urllib.parse import urlencode

from xssguard import Guard, Request
from xssguard.detect.bundle import BUNDLED, MANIFEST

ATTACK = "<img src=x onerror=alert(1)>"
# The gate stops it and no parser concludes, so the threshold alone decides.
DOUBTFUL = "<iframe>"
NERVOUS, DEAF = 1e-15, 1 - 1e-15


def write(path, text):
    """Each write gets a later time, however coarse the file system's clock."""
    stamp = path.stat().st_mtime_ns + 1 if path.exists() else None
    path.write_text(text, "utf-8")
    if stamp:
        os.utime(path, ns=(stamp, stamp))
    return path


def guard_with(folder, settings, model=None):
    return Guard(write(folder / "xssguard.toml", f"version = 1\n{settings}"), model)


def bundle_with(folder, threshold):
    shutil.copytree(BUNDLED, folder)
    manifest = json.loads((folder / MANIFEST).read_text("utf-8"))
    write(folder / MANIFEST, json.dumps(manifest | {"threshold": threshold}))
    return folder


def get(path="/", client=None, **query):
    return Request("GET", f"{path}?{urlencode(query)}", client=client)


def post(body, content_type="application/json", path="/", headers=()):
    body = body.encode() if isinstance(body, str) else body
    headers = [("Content-Type", content_type), ("Content-Length", str(len(body))), *headers]
    return Request("POST", path, headers, body)


def flagged(verdict):
    return [finding.field for finding in verdict.findings]
