"""Whatever Django, Werkzeug or Starlette hands to an application, we inspected."""

import asyncio
import io
import json
import re
from contextlib import suppress
from urllib.parse import unquote_to_bytes

import django.conf
import pytest
from django.core.handlers.wsgi import WSGIRequest
from extracting import FORM, MULTIPART, multipart, part
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.requests import Request as StarletteRequest
from werkzeug.wrappers import Request as WerkzeugRequest

from xssguard.inputs.extract import extract
from xssguard.inputs.request import Request
from xssguard.limits import Limits

pytestmark = pytest.mark.filterwarnings("ignore")
thorough = settings(max_examples=300)


def environ(request):
    path, _, query = request.target.partition(b"?")
    headers = {
        "HTTP_" + name.decode().upper().replace("-", "_"): value.decode("latin-1")
        for name, value in request.headers
    }
    return headers | {
        "REQUEST_METHOD": request.method,
        "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
        "QUERY_STRING": query.decode("latin-1"),
        "CONTENT_TYPE": headers.get("HTTP_CONTENT_TYPE", ""),
        "CONTENT_LENGTH": str(len(request.body)),
        "wsgi.input": io.BytesIO(request.body),
    }


def strings(document):
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict):
        yield from strings(list(document.items()))
    elif isinstance(document, list | tuple):
        for item in document:
            yield from strings(item)


def attempt(*readers):
    """A framework that refuses a request hands nothing over."""
    found = []
    for read in readers:
        with suppress(Exception):
            found += strings(read())
    return found


def read_with_django(request):
    if not django.conf.settings.configured:
        django.conf.settings.configure()

    def parsed():
        return WSGIRequest(environ(request))

    return attempt(
        lambda: [parsed().path, parsed().COOKIES],
        lambda: list(parsed().GET.lists()),
        lambda: list(parsed().POST.lists()),
        lambda: [
            (name, file.name, file.read().decode("latin-1"))
            for name, files in parsed().FILES.lists()
            for file in files
        ],
    )


def read_with_werkzeug(request):
    def parsed():
        return WerkzeugRequest(environ(request))

    return attempt(
        lambda: [parsed().path, list(parsed().cookies.lists())],
        lambda: list(parsed().args.lists()),
        lambda: list(parsed().form.lists()),
        lambda: [
            (name, file.filename, file.read().decode("latin-1"))
            for name, file in parsed().files.items(multi=True)
        ],
        lambda: parsed().get_json(),
    )


def read_with_starlette(request):
    async def receive():
        return {"type": "http.request", "body": request.body}

    def parsed():
        headers = [(name.lower(), value) for name, value in request.headers]
        query = request.target.partition(b"?")[2]
        return StarletteRequest(
            {"type": "http", "headers": headers, "query_string": query}, receive
        )

    async def form():
        async with parsed().form() as items:
            return [
                (name, value)
                if isinstance(value, str)
                else (name, value.filename, (await value.read()).decode("latin-1"))
                for name, value in items.multi_items()
            ]

    return attempt(
        lambda: parsed().cookies,
        lambda: parsed().query_params.multi_items(),
        lambda: asyncio.run(form()),
        lambda: asyncio.run(parsed().json()) if request.header("content-type") != FORM else [],
    )


FRAMEWORKS = (read_with_django, read_with_werkzeug, read_with_starlette)


def skeleton(text):
    """Frameworks differ harmlessly on bytes that are not UTF-8: some replace, some re-escape."""
    return re.sub(r"%[89A-Fa-f][0-9A-Fa-f]|[^!-~]", "", text)


def assert_covered(request):
    found = extract(request, Limits())
    if found.gaps:
        assert all("charset" in gap.reason for gap in found.gaps)
        assert b"*" in request.body  # Only an extended parameter can name an unknown one here.
    ours = [skeleton(field.text) for field in found.fields]
    for read in FRAMEWORKS:
        for text in read(request):
            assert any(skeleton(text) in field for field in ours), (read.__name__, text)


def soup(*pieces, size=12):
    common = [b"<b>", b"x", b"y1", b" ", b'"', b"'", b"=", b";", b"\\", "é".encode(), b"\xff"]
    return st.lists(st.sampled_from([*pieces, *common]), max_size=size).map(b"".join)


def choice(*options):
    return st.sampled_from(options)


def joined(*strategies):
    parts = (st.just(each) if isinstance(each, bytes) else each for each in strategies)
    return st.tuples(*parts).map(b"".join)


PAIRS = soup(
    b"&", b"&a=", b"+", b"%", b"%3C", b"%26", b"%3d", b"%00", b"#", b"?", b"%2BADw-", b"%4C"
)
CHARSETS = choice(b"", b"", b"; charset=utf-7", b";charset=cp037", b'; CHARSET="utf-16"',
                  b"; charset=latin-1", b"; charset*=utf-8''cp500", b"; charset=sjis")  # fmt: skip
BREAK = choice(*[b"\r\n"] * 8, b"\n", b"\r")
PARAMETER = joined(
    choice(b"; filename=", b"; filename*=", b";name=", b"; FILENAME = ", b"; filename*0=",
           b"; filename*1*=", b"; name*="),
    joined(b'"', soup(b"%22", b'\\"', b"/", b"&lt;", b"\x01", size=5), b'"')
    | joined(choice(b"", b"utf-8''", b"utf-7'en'"), soup(b"%3C", b"+ADw-", size=4)),
)  # fmt: skip
PART = joined(
    choice(*[b"--cut"] * 6, b"--cut ", b"x--cut", b"--cut--", b"--cutx"),
    BREAK,
    b'Content-Disposition: form-data; name="f"',
    st.lists(PARAMETER, max_size=2).map(b"".join),
    BREAK,
    choice(b"", b"", b"Content-Transfer-Encoding: base64\r\n", b" ; filename=z\r\n",
           b"Content-Type: text/plain; charset=iso-8859-1\r\n"),
    BREAK,
    soup(b"\r\n", b"\n", b"--cut", b"\n--cut\n", b"--", b"PGI+", b"PA==", b"+ADw-", b"\0", size=6),
    BREAK,
)  # fmt: skip
BOUNDARY = choice(b"boundary=cut", b'boundary="cut"', b"BOUNDARY=cut", b"boundary=no; boundary=cut",
                  b"boundary=cut,x", b"boundary*0=c; boundary*1=ut",
                  b'a="; boundary=no"; boundary=cut',
                  b"boundary=no; boundary*=utf-8''%63ut", b"boundary = cut")  # fmt: skip
DOCUMENTS = st.recursive(
    st.text('<>"\\/ab\n€😀\0', max_size=6) | st.integers() | st.floats() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('<"\\a.', max_size=3), inner),
    max_leaves=8,
)


@pytest.mark.parametrize("read", FRAMEWORKS)
def test_the_frameworks_do_read_these_requests(read):
    body = b'--c\r\nContent-Disposition: form-data; name="f"; filename="n"\r\n\r\nfile\r\n--c--\r\n'
    headers = {"Cookie": "c=cookie", "Content-Type": "multipart/form-data; boundary=c"}
    assert {"query", "cookie", "n", "file"} <= set(
        read(Request("POST", "/?q=query", headers, body))
    )
    assert "form" in read(Request("POST", "/", {"Content-Type": FORM}, "a=form"))


@pytest.mark.parametrize(
    "parameters",
    [
        r'filename=""\"; filename=""',
        "filename*0=utf-8''; filename*1*=utf-8''",
        "filename*0=utf-8''; filename*1*=\"\"",
    ],
)
def test_file_names_that_one_framework_reads_in_its_own_way(parameters):
    body = multipart(part("", f'name="f"; {parameters}'))
    assert_covered(Request("POST", "/", {"Content-Type": MULTIPART}, body))


def test_a_part_with_no_delimiter():
    body = part("PHN2Zz4=", 'name="f"', "Content-Transfer-Encoding: base64")
    request = Request("POST", "/", {"Content-Type": MULTIPART}, body)
    assert "<svg>" in read_with_django(request)
    assert_covered(request)


@thorough
@given(PAIRS, PAIRS, CHARSETS)
def test_targets(path, query, charset):
    headers = {b"Content-Type": b"text/plain" + charset}
    assert_covered(Request("GET", b"/p" + path + b"?" + query, headers))


@thorough
@given(soup(b"; a=", b'; b="', b'";', b"\\074", b'\\"', b"\\\\", b",", b"\t"))
def test_cookies(header):
    assert_covered(Request("GET", "/", {b"Cookie": header}))


@thorough
@given(PAIRS, CHARSETS)
def test_forms(body, charset):
    assert_covered(Request("POST", "/", {b"Content-Type": FORM.encode() + charset}, body))


@thorough
@given(DOCUMENTS, st.booleans(), choice("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32-le"))
def test_json(document, escaped, codec):
    body = json.dumps(document, ensure_ascii=escaped).encode(codec)
    assert_covered(Request("POST", "/", {"Content-Type": "application/json"}, body))


@settings(max_examples=600)
@given(
    st.lists(PART, min_size=1, max_size=3),
    choice(b"--cut--\r\n", b"--cut--", b""),
    BOUNDARY,
    CHARSETS,
)
def test_multipart(parts, end, boundary, charset):
    headers = {b"Content-Type": b"multipart/form-data; " + boundary + charset}
    assert_covered(Request("POST", "/", headers, b"".join(parts) + end))
