"""Put a request back into the form that it has on the wire."""

from xssguard.inputs.request import Header, Request

# What a client leaves unescaped in a path.
PATH_CHARACTERS = "/:@!$&'()*+,;=~"
_FRAMING = (b"content-length", b"transfer-encoding")


def framed_headers(request: Request) -> list[Header]:
    """The headers of a sanitised request, made to agree with its new body."""
    headers = [(name.lower(), value) for name, value in request.headers]
    kept = [header for header in headers if header[0] not in _FRAMING]
    if len(request.body) or len(kept) < len(headers):
        kept.append((b"content-length", b"%d" % len(request.body)))
    return kept
