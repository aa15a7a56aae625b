"""Every field of a request that an application could read."""

from urllib.parse import parse_qsl

from xssguard.inputs.fields import Extraction, Field
from xssguard.inputs.request import Request
from xssguard.limits import Limits
from xssguard.verdict import Gap, GapKind, Place


def extract(request: Request, limits: Limits) -> Extraction:
    fields = [Field(Place.METHOD, "", request.method), Field(Place.PATH, "", request.path)]

    def add_pairs(place: Place, data: bytes) -> None:
        for name, value in parse_qsl(data.decode("utf-8", "replace"), keep_blank_values=True):
            fields.extend((Field(place, name, name, True), Field(place, name, value)))

    add_pairs(Place.QUERY, request.target.partition(b"?")[2])
    for key, raw in request.headers:
        name, value = key.decode("latin-1").lower(), raw.decode("utf-8", "replace")
        if name == "cookie":
            for cookie in value.split(";"):
                name, _, text = cookie.strip().partition("=")
                fields.extend(
                    (Field(Place.COOKIE, name, name, True), Field(Place.COOKIE, name, text))
                )
        else:
            fields.append(Field(Place.HEADER, name, value))
    if len(request.body) > limits.text_bytes:
        reason = "the body is too large"
        gap = Gap(kind=GapKind.TOO_LARGE, field="body", reason=reason, setting="limits.text_bytes")
        return Extraction(fields, [gap])
    if "urlencoded" in (request.header("content-type") or ""):
        add_pairs(Place.FORM, request.body[:])
    elif request.body:
        fields.append(Field(Place.BODY, "", request.body[:].decode("utf-8", "replace")))
    return Extraction(fields, [])
