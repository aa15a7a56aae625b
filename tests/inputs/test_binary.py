import base64
import gzip
import io
import json
import mmap
import random
import re
import sys
import tracemalloc
import wave
import zipfile
from pathlib import Path
from urllib.parse import quote

import brotli
import pytest
import zstandard
from extracting import FORM, MULTIPART, PAYLOAD, holds, multipart, part, post, upload, values

from xssguard.inputs.bodies.content import STEP
from xssguard.limits import MIB

NOISE = random.Random(1).randbytes(300_000)
BREAKOUT = "';top[name](1)//"


def zip_file():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("a.html"), PAYLOAD * 50, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def silence():
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(200_000))
    return buffer.getvalue()


def scanned_page(rows):
    """Grey paper and ink, with no shade as dark as a control byte."""
    shades = [*range(232, 245)] * 9 + [*range(60, 76)]
    return b"II*\0\x08\0\0\0" + bytes(random.Random(2).choices(shades, k=1000 * rows))


def ascii85_pdf(image):
    stream = base64.a85encode(image, wrapcol=72)
    return b"%PDF-1.4\n1 0 obj\n<< /Filter /ASCII85Decode >>\nstream\n" + stream + b"~>endstream"


BINARIES = {
    "small scan": scanned_page(20),
    "large scan": scanned_page(200),
    "noise": NOISE,
    "short noise": NOISE[:200],
    "zeros": bytes(5000),
    "png with xmp": b"\x89PNG\r\n\x1a\n" + NOISE[:300] + b'<x:xmpmeta a="b"/>' + NOISE[300:900],
    "zip": zip_file(),
    "wav": silence(),
    "protobuf": b"\x08\x96\x01\x12\x07testing\x1a\x03\x08\x96\x01" * 20,
}


@pytest.mark.parametrize("name", BINARIES)
def test_binary_gives_no_field_and_is_not_text(name):
    for label in ("text/html", "application/json", "application/octet-stream"):
        found = post(BINARIES[name], label, text_bytes=190)
        assert (values(found), found.gaps) == ([], [])
    as_form = post(BINARIES[name], FORM, text_bytes=len(BINARIES[name]) // 20 + 190)
    assert all(field.needs_proof for field in as_form.fields if field.place == "form")
    assert as_form.gaps == []
    found = post(upload(BINARIES[name]), MULTIPART, text_bytes=190)
    assert (values(found), found.gaps) == ([("filename:f", "a")], [])


@pytest.mark.parametrize("text", [PAYLOAD, BREAKOUT])
@pytest.mark.parametrize(
    "disguise",
    [
        b"\0",
        bytes(1000),
        bytes(100_000),
        b"\xff\xc0\x80",
        b"\xff\xfe",
        b"GIF89a",
        b"GIF89a\x01\x00\x01\x00\x80\x02\x03\x04",
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"PK\x03\x04",
    ],
    ids=lambda data: f"{data[:4].hex()}-{len(data)}",
)
def test_a_disguise_does_not_hide_text(disguise, text):
    for data in (disguise + text.encode(), text.encode() + disguise):
        assert holds(post(data, "image/gif"), text)
        assert holds(post(upload(data, "Content-Type: image/gif"), MULTIPART), text)


@pytest.mark.parametrize(
    "markup",
    [PAYLOAD, "<ScRiPt>f()</script>", "<a href='java\tscript:f()'>", "<x onpointerup=f()>"],
)
def test_markup_is_found_inside_binary(markup):
    assert holds(post(upload(NOISE + markup.encode() + NOISE), MULTIPART), markup)


@pytest.mark.parametrize("size", [9000, 300_000])
def test_a_pdf_in_ascii85_is_not_text(size):
    found = post(upload(ascii85_pdf(NOISE[:size])), MULTIPART, text_bytes=190)
    assert (values(found), found.gaps) == ([("filename:f", "a")], [])


@pytest.mark.parametrize("data", [scanned_page(200), ascii85_pdf(NOISE)], ids=["scan", "pdf"])
def test_markup_is_found_in_binary_without_control_bytes(data):
    assert holds(post(data + PAYLOAD.encode() + data), PAYLOAD)


@pytest.mark.parametrize(
    "text",
    [
        "Съешь же ещё этих мягких французских булок. ".encode("cp1251"),
        "天地玄黄宇宙洪荒日月盈昃辰宿列张寒来暑往秋收冬藏".encode(),
        b"!function(e,t){var n=e[t]||{};n.q=[],n.$=1<2?'a':\"b\"}(window,`x`);",
        b"\xe9",
    ],
    ids=["code page", "utf-8 without spaces", "minified code", "one high byte"],
)
def test_dense_text_is_still_text(text):
    assert holds(post(text * 9000 + BREAKOUT.encode() + text * 9000), BREAKOUT)


def test_noise_does_not_hide_a_field():
    noise, text = NOISE.replace(b"&", b"").replace(b'"', b"").replace(b"\\", b""), BREAKOUT.encode()
    assert holds(post(multipart(part(text + noise)), MULTIPART), BREAKOUT)
    assert holds(post(noise + b"&q=" + text + noise, FORM), BREAKOUT)
    assert ("json:q", BREAKOUT) in values(post(b'{"a":"%s","q":"%s"}' % (noise, text)))


@pytest.mark.parametrize("content_type", ["video/mp4", MULTIPART])
def test_a_large_mapped_upload_is_searched_without_a_copy(content_type):
    head, tail = upload("|").split(b"|")
    with mmap.mmap(-1, 64 * MIB) as body:
        body.write(head)
        while body.tell() + len(NOISE) < len(body):
            body.write(NOISE)
        body[-len(tail) :] = tail
        body[50 * MIB : 50 * MIB + len(PAYLOAD)] = PAYLOAD.encode()
        tracemalloc.start()
        found = post(body, content_type)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert holds(found, PAYLOAD)
    assert not found.gaps
    assert peak < MIB


@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes, base64.urlsafe_b64encode])
@pytest.mark.parametrize(
    ("content_type", "wrap"),
    [
        ("application/json", lambda text: json.dumps({"a": text})),
        ("application/json", lambda text: json.dumps({"a": text}).replace("/", "\\/")),
        (FORM, lambda text: "a=" + quote(text, safe="")),
        (MULTIPART, lambda text: multipart(part(text))),
    ],
)
def test_base64_media_is_cut_out_and_the_rest_stays(encode, content_type, wrap):
    image = encode(NOISE * 4).decode()
    before, after = '<p><img src="data:image/png;base64,', f'">{PAYLOAD}'
    found = post(wrap(before + image + after), content_type, text_bytes=1000)
    [(_, text)] = values(found)
    assert text.startswith(before + image[:16])
    assert text.endswith(image[-16:] + after)
    assert not found.gaps


def test_base64_that_holds_markup_is_not_cut():
    text = base64.b64encode(NOISE + PAYLOAD.encode() + NOISE).decode()
    assert values(post(json.dumps({"a": text}))) == [("json:a", text)]


def test_a_handler_at_the_end_of_base64_stays():
    text = f"<img/{base64.b64encode(NOISE).decode()}/src/onerror=f()>"
    assert holds(post(text, "text/plain"), "/src/onerror=f()>")


def aws_chunked(data, size=70_000):
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    framed = [b"%x;chunk-signature=ab\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks]
    return b"".join(framed) + b"0\r\nx-amz-checksum-crc32:AAAAAA==\r\n\r\n"


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("gzip", lambda data: gzip.compress(data, 1)),
        ("br", lambda data: brotli.compress(data, quality=1)),
        ("zstd", zstandard.compress),
        ("aws-chunked", aws_chunked),
    ],
)
def test_a_packed_binary_body_is_not_text_but_is_searched(encoding, pack):
    # Half of the values, so that it shrinks and is not stored as it is.
    data = bytes(byte & 0x8F for byte in range(256))
    data = random.Random(3).randbytes(3 * MIB).translate(data)
    found = post(pack(data), "application/octet-stream", encoding, text_bytes=100_000)
    assert (values(found), found.gaps) == ([], [])
    for position in (MIB - 10, 70_000 * 30 - 10, len(data)):
        packed = pack(data[:position] + PAYLOAD.encode() + data[position:])
        found = post(packed, "application/octet-stream", encoding, text_bytes=100_000)
        assert (holds(found, PAYLOAD), found.gaps) == (True, [])


@pytest.mark.parametrize(
    ("packed", "content_type", "kind"),
    [
        (gzip.compress(NOISE[:999] * 9000), None, "too-large"),
        (gzip.compress(NOISE)[:-8] + bytes(8), None, "unreadable"),
        (gzip.compress(NOISE), FORM, "too-large"),
        (gzip.compress(upload(NOISE)), MULTIPART, "too-large"),
        (gzip.compress(b'{"a":"' + NOISE), None, "too-large"),
    ],
    ids=["bomb", "damaged", "form", "multipart", "json"],
)
def test_packed_noise_that_is_not_fully_read_is_a_gap(packed, content_type, kind):
    assert [gap.kind for gap in post(packed, content_type, "gzip", text_bytes=99_999).gaps] == [
        kind
    ]


def test_aws_chunks_do_not_cut_a_payload():
    packed = aws_chunked(json.dumps({"a": PAYLOAD}).encode(), size=5)
    assert ("json:a", PAYLOAD) in values(post(packed, "application/json", "aws-chunked"))


def test_gzip_that_is_labelled_as_text_is_unpacked_and_an_archive_is_not():
    packed = gzip.compress(json.dumps({"a": PAYLOAD, "b": PAYLOAD}).encode(), mtime=0)
    assert ("json:a", PAYLOAD) in values(post(packed, "text/plain"))
    assert holds(post(upload(packed, "Content-Type: image/svg+xml"), MULTIPART), PAYLOAD)
    assert values(post(packed, "application/gzip")) == []
    bomb = post(gzip.compress(b" " * MIB), "text/plain", text_bytes=9999)
    assert [gap.setting for gap in bomb.gaps] == ["limits.text_bytes"]
    parts = [part(gzip.compress(bytes(6000)), 'name="f"', "Content-Type: text/xml")] * 2
    bombs = post(multipart(*parts), MULTIPART, text_bytes=9999)
    assert [gap.setting for gap in bombs.gaps] == ["limits.text_bytes"]
    assert [gap.kind for gap in post(packed[:-8] + bytes(8), "text/plain").gaps] == ["unreadable"]


def test_base64_text_that_starts_monotonously_is_not_cut():
    varied = "".join(random.Random(1).choices([*map(chr, range(0x30, 0x7F))], k=9000))
    token = base64.b64encode(f"{'a' * 4000}{varied}".encode()).decode()
    for prefix in ("", " ", "  ", "   "):
        assert holds(post(prefix + token, "text/plain"), token)


@pytest.mark.parametrize("prefix", ["/", "v/", "v1/"])
def test_base64_that_holds_markup_is_not_cut_behind_a_prefix(prefix):
    text = prefix + base64.b64encode(NOISE[:6000] + PAYLOAD.encode() + NOISE[:6000]).decode()
    assert holds(post(text, "text/plain"), text)


def resident_kib(path):
    """How much of a mapped file this process holds."""
    after_name = Path("/proc/self/smaps").read_text().partition(str(path))[2]
    return int(re.search(r"Rss:\s+(\d+)", after_name)[1])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("kind", ["bare", "part", "base64"])
def test_the_pages_of_a_spooled_upload_are_released_as_it_is_read(tmp_path, kind):
    image = NOISE * 40
    content, content_type = {
        "bare": (image, "image/png"),
        "part": (upload(image), MULTIPART),
        "base64": (b'{"a":"%s"}' % base64.b64encode(image), "application/json"),
    }[kind]
    (path := tmp_path / "spool").write_bytes(content)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as body:
        assert post(body, content_type).gaps == []
        assert resident_kib(path) < 5 * 1024


def test_a_callers_private_map_keeps_its_changes(tmp_path):
    (path := tmp_path / "spool").write_bytes(NOISE * 10)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as body:
        body[-len(PAYLOAD) :] = PAYLOAD.encode()
        assert holds(post(body, "image/png"), PAYLOAD)
        assert body[-len(PAYLOAD) :] == PAYLOAD.encode()


@pytest.mark.parametrize("before_edge", [0, 3, 9, 14, 3000])
def test_nothing_is_cut_where_a_long_body_is_passed_over_in_steps(before_edge):
    start = (NOISE * 4)[: STEP - before_edge - 1] + b"\0"
    tag = "<img alt=é onerror" + " " * 5000 + "=f()>"
    assert holds(post(start + tag.encode() + b"\0" + NOISE, "image/png"), tag)
    first = upload(b"")[: -len(b"\r\n--cut--\r\n")]
    body = first + start[len(first) :] + b"\r\n" + multipart(part(BREAKOUT))
    assert BREAKOUT in [field.text for field in post(body, MULTIPART).fields]
