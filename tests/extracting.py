"""Short ways to build a request and look at its fields."""

from xssguard.inputs.extract import extract
from xssguard.inputs.request import Request
from xssguard.limits import Limits
from xssguard.verdict import field_label

PAYLOAD = "<img src=x onerror=alert(1)>"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data; boundary=cut"


def get(target, headers=(), **limits):
    return extract(Request("GET", target, headers), Limits(**limits))


def post(body, content_type=None, encoding=None, **limits):
    headers = {"Content-Type": content_type, "Content-Encoding": encoding}
    headers = {name: value for name, value in headers.items() if value is not None}
    return extract(Request("POST", "/", headers, body), Limits(**limits))


def values(extraction):
    """Labels and texts of the values, without the method and the helpers' own path and headers."""
    skipped = {"method", "header:content-type", "header:content-encoding"}
    found = [(field_label(f.place, f.name), f.text) for f in extraction.fields if not f.in_name]
    return [pair for pair in found if pair[0] not in skipped and pair != ("path", "/")]


def names(extraction):
    return [field.text for field in extraction.fields if field.in_name]


def holds(extraction, text):
    return any(text in field.text for field in extraction.fields)


def settings_named(extraction):
    return [gap.setting for gap in extraction.gaps]


def part(content, disposition='name="f"', *headers):
    head = "\r\n".join([f"Content-Disposition: form-data; {disposition}", *headers])
    return head.encode() + b"\r\n\r\n" + (content.encode() if isinstance(content, str) else content)


def upload(content, *headers):
    return multipart(part(content, 'name="f"; filename="a"', *headers))


def multipart(*parts, boundary=b"cut"):
    delimiter = b"--" + boundary
    return b"".join(delimiter + b"\r\n" + each + b"\r\n" for each in parts) + delimiter + b"--\r\n"
