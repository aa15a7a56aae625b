"""What the tests of `check` and `scan` share."""

import io
import json
import os
import subprocess
import sys

from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import read_records

ATTACK = "<svg onload=alert(1)>"
ENCODED = "%3Csvg%20onload=alert(1)%3E"
COMMAND = [sys.executable, "-m", "xssguard"]


def log_line(target="/", user="-", referer="-", agent="curl/8.5.0", extra="", peer="192.0.2.1"):
    request = f'"GET {target} HTTP/1.1" 200 512'
    return f'{peer} - {user} [14/Mar/2026:10:15:00 +0000] {request} "{referer}" "{agent}"{extra}\n'


def har(*requests, indent=2):
    entries = [
        {"request": r, "response": {"content": {"text": "<script>a()</script>"}}} for r in requests
    ]
    return json.dumps(
        {"log": {"version": "1.2", "pages": [{"title": "T"}], "entries": entries}}, indent=indent
    )


def records(content, name="", wanted="auto"):
    data = content.encode() if isinstance(content, str) else content
    return list(read_records(io.BytesIO(data).read1, name, InputFormat(wanted)))


def counted(content, name="", wanted="auto"):
    return [record for record in records(content, name, wanted) if record.kind]


def values(record):
    return [(value.name, value.text) for value in record.values]


def run(*arguments, stdin=b"", cwd=None, env=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        cwd=cwd,
        env=os.environ | (env or {}),
        timeout=120,
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()
