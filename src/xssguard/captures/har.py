"""One entry of an HTTP Archive (HAR), as browsers and proxies export it."""

import base64
import re
import secrets
from collections import defaultdict
from contextlib import suppress
from urllib.parse import unquote_plus, urlencode

from xssguard.captures.named import Leaf
from xssguard.captures.records import Exchange, Path, Record
from xssguard.inputs.request import Request
from xssguard.inputs.response import Response

# A HAR's text has these undone already.
_TRANSPORT_HEADERS = ("content-encoding", "transfer-encoding")
_STATUS = re.compile("[1-5][0-9][0-9]")
_ORIGIN = re.compile(r"\w++://(?:[^/?#@]*+@)?([^/?#]++)")
# As a browser writes them in a part's header.
_QUOTED = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A"})
_MAX_SEARCHES = 200


def read_har_entry(number: int, leaves: list[Leaf]) -> Record | None:
    """None if the entry holds no request."""
    record = Record(line=number, kind="HAR")
    objects: dict[Path, dict[str | int, str]] = defaultdict(dict)
    for path, text in leaves:
        if path == ("startedDateTime",):
            record.time = text
        elif path and path[0] == "response":
            objects[path[:-1]][path[-1]] = text
        elif path and path[0] in ("request", "_webSocketMessages"):
            if path[-1] in objects[path[:-1]]:
                record.add("duplicate key", text, hidden=True)
            else:
                objects[path[:-1]][path[-1]] = text

    def items(*path: str) -> list[dict[str | int, str]]:
        return [item for key, item in objects.items() if key[:-1] == path]

    def pairs(*path: str) -> list[tuple[str, str]]:
        return [(item.get("name", ""), item.get("value", "")) for item in items(*path)]

    request, posted = objects[("request",)], objects[("request", "postData")]
    if "url" not in request:
        return None
    url, text = request["url"], posted.get("text", "")
    headers = [
        (name, value)
        for name, value in pairs("request", "headers")
        if name.lower() not in _TRANSPORT_HEADERS and not (name.startswith(":") and value in url)
    ]
    if all(name.lower() != "host" for name, _ in headers) and (origin := _ORIGIN.match(url)):
        headers.append(("Host", origin[1]))  # HTTP/2 has none.
    cookie_header = "; ".join(value for name, value in headers if name.lower() == "cookie")
    if cookies := _missing(pairs("request", "cookies"), cookie_header):
        headers.append(("Cookie", "; ".join(f"{name}={value}" for name, value in cookies)))

    parameters = pairs("request", "postData", "params")
    body: str | bytes = text
    if posted.get("encoding") == "base64":
        with suppress(ValueError):
            body = base64.b64decode(text, validate=True)
    if parameters and not text:
        (posted["mimeType"], body), parameters = _form(items("request", "postData", "params")), []
        headers = [(name, value) for name, value in headers if name.lower() != "content-type"]
    if posted.get("mimeType") and all(name.lower() != "content-type" for name, _ in headers):
        headers.append(("Content-Type", posted["mimeType"]))
    record.requests.append(Request(request.get("method", ""), url, headers, body))
    status, content = objects[("response",)].get("status", ""), objects[("response", "content")]
    # The status is 0 or -1 for a request that was never answered.
    if _STATUS.fullmatch(status):
        response = _response(int(status), pairs("response", "headers"), content)
        record.exchange = Exchange(record.requests[0], response)

    for name, value in _missing(pairs("request", "queryString"), url) + _missing(parameters, text):
        record.add("parameter name", name)
        record.add(name, value)
    for message in items("_webSocketMessages"):
        if message.get("type") == "send":
            record.add("WebSocket message", message.get("data", ""))
    return record


def _form(parameters: list[dict[str | int, str]]) -> tuple[str, str]:
    """The type and the body of a form that was saved only as its fields."""
    if all("fileName" not in each for each in parameters):
        pairs = [(each.get("name", ""), each.get("value", "")) for each in parameters]
        return "application/x-www-form-urlencoded", urlencode(pairs, errors="surrogatepass")
    boundary, body = secrets.token_hex(16), ""
    for each in parameters:
        name, file, kind = (
            each.get(key, "").translate(_QUOTED) for key in ("name", "fileName", "contentType")
        )
        body += f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"'
        body += f'; filename="{file}"' if "fileName" in each else ""
        body += f"\r\nContent-Type: {kind}" if kind else ""
        body += f"\r\n\r\n{each.get('value', '')}\r\n"
    return f"multipart/form-data; boundary={boundary}", f"{body}--{boundary}--\r\n"


def _response(status: int, pairs: list[tuple[str, str]], content: dict[str | int, str]) -> Response:
    headers = [(name, value) for name, value in pairs if name.lower() not in _TRANSPORT_HEADERS]
    types = [value for name, value in headers if name.lower() == "content-type"]
    content_type = "".join(types[-1:]) or content.get("mimeType", "")
    body: str | bytes = content.get("text", "")
    if content.get("encoding") == "base64":
        with suppress(ValueError):
            body = base64.b64decode(body)
    if isinstance(body, str):  # It is decoded already.
        content_type = content_type.partition(";")[0] + "; charset=utf-8"
    headers.append(("Content-Type", content_type))
    return Response(status, headers, body if Response(status, headers).kind else b"")


def _missing(pairs: list[tuple[str, str]], whole: str) -> list[tuple[str, str]]:
    """The pairs that are listed apart but are not in the text that they should come from."""
    decoded = unquote_plus(whole)
    known = {p for text in (whole, decoded) for pair in text.split("&") for p in pair.split("=", 1)}
    doubtful = [pair for pair in pairs if not known.issuperset(pair)]
    if len(doubtful) > _MAX_SEARCHES:
        return doubtful
    return [pair for pair in doubtful if any(p not in whole and p not in decoded for p in pair)]
