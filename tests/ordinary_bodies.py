"""Large and binary bodies, made by the programs that send them."""

import csv
import io
import json
import math
import random
import subprocess
import zipfile

from xssguard import Request

WORDS = [
    "the",
    "order",
    "was",
    "sent",
    "to",
    "Zoë's",
    "shop",
    "(late),",
    "on",
    "time;",
    "50%",
    "off",
    "&",
    "more",
]


def body(data, content_type, **headers):
    return Request("POST", "/", {"Content-Type": content_type, **headers}, data)


def upload(name, content_type, data, field="file"):
    head = f'Content-Disposition: form-data; name="{field}"; filename="{name}"'
    start = f"--b0undary\r\n{head}\r\nContent-Type: {content_type}\r\n\r\n".encode()
    return body(start + data + b"\r\n--b0undary--\r\n", "multipart/form-data; boundary=b0undary")


def records(count, last=""):
    chance = random.Random(0)
    rows = [
        {"id": n, "name": f"item {n}", "price": chance.randrange(9999) / 100, "tag": word}
        for n, word in enumerate(chance.choices(WORDS, k=count // 4))
    ]
    return json.dumps({"rows": rows, "last": last}).encode()


def table(size):
    chance, file = random.Random(0), io.StringIO()
    writer = csv.writer(file)
    while file.tell() < size:
        n, note = file.tell(), " ".join(chance.choices(WORDS, k=6))
        link = f"https://shop.example/item?id={n}&ref=a%20b"
        writer.writerow([n, f"user{n}@shop.example", "2026-03-04T10:11:12Z", note, link, n / 7])
    return file.getvalue().encode()


def chart(points):
    from matplotlib.figure import Figure

    chance, figure, file = random.Random(0), Figure(), io.BytesIO()
    axes = figure.subplots()
    axes.scatter(*([chance.random() for _ in range(points)] for _ in "xy"))
    axes.set_title("Latency (ms) < 5")
    figure.savefig(file, format="svg")
    return file.getvalue()


def telephone_frames(count):
    """20 ms each of a noisy voice, in G.711's µ-law."""
    chance = random.Random(0)
    for _ in range(count):
        loudness, pitch = 10 ** chance.uniform(-3, -0.5), chance.uniform(0.01, 0.4)
        waves = [loudness * (math.sin(pitch * n) + chance.gauss(0, 0.3)) for n in range(160)]
        steps = [min(int(128 * math.log1p(255 * abs(w)) / math.log(256)), 127) for w in waves]
        yield bytes((255 if w >= 0 else 127) - step for w, step in zip(waves, steps, strict=True))


def stored_zip(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_STORED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def git_push(folder, files):
    """The body of `POST /git-receive-pack`, as `git send-pack` writes it for git's HTTP helper."""

    def git(*arguments, given=None):
        settings = ["-c", "core.compression=0", "-c", "user.name=a", "-c", "user.email=a@a.example"]
        command = ["git", *settings, *arguments]
        return subprocess.run(command, cwd=folder, input=given, capture_output=True).stdout

    git("init", "--bare", "remote.git")
    git("init", "--initial-branch=main")
    for name, data in files.items():
        (folder / name).write_bytes(data)
    git("add", *files)
    git("commit", "-m", "Add a page")
    offered = git("receive-pack", "--stateless-rpc", "--advertise-refs", "remote.git")
    packets = git("send-pack", "--stateless-rpc", "remote.git", "main", given=offered)
    sent, position = b"", 0
    while position < len(packets):
        size = max(int(packets[position : position + 4], 16), 4)
        sent, position = sent + packets[position + 4 : position + size], position + size
    assert b"PACK" in sent
    return sent
